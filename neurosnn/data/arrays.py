"""Samples from Python objects: DataFrames, arrays and events."""

from collections.abc import Collection, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.core.spikes import SpikeTimes
from neurosnn.data.dataset import Images, Samples, Sequences
from neurosnn.data.spikes.events import from_events, holds_events
from neurosnn.data.tables import matching
from neurosnn.data.tables.cells import Cells, text_array
from neurosnn.data.tables.frames import to_frame
from neurosnn.data.text import name_position, position_name
from neurosnn.errors import NeurosnnError

_SMALLEST_IMAGE = 8


def as_samples(X: object, columns: Sequence[str] | None = None, text_columns: Collection[str] = ()) -> Samples:
    """`X` in the form that the readers give. With `columns`, a table has exactly those."""
    if isinstance(X, SpikeTimes | Sequences | Images):
        return X
    if isinstance(X, pd.DataFrame):
        return _table(X, columns, text_columns)
    if holds_events(X):
        return from_events(cast("Sequence[NDArray[Any]]", X))
    try:
        array = np.asarray(X)
    except ValueError:
        raise NeurosnnError("X: rows differ in length; pad shorter series with NaN") from None
    if array.ndim != 2:
        return from_array(array)
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8")
    names = [position_name(index) for index in range(array.shape[1])]
    frame = pd.DataFrame(array.astype(np.uint8) if array.dtype == bool else array, columns=names)
    if columns is not None:
        # An array has no label column to allow for, so positions as in training come first.
        places = [place for name in columns if (place := name_position(name)) is not None]
        if not (len(places) == len(columns) and max(places, default=0) < len(names)):
            if len(names) != len(columns):
                raise NeurosnnError(f"X {matching.wrong_count(len(names), columns)}")
            frame.columns = pd.Index(columns)
    return _table(frame, columns, text_columns)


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
        channels = tuple(f"channel {index + 1}" for index in range(array.shape[2]))
        return Sequences(array if floats else array.astype(np.float64), channels)
    if gaps:
        raise NeurosnnError("X: images cannot hold NaN")
    return Images(array.astype(np.uint8) if array.dtype == bool else array)


def _table(frame: pd.DataFrame, columns: Sequence[str] | None, text_columns: Collection[str]) -> pd.DataFrame:
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise NeurosnnError(f"X: two columns are named {names[pd.Index(names).duplicated().argmax()]!r}")
    wanted, text = names if columns is None else columns, set(text_columns)
    exact = {name: index for index, name in enumerate(names)}
    places = [exact[name] for name in wanted] if exact.keys() >= set(wanted) else matching.by_name(names, wanted)
    values = {
        name: _column(name, frame.iloc[:, place], True if name in text else None if columns is None else False)
        for name, place in zip(wanted, places, strict=True)
    }
    return to_frame(values, len(frame))


def _column(name: str, column: "pd.Series[Any]", text: bool | None) -> NDArray[Any]:
    """With `text` None, the contents decide."""
    if column.dtype.kind == "c":
        raise NeurosnnError(f"column {name!r}: complex numbers are not supported")
    # True and False are categories, as they are when the same table comes from a file.
    truths = pd.api.types.infer_dtype(column) == "boolean"
    if (column.dtype.kind in "iuf" and not text) or (truths and text is False):
        values = column.astype("Float64").to_numpy(np.float64, na_value=np.nan)
        if (infinite := np.isinf(values)).any():
            raise NeurosnnError(f"row {infinite.argmax() + 1}, column {name!r}: infinity is not a finite number")
        return values
    written = ["" if gap else str(value) for value, gap in zip(column.array, column.isna(), strict=True)]
    cells = Cells([name], [text_array(written)], np.arange(1, len(column) + 1), unit="row")
    if text is None and not isinstance(column.dtype, pd.CategoricalDtype):
        return cells.values(0)
    return cells.numbers(0) if text is False else cells.categories(0)
