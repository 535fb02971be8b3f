"""The recursive integer engine, which emulates chips that leak their states each step."""

from dataclasses import replace

import numpy as np

from neurosnn import kernels
from neurosnn.backends.runner import LayerResult, Runner
from neurosnn.core.fixed import FixedNetwork, RecursiveLayer
from neurosnn.core.neuron import ON_SPIKE
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.profile import RecursiveProfile


def step_rule(layer: RecursiveLayer, profile: RecursiveProfile, is_output: bool) -> dict[str, int]:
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
        "adaptation_decay": layer.adaptation_decay or 0 if profile.reset == "adapt" else 0,
        "adaptation_step": layer.threshold if profile.reset == "adapt" else 0,
        "current_lowest": profile.current_range[0],
        "current_highest": profile.current_range[1],
        "current_wraps": int(profile.current_overflow == "wrap"),
        "potential_lowest": profile.potential_range[0],
        "potential_highest": profile.potential_range[1],
        "potential_wraps": int(profile.potential_overflow == "wrap"),
        "add_first": int(profile.current_order == "add-then-decay"),
        "clamp_increment": int(profile.clamp_increment),
    }


class RecursiveRunner(Runner):
    def __init__(self, network: FixedNetwork, index: int, layer: RecursiveLayer, profile: RecursiveProfile) -> None:
        super().__init__(network, index)
        self.unit = layer.potential_unit
        self.weights = kernels.padded(layer.weights, np.int16)
        self.on_spike = ON_SPIKE.index("reset" if profile.reset == "zero" else "add")
        self._rule = step_rule(layer, profile, index == len(network.layers) - 1)
        self._largest_weight = -profile.weight_format.lowest
        self._most_inputs = profile.hidden_spikes_per_step if index else profile.input_spikes_per_step
        at_once = 1 if self._rule["add_first"] else layer.rows * self._most_inputs
        if at_once * self._largest_weight << layer.weight_shift > 1 << 30:
            raise NeurosnnError(
                f"layer {self.number}: {at_once} weights of {profile.weight_bits} bits shifted by "
                f"{layer.weight_shift} can arrive in one step, and their sum must stay within 2^30"
            )

    def run(self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False) -> LayerResult:
        """Input spikes beyond what the chip takes in one step are dropped, and counted as overflows."""
        self.check(inputs)
        taken = inputs
        if self.number == 1:
            arrays = self.kernels.cap_spikes(*inputs.arrays, self._most_inputs)
            taken = Spikes._unchecked(arrays, inputs.size, inputs.steps, inputs.dt_ms)
        currents = np.empty((len(inputs), self.steps, self.size), np.int32) if potentials else None
        engine = self.kernels.RecursiveRun(
            self._common(taken), self.weights, self._largest_weight, currents, **self._rule
        )
        result = self._finish(engine, len(inputs), potentials, peaks)
        return replace(result, currents=currents, overflows=result.overflows + inputs.total - taken.total)
