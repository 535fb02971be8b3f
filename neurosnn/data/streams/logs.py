"""From a logger's table to a stream: telling that it is one, and where it breaks off."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.data import labels as class_labels
from neurosnn.data.dataset import Dataset, Stream
from neurosnn.data.dependence import is_in_time_order
from neurosnn.data.roles.clocks import Rhythm, as_times, holds_dates
from neurosnn.data.roles.likeness import codes_of, runs_of
from neurosnn.data.schema import Role, Schema
from neurosnn.data.series.layout import numbered_channels
from neurosnn.data.streams import timing
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.frames import find_columns, wanted_columns
from neurosnn.data.tables.margins import without_units_and_totals
from neurosnn.errors import NeurosnnError

_FEWEST_ROWS = 500
# The run of one label in which the middle row lies. Shorter ones leave no room for a window.
_SHORTEST_RUN = 48
# Wider tables hold features that were worked out from windows, and not a sensor's channels.
_MOST_CHANNELS = 32


def place_of(role: Role, cells: Cells, schema: Schema) -> int | None:
    return next((place for name in schema.named(role) if (place := cells.find(name)) is not None), None)


def only_frames(cells: Cells, schema: Schema) -> Cells:
    """Without the rows that hold neither a time nor a number, such as those of units or of bare separators."""
    cells = cells.where(cells.filled_rows())
    if not len(cells):
        return cells
    cells = without_units_and_totals(cells)
    if (clock := place_of("time", cells, schema)) is None or (is_frame := cells.filled(clock)).all():
        return cells
    for place in find_columns(cells, schema)[0]:
        is_frame = is_frame | ~np.isnan(cells.numbers(place))
    return cells.where(is_frame)


def _clock(cells: Cells, schema: Schema) -> tuple[NDArray[np.float64] | None, bool]:
    """(its times, whether those are in seconds)."""
    if (place := place_of("time", cells, schema)) is None:
        return None, False
    column = cells.values(place)
    times = as_times(column)
    per_second = 1.0 if holds_dates(column) else timing.clock_units_per_second(cells.names[place], times)
    return times / (per_second or 1), per_second is not None


def usual_run(labels: NDArray[np.str_]) -> float:
    """The length of the run of one label in which a labelled row lies, as the median over those rows."""
    runs = runs_of(codes_of(labels))
    return float(np.median(np.bincount(runs)[runs][labels != ""]))


def looks_like_a_stream(cells: Cells, table: Dataset) -> bool:
    """The label comes in long runs, and either a clock ticks or each row is close to the one before."""
    frame, labels = table.samples, table.labels
    assert isinstance(frame, pd.DataFrame) and table.schema is not None
    numbers = frame.select_dtypes("number")
    if labels is None or len(frame) < _FEWEST_ROWS or not 1 <= numbers.shape[1] <= _MOST_CHANNELS:
        return False
    if usual_run(labels) < _SHORTEST_RUN:
        return False
    times, is_in_seconds = _clock(cells, table.schema)
    step = np.nan if times is None else timing.usual_step(times)
    if step < 0:
        return False
    if is_in_seconds and step < 1:
        return True
    ticks = times is not None and Rhythm.of(times).ticks
    return numbers.shape == frame.shape and (ticks or is_in_time_order(numbers, codes_of(labels)))


def _as_stream(cells: Cells, channels: pd.DataFrame, data: Dataset) -> Dataset:
    assert data.schema is not None
    # Where files were joined, the line numbers start again.
    starts = np.diff(cells.lines, prepend=np.inf) <= 0
    if data.groups is not None:
        starts |= np.diff(codes_of(data.groups), prepend=-1) != 0
    times, is_in_seconds = _clock(cells, data.schema)
    if times is not None:
        if len(times) > _SHORTEST_RUN and timing.usual_step(times) < 0:
            raise NeurosnnError("time: the rows run backward; sort them with the earliest first")
        for recording in timing.stretches(starts):
            starts[recording] |= timing.after_gaps(times[recording])
    stream = Stream(channels.to_numpy(np.float64), tuple(channels.columns), starts, times, is_in_seconds)
    return replace(data, samples=stream, moments=np.arange(len(stream), dtype=np.float64))


def training_stream(cells: Cells, table: Dataset) -> Dataset:
    assert isinstance(table.samples, pd.DataFrame) and table.schema is not None
    text = table.text_columns()
    if len(text) == table.samples.shape[1]:
        raise NeurosnnError("a stream's channels hold numbers, and no column does; use --kind table")
    schema = table.schema.without(text, "text, not a channel").replace(kind="stream")
    return _as_stream(cells, table.samples.drop(columns=text), replace(table, schema=schema))


def model_stream(cells: Cells, schema: Schema) -> Dataset:
    """For a trained model: a frame for each row, in order."""
    channels = schema.named("feature")
    if channels == list(numbered_channels(len(channels))) and len(cells.names) == len(channels):
        cells = replace(cells, names=channels, has_header=True)
    places, label = find_columns(cells, schema)
    labels = None if label is None else class_labels.column_labels(cells, label)
    group = place_of("group", cells, schema)
    frame = wanted_columns(cells, places, channels, ())
    return _as_stream(
        cells, frame, Dataset(frame, labels, schema, groups=None if group is None else cells.categories(group))
    )
