"""Text files whose cells are separated by commas, semicolons, tabs, bars or runs of spaces."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from neurosnn.data import guards
from neurosnn.data.numerals import is_number
from neurosnn.data.tables.cells import Row
from neurosnn.data.tables.header import HEAD_ROWS
from neurosnn.data.text import clean
from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most

# A tie goes to the earlier one: commas and spaces also occur inside cells.
_SEPARATORS = "\t;,| "
_HEAD_CHARACTERS = 1 << 18


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig")


def read_line(stream: TextIO) -> str:
    line = stream.readline(guards.LINE_CHARACTERS + 1)
    require_at_most("characters in one line", len(line), guards.LINE_CHARACTERS)
    return line


def lines_of(stream: TextIO) -> Iterator[str]:
    """Every line, without ever holding an endless one. Reading in blocks keeps the check off each line."""
    while text := stream.read(_HEAD_CHARACTERS):
        yield from io.StringIO(text + read_line(stream))


def first_lines(path: Path) -> list[str]:
    """The first lines that are not blank."""
    with open_text(path) as stream:
        text = stream.read(_HEAD_CHARACTERS)
        if text.count("\0") > len(text) / 4:
            raise NeurosnnError('is binary or UTF-16, not UTF-8 text; save the table as "CSV UTF-8"')
        text += read_line(stream)
    lines = list(islice((line for line in text.split("\n") if line.strip()), HEAD_ROWS))
    if not lines:
        raise NeurosnnError("is empty" if len(text) < _HEAD_CHARACTERS else "starts with nothing but blanks")
    if lines[0].lstrip().startswith(("{", "[{", "[[", "<?xml", "<!DOCTYPE", "<html")):
        raise NeurosnnError("is JSON or markup, not a table; save the data as CSV")
    return lines


def split_rows(lines: Iterable[str], separator: str, before: int = 0, **dialect: Any) -> Iterator[Row]:
    """Rows, numbered as if `before` lines came first."""
    if separator == " ":
        # numpy.savetxt puts "# " before its header.
        lines = (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True, **dialect)
    line = before + 1
    try:
        for row in reader:
            yield line, row
            line = before + reader.line_num + 1
    except csv.Error as error:
        raise NeurosnnError(
            f"line {line}: a quotation mark is misplaced or never closed, or a cell is too long ({error})"
        ) from None


def _holds_other_separator(row: list[str]) -> bool:
    """A tab straight after a comma is only spacing."""
    text = ",".join(row).replace(",\t", ",")
    return ";" in text or "\t" in text


def find_separator(lines: list[str]) -> str:
    """The one that gives rows of equal width and leaves numbers whole."""

    def score(separator: str) -> float:
        rows: list[list[str]] = []
        # The sample may end inside a quoted cell, and the wrong separator trips over quotes.
        with suppress(NeurosnnError):
            rows.extend(row for _, row in split_rows(lines, separator))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if 4 * widths.total() < len(rows) or not widths:
            return 0.0
        width, count = widths.most_common(1)[0]
        cells = [cell for row in rows if len(row) == width for cell in row[:100] if cell.strip()]
        # Cutting 1,5;red at its comma leaves a number too, but beside a cell that holds the real separator.
        miscut = separator == "," and sum(map(_holds_other_separator, rows)) >= count
        numbers = 0 if miscut else sum(is_number(clean(cell)) for cell in cells)
        return count / len(lines) + numbers / max(len(cells), 1)

    scores = {separator: score(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    # One column of numbers under a name of several words is not a table of spaces.
    lone = best == " " and all(len(line.split()) == 1 for line in lines[1:]) and len(lines) > 1
    return best if scores[best] and not lone else ","
