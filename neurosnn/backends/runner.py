"""One layer prepared for a compiled engine. Everything that a kernel relies on is checked here."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn import kernels
from neurosnn.core.network import Layered
from neurosnn.core.neuron import ON_SPIKE
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits


@dataclass(frozen=True)
class LayerResult:
    """Potentials and peaks are in the engine's own units: multiply by `unit` for real ones."""

    spikes: Spikes
    unit: float = 1.0
    overflows: int = 0
    potentials: NDArray[np.float64] | None = None
    """(samples, steps, neurons)."""
    currents: NDArray[np.int32] | None = None
    peaks: NDArray[np.float64] | None = None
    peak_steps: NDArray[np.int32] | None = None


class WiredKernel:
    """A layer's place in its network, in the form that the kernels take."""

    def __init__(self, network: Layered, index: int) -> None:
        self.layer = network.layers[index]
        self.number, self.sources, self.size = index + 1, network.sizes[index], self.layer.size
        self.steps, self.dt_ms = network.steps, network.dt_ms
        self.kernels = kernels.active()
        self.on_spike = ON_SPIKE.index(self.layer.neuron.on_spike)
        self.refractory_steps = self.layer.neuron.refractory_steps(self.dt_ms)
        self._first, self._rows = self.layer.fan_out(self.sources)
        self._terminals = int(np.diff(self._first[:-1]).max())
        self._bias_rows = int(self._first[-1] - self._first[-2])
        self.set_delays(self.layer.delay_steps)

    def set_delays(self, delay_steps: NDArray[np.integer]) -> None:
        if delay_steps.shape != self._rows.shape or not 0 <= delay_steps.min() <= delay_steps.max() <= limits.STEPS:
            raise NeurosnnError(f"delay_steps: {len(self._rows)} values from 0 to {limits.STEPS} are needed")
        lag = (delay_steps + self.layer.neuron.input_latency_steps).astype(np.int32)
        self.wiring = self.kernels.Wiring(self._first, self._rows, lag, self.steps)

    def check(self, inputs: Spikes) -> int:
        """Returns the most arrivals that any one sample can cause."""
        if (inputs.size, inputs.steps, inputs.dt_ms) != (self.sources, self.steps, self.dt_ms):
            raise NeurosnnError(
                f"spikes: {inputs.size} neurons over {inputs.steps} steps of {inputs.dt_ms} ms, but layer "
                f"{self.number} takes {self.sources} over {self.steps} steps of {self.dt_ms} ms"
            )
        # The total is a bound that costs nothing, and small batches are the ones that notice a cost.
        most = inputs.total if inputs.total < 20_000 else int(np.diff(inputs.offsets).max())
        arrivals = most * self._terminals + self._bias_rows
        if arrivals > limits.ARRIVALS_PER_SAMPLE:
            what = f"layer {self.number}: spikes arriving in one sample"
            limits.require_at_most(what, arrivals, limits.ARRIVALS_PER_SAMPLE)
        return arrivals


class Runner(WiredKernel, ABC):
    """Threads may share a runner: a run changes nothing in it."""

    unit = 1.0
    weights: NDArray[Any]
    """Padded for the kernels. Training writes into it between runs."""

    @abstractmethod
    def run(self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False) -> LayerResult: ...

    def _common(self, inputs: Spikes) -> tuple[Any, ...]:
        spiking = self.layer.neuron.spiking
        return self.wiring, inputs.arrays, self.size, spiking, self.on_spike, self.refractory_steps

    def _finish(self, engine: Any, samples: int, potentials: bool, peaks: bool) -> LayerResult:
        trace = np.empty((samples, self.steps, self.size)) if potentials else None
        peak = np.empty((samples, self.size)) if peaks else None
        peak_steps = np.empty((samples, self.size), np.int32) if peaks else None
        arrays, overflows = engine.run(trace, peak, peak_steps)
        spikes = Spikes._unchecked(arrays, self.size, self.steps, self.dt_ms)
        return LayerResult(spikes, self.unit, overflows, trace, peaks=peak, peak_steps=peak_steps)
