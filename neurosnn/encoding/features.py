"""The first stage of encoding, the same on every backend: fill gaps, map categories, scale to int16."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from neurosnn.data import Images, Samples, Sequences, Sounds, Stream, kind_of
from neurosnn.data.series import timing
from neurosnn.data.series.layout import numbered_channels
from neurosnn.data.streams.timing import frame_period as stream_period
from neurosnn.data.tables import matching
from neurosnn.encoding.columns import HIGH, LOW, Column, TextColumn, linear_column, number_column, table_column
from neurosnn.encoding.filter_bank import FRAMES_PER_SECOND, FilterBank, band_edges_hz, fit_filter_bank
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits
from neurosnn.support.records import Record

_DESCRIPTIONS = {
    "table": "a table",
    "series": "series (cases, time, channels)",
    "stream": "a stream (frames, channels)",
    "audio": "sound",
    "images": "images",
    "spikes": "spikes",
}


@dataclass(frozen=True)
class Codes:
    """int16 features by (sample, frame, feature), and each sample's number of frames. A table has one frame."""

    values: NDArray[np.int16]
    lengths: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, samples: slice | NDArray[np.intp]) -> "Codes":
        return Codes(self.values[samples], self.lengths[samples])


class Features(Record):
    """Fitted on training rows only, by `fit_features`."""

    kind: Literal["table", "series", "stream", "audio", "images"]
    columns: tuple[Annotated[Column, Field(discriminator="kind")], ...] = Field(min_length=1)
    """A table's columns, a series' channels, or an image's pixels in row order."""
    frames: PositiveInt = 1
    """Of a series that fills the network's run. A longer one gets a longer run."""
    frame_period: PositiveFloat | None = None
    """The time between a series' frames: in seconds if the training data stated its unit, and else as written."""
    period_is_in_seconds: bool = False
    """For a stream or audio."""
    image_shape: tuple[PositiveInt, ...] = ()
    filter_bank: FilterBank | None = None
    """For audio. The columns are then its bands."""

    @model_validator(mode="after")
    def _bands_fit(self) -> Self:
        if (self.filter_bank.bands if self.filter_bank else 0) != (len(self.columns) if self.kind == "audio" else 0):
            raise NeurosnnError("filter_bank: it goes with audio, and has a band for each column")
        return self

    @property
    def period_s(self) -> float | None:
        return self.frame_period if self.period_is_in_seconds else None

    @property
    def is_endless(self) -> bool:
        return self.kind in ("stream", "audio")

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

    def _channels(self, samples: Sequences) -> Sequences:
        """The model's channels, at the model's rate. They match by name, unless one side has no names."""
        names, given = tuple(self.names), samples.channels
        if numbered_channels(len(names)) == names or numbered_channels(len(given)) == given:
            if len(given) != len(names):
                raise NeurosnnError(f"data: each case has {len(given)} channel(s), and the model takes {len(names)}")
        elif given != names:
            samples = Sequences(samples.values[:, :, matching.by_name(given, names, "channel")], names, samples.times)
        return samples if self.frame_period is None else timing.at_period(samples, self.frame_period, self.frames)

    def bands(self, sounds: Sounds) -> Sequences:
        """Each clip as the filter bank hears it from rest."""
        bank = self.filter_bank
        assert bank is not None
        clips = bank.energies(sounds)
        shape = len(clips), max(self.frames, *map(len, clips)), bank.bands
        limits.require_at_most("clips × longest clip × bands", math.prod(shape), limits.FEATURE_VALUES // 4)
        values = np.full(shape, np.nan, np.float32)
        for row, clip in zip(values, clips, strict=True):
            row[: len(clip)] = bank.features(clip[None], np.zeros(1, np.int32))[0]
        return Sequences(values, tuple(self.names))

    def _frames(self, samples: Stream | Sequences) -> tuple[list[NDArray[np.generic]], NDArray[np.int32]]:
        """A stream is one long sample, and its gaps are never padding."""
        values = samples.values[None] if isinstance(samples, Stream) else samples.values
        values = self._channels(Sequences(values, samples.channels)).values
        return list(values.transpose(2, 0, 1)), np.full(len(values), values.shape[1], np.int32)

    def raw_columns(self, samples: Samples) -> tuple[list[NDArray[np.generic]], NDArray[np.int32]]:
        """(each column's values by sample and frame, each sample's number of frames)."""
        if self.kind == "stream" and isinstance(samples, Stream | Sequences):
            return self._frames(samples)
        if self.kind == "audio" and isinstance(samples, Sounds):
            samples = self.bands(samples)
        if kind_of(samples) != ("series" if self.kind == "audio" else self.kind):
            raise NeurosnnError(
                f"data: the model takes {_DESCRIPTIONS[self.kind]}, not {_DESCRIPTIONS[kind_of(samples)]}"
            )
        one_frame = np.ones(len(samples), np.int32)
        if isinstance(samples, pd.DataFrame):
            if missing := [name for name in self.names if name not in samples.columns]:
                raise NeurosnnError(f"data: the model needs the column {missing[0]!r}")
            return [samples[name].to_numpy()[:, None] for name in self.names], one_frame
        if isinstance(samples, Images):
            if samples.values.shape[1:] != self.image_shape:
                raise NeurosnnError(
                    f"data: each case has shape {samples.values.shape[1:]}, and the model takes {self.image_shape}"
                )
            return list(samples.values.reshape(len(samples), 1, -1).transpose(2, 0, 1)), one_frame
        assert isinstance(samples, Sequences)
        values = self._channels(samples).values
        lengths = timing.lengths_of(values)
        return list(values[:, : max(self.frames, lengths.max(initial=0))].transpose(2, 0, 1)), lengths

    def codes(self, samples: Samples) -> Codes:
        raw, lengths = self.raw_columns(samples)
        shape = (
            len(self.binary),
            len(lengths),
            raw[0].shape[1] if self.kind == "stream" else max(self.frames, raw[0].shape[1]),
        )
        limits.require_at_most("features × samples × frames", shape[0] * shape[1] * shape[2], limits.FEATURE_VALUES)
        values = np.zeros(shape, np.int16)
        features = (
            feature.reshape(cells.shape)
            for column, cells in zip(self.columns, raw, strict=True)
            for feature in column.features(cells.ravel())
        )
        for plane, feature in zip(values, features, strict=True):
            plane[:, : np.size(feature, 1)] = feature
        return Codes(np.ascontiguousarray(values.transpose(1, 2, 0)), lengths)


def _series_features(samples: Sequences, scaling: str) -> Features:
    if (period := timing.frame_period(samples)) is not None:
        samples = timing.at_period(samples, period, samples.values.shape[1])
    channels = tuple(
        number_column(name, samples.values[:, :, index].astype(np.float64), scaling)
        for index, name in enumerate(samples.channels)
    )
    lengths = timing.lengths_of(samples.values)
    # Where lengths vary, later cases will be longer than any seen.
    frames = int(lengths.max()) + (int(np.ptp(lengths)) + 3) // 4
    return Features(kind="series", columns=channels, frames=max(1, frames), frame_period=period)


def _stream_features(stream: Stream, scaling: str) -> Features:
    columns = tuple(
        number_column(name, values[:, None], scaling)
        for name, values in zip(stream.channels, stream.values.T, strict=True)
    )
    period = stream_period(stream)
    return Features(
        kind="stream", columns=columns, frame_period=period, period_is_in_seconds=stream.is_in_seconds and bool(period)
    )


def _audio_features(sounds: Sounds) -> Features:
    bank = fit_filter_bank(sounds)
    columns = [linear_column(f"{centre:.0f} Hz", LOW, LOW, HIGH) for centre in band_edges_hz(bank.rate_hz)[1:-1]]
    period = 1 / FRAMES_PER_SECOND
    return Features(kind="audio", columns=columns, filter_bank=bank, frame_period=period, period_is_in_seconds=True)


def fit_features(samples: pd.DataFrame | Sequences | Stream | Sounds | Images, scaling: str = "standard") -> Features:
    if isinstance(samples, pd.DataFrame):
        columns = tuple(table_column(name, samples[name], scaling) for name in samples.columns)
        return Features(kind="table", columns=columns)
    if isinstance(samples, Sequences):
        return _series_features(samples, scaling)
    if isinstance(samples, Stream):
        return _stream_features(samples, scaling)
    if isinstance(samples, Sounds):
        return _audio_features(samples)
    # One scale for all pixels: a pixel that is nearly always dark must not be amplified.
    low, high = float(np.nanmin(samples.values)), float(np.nanmax(samples.values))
    shape = samples.values.shape[1:]
    pixels = tuple(linear_column(f"pixel {index + 1}", low, low, high) for index in range(int(np.prod(shape))))
    return Features(kind="images", columns=pixels, image_shape=shape)
