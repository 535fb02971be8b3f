"""One layer on the leaky engine."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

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

_EXACT_IN_FLOAT32 = 1 << 24


class LeakyRunner(SteppedRunner):
    layer: LeakyLayer

    def __init__(self, network: FixedNetwork, index: int, steps: int) -> None:
        super().__init__(network, index, steps)
        layer, rule = self.layer, StepRule.of(network, index)
        profile = rule.profile
        self.unit = layer.potential_unit
        self.weights = kernels.padded(layer.weights, np.int16)
        self.on_spike, self.most_spikes, self.refractory_steps = rule.on_spike, rule.most_spikes, rule.refractory_steps
        self.values, self._can_fire = rule.values.copy(), rule.can_fire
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
        if self._suits_short_cut and not (potentials or peaks) and state is None:
            result = self._run_by_short_cut(taken)
        else:
            result = self._run_by_every_rule(taken, potentials, peaks, state)
        return replace(result, overflows=result.overflows + inputs.total - taken.total)

    @cached_property
    def _suits_short_cut(self) -> bool:
        """Whether the kernel for dense layers has this layer's rule."""
        layer, rule = self.layer, self._rule
        return (
            not (layer.recurrent or layer.convolution or rule["add_first"])
            and self.most_spikes == 1
            and self.on_spike in ("reset", "subtract", "add", "replace", "stop")
            and rule["rounding"] != "nearest"
            and rule["decay_bits"] > 0
            and rule["calm_reach"] > 0
            and max(self.values["factors"].max(), self.values["drop"].max()) < _EXACT_IN_FLOAT32
            and np.abs(self.values["reset_potential"]).max() < _EXACT_IN_FLOAT32
        )

    def _run_by_short_cut(self, inputs: Spikes) -> LayerResult:
        together = self._samples_together(inputs)
        arguments = self._arguments(inputs, None, together)
        arguments["spiking"] = self._can_fire
        kernel = self.kernels.DenseLeakyRun(
            weights=self._weights_for(together),
            largest_weight=self._largest_weight,
            adaptation_decay=self._rule["adaptation_decay"],
            decay_bits=self._rule["decay_bits"],
            rounding=self._rule["rounding"],
            has_current=self._rule["has_current"],
            calm_reach=self._rule["calm_reach"],
            **arguments,
            **self.values,
        )
        return self._execute_short_cut(kernel, inputs, self._run_by_every_rule)

    def _run_by_every_rule(
        self, inputs: Spikes, potentials: bool = False, peaks: bool = False, state: LayerState | None = None
    ) -> LayerResult:
        currents = np.empty((len(inputs), self.steps, self.size), np.int32) if potentials else None
        kernel = self.kernels.LeakyRun(
            weights=self.weights,
            largest_weight=self._largest_weight,
            currents=currents,
            **self._stepped_arguments(inputs, state),
            **self.values,
            **self._rule,
        )
        return replace(self._execute(kernel, inputs, potentials, peaks, state), currents=currents)
