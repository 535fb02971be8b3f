"""The leaky engine: an integer current and an integer potential that lose a share in each step."""

import math
from collections.abc import Sequence
from typing import ClassVar, cast

import numpy as np

from neurosnn.backends.bounds import Activity, Bound, drive_range, row_activities
from neurosnn.backends.engine import IntegerEngine
from neurosnn.backends.leaky.neuron import chip_neuron, is_reachable
from neurosnn.backends.leaky.rounding import leaky_layers
from neurosnn.backends.leaky.rule import StepRule
from neurosnn.backends.leaky.runner import LeakyRunner
from neurosnn.backends.rounding import Steps
from neurosnn.core.fixed import FixedNetwork, LeakyLayer, LeakyValue
from neurosnn.core.network import Network
from neurosnn.core.neuron import Neuron, step_response
from neurosnn.core.spikes import Spikes
from neurosnn.hw_models.profile import LeakyProfile
from neurosnn.support import limits

# Covers the rounding of the float64 powers that the bounds are made of.
_FLOAT_SLACK = 1 + 1e-9
# What is left of a response by then lies within that slack.
_TIME_CONSTANTS_TO_FADE = 30


def _steps_to_zero(register: tuple[int, int], shift: int) -> int:
    """Under a decay by shifting, which takes at least 1. A negative value loses no less than a positive one."""
    value, steps = max(map(abs, register)), 0
    while value:
        value, steps = value - max(1, value >> shift), steps + 1
    return steps


class LeakyEngine(IntegerEngine):
    has_narrow_registers: ClassVar[bool] = True
    potential_is_a_sum: ClassVar[bool] = False

    def __init__(self, fixed: FixedNetwork, steps: int | None = None) -> None:
        super().__init__(fixed, steps)
        assert isinstance(fixed.profile, LeakyProfile)
        self.profile, self.layers = fixed.profile, cast(tuple[LeakyLayer, ...], fixed.layers)

    @classmethod
    def nearest_neuron(cls, profile: LeakyProfile, network: Network, index: int) -> Neuron:
        return chip_neuron(profile, network, index)

    @classmethod
    def unsupported(cls, profile: LeakyProfile, network: Network, index: int) -> list[str]:
        layer, found = network.layers[index], []
        one_step = layer.one_step(network.dt_ms)
        for name, kept in (("tau_ms", one_step.decay), ("tau_synapse_ms", one_step.synapse_decay)):
            if name in layer.by_neuron and (far := int((~is_reachable(profile, kept, network.steps)).sum())):
                found.append(f"{far} neuron(s) have a {name} that {profile.name} has nothing near to")
        if profile.is_general:
            return found
        lacking = [extra for extra in layer.extras if extra not in ("recurrence", "values by neuron")]
        if not layer.neuron.leaks:
            found.append(f"the {layer.neuron.kernel} kernel never decays, and {profile.name} always leaks")
        if not (layer.neuron.has_current or is_reachable(profile, np.zeros(1), 1).all()):
            lacking.append("neurons without a synaptic current")
        return found + [f"it has {extra}, and {profile.name} has not" for extra in lacking]

    @classmethod
    def round_layers(
        cls, profile: LeakyProfile, network: Network, weight_steps: Sequence[Steps], inputs: Spikes | None
    ) -> list[LeakyLayer]:
        return leaky_layers(network, profile, weight_steps, inputs)

    def runner(self, index: int) -> LeakyRunner:
        return LeakyRunner(self.fixed, index, self.steps)

    def step_rule(self, index: int) -> StepRule:
        return StepRule.of(self.fixed, index)

    def input_activity(self) -> Activity:
        most = self.profile.input_spikes_per_step
        return Activity(1, most, most * self.steps)

    def neuron_activity(self, index: int) -> Activity:
        rule = self.step_rule(index)
        gap_steps = max(1, rule.refractory_steps)
        total = 1 if rule.on_spike == "stop" else rule.most_spikes * -(-self.steps // gap_steps)
        return Activity(gap_steps, rule.most_spikes, total * rule.can_fire)

    def _slowest(self, layer: LeakyLayer, name: LeakyValue) -> float:
        return max(map(self.profile.pole, np.unique(layer.each(name)).tolist()))

    def bounds(self, index: int, sources: Sequence[Activity]) -> list[Bound]:
        """From the unrounded recursion. Each decay errs by less than 1, and that error leaks away like the state."""
        layer, profile, rule = self.layers[index], self.profile, self.step_rule(index)
        synapse = self._slowest(layer, "current_decay") if rule.has_current else 0.0
        membrane = self._slowest(layer, "potential_decay")
        current = synapse ** np.arange(self.steps) * _FLOAT_SLACK
        potential = step_response(membrane, synapse, self.steps) * _FLOAT_SLACK * (synapse if rule.adds_first else 1)
        current_steps, potential_steps = (math.ceil(1 / max(1 - kept, 1 / self.steps)) for kept in (synapse, membrane))
        weights = layer.weights.astype(np.int64) * layer.factors
        by_row = row_activities(layer, sources, self.neuron_activity(index))

        # A bias, like a rounding error, comes in every step.
        bias, potential_bias, reset = layer.each("bias"), layer.each("potential_bias"), layer.each("reset_potential")
        below, above = current_steps * min(-1, int(bias.min()) - 1), current_steps * max(1, int(bias.max()) + 1)
        lowest, highest = drive_range(weights, by_row, current)
        i = Bound(index + 1, "current", lowest + below, highest + above, profile.current_range)
        below = potential_steps * (below - 1 + min(0, int(potential_bias.min()))) + min(0, int(reset.min()))
        above = potential_steps * (above + 1 + max(0, int(potential_bias.max()))) + max(0, int(reset.max()))
        if rule.on_spike == "subtract-late":
            below -= int(layer.each("drop").max())
        lowest, highest = drive_range(weights, by_row, potential)
        v = Bound(index + 1, "potential", lowest + below, highest + above, profile.potential_range)
        if not profile.clamp_increment:
            return [i, v] if rule.has_current else [v]
        lost = 1 - min(map(profile.pole, np.unique(layer.each("potential_decay")).tolist()))
        lowest, highest = i.lowest - int(lost * v.highest) - 2, i.highest - int(lost * v.lowest) + 2
        return [i, v, Bound(index + 1, "potential's change", lowest, highest, profile.potential_range)]

    def memory_steps(self) -> int:
        names: tuple[LeakyValue, ...] = "current_decay", "potential_decay"
        slowest = max(self._slowest(layer, name) for layer in self.layers for name in names)
        if slowest == 1:
            return limits.STEPS
        longest_delay_steps = max(int(layer.delay_steps.max()) for layer in self.layers)
        return math.ceil(_TIME_CONSTANTS_TO_FADE / (1 - slowest)) + longest_delay_steps + 2

    def settling_steps(self) -> int | None:
        """Layer after layer, the current dies away and then the potential. A subtracted threshold only helps."""
        if self.profile.decay != "shift" or self.profile.adapts or any(layer.recurrent for layer in self.layers):
            return None
        return sum(
            int(layer.lag_steps[layer.is_input].max(initial=0))
            + _steps_to_zero(self.profile.current_range, int(layer.each("current_decay").max()))
            + _steps_to_zero(self.profile.potential_range, int(layer.each("potential_decay").max()))
            for layer in self.layers
        )

    def can_fire(self, index: int) -> bool:
        """A layer is refused if its threshold lies outside the register."""
        return True
