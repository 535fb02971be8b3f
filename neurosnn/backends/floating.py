"""The float engine: the neuron's equations in float64, integrated exactly from step to step."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn import kernels
from neurosnn.backends.engine import Engine
from neurosnn.backends.runner import LayerResult, Runner, SteppedRunner
from neurosnn.backends.state import LayerState
from neurosnn.core.network import Layer, Layered, Network
from neurosnn.core.spikes import Spikes
from neurosnn.kernels.interface import FloatArguments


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
        suits_short_cut = neuron.max_spikes_per_step == 1 and neuron.on_spike != "clear"
        takes_short_cut = suits_short_cut and not potentials and state is None
        together = self._samples_together(inputs) if takes_short_cut else 1
        arguments: FloatArguments = {
            "weights": self._weights_for(together),
            "decay": one_step.decay,
            "synapse_decay": one_step.synapse_decay,
            "coupling": one_step.coupling,
            "refractory_decay": one_step.refractory_decay,
            "threshold": neuron.threshold,
            "drop": neuron.drop,
            **self._arguments(inputs, state, together),
        }
        if takes_short_cut:
            kernel = self.kernels.DenseFloatRun(**arguments)
        else:
            kernel = self.kernels.FloatRun(most_spikes=neuron.max_spikes_per_step, **arguments)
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


def float_values(layer: Layer, dt_ms: float) -> dict[str, Any]:
    """What the stepping kernels take of a layer's neurons. The arrays are new ones, by neuron."""
    threshold = layer.each("threshold")
    return layer.one_step(dt_ms)._asdict() | {
        "fires_at": np.nextafter(threshold, np.inf) if layer.neuron.comparison == ">" else threshold.copy(),
        "drop": layer.neuron.drop_in_thresholds * threshold,
        "bias": layer.each("bias").copy(),
        "potential_bias": layer.each("potential_bias").copy(),
        "reset_potential": layer.each("reset_potential").copy(),
    }


class SteppedFloatRunner(SteppedRunner):
    def __init__(self, network: Network, index: int, steps: int | None = None) -> None:
        super().__init__(network, index, steps)
        self.weights = kernels.padded(self.layer.weights, np.float64)
        self.values = float_values(network.layers[index], self.dt_ms)

    def set_values(self, layer: Layer, values: Mapping[str, NDArray[np.float64]]) -> None:
        self.values |= {name: np.broadcast_to(each, self.size).copy() for name, each in values.items()}

    def run(
        self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False, state: LayerState | None = None
    ) -> LayerResult:
        arguments = self._stepped_arguments(inputs, state)
        kernel = self.kernels.SteppedFloatRun(weights=self.weights, **self.values, **arguments)
        return self._execute(kernel, inputs, potentials, peaks, state)


class FloatEngine(Engine):
    network: Network
    is_integer: ClassVar[bool] = False

    def runner(self, index: int) -> Runner:
        layer = self.network.layers[index]
        if layer.neuron.is_piecewise_linear:
            return FloatKnotRunner(self.network, index, self.steps)
        return (FloatRunner if layer.is_plain else SteppedFloatRunner)(self.network, index, self.steps)
