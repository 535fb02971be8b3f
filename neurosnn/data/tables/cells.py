"""A table as text, and the reading of each of its columns as numbers or categories."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neurosnn.data import guards, numerals
from neurosnn.data.tables.columns import is_id_name
from neurosnn.data.text import NA_WORDS, NO_VALUE, clean, name_key, one_spelling, quoted
from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most

Row = tuple[int, list[str]]
"""A line number and the cells on that line."""

_FEW_VALUES = 12


def text_array(cells: Sequence[str]) -> pa.Array:
    """Cleaned cells. Only the rare one that is not printable ASCII goes through Python."""
    array = pc.ascii_trim_whitespace(pa.array(cells, pa.string()))
    odd = pc.match_substring_regex(array, "[^ -~]")
    cleaned = [clean(cell) for cell in array.filter(odd).to_pylist()]
    return pc.replace_with_mask(array, odd, pa.array(cleaned, pa.string())) if cleaned else array


@dataclass(frozen=True)
class Cells:
    names: Sequence[str]
    columns: Sequence[pa.Array]
    lines: NDArray[np.int64]
    has_header: bool = True
    categorical: frozenset[int] = frozenset()
    """Columns that the file itself declares to be categories."""
    unit: str = "line"
    localised: bool = False
    """Semicolons, or numbers typed as text in a sheet, suggest a locale where 1.234 is a whole number."""

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, keep: NDArray[np.bool_]) -> "Cells":
        if keep.all():
            return self
        mask = pa.array(keep)
        return replace(self, columns=[column.filter(mask) for column in self.columns], lines=self.lines[keep])

    def filled(self, column: int) -> NDArray[np.bool_]:
        return pc.binary_length(self.columns[column]).to_numpy() > 0

    def filled_rows(self) -> NDArray[np.bool_]:
        rows = np.zeros(len(self), bool)
        for column in range(len(self.columns)):
            rows |= self.filled(column)
            if rows.all():
                break
        return rows

    def find(self, name: str) -> int | None:
        return self._positions.get(name_key(name))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name_key(name): index for index, name in enumerate(self.names)}

    def error(self, column: int, row: int | np.integer[Any], problem: str) -> NeurosnnError:
        name, value = self.names[column], self.columns[column][int(row)].as_py()
        place = f"column {name!r}" if self.has_header else name
        return NeurosnnError(f"{self.unit} {self.lines[row]}, {place}: {quoted(value)} {problem}")

    def categories(self, column: int) -> NDArray[np.object_]:
        return one_spelling(self.columns[column], NO_VALUE | NA_WORDS)

    def values(self, column: int) -> NDArray[Any]:
        """Numbers if the column is meant to hold them, else categories."""
        return self.numbers(column) if self.is_numeric(column) else self.categories(column)

    def is_numeric(self, column: int) -> bool:
        """Whether the column is meant to hold numbers, even if some of its cells fail to."""
        cells = self.columns[column]
        if column in self.categorical:
            return False
        if numerals.plain_numbers(cells) is not None:
            return True
        cells = cells.filter(pa.array(~numerals.gaps(cells)))
        number = numerals.matching(cells, f"{numerals.NUMBER}|{numerals.INFINITY}")
        if number.all():
            return True
        if is_id_name(self.names[column]):
            return False
        others = cells.filter(pa.array(~number))
        repeats = pc.value_counts(others).field("counts").to_numpy()
        common = len(others) >= 0.1 * len(cells)
        few = len(cells.unique()) <= _FEW_VALUES
        fractions = numerals.matching(cells, r".*[0-9][.,][0-9]*[1-9].*").any()
        if common and few and repeats.min() >= 3 and not (fractions and number.mean() >= 0.5):
            return False  # levels such as 2, 3, 4, 5more
        if (number.sum() + numerals.matching(others, numerals.DECORATED).sum()) >= 0.9 * len(cells):
            return True
        codes = common and len(repeats) > _FEW_VALUES and not fractions
        return bool(number.mean() >= 0.5) and not codes

    def numbers(self, column: int) -> NDArray[np.float64]:
        """NaN for a gap. Any other cell that is not a finite number is an error."""
        cells = self.columns[column]
        if (plain := numerals.plain_numbers(cells)) is not None and not numerals.may_be_grouped(cells):
            return plain
        gap = numerals.gaps(cells)
        fits = {mark: numerals.matching(cells, pattern) for mark, pattern in numerals.BY_MARK.items()}
        if len(stray := np.flatnonzero(~(gap | fits["."] | fits[","]))):
            advice = "correct it"
            if stray[0] == 0 and len(stray) == 1 and len(cells) > 1:
                advice += "; if this is a row of units or a second header, delete it"
            raise self.error(column, stray[0], f"is not a finite number; {advice}")
        mark = self._decimal_mark(column, fits["."], fits[","])
        if len(stray := np.flatnonzero(~(gap | fits[mark]))):
            raise self.error(column, stray[0], f"does not use the column's decimal mark, {mark!r}")
        values = np.full(len(cells), np.nan)
        values[~gap] = numerals.to_floats(cells.filter(pa.array(~gap)), mark)
        if len(stray := np.flatnonzero(np.isinf(values))):
            raise self.error(column, stray[0], "is not a finite number")
        return values

    def _decimal_mark(self, column: int, point: NDArray[np.bool_], comma: NDArray[np.bool_]) -> str:
        if (point != comma).any():
            return "." if point.sum() >= comma.sum() else ","
        cells = self.columns[column]
        commas, points = numerals.matching(cells, ".*,.*"), point & numerals.matching(cells, r".*\..*")
        if not (commas.any() or points.any()):
            return "."
        if len(self._marks) == 1:
            return self._marks[0]
        if commas.any() or (self.localised and (point & ~points).any()):
            raise self.error(
                column, np.argmax(commas | points),
                "may have a decimal mark or a thousands separator; save the file with commas between "
                "cells, decimal points and no thousands separators",
            )  # fmt: skip
        return "."

    @cached_property
    def _marks(self) -> list[str]:
        """The decimal marks that the file's columns of numbers show beyond doubt."""
        marks = set()
        for cells in self.columns:
            point, comma = (numerals.matching(cells, pattern) for pattern in numerals.BY_MARK.values())
            if (point != comma).any() and (point | comma | numerals.gaps(cells)).all():
                marks.add("." if point.sum() >= comma.sum() else ",")
        return sorted(marks)


def gather(
    rows: Iterable[Row], width: int, *, needed: int, unit: str = "line"
) -> tuple[list[pa.Array], NDArray[np.int64]]:
    """Columns and line numbers. A row may stop after `needed` cells, and may run on with empty ones."""
    require_at_most("columns", width, guards.COLUMNS)
    chunks, lines = [], []
    flat: list[str] = []
    for line, row in rows:
        if len(row) != width:
            if not row or (len(row) == 1 and not clean(row[0])):
                continue
            if len(row) < needed or "".join(row[width:]).strip():
                raise NeurosnnError(
                    f"{unit} {line}: has {len(row)} cell(s) where the table has {width} "
                    f"({quoted(' | '.join(row))}); a cell that holds the separator needs quotes"
                )
            row = row[:width] + [""] * (width - len(row))
        flat += row
        lines.append(line)
        if len(flat) >= 1 << 20:
            require_at_most("cells", len(lines) * width, guards.TABLE_CELLS)
            chunks.append(text_array(flat))
            flat = []
    cells = pa.concat_arrays([*chunks, text_array(flat)])
    del chunks
    starts = np.arange(len(lines)) * width
    return [cells.take(starts + column) for column in range(width)], np.array(lines, np.int64)
