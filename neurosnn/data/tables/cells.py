"""A table's cells, and the reading of each of its columns as numbers or categories."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neurosnn.data import numerals
from neurosnn.data.files import guards
from neurosnn.data.roles.names import is_id_name
from neurosnn.data.schema import ColumnKey
from neurosnn.data.text import GAP_WORDS, NO_VALUE, clean, name_key, one_spelling, quoted
from neurosnn.errors import NeurosnnError, nearest
from neurosnn.support.limits import require_at_most

Row = tuple[int, list[str]]
"""A line number and the cells on that line."""

_FEW_VALUES = 12
_CELLS_PER_BLOCK = 1 << 20


def text_array(cells: Sequence[str] | pa.Array) -> pa.Array:
    """Cleaned cells. Only the rare one that is not printable ASCII goes through Python."""
    array = pc.ascii_trim_whitespace(cells if isinstance(cells, pa.Array) else pa.array(cells, pa.string()))
    odd = pc.match_substring_regex(array, "[^ -~]")
    cleaned = [clean(cell) for cell in array.filter(odd).to_pylist()]
    return pc.replace_with_mask(array, odd, pa.array(cleaned, pa.string())) if cleaned else array


@dataclass(frozen=True)
class Cells:
    names: Sequence[str]
    columns: Sequence[pa.Array]
    """Text as written, or float64 with nulls for gaps where the source holds numbers as such."""
    lines: NDArray[np.int64]
    has_header: bool = True
    categorical: frozenset[int] = frozenset()
    """Columns that the source declares to be categories."""
    levels: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """By column: the categories that the source declares, which hold exactly as written."""
    label: int | None = None
    """The column that the source declares to be the label."""
    from_array: bool = False
    """Whether its columns only have positions, apart from those that the file gives beside the array."""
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

    def with_column(self, name: str, texts: Sequence[str] | pa.Array) -> "Cells":
        """With one more column, of categories."""
        return replace(
            self,
            names=[*self.names, name],
            columns=[*self.columns, text_array(texts)],
            categorical=self.categorical | {len(self.names)},
        )

    def filled(self, column: int) -> NDArray[np.bool_]:
        if not self.is_text(column):
            return self.columns[column].is_valid().to_numpy(zero_copy_only=False)
        return pc.binary_length(self.columns[column]).to_numpy() > 0

    def is_text(self, column: int) -> bool:
        return pa.types.is_string(self.columns[column].type)

    def text(self, column: int) -> pa.Array:
        return self.columns[column].cast(pa.string()).fill_null("")

    def filled_rows(self) -> NDArray[np.bool_]:
        rows = np.zeros(len(self), bool)
        for column in range(len(self.columns)):
            rows |= self.filled(column)
            if rows.all():
                break
        return rows

    def find(self, name: str) -> int | None:
        return self._positions.get(name_key(name))

    def place(self, key: ColumnKey, option: str) -> int:
        """Of the column that the user gave for `option`, by name or by number from 1."""
        if (found := self.find(str(key))) is not None and isinstance(key, str):
            return found
        if not str(key).strip().isdecimal():
            raise NeurosnnError(f"{option}: no column {key!r}; {nearest(str(key), self.names)}")
        if not 1 <= int(key) <= len(self.names):
            raise NeurosnnError(f"{option}: {key} is outside the columns, 1 to {len(self.names)}")
        return int(key) - 1

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name_key(name): index for index, name in enumerate(self.names)}

    def error(self, column: int, row: int | np.integer[Any], problem: str) -> NeurosnnError:
        name, value = self.names[column], str(self.columns[column][int(row)])
        place = f"column {name!r}" if self.has_header else name
        return NeurosnnError(f"{self.unit} {self.lines[row]}, {place}: {quoted(value)} {problem}")

    def categories(self, column: int) -> NDArray[np.object_]:
        """In one spelling each, with None for a gap."""
        if column not in self.levels:
            return one_spelling(self.text(column), GAP_WORDS)
        return self.as_written(column)

    def as_written(self, column: int) -> NDArray[np.object_]:
        written = self.text(column).to_numpy(zero_copy_only=False)
        return np.where(np.isin(written, list(NO_VALUE)), np.array(None), written)

    def values(self, column: int) -> "pd.Series[Any]":
        """Numbers if the column is meant to hold them, else categories. Declared levels make it categorical."""
        if self.is_numeric(column):
            return pd.Series(self.numbers(column))
        return pd.Series(self.categories(column), dtype="category" if column in self.levels else object)

    def is_numeric(self, column: int) -> bool:
        """Whether the column is meant to hold numbers, even if some of its cells fail to."""
        cells = self.columns[column]
        if column in self.categorical:
            return False
        if not self.is_text(column) or numerals.plain_numbers(cells) is not None:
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
        if not self.is_text(column):
            values = cells.to_numpy(zero_copy_only=False)
            if np.isinf(values).any():
                raise self.error(column, np.isinf(values).argmax(), "is not a finite number")
            return values
        if (plain := numerals.plain_numbers(cells)) is not None and not numerals.may_be_grouped(cells):
            return plain
        gap = numerals.gaps(cells)
        if gap.any() and (plain := numerals.plain_numbers(filled := cells.filter(pa.array(~gap)))) is not None:
            values = np.full(len(cells), np.nan)
            values[~gap] = plain
            if not numerals.may_be_grouped(filled):
                return values
        fits = {mark: numerals.matching(cells, pattern) for mark, pattern in numerals.BY_MARK.items()}
        if len(stray := np.flatnonzero(~(gap | fits["."] | fits[","]))):
            raise self.error(column, stray[0], "is not a finite number; correct it")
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
        for cells in (cells for column, cells in enumerate(self.columns) if self.is_text(column)):
            point, comma = (numerals.matching(cells, pattern) for pattern in numerals.BY_MARK.values())
            if (point != comma).any() and (point | comma | numerals.gaps(cells)).all():
                marks.add("." if point.sum() >= comma.sum() else ",")
        return sorted(marks)


Block = tuple[list[pa.Array], NDArray[np.int64]]
"""Consecutive rows, as columns and line numbers."""


def blocks_of(rows: Iterable[Row], width: int, *, needed: int, unit: str = "line") -> Iterator[Block]:
    """A row may stop after `needed` cells, and may run on with empty ones."""
    require_at_most("columns", width, guards.COLUMNS)
    flat: list[str] = []
    lines: list[int] = []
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
        if len(flat) >= _CELLS_PER_BLOCK:
            yield columns_of(text_array(flat), width), np.array(lines, np.int64)
            flat, lines = [], []
    yield columns_of(text_array(flat), width), np.array(lines, np.int64)


def columns_of(row_after_row: pa.Array, width: int) -> list[pa.Array]:
    starts = np.arange(0, len(row_after_row), width)
    return [row_after_row.take(starts + column) for column in range(width)]


def joined(blocks: Iterable[Block]) -> Block:
    held, cells = [], 0
    for columns, lines in blocks:
        held.append((columns, lines))
        cells += len(columns) * len(lines)
        require_at_most("cells", cells, guards.TABLE_CELLS)
    by_column = zip(*(columns for columns, _ in held), strict=True)
    return [pa.concat_arrays(parts) for parts in by_column], np.concatenate([lines for _, lines in held])
