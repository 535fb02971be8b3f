"""The float engine: the neuron's equations in float64, integrated exactly from step to step."""

from typing import ClassVar

import numpy as np

from neurosnn import kernels
from neurosnn.backends.engine import Engine
from neurosnn.backends.runner import LayerResult, Runner
from neurosnn.backends.state import LayerState
from neurosnn.core.network import Layered
from neurosnn.core.spikes import Spikes


class FloatRunner(Runner):
    register_count = 3

    def __init__(self, network: Layered, index: int, steps: int | None = None) -> None:
        super().__init__(network, index, steps)
        self.weights = kernels.padded(self.layer.weights, np.float64)
        self._one_step = self.layer.neuron.propagator(self.dt_ms)

    def run(
        self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False, state: LayerState | None = None
    ) -> LayerResult:
        neuron, one_step = self.layer.neuron, self._one_step
        kernel = self.kernels.FloatRun(
            weights=self.weights,
            decay=one_step.decay,
            synapse_decay=one_step.synapse_decay,
            coupling=one_step.coupling,
            refractory_decay=one_step.refractory_decay,
            threshold=neuron.threshold,
            drop=neuron.drop,
            most_spikes=neuron.max_spikes_per_step,
            **self._arguments(inputs, state),
        )
        return self._execute(kernel, inputs, potentials, peaks, state)


class FloatKnotRunner(Runner):
    register_count = 2

    def __init__(self, network: Layered, index: int, steps: int | None = None) -> None:
        super().__init__(network, index, steps)
        self.weights = kernels.padded(self.layer.weights, np.float64)
        self._kernel = self.layer.neuron.kernel_knots(self.dt_ms)
        self._recovery = self.layer.neuron.recovery_knots(self.dt_ms)
        self.input_memory_steps = self._kernel.last_age_steps
        self.spike_memory_steps = self._recovery.last_age_steps + 1

    def run(
        self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False, state: LayerState | None = None
    ) -> LayerResult:
        kernel = self.kernels.FloatKnotRun(
            weights=self.weights,
            kernel=self._kernel,
            recovery=self._recovery,
            threshold=self.layer.neuron.threshold,
            past=None if state is None else state.spikes.before(inputs.emptied()),
            **self._arguments(inputs, state),
        )
        return self._execute(kernel, inputs, potentials, peaks, state)


class FloatEngine(Engine):
    is_integer: ClassVar[bool] = False

    def runner(self, index: int) -> Runner:
        is_piecewise_linear = self.network.layers[index].neuron.is_piecewise_linear
        return (FloatKnotRunner if is_piecewise_linear else FloatRunner)(self.network, index, self.steps)
