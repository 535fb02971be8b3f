"""What every reader returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.core.spikes import SpikeTimes


@dataclass(frozen=True)
class Sequences:
    """Sensor series: `values` is (cases, time, channels), with NaN after the end of a shorter case."""

    values: NDArray[np.floating]
    channels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, cases: NDArray[np.intp]) -> "Sequences":
        return replace(self, values=self.values[cases])


@dataclass(frozen=True)
class Images:
    """Pictures: `values` is (cases, height, width) or (cases, height, width, colours)."""

    values: NDArray[np.number]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, cases: NDArray[np.intp]) -> "Images":
        return replace(self, values=self.values[cases])


Samples: TypeAlias = pd.DataFrame | Sequences | Images | SpikeTimes
"""A table has text column names, and each column holds float64 or text. A gap is NaN or None."""


@dataclass(frozen=True)
class Dataset:
    samples: Samples
    labels: NDArray[np.str_] | None = None
    label_name: str | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The file's columns that are not in `samples`, each with the reason."""
    test: "Dataset | None" = None
    """The test split, where the source has its own."""
    neurons: int = 0
    """For spike data: the inputs that its source has, where these samples may not use them all."""

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def input_neurons(self) -> int:
        used = int(self.samples.neuron.max(initial=-1)) + 1 if isinstance(self.samples, SpikeTimes) else 0
        return max(self.neurons, used, 0 if self.test is None else self.test.input_neurons)

    def take(self, rows: NDArray[np.intp]) -> "Dataset":
        samples = self.samples.iloc[rows] if isinstance(self.samples, pd.DataFrame) else self.samples[rows]
        labels = None if self.labels is None else self.labels[rows]
        return replace(self, samples=samples, labels=labels, test=None, neurons=self.input_neurons)
