"""The float engine."""

import numpy as np

from neurosnn import kernels
from neurosnn.backends.runner import LayerResult, Runner
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes


class FloatRunner(Runner):
    def __init__(self, network: Network, index: int) -> None:
        super().__init__(network, index)
        self.weights = kernels.padded(self.layer.weights, np.float64)
        neuron = self.layer.neuron
        self._dynamics = (
            tuple(neuron.propagator(self.dt_ms)), neuron.threshold, neuron.drop, neuron.max_spikes_per_step
        )  # fmt: skip

    def run(self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False) -> LayerResult:
        self.check(inputs)
        engine = self.kernels.FloatRun(self._common(inputs), self.weights, *self._dynamics)
        return self._finish(engine, len(inputs), potentials, peaks)
