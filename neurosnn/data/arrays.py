"""Samples from Python objects: DataFrames, arrays and events."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.core.spikes import SpikeTimes
from neurosnn.data.dataset import Dataset, Images, Samples, Sequences, Sounds, Stream
from neurosnn.data.labels import array_labels
from neurosnn.data.series.layout import numbered_channels
from neurosnn.data.spikes.events import from_events, holds_events, sensor_size_of
from neurosnn.data.tables import matching
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.frames import wanted_columns
from neurosnn.data.tables.typed import array_cells, frame_cells
from neurosnn.data.text import name_position
from neurosnn.errors import NeurosnnError

_SMALLEST_IMAGE = 8


def as_samples(X: object, columns: Sequence[str] | None = None, text_columns: Collection[str] = ()) -> Samples:
    """`X` in the form that the readers give. With `columns`, a table has exactly those."""
    if isinstance(X, SpikeTimes | Sequences | Stream | Sounds | Images):
        return X
    if isinstance(X, pd.DataFrame):
        return _table(frame_cells(X), columns, text_columns)
    if holds_events(X):
        return from_events(cast("Sequence[NDArray[Any]]", X))
    try:
        array = np.asarray(X)
    except ValueError:
        raise NeurosnnError("X: rows differ in length; pad shorter series with NaN") from None
    if array.ndim != 2:
        return from_array(array)
    cells = array_cells(array)
    return _table(cells if columns is None else with_model_names(cells, columns), columns, text_columns)


def with_model_names(cells: Cells, columns: Sequence[str]) -> Cells:
    """An array's columns stand as in training, or else are exactly the model's."""
    places = [place for name in columns if (place := name_position(name)) is not None]
    if len(places) == len(columns) and max(places, default=0) < len(cells.names):
        return cells
    if len(cells.names) != len(columns):
        raise NeurosnnError(f"X {matching.wrong_count(len(cells.names), columns)}")
    return replace(cells, names=columns)


def event_data(recordings: Any, labels: Any = None, sensor_size: Sequence[int] | None = None) -> Dataset:
    """From arrays of events and their labels, or from Tonic's pairs of both."""
    if sensor_size is None:
        sensor_size = getattr(recordings, "sensor_size", None)
    if labels is None:
        recordings, labels = zip(*(recordings[index] for index in range(len(recordings))), strict=True)
    size = sensor_size_of(recordings) if sensor_size is None else tuple(map(int, sensor_size))
    return Dataset(from_events(recordings, size), array_labels(np.asarray(labels)), sensor_size=size)


def from_array(array: NDArray[Any], kind: str | None = None) -> Sequences | Images:
    """Images if 4-D, or if 3-D with both sides 8 or more and either square or of bytes. Else series."""
    if array.ndim not in (3, 4) or (kind == "series" and array.ndim == 4) or 0 in array.shape:
        raise NeurosnnError(
            f"X: shape {array.shape} is none of (rows, columns), (cases, time, channels) and "
            "(cases, height, width[, colours])"
        )
    if array.dtype.kind not in "biuf":
        raise NeurosnnError(f"X: series and images must hold numbers, not {array.dtype}")
    floats = array.dtype.kind == "f"
    if floats and np.isinf(array).any():
        raise NeurosnnError(f"X: case {np.isinf(array).reshape(len(array), -1).any(1).argmax() + 1} holds infinity")
    gaps = floats and bool(np.isnan(array).any())
    if kind is None:
        pixels = array.shape[1] == array.shape[2] or array.dtype in (np.uint8, bool)
        pictures = pixels and min(array.shape[1:3]) >= _SMALLEST_IMAGE and not gaps
        kind = "images" if array.ndim == 4 or pictures else "series"
    if kind == "series":
        return Sequences(array if floats else array.astype(np.float64), numbered_channels(array.shape[2]))
    if gaps:
        raise NeurosnnError("X: images cannot hold NaN")
    return Images(array.astype(np.uint8) if array.dtype == bool else array)


def _table(cells: Cells, columns: Sequence[str] | None, text_columns: Collection[str]) -> pd.DataFrame:
    if columns is not None:
        return wanted_columns(cells, matching.by_name(cells.names, columns), columns, text_columns)
    values = {name: cells.values(place) for place, name in enumerate(cells.names)}
    return pd.DataFrame(values, index=pd.RangeIndex(len(cells)))
