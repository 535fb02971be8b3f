"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

_FORMULA = re.compile(r"\s*[=+@-].", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def _as_text(cell: object) -> object:
    """An apostrophe keeps text from running as a formula. A number, or a sign alone, needs none."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([_as_text(cell) for cell in row] for row in rows)
    return buffer.getvalue()


def records_text(records: Sequence[Mapping[str, object]]) -> str:
    """A header of every key that occurs, and real numbers to six digits."""
    keys = list({key: None for record in records for key in record})
    rows = (
        [f"{value:.6g}" if isinstance(value := record.get(key), float) else value for key in keys] for record in records
    )
    return csv_text([keys, *rows])
