"""What a run returns, on every backend."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.runner import LayerResult
from neurosnn.backends.state import State
from neurosnn.core.spikes import Spikes
from neurosnn.support import limits


class _Collected:
    """One layer's spikes, from one chunk of samples after another.

    Each chunk is copied as it comes. Its own memory then serves the next, and fresh memory is slow to touch.
    """

    def __init__(self, samples: int) -> None:
        self._offsets = np.zeros(samples + 1, np.int64)
        self._columns = [np.empty(0, np.int32)] * 2
        self._samples = self.total = 0

    def add(self, spikes: Spikes) -> None:
        samples, total = self._samples + len(spikes), self.total + spikes.total
        if total > len(self._columns[0]):
            # As many as all samples would give at this rate, and some more. The first few may mislead, though.
            room = int(total * min(1.1 * len(self._offsets) / samples, 16))
            grown = [np.empty(room, np.int32) for _ in self._columns]
            for new, old in zip(grown, self._columns, strict=True):
                new[: self.total] = old[: self.total]
            self._columns = grown
        for column, values in zip(self._columns, (spikes.step, spikes.neuron), strict=True):
            column[self.total : total] = values
        self._offsets[self._samples + 1 : samples + 1] = self.total + spikes.offsets[1:]
        self._samples, self.total = samples, total

    def spikes(self, like: Spikes) -> Spikes:
        step, neuron = (column[: self.total] for column in self._columns)
        return Spikes._unchecked((self._offsets, step, neuron), like.size, like.steps, like.dt_ms)


@dataclass(frozen=True, eq=False)
class Run:
    """An integer engine's potentials and peaks are its integers: `units` turns each layer's into real ones."""

    inputs: Spikes
    layers: tuple[Spikes, ...]
    """The spikes of every layer after the inputs."""
    units: tuple[float, ...]
    overflows_by_layer: tuple[int, ...]
    potentials: tuple[NDArray[Any], ...] | None
    """On request: for each layer, (samples, steps, neurons)."""
    currents: tuple[NDArray[np.int32], ...] | None
    """With the potentials, from the leaky engine."""
    peaks: NDArray[Any] | None
    """(samples, outputs), where the readout needs them or the last layer does not spike."""
    state: State | None = None
    """On request: what the next run needs to go on from this one's end."""

    @classmethod
    def join(cls, inputs: Spikes, chunks: Iterable[Sequence[LayerResult]], *, integer: bool) -> "Run":
        """From the layer results of consecutive chunks of samples."""
        collected: list[_Collected] = []
        kept: list[list[LayerResult]] = []
        for chunk in chunks:
            collected = collected or [_Collected(len(inputs)) for _ in chunk]
            total = sum(layer.total + result.spikes.total for layer, result in zip(collected, chunk, strict=True))
            limits.require_at_most(
                "spikes held in memory (run fewer samples at a time)", total, limits.SPIKES_IN_MEMORY
            )
            for layer, result in zip(collected, chunk, strict=True):
                layer.add(result.spikes)
            kept.append([replace(result, spikes=result.spikes.emptied()) for result in chunk])
        by_layer = list(zip(*kept, strict=True))

        def joined(name: str, layers: Sequence[Sequence[LayerResult]]) -> tuple[NDArray[Any], ...] | None:
            if getattr(layers[0][0], name) is None:
                return None
            dtype = np.int32 if name == "currents" else np.int64 if integer else np.float64
            parts = ([getattr(result, name) for result in layer] for layer in layers)
            return tuple(np.concatenate(part, dtype=dtype, casting="unsafe") for part in parts)

        peaks = joined("peaks", by_layer[-1:])
        return cls(
            inputs=inputs,
            layers=tuple(layer.spikes(result.spikes) for layer, result in zip(collected, kept[0], strict=True)),
            units=tuple(result.unit for result in kept[0]),
            overflows_by_layer=tuple(sum(result.overflows for result in layer) for layer in by_layer),
            potentials=joined("potentials", by_layer),
            currents=joined("currents", by_layer),
            peaks=None if peaks is None else peaks[0],
        )

    @property
    def output(self) -> Spikes:
        return self.layers[-1]

    @property
    def overflows(self) -> int:
        return sum(self.overflows_by_layer)

    def __len__(self) -> int:
        return len(self.inputs)
