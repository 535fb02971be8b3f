"""One layer on the leaky engine."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neurosnn import kernels
from neurosnn.backends.leaky.rule import StepRule
from neurosnn.backends.runner import LayerResult, SteppedRunner
from neurosnn.backends.state import LayerState
from neurosnn.core.fixed import FixedNetwork, LeakyLayer
from neurosnn.core.network import Layer
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.kernels.interface import LeakyRule

MOST_IN_ONE_STEP = 1 << 30
"""What one step's weights may add up to, so that they and the registers fit 32 bits together."""


class LeakyRunner(SteppedRunner):
    layer: LeakyLayer

    def __init__(self, network: FixedNetwork, index: int, steps: int) -> None:
        super().__init__(network, index, steps)
        layer, rule = self.layer, StepRule.of(network, index)
        profile = rule.profile
        self.unit = layer.potential_unit
        self.weights = kernels.padded(layer.weights, np.int16)
        self.on_spike, self.most_spikes, self.refractory_steps = rule.on_spike, rule.most_spikes, rule.refractory_steps
        self.values = rule.values.copy()
        self._largest_weight = -profile.weight_format.lowest
        self._most_inputs = StepRule.of(network, index - 1).most_spikes if index else profile.input_spikes_per_step
        if (most := rule.most_in_one_step(self._most_inputs)) > MOST_IN_ONE_STEP:
            raise NeurosnnError(
                f"layer {self.number}: weights that add up to {most:,} can arrive in one step, and their sum must "
                "stay within 2^30; use fewer weight bits"
            )
        self._rule: LeakyRule = {
            "positions_differ": any(
                np.ptp(values.reshape(layer.columns, -1), axis=1).any() for values in layer.by_neuron.values()
            ),
            "adaptation_decay": (layer.adaptation_decay or 0) if rule.has_excess else 0,
            "decay_bits": profile.decay_bits if profile.decay == "multiply" else 0,
            "rounding": profile.rounding,
            "current_range": profile.current_range,
            "current_wraps": profile.current_overflow == "wrap",
            "potential_range": profile.potential_range,
            "potential_wraps": profile.potential_overflow == "wrap",
            "add_first": rule.adds_first,
            "clamp_increment": profile.clamp_increment,
            "has_current": rule.has_current,
            "calm_reach": rule.calm_reach,
        }

    def set_values(self, layer: Layer, values: Mapping[str, NDArray[np.float64]]) -> None:
        real = values["bias"] * layer.one_step(self.dt_ms).coupling
        if not self._rule["has_current"]:
            real = real + layer.each("potential_bias")
        self.values["bias"] = np.rint(real / self.unit).clip(*self._rule["current_range"]).astype(np.int32)

    def run(
        self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False, state: LayerState | None = None
    ) -> LayerResult:
        """Input spikes beyond what the chip takes in one step are dropped, and counted as overflows."""
        taken = inputs
        if self.number == 1 and self.kernels.may_repeat(step=inputs.step, neuron=inputs.neuron, most=self._most_inputs):
            arrays = self.kernels.cap_spikes(
                offsets=inputs.offsets, step=inputs.step, neuron=inputs.neuron, most=self._most_inputs
            )
            taken = Spikes._unchecked(arrays, inputs.size, inputs.steps, inputs.dt_ms)
        currents = np.empty((len(inputs), self.steps, self.size), np.int32) if potentials else None
        kernel = self.kernels.LeakyRun(
            weights=self.weights,
            largest_weight=self._largest_weight,
            currents=currents,
            **self._stepped_arguments(taken, state),
            **self.values,
            **self._rule,
        )
        result = self._execute(kernel, taken, potentials, peaks, state)
        return replace(result, currents=currents, overflows=result.overflows + inputs.total - taken.total)
