"""The rows of a spike table, checked, a block at a time."""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from neurosnn.data import guards
from neurosnn.data.tables import delimited
from neurosnn.data.tables.cells import Cells, gather, text_array
from neurosnn.data.tables.header import HEAD_ROWS, column_names
from neurosnn.data.text import name_key, quoted
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits

REQUIRED = ("sample", "neuron", "time_ms")
_TIME_NAME = re.compile(r"time[ _-]?[(\[]?ms[)\]]?", re.IGNORECASE)
_BLOCK_CHARACTERS = 4 << 20
# Each column's lowest value and the first value too high.
_RANGES = {
    "sample": (0, limits.SAMPLES),
    "neuron": (0, limits.NEURONS),
    "time_ms": (0, np.inf),
    "layer": (0, limits.LAYERS + 1),
}


@dataclass(frozen=True)
class Block:
    """Consecutive rows. The neuron is -1 in a row that holds no spike."""

    sample: NDArray[np.int32]
    neuron: NDArray[np.int32]
    time_ms: NDArray[np.float64]
    layer: NDArray[np.int8]
    classes: list[tuple[int, str]]
    """The distinct pairs of sample and label."""


@dataclass(frozen=True)
class Layout:
    separator: str
    header_line: int
    names: list[str]

    def find(self, name: str) -> int | None:
        keys = [name_key(name) for name in self.names]
        return keys.index(name_key(name)) if name_key(name) in keys else None


def find_layout(path: Path) -> Layout | None:
    """None unless one of the first lines is the header of a spike file."""
    delimited.first_lines(path)
    with delimited.open_text(path) as stream:
        for number, line in enumerate(islice(delimited.lines_of(stream), HEAD_ROWS), 1):
            if _TIME_NAME.search(line) and "neuron" in line.lower():
                separator = delimited.find_separator([line])
                header = next(delimited.split_rows([line], separator, number - 1))[1]
                header = [_TIME_NAME.sub("time_ms", name) for name in header]
                if set(REQUIRED) <= set(map(name_key, header)):
                    limits.require_at_most("columns", len(header), guards.COLUMNS)
                    if twice := [name for name in _RANGES if list(map(name_key, header)).count(name) > 1]:
                        raise NeurosnnError(f"line {number}: two columns are named {twice[0]!r}")
                    return Layout(separator, number, column_names(header))
    return None


def missing_header(path: Path) -> NeurosnnError:
    return NeurosnnError(
        f"a spike file needs a header with the columns {','.join(REQUIRED)}, but this one starts with "
        + quoted(delimited.first_lines(path)[0])
    )


def read_blocks(path: Path, layout: Layout, label: int | None = None) -> Iterator[Block]:
    with delimited.open_text(path) as stream:
        for _ in range(layout.header_line):
            stream.readline()
        before = layout.header_line
        while text := stream.read(_BLOCK_CHARACTERS):
            text += delimited.read_line(stream)
            # pyarrow takes what programs write. The table reader takes the rest, or names the faulty line.
            yield _plain_block(text, layout, label) or cells_block(_cells(text, layout, before), label)
            before += text.count("\n")


def _cells(text: str, layout: Layout, before: int) -> Cells:
    rows = delimited.split_rows(io.StringIO(text), layout.separator, before)
    columns, lines = gather(rows, len(layout.names), needed=0)
    return Cells(layout.names, columns, lines, localised=layout.separator == ";")


def _plain_block(text: str, layout: Layout, label: int | None) -> Block | None:
    if layout.separator == " " or (layout.separator != "," and "," in text):
        return None
    places = {name: str(place) for name in _RANGES if (place := layout.find(name)) is not None}
    types = dict.fromkeys(places.values(), pa.float64()) | ({} if label is None else {str(label): pa.string()})
    bare: list[float] = []

    def short_row(row: Any) -> str:
        if places["sample"] != "0" or not (row.text.isascii() and row.text.isdigit()):
            return "error"
        bare.append(float(row.text))
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=list(map(str, range(len(layout.names)))), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, invalid_row_handler=short_row),
            pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[""]),
        )
    except pa.ArrowInvalid:
        return None
    values = {name: table[place].to_numpy() for name, place in places.items()}
    if text.count('"') % 2 or any(np.isnan(values[name]).sum() != table[places[name]].null_count for name in values):
        return None
    labels = None if label is None else table[str(label)].combine_chunks()
    if bare:
        padding = [np.nan] * len(bare)
        values = {name: np.append(column, bare if name == "sample" else padding) for name, column in values.items()}
        labels = None if labels is None else pa.concat_arrays([labels, pa.array([""] * len(bare))])
    return None if _fault(values) else _block(values, labels)


def cells_block(cells: Cells, label: int | None) -> Block:
    cells = cells.where(cells.filled_rows())
    places = {name: place for name in _RANGES if (place := cells.find(name)) is not None}
    values = {name: cells.numbers(place) for name, place in places.items()}
    for name, place in places.items():
        if (marked := np.isnan(values[name]) & cells.filled(place)).any():
            raise cells.error(place, marked.argmax(), "is not a number")
    if fault := _fault(values):
        raise cells.error(places[fault[0]], fault[1], fault[2])
    return _block(values, None if label is None else cells.columns[label])


def _fault(values: Mapping[str, NDArray[np.float64]]) -> tuple[str, int, str] | None:
    """The column, row and problem of a value that is out of place."""
    silent = np.isnan(values["neuron"]) & np.isnan(values["time_ms"])
    for name, column in values.items():
        low, high = _RANGES[name]
        good = (column >= low) & (column < high)
        if name != "time_ms":
            good &= column == np.floor(column)
        if name != "sample" and not good.all():
            good |= silent & np.isnan(column)
        if not good.all():
            needed = "a time of 0 or more" if name == "time_ms" else f"a whole number from {low} to {high - 1:,}"
            return name, int(good.argmin()), f"is not {needed}"
    return None


def _block(values: Mapping[str, NDArray[np.float64]], labels: pa.Array | None) -> Block:
    sample = values["sample"].astype(np.int32)
    neuron = np.fmax(values["neuron"], -1).astype(np.int32)
    layer = np.fmax(values["layer"], 0).astype(np.int8) if "layer" in values else np.zeros(len(sample), np.int8)
    classes: list[tuple[int, str]] = []
    if labels is not None:
        pairs = pa.table({"sample": sample, "label": labels})
        pairs = pairs.group_by(["sample", "label"], use_threads=False).aggregate([])
        names = text_array(pairs["label"].to_pylist()).to_pylist()
        classes = list(zip(pairs["sample"].to_pylist(), names, strict=True))
    return Block(sample, neuron, values["time_ms"], layer, classes)
