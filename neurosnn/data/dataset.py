"""What every reader returns."""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.core.spikes import SpikeTimes
from neurosnn.data.schema import Column, Kind, Schema


@dataclass(frozen=True)
class Sequences:
    """Sensor series: `values` is (cases, time, channels), with NaN after the end of a shorter case."""

    values: NDArray[np.floating]
    channels: tuple[str, ...]
    times: NDArray[np.float64] | None = None
    """By (case, frame), where the source has them: in seconds if it states its unit, and else as written."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, cases: NDArray[np.intp]) -> "Sequences":
        return Sequences(self.values[cases], self.channels, None if self.times is None else self.times[cases])


@dataclass(frozen=True)
class Stream:
    """A logger's rows: `values` is (frames, channels). Each frame counts as a sample, and gets an answer."""

    values: NDArray[np.float64]
    channels: tuple[str, ...]
    starts: NDArray[np.bool_]
    """By frame: whether it follows a gap, or starts another group or file. No window reaches back past it."""
    times: NDArray[np.float64] | None = None
    is_in_seconds: bool = False
    """Otherwise the times are as written."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, frames: NDArray[np.intp]) -> "Stream":
        starts = self.starts[frames] | (np.diff(frames, prepend=-2) != 1)
        times = None if self.times is None else self.times[frames]
        return replace(self, values=self.values[frames], starts=starts, times=times)


@dataclass(frozen=True)
class Sounds:
    """Clips of 16-bit sound with one channel, each at its own rate."""

    clips: tuple[NDArray[np.int16], ...]
    rates_hz: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, cases: NDArray[np.intp]) -> "Sounds":
        return Sounds(tuple(self.clips[case] for case in cases), tuple(self.rates_hz[case] for case in cases))


@dataclass(frozen=True)
class Images:
    """Pictures: `values` is (cases, height, width) or (cases, height, width, colours)."""

    values: NDArray[np.number]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, cases: NDArray[np.intp]) -> "Images":
        return replace(self, values=self.values[cases])


Samples: TypeAlias = pd.DataFrame | Sequences | Stream | Sounds | Images | SpikeTimes
"""A table has text column names, and each column holds float64 or text. A gap is NaN or None."""
_KINDS: dict[type, Kind] = {
    pd.DataFrame: "table",
    Sequences: "series",
    Stream: "stream",
    Sounds: "audio",
    Images: "images",
}


def kind_of(samples: Samples) -> Kind:
    return next((kind for form, kind in _KINDS.items() if isinstance(samples, form)), "spikes")


@dataclass(frozen=True)
class Dataset:
    samples: Samples
    labels: NDArray[np.str_] | None = None
    schema: Schema | None = None
    test: "Dataset | None" = None
    """The test split, where the source has its own."""
    groups: NDArray[np.object_] | None = None
    """By sample: the subject, recording or the like that it comes from."""
    moments: NDArray[np.float64] | None = None
    """By sample, where samples follow one another in time: a number that rises with time."""
    sample_of_row: NDArray[np.intp] | None = None
    """Where several rows of a table make one sample: which one each row went into."""
    classes: tuple[str, ...] | None = None
    """Their order, where it is not the usual one."""
    neurons: int = 0
    """For spike data: the inputs that its source has, where these samples may not use them all."""
    sensor_size: tuple[int, ...] | None = None
    """For an event camera's data: (width, height, polarities)."""
    window_s: float | None = None
    """For a stream or sounds: the window that the user asked for."""

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def label_name(self) -> str | None:
        return None if self.schema is None else self.schema.label_name

    @property
    def left_out(self) -> dict[str, str]:
        return {} if self.schema is None else self.schema.left_out

    def full_schema(self) -> Schema:
        """With exactly the samples' columns or channels as its features, however the data set was made."""
        samples, schema = self.samples, self.schema or Schema(kind=kind_of(self.samples))
        names = samples.columns if isinstance(samples, pd.DataFrame) else getattr(samples, "channels", None)
        if names is None or list(names) == schema.named("feature"):
            return schema
        others = [column for column in schema.columns if column.role != "feature" and column.name not in names]
        return schema.replace(columns=[*(Column(name=str(name), role="feature") for name in names), *others])

    def text_columns(self) -> list[str]:
        if not isinstance(self.samples, pd.DataFrame):
            return []
        return [str(name) for name, column in self.samples.items() if not pd.api.types.is_numeric_dtype(column)]

    @property
    def input_neurons(self) -> int:
        used = int(self.samples.neuron.max(initial=-1)) + 1 if isinstance(self.samples, SpikeTimes) else 0
        in_test = 0 if self.test is None else self.test.input_neurons
        return max(self.neurons, math.prod(self.sensor_size or [0]), used, in_test)

    def take(self, rows: NDArray[np.intp]) -> "Dataset":
        return replace(
            self,
            samples=self.samples.iloc[rows] if isinstance(self.samples, pd.DataFrame) else self.samples[rows],
            labels=None if self.labels is None else self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
            moments=None if self.moments is None else self.moments[rows],
            test=None,
            sample_of_row=None,
            neurons=self.input_neurons,
        )
