"""Text files whose cells are separated by commas, semicolons, tabs, bars or runs of spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neurosnn.data.files.opening import Source
from neurosnn.data.numerals import is_number
from neurosnn.data.tables.cells import Block, Row, blocks_of, columns_of, text_array
from neurosnn.data.tables.header import HEAD_ROWS
from neurosnn.data.text import clean
from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most

# A tie goes to the earlier one: commas and spaces also occur inside cells.
_SEPARATORS = "\t;,| "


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


def _find_separator(lines: list[str]) -> str:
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


@dataclass(frozen=True)
class DelimitedText:
    source: Source
    separator: str
    closes_lines: bool
    """Whether every line ends in a semicolon that separates nothing, as some phone loggers write."""

    @classmethod
    def of(cls, source: Source) -> "DelimitedText":
        lines = source.first_lines[:HEAD_ROWS]
        body = [line.rstrip() for line in lines[len(lines) // 2 :]]
        closes_lines = all(line.endswith(";") and line.count(";") == 1 and "," in line for line in body)
        lines = [line.rstrip().removesuffix(";") for line in lines] if closes_lines else lines
        return cls(source, _find_separator(lines), closes_lines)

    def _texts(self) -> Iterator[str]:
        for text in self.source.text_blocks():
            yield re.sub(r";[ \t]*$", "", text, flags=re.MULTILINE) if self.closes_lines else text

    def rows(self) -> Iterator[Row]:
        return split_rows((line for text in self._texts() for line in io.StringIO(text)), self.separator)

    def blocks(self, first_line: int, width: int, needed: int) -> Iterator[Block]:
        """The rows from `first_line` on, a bounded block at a time."""
        before, texts = 0, self._texts()
        for text in texts:
            if before < first_line - 1:
                *skipped, text = text.split("\n", first_line - 1 - before)
                before += len(skipped)
            if '"' in text:
                # A quoted cell may hold a line break, and so run on into the next block.
                lines = (line for part in chain([text], texts) for line in io.StringIO(part))
                yield from blocks_of(split_rows(lines, self.separator, before), width, needed=needed)
            elif block := self._even_block(text, before, width):
                yield block
            else:
                yield from blocks_of(split_rows(io.StringIO(text), self.separator, before), width, needed=needed)
            before += text.count("\n")

    def _even_block(self, text: str, before: int, width: int) -> Block | None:
        """The usual case without a loop over rows: every line has as many cells as the table."""
        if self.separator == " ":
            return None
        lines = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten()
        rows = pc.split_pattern(lines, self.separator)
        if width == 1 or (pc.list_value_length(rows).to_numpy() != width).any():
            return None
        cells = rows.flatten()
        require_at_most("characters in a cell", pc.max(pc.utf8_length(cells)).as_py(), csv.field_size_limit())
        return columns_of(text_array(cells), width), before + 1 + np.arange(len(lines), dtype=np.int64)
