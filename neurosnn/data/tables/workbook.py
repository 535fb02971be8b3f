"""Excel's .xlsx files."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from neurosnn.data.files import guards
from neurosnn.data.files.opening import Source
from neurosnn.data.tables.cells import Cells, Row, text_array
from neurosnn.data.tables.header import HEAD_ROWS, find_layout
from neurosnn.errors import NeurosnnError, notices
from neurosnn.support.limits import require_at_most

_SheetRow = tuple[int, tuple[Any, ...]]


def _filled_rows(sheet: Any) -> Iterator[_SheetRow]:
    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    cells = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells += max(len(values), 10)
        require_at_most("cells in the sheet", cells, guards.SHEET_CELLS)
        if values.count(None) < len(values):
            yield number, values


def _holds_table(sheet: Any) -> bool:
    """Not a cover or a page of notes."""
    return sum(len(values) - values.count(None) > 1 for _, values in islice(_filled_rows(sheet), HEAD_ROWS)) > 1


def _cell_text(value: object) -> str:
    text = "" if value is None else str(value)
    # Among numbers typed as text, a fourth decimal shows that this point is not a thousands separator.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." else text


def _as_text(rows: Sequence[_SheetRow]) -> Iterator[Row]:
    return ((number, [_cell_text(value) for value in values]) for number, values in rows)


def _column(values: list[Any]) -> pa.Array:
    if {type(value) for value in values} <= {int, float, type(None)}:
        return pa.array(np.array(values, np.float64), from_pandas=True)
    return text_array([_cell_text(value) for value in values])


def read_workbook(source: Source, known: Collection[str]) -> Cells:
    import openpyxl

    with guards.parsing("an .xlsx file"), warnings.catch_warnings(), source.open() as stream:
        # Its warnings are about styles and extensions, which do not affect values.
        warnings.filterwarnings("ignore", module="openpyxl")
        with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheets = [sheet for sheet in visible if next(_filled_rows(sheet), None)]
            if not sheets:
                raise NeurosnnError("has no rows")
            sheet = next(filter(_holds_table, sheets), sheets[0])
            if len(sheets) > 1:
                notices.warning("of %d sheets, only %r is read", len(sheets), sheet.title)
            rows = list(_filled_rows(sheet))
    layout = find_layout(_as_text(rows), known, sheet=True)
    rows, width = [row for row in rows if row[0] >= layout.first_data_line], len(layout.names)
    require_at_most("cells in the sheet", len(rows) * width, guards.SHEET_CELLS)
    for number, values in rows:
        if any(_cell_text(value).strip() for value in values[width:]):
            raise NeurosnnError(f"row {number}: has a cell beyond the table's {width} columns")
    columns = [_column([values[at] if at < len(values) else None for _, values in rows]) for at in range(width)]
    numbers = np.array([number for number, _ in rows], np.int64)
    return Cells(layout.names, columns, numbers, layout.has_header, unit="row", localised=True)
