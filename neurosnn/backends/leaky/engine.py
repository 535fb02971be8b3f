"""The leaky engine: an integer current and an integer potential that lose a share in each step."""

import math
from collections.abc import Sequence
from typing import ClassVar, cast

import numpy as np

from neurosnn.backends.bounds import Activity, Bound, drive_range
from neurosnn.backends.engine import IntegerEngine
from neurosnn.backends.leaky.neuron import chip_neuron
from neurosnn.backends.leaky.rounding import leaky_layers
from neurosnn.backends.leaky.runner import LeakyRunner, step_rule
from neurosnn.core.fixed import FixedNetwork, LeakyLayer
from neurosnn.core.network import Network
from neurosnn.core.neuron import Neuron
from neurosnn.core.spikes import Spikes
from neurosnn.hw_models.profile import Format, LeakyProfile
from neurosnn.kernels.interface import LeakyRule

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
    formats: ClassVar[tuple[Format, ...]] = ("weights", "c", "arduino", "xylo", "netx", "nir")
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
    def round_layers(
        cls, profile: LeakyProfile, network: Network, weight_steps: Sequence[float], inputs: Spikes | None
    ) -> list[LeakyLayer]:
        return leaky_layers(network, profile, weight_steps, inputs)

    def runner(self, index: int) -> LeakyRunner:
        return LeakyRunner(self.fixed, index, self.profile, self.steps)

    def step_rule(self, index: int) -> LeakyRule:
        return step_rule(self.layers[index], self.profile, is_output=index == len(self.layers) - 1)

    def input_activity(self) -> Activity:
        most = self.profile.input_spikes_per_step
        return Activity(1, most, most * self.steps)

    def neuron_activity(self, index: int) -> Activity:
        most = self.profile.spikes_per_step(is_output=index == len(self.layers) - 1)
        return Activity(1, most, most * self.steps)

    def bounds(self, index: int, sources: Sequence[Activity]) -> list[Bound]:
        """From the unrounded recursion. Each decay errs by less than 1, and that error leaks away like the state."""
        layer, profile, age = self.layers[index], self.profile, np.arange(self.steps)
        synapse, membrane = profile.pole(layer.current_decay), profile.pole(layer.potential_decay)
        current = 2.0**layer.weight_shift * synapse**age * _FLOAT_SLACK
        slow, fast = max(synapse, membrane), min(synapse, membrane)
        potential = current[0] * slow**age * np.cumsum((fast / slow) ** age)
        if profile.current_order == "add-then-decay":
            potential *= synapse
        current_error = math.ceil(min(self.steps, 1 / (1 - synapse)))
        potential_error = (current_error + 1) * math.ceil(min(self.steps, 1 / (1 - membrane)))

        lowest, highest = drive_range(layer, sources, current)
        i = Bound(index + 1, "current", lowest - current_error, highest + current_error, profile.current_range)
        lowest, highest = drive_range(layer, sources, potential)
        v = Bound(index + 1, "potential", lowest - potential_error, highest + potential_error, profile.potential_range)
        if not profile.clamp_increment:
            return [i, v]
        lowest = i.lowest - int((1 - membrane) * v.highest) - 2
        highest = i.highest - int((1 - membrane) * v.lowest) + 2
        return [i, v, Bound(index + 1, "potential's change", lowest, highest, profile.potential_range)]

    def memory_steps(self) -> int:
        slowest = max(
            self.profile.pole(setting)
            for layer in self.layers
            for setting in (layer.current_decay, layer.potential_decay)
        )
        longest_delay_steps = max(int(layer.delay_steps.max()) for layer in self.layers)
        return math.ceil(_TIME_CONSTANTS_TO_FADE / (1 - slowest)) + longest_delay_steps + 2

    def settling_steps(self) -> int | None:
        """Layer after layer, the current dies away and then the potential. A subtracted threshold only helps."""
        if self.profile.decay != "shift" or self.profile.adapts:
            return None
        return sum(
            int(layer.delay_steps[~layer.is_bias].max(initial=0))
            + layer.neuron.input_latency_steps
            + _steps_to_zero(self.profile.current_range, layer.current_decay)
            + _steps_to_zero(self.profile.potential_range, layer.potential_decay)
            for layer in self.layers
        )

    @property
    def input_spike_limit(self) -> int:
        return self.profile.input_spikes_per_step

    def can_fire(self, index: int) -> bool:
        """A layer is refused if its threshold lies outside the register."""
        return True
