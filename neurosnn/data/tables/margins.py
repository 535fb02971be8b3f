"""Rows and columns of a table that hold no data: padding, units, totals and repeated headers."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from neurosnn.data.numerals import is_number
from neurosnn.data.tables.cells import Cells
from neurosnn.data.text import NUMBER_GAPS, name_position, quoted
from neurosnn.errors import NeurosnnError, notices

_SUMMARY_WORD = re.compile(
    r"(grand |sub)?(totals?|sums?|summe|gesamt|somme|totale|totaal|"
    r"mean|average|avg|median|min|max|count|std|sd|stdev)\W*",
    re.IGNORECASE,
)
_UNIT_MARK = re.compile(r"\[.*\]|\(.*\)|units?\W*", re.IGNORECASE)
_MOST_SUMMARY_ROWS = 8
_COLUMNS_TO_LOOK_AT = 200


def used_width(cells: Cells) -> int:
    """Without the unnamed empty columns that spreadsheets leave at the end."""
    width = len(cells.names)
    while width > 1 and name_position(cells.names[width - 1]) is not None and not cells.filled(width - 1).any():
        width -= 1
    return width


def without_padding(cells: Cells) -> Cells:
    width = used_width(cells)
    cells = replace(cells, names=cells.names[:width], columns=cells.columns[:width])
    cells = cells.where(cells.filled_rows())
    if not len(cells):
        raise NeurosnnError("has no rows of data")
    return cells


def refuse_second_header(cells: Cells) -> None:
    """Joined files repeat their header, which would otherwise become a class or a category."""
    if not cells.has_header or len(cells.names) < 2:
        return
    same = np.ones(len(cells), bool)
    for column, name in enumerate(cells.names):
        if name_position(name) is None and not name.isdigit():
            same &= pc.equal(cells.text(column), name).to_numpy(zero_copy_only=False)
            if not same.any():
                return
    if not same.all():
        raise NeurosnnError(f"{cells.unit} {cells.lines[same.argmax()]}: repeats the header; delete it")


def _row(cells: Cells, row: int) -> list[str]:
    values = (column[row].as_py() for column in cells.columns[:_COLUMNS_TO_LOOK_AT])
    return ["" if value is None else str(value) for value in values]


def _occurs_once(cells: Cells, column: int, text: str) -> bool:
    return cells.is_text(column) and pc.sum(pc.equal(cells.columns[column], text)).as_py() == 1


def _holds_units(cells: Cells, row: int, later: Cells) -> bool:
    """No number stands over the columns of numbers, and what does stand there is found nowhere else."""
    texts = _row(cells, row)
    numeric = [at for at in range(len(texts)) if later.filled(at).any() and later.is_numeric(at)]
    if not cells.has_header or not numeric or any(is_number(texts[at]) and texts[at] != "1" for at in numeric):
        return False
    words = [at for at in numeric if texts[at].lower() not in NUMBER_GAPS and texts[at] != "1"]
    words += [at for at, text in enumerate(texts) if _UNIT_MARK.fullmatch(text)]
    has_digits = any(re.match(r"[-+]?\d(?!/)", texts[at]) for at in words)
    # One word among the numbers is a typing slip, and must be reported as one.
    is_slip = has_digits or (any(texts[at] == "1" for at in numeric) and len(words) < len(numeric) / 2)
    return not is_slip and any(_occurs_once(cells, at, texts[at]) for at in words)


def _holds_sums(cells: Cells, row: int, earlier: Cells) -> bool:
    """Each of its numbers is the sum of the column above it."""
    numbers = [at for at, text in enumerate(_row(cells, row)) if is_number(text)]
    if len(earlier) < 4 or not numbers or not all(map(cells.is_numeric, numbers)):
        return False
    for column in numbers:
        values = cells.where(np.arange(len(cells)) <= row).numbers(column)
        above = values[:-1][~np.isnan(values[:-1])]
        if np.count_nonzero(above) < 4 or not values[-1] or abs(above.sum() - values[-1]) > 1e-3 * abs(values[-1]):
            return False
    return len(numbers) > 1 or not all(_row(cells, row))


def _summarises(cells: Cells, row: int, earlier: Cells) -> bool:
    texts = _row(cells, row)
    for column, text in enumerate(texts):
        if _SUMMARY_WORD.fullmatch(text) and _occurs_once(cells, column, text):
            # In a short file a class or a category may occur once too, but the rest of its row is then filled.
            stands_out = earlier.is_numeric(column) or not all(texts) or len(earlier) >= 20
            if stands_out or re.search("total|sum", text, re.IGNORECASE):
                return True
    return False


def without_units_and_totals(cells: Cells) -> Cells:
    """Without a row of units under the header, or rows of totals at the end. A notice names each."""
    rows, keep = np.flatnonzero(cells.filled_rows()).tolist(), np.ones(len(cells), bool)

    def leave_out(row: int, what: str) -> None:
        keep[row] = False
        text = quoted(" ".join(filter(None, _row(cells, row))))
        notices.warning("%s %d (%s) holds %s and is left out", cells.unit, cells.lines[row], text, what)

    every = np.arange(len(cells))
    if len(rows) > 1 and _holds_units(cells, rows[0], cells.where((every > rows[0]) & (every < rows[0] + 200))):
        leave_out(rows[0], "units")
    for row in reversed(rows[1:][-_MOST_SUMMARY_ROWS:]):
        body = cells.where(keep)
        place = int(keep[:row].sum())
        earlier = body.where(np.arange(len(body)) < place)
        if not (_summarises(body, place, earlier) or _holds_sums(body, place, earlier)):
            break
        leave_out(row, "totals")
        # The empty rows that set the totals apart are no samples either.
        keep[max(other for other in rows if other < row) + 1 :] = False
    return cells.where(keep)
