"""The first stage of encoding, the same on every backend: fill gaps, map categories, scale to int16."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, model_validator

from neurosnn.data import Images, Samples, Sequences, fold
from neurosnn.errors import NeurosnnError, notices
from neurosnn.support.records import Floats, Ints, Record

LOW, HIGH = -32767, 32767
"""The ends of the code range, which also stand for no and yes."""


class NumberColumn(Record):
    """code = codes[i] + trunc((x − knots[i])·slope[i]) on the segment that holds x, after clipping x to the knots.

    A subtraction and then a multiplication cannot be fused, so C computes the same bits under any flags.
    """

    kind: Literal["number"] = "number"
    name: str
    fill: float
    knots: Floats
    codes: Ints
    flags_gaps: bool = False
    """A second feature says whether the value was missing."""

    @model_validator(mode="after")
    def _increasing(self) -> Self:
        with np.errstate(all="ignore"):
            sound = (
                len(self.knots) == len(self.codes) >= 2
                and (np.diff(self.knots) > 0).all()
                and np.isfinite(np.diff(self.knots) * self.slopes).all()
                and (np.diff(self.codes) >= 0).all()
                and LOW <= self.codes[0] <= self.codes[-1] <= HIGH
            )
        if not sound:
            raise NeurosnnError(f"{self.name}: its scale needs two or more rising knots with int16 codes")
        return self

    @property
    def slopes(self) -> NDArray[np.float64]:
        return np.diff(self.codes) / np.diff(self.knots)

    @property
    def binary(self) -> list[bool]:
        return [False, True] if self.flags_gaps else [False]

    def features(self, values: NDArray[np.generic]) -> Iterator[NDArray[np.integer]]:
        numbers = np.asarray(values, np.float64)
        gaps = np.isnan(numbers)
        clipped = np.clip(np.where(gaps, self.fill, numbers), self.knots[0], self.knots[-1])
        segment = np.searchsorted(self.knots[1:-1], clipped, side="right")
        yield self.codes[segment] + ((clipped - self.knots[segment]) * self.slopes[segment]).astype(np.int32)
        if self.flags_gaps:
            yield np.where(gaps, HIGH, LOW)


class TextColumn(Record):
    """One feature for each category. A gap or an unseen category sets none of them."""

    kind: Literal["text"] = "text"
    name: str
    categories: tuple[str, ...] = Field(min_length=1)

    @property
    def binary(self) -> list[bool]:
        return [True] * len(self.categories)

    def features(self, values: NDArray[np.generic]) -> Iterator[NDArray[np.integer]]:
        folded = folded_text(values)
        if unseen := sorted(set(folded) - {*self.categories, ""}):
            notices.info("%s: %d categories not used in training, such as %r", self.name, len(unseen), unseen[0])
        for category in self.categories:
            yield np.where(folded == category, HIGH, LOW)


def folded_text(values: NDArray[np.generic]) -> NDArray[np.object_]:
    """In the form under which categories are compared. A gap is empty."""
    index, distinct = pd.factorize(values)
    return np.array([*(fold(str(value)) for value in distinct), ""], object)[index]


@dataclass(frozen=True)
class Codes:
    """int16 features by (sample, frame, feature), and each sample's number of frames. A table has one frame."""

    values: NDArray[np.int16]
    lengths: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, samples: slice | NDArray[np.intp]) -> "Codes":
        return Codes(self.values[samples], self.lengths[samples])


def series_lengths(samples: Sequences) -> NDArray[np.int32]:
    present = ~np.isnan(samples.values).all(axis=2)
    return (present * np.arange(1, present.shape[1] + 1)).max(axis=1, initial=0).astype(np.int32)


Column = NumberColumn | TextColumn
_DESCRIPTIONS = {"table": "a table", "series": "series (cases, time, channels)", "images": "images"}


def kind_of(samples: Samples) -> str:
    return {pd.DataFrame: "table", Sequences: "series", Images: "images"}.get(type(samples), "spikes")


class Features(Record):
    """Fitted on training rows only, by `fit_features`."""

    kind: Literal["table", "series", "images"]
    columns: tuple[Annotated[Column, Field(discriminator="kind")], ...] = Field(min_length=1)
    """A table's columns, a series' channels, or an image's pixels in row order."""
    frames: PositiveInt = 1
    image_shape: tuple[PositiveInt, ...] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def text_names(self) -> list[str]:
        return [column.name for column in self.columns if isinstance(column, TextColumn)]

    @property
    def binary(self) -> NDArray[np.bool_]:
        """By feature: whether it is only ever LOW or HIGH."""
        return np.array([flag for column in self.columns for flag in column.binary])

    def raw_columns(self, samples: Samples) -> list[NDArray[np.generic]]:
        """Each column's values by (sample, frame)."""
        if kind_of(samples) != self.kind:
            given = _DESCRIPTIONS.get(kind_of(samples), "spikes")
            raise NeurosnnError(f"data: the model takes {_DESCRIPTIONS[self.kind]}, not {given}")
        if isinstance(samples, pd.DataFrame):
            if missing := [name for name in self.names if name not in samples.columns]:
                raise NeurosnnError(f"data: the model needs the column {missing[0]!r}")
            return [samples[name].to_numpy()[:, None] for name in self.names]
        assert isinstance(samples, Sequences | Images)
        expected = self.image_shape or (samples.values.shape[1], len(self.columns))
        if samples.values.shape[1:] != expected:
            raise NeurosnnError(f"data: each case has shape {samples.values.shape[1:]}, and the model takes {expected}")
        if isinstance(samples, Images):
            return list(samples.values.reshape(len(samples), 1, -1).transpose(2, 0, 1))
        by_name = {fold(name): index for index, name in enumerate(samples.channels)}
        order = [by_name.get(fold(name), -1) for name in self.names]
        return [samples.values[:, : self.frames, index] for index in (range(len(order)) if -1 in order else order)]

    def codes(self, samples: Samples) -> Codes:
        raw = self.raw_columns(samples)
        lengths = series_lengths(samples) if isinstance(samples, Sequences) else np.ones(len(samples), np.int32)
        if longer := int((lengths > self.frames).sum()):
            notices.warning(
                "%d series are longer than the model's %d frames; the rest is left out", longer, self.frames
            )
        values = np.zeros((len(self.binary), len(samples), self.frames), np.int16)
        features = (
            feature.reshape(cells.shape)
            for column, cells in zip(self.columns, raw, strict=True)
            for feature in column.features(cells.ravel())
        )
        for plane, feature in zip(values, features, strict=True):
            plane[:, : np.size(feature, 1)] = feature
        return Codes(np.ascontiguousarray(values.transpose(1, 2, 0)), np.minimum(lengths, self.frames))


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
