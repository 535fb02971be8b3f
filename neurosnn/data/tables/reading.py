"""From a table file of any format to its cells."""

import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from neurosnn.data import guards
from neurosnn.data.tables import delimited
from neurosnn.data.tables.cells import Cells, Row, gather
from neurosnn.data.tables.header import HEAD_ROWS, column_names, to_cells
from neurosnn.data.text import quoted
from neurosnn.errors import NeurosnnError, notices
from neurosnn.support.limits import require_at_most

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\S.*)""", re.IGNORECASE)


def read_cells(path: Path, known: Collection[str] = ()) -> Cells:
    if guards.file_format(path) == "xlsx":
        return _read_workbook(path, known)
    require_at_most("bytes in a table", path.stat().st_size, guards.TABLE_BYTES)
    head = delimited.first_lines(path)
    opening = next((line.lstrip() for line in head if not line.lstrip().startswith("%")), "@relation")
    with delimited.open_text(path) as stream:
        if opening.lower().startswith("@relation") and head[0].lstrip()[0] in "%@" and len(head) > 1:
            return _read_arff(list(delimited.lines_of(stream)))
        separator = delimited.find_separator(head)
        rows = delimited.split_rows(delimited.lines_of(stream), separator)
        return to_cells(rows, known, localised=separator == ";")


def _read_arff(lines: list[str]) -> Cells:
    # SciPy's reader refuses string attributes and non-ASCII categories, and names no line in its errors.
    lines = ["" if line.lstrip().startswith("%") else line.strip() for line in lines]
    start = next((number for number, line in enumerate(lines, 1) if line.lower() == "@data"), None)
    if start is None:
        raise NeurosnnError("is ARFF without an @data line")
    names: list[str] = []
    categorical = set()
    for number, line in enumerate(lines[: start - 1], 1):
        if match := _ATTRIBUTE.fullmatch(line):
            if match[4].lower().startswith("relational"):
                raise NeurosnnError(f"line {number}: relational ARFF is not read; save series as .npz")
            if not match[4].lower().startswith(("numeric", "real", "integer")):
                categorical.add(len(names))
            names.append(match[1] or match[2] or match[3] or "")
        elif line and not line.lower().startswith("@relation"):
            raise NeurosnnError(f"line {number}: {quoted(line)} is not an ARFF attribute")
    data = lines[start:]
    if not names or not any(data):
        raise NeurosnnError("has no attributes, or no rows of data")
    if any(line.startswith("{") for line in data):
        raise NeurosnnError("is sparse ARFF, which is not read; save it as dense ARFF or CSV")
    quote = '"' if any(re.search(r'(^|,)\s*"', line) for line in data) else "'"
    separator = "," if any("," in line for line in data) else " "
    rows = delimited.split_rows(data, separator, start, quotechar=quote, escapechar="\\")
    columns, numbers = gather(rows, len(names), needed=len(names))
    return Cells(column_names(names), columns, numbers, categorical=frozenset(categorical))


def _read_workbook(path: Path, known: Collection[str]) -> Cells:
    import openpyxl

    with guards.parsing("an .xlsx file"), warnings.catch_warnings(), path.open("rb") as stream:
        # Its warnings are about styles and extensions, which do not affect values.
        warnings.filterwarnings("ignore", module="openpyxl")
        with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheets = [sheet for sheet in visible if next(_sheet_rows(sheet), None)]
            if not sheets:
                raise NeurosnnError("has no rows")
            sheet = next(filter(_holds_table, sheets), sheets[0])
            if len(sheets) > 1:
                notices.warning("of %d sheets, only %r is read", len(sheets), sheet.title)
            return to_cells(_sheet_rows(sheet), known, sheet=True, localised=True)


def _holds_table(sheet: Any) -> bool:
    """Not a cover or a page of notes."""
    return sum(sum(map(bool, row)) > 1 for _, row in islice(_sheet_rows(sheet), HEAD_ROWS)) > 1


def _cell_text(value: object) -> str:
    text = "" if value is None else str(value)
    # A fourth decimal shows that a real number's point is not a thousands separator.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." else text


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    cells = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells += max(len(values), 10)
        require_at_most("cells in the sheet", cells, guards.SHEET_CELLS)
        if values.count(None) < len(values):
            yield number, [_cell_text(value) for value in values]
