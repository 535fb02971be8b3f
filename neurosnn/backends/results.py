"""What a run returns, on every backend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.runner import LayerResult
from neurosnn.backends.state import State
from neurosnn.core.spikes import Spikes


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
    def join(cls, inputs: Spikes, chunks: Sequence[Sequence[LayerResult]], *, integer: bool) -> "Run":
        """From the layer results of consecutive chunks of samples."""
        by_layer = list(zip(*chunks, strict=True))

        def joined(name: str, layers: Sequence[Sequence[LayerResult]]) -> tuple[NDArray[Any], ...] | None:
            if getattr(layers[0][0], name) is None:
                return None
            dtype = np.int32 if name == "currents" else np.int64 if integer else np.float64
            parts = ([getattr(result, name) for result in layer] for layer in layers)
            return tuple(np.concatenate(part, dtype=dtype, casting="unsafe") for part in parts)

        peaks = joined("peaks", by_layer[-1:])
        return cls(
            inputs=inputs,
            layers=tuple(Spikes.concatenate([result.spikes for result in layer]) for layer in by_layer),
            units=tuple(result.unit for result in chunks[0]),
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
