"""Fitting `Features` to training rows."""

from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.data import Images, Sequences
from neurosnn.errors import NeurosnnError
from neurosnn.features import (
    HIGH,
    LOW,
    Column,
    Features,
    NumberColumn,
    TextColumn,
    folded_text,
    series_lengths,
)

_SIGMAS = 3.0
_HEAVY_TAIL_KURTOSIS = 10.0
_KNOTS = 13
_MOST_CATEGORIES = 64
_GAP_SHARE_WORTH_A_FLAG = 0.02
_LARGEST_VALUE = 1e150


def _linear(name: str, fill: float, low: float | np.floating, high: float | np.floating) -> NumberColumn:
    if not high - low > 1e-200:
        spread = max(abs(float(low)), 1.0)
        low, high = low - spread, low + spread
    return NumberColumn(name=name, fill=fill, knots=np.array([low, high]), codes=np.array([LOW, HIGH]))


def _spread(values: NDArray[np.floating]) -> tuple[np.floating, np.floating]:
    """The range to encode: three standard deviations each way, but no further than the data goes."""
    mean, deviation = values.mean(), values.std()
    return max(values.min(), mean - _SIGMAS * deviation), min(values.max(), mean + _SIGMAS * deviation)


def _number_column(name: str, values: NDArray[np.floating], scaling: str) -> NumberColumn:
    seen = values[~np.isnan(values)]
    if not len(seen):
        return _linear(name, 0.0, 0.0, 0.0)
    if (largest := np.abs(seen).max()) > _LARGEST_VALUE:
        raise NeurosnnError(f"{name}: {largest:g} is more than the limit of {_LARGEST_VALUE:g}")
    median = float(np.median(seen))
    if scaling == "range" or not seen.std() > 1e-100:
        return _linear(name, median, seen.min(), seen.max())
    if (((seen - seen.mean()) / seen.std()) ** 4).mean() < _HEAVY_TAIL_KURTOSIS:
        return _linear(name, median, *_spread(seen))
    # asinh is linear among the bulk of the values and logarithmic in the tails, which would otherwise squeeze
    # the bulk into a few codes.
    distances = np.abs(seen - median)
    scale = np.median(distances[distances > 0])
    warped = np.arcsinh((seen - median) / scale)
    knots = median + scale * np.sinh(np.linspace(*_spread(warped), _KNOTS))
    if not (np.diff(knots) > 1e-200).all():
        return _linear(name, median, seen.min(), seen.max())
    return NumberColumn(name=name, fill=median, knots=knots, codes=np.linspace(LOW, HIGH, _KNOTS).round())


def _table_column(name: str, cells: "pd.Series[float] | pd.Series[str]", scaling: str) -> Column:
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.to_numpy(np.float64)
        flags_gaps = np.isnan(values).mean() >= _GAP_SHARE_WORTH_A_FLAG
        return _number_column(name, values, scaling).replace(flags_gaps=bool(flags_gaps))
    counts = Counter(category for category in folded_text(cells.to_numpy()) if category)
    commonest = sorted(counts, key=lambda category: (-counts[category], category))[:_MOST_CATEGORIES]
    return TextColumn(name=name, categories=tuple(sorted(commonest)) or ("?",))


def fit_features(samples: pd.DataFrame | Sequences | Images, scaling: str = "standard") -> Features:
    if isinstance(samples, pd.DataFrame):
        columns = tuple(_table_column(name, samples[name], scaling) for name in samples.columns)
        return Features(kind="table", columns=columns)
    if isinstance(samples, Sequences):
        channels = tuple(
            _number_column(name, samples.values[:, :, index].astype(np.float64).ravel(), scaling)
            for index, name in enumerate(samples.channels)
        )
        lengths = series_lengths(samples)
        # Where lengths vary, later cases will be longer than any seen.
        frames = int(lengths.max()) + (int(np.ptp(lengths)) + 3) // 4
        return Features(kind="series", columns=channels, frames=max(1, frames))
    # One scale for all pixels: a pixel that is nearly always dark must not be amplified.
    low, high = float(np.nanmin(samples.values)), float(np.nanmax(samples.values))
    shape = samples.values.shape[1:]
    pixels = tuple(_linear(f"pixel {index + 1}", low, low, high) for index in range(int(np.prod(shape))))
    return Features(kind="images", columns=pixels, image_shape=shape)
