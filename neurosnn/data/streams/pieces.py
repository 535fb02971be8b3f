"""Reading a logger's file of any length, a bounded piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from neurosnn.data.contents import open_file
from neurosnn.data.dataset import Stream
from neurosnn.data.files import folders, guards
from neurosnn.data.files.opening import Source
from neurosnn.data.schema import Hints, Schema
from neurosnn.data.streams.logs import model_stream, only_frames, place_of
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.reading import TextTable, first_directive
from neurosnn.errors import NeurosnnError


@dataclass(frozen=True)
class Piece:
    stream: Stream
    stamps: pa.Array
    """By row: its time as the file has it, or else its number from 1."""


def _parts(path: Path, schema: Schema) -> Iterator[Cells]:
    channels = schema.named("feature")
    if path.is_file() and (file := Source.of(path)).format == "text" and not first_directive(file):
        table = TextTable.of(file, channels)
        yield from table.parts(needed=len(table.layout.names))
    elif isinstance(content := open_file(path, Hints(kind="stream"), channels)[0], Cells):
        yield content
    else:
        raise NeurosnnError("is not a table of frames, but the model takes a stream")


def read_pieces(paths: list[Path], schema: Schema) -> Iterator[Piece]:
    """Several files follow one another, in sorted order within a folder."""
    training_files, test_files = folders.split_files(paths)
    # Labels are not needed, and a piece may be too short to read them rightly.
    unlabelled = schema.without(schema.named("label"), "the label")
    rows = 0
    for path in test_files or training_files:
        rows_before = rows
        with guards.reading(path):
            for cells in filter(len, (only_frames(part, schema) for part in _parts(path, schema))):
                stream = model_stream(cells, unlabelled if cells.has_header else schema).samples
                assert isinstance(stream, Stream)
                clock = place_of("time", cells, schema)
                yield Piece(stream, pa.array(rows + 1 + np.arange(len(cells))) if clock is None else cells.text(clock))
                rows += len(cells)
            if rows == rows_before:
                raise NeurosnnError("has no rows of data")
