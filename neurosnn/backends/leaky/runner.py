"""One layer on the leaky engine."""

from dataclasses import replace

import numpy as np

from neurosnn import kernels
from neurosnn.backends.runner import LayerResult, Runner
from neurosnn.backends.state import LayerState
from neurosnn.core.fixed import FixedNetwork, LeakyLayer
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.profile import LeakyProfile
from neurosnn.kernels.interface import LeakyRule


def step_rule(layer: LeakyLayer, profile: LeakyProfile, is_output: bool) -> LeakyRule:
    """One step of one layer as plain integers, for the engine and for the C export."""
    bits = profile.decay_bits if profile.decay == "multiply" else 0
    return {
        "weight_shift": layer.weight_shift,
        "most_spikes": profile.spikes_per_step(is_output),
        "threshold": layer.threshold,
        "strict": int(profile.comparison == ">"),
        "decay_bits": bits,
        "offset": (1 << bits) // 2 if profile.rounding == "nearest" else 0,
        "negative_offset": (1 << bits) - 1 if profile.rounding == "toward-zero" else 0,
        "current_decay": layer.current_decay,
        "potential_decay": layer.potential_decay,
        "adaptation_decay": (layer.adaptation_decay or 0) if profile.adapts else 0,
        "adaptation_step": layer.threshold if profile.adapts else 0,
        "current_lowest": profile.current_range[0],
        "current_highest": profile.current_range[1],
        "current_wraps": int(profile.current_overflow == "wrap"),
        "potential_lowest": profile.potential_range[0],
        "potential_highest": profile.potential_range[1],
        "potential_wraps": int(profile.potential_overflow == "wrap"),
        "add_first": int(profile.current_order == "add-then-decay"),
        "clamp_increment": int(profile.clamp_increment),
    }


class LeakyRunner(Runner):
    layer: LeakyLayer
    register_count = 3

    def __init__(self, network: FixedNetwork, index: int, profile: LeakyProfile, steps: int) -> None:
        super().__init__(network, index, steps)
        layer = self.layer
        self.unit = layer.potential_unit
        self.weights = kernels.padded(layer.weights, np.int16)
        self.on_spike = profile.on_spike
        self._rule = step_rule(layer, profile, index == len(network.layers) - 1)
        self._largest_weight = -profile.weight_format.lowest
        self._most_inputs = profile.hidden_spikes_per_step if index else profile.input_spikes_per_step
        at_once = 1 if self._rule["add_first"] else layer.rows * self._most_inputs
        if at_once * self._largest_weight << layer.weight_shift > 1 << 30:
            raise NeurosnnError(
                f"layer {self.number}: {at_once} weights of {profile.weight_bits} bits shifted by "
                f"{layer.weight_shift} can arrive in one step, and their sum must stay within 2^30"
            )

    def run(
        self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False, state: LayerState | None = None
    ) -> LayerResult:
        """Input spikes beyond what the chip takes in one step are dropped, and counted as overflows."""
        taken = inputs
        if self.number == 1:
            arrays = self.kernels.cap_spikes(
                offsets=inputs.offsets, step=inputs.step, neuron=inputs.neuron, most=self._most_inputs
            )
            taken = Spikes._unchecked(arrays, inputs.size, inputs.steps, inputs.dt_ms)
        currents = np.empty((len(inputs), self.steps, self.size), np.int32) if potentials else None
        kernel = self.kernels.LeakyRun(
            weights=self.weights,
            largest_weight=self._largest_weight,
            currents=currents,
            **self._arguments(taken, state),
            **self._rule,
        )
        result = self._execute(kernel, taken, potentials, peaks, state)
        return replace(result, currents=currents, overflows=result.overflows + inputs.total - taken.total)
