"""What one layer of the leaky engine does in a step, as the kernel, the C and the Verilog all read it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurosnn.core.fixed import FixedNetwork, LeakyLayer
from neurosnn.core.neuron import OnSpike
from neurosnn.hw_models.profile import LeakyProfile
from neurosnn.kernels.interface import LeakyValues

_ON_SPIKE: dict[str, OnSpike] = {"subtract": "subtract", "zero": "reset", "adapt": "add"}
_NEVER = 2**31 - 1


@dataclass(frozen=True, eq=False)
class StepRule:
    layer: LeakyLayer
    profile: LeakyProfile
    on_spike: OnSpike
    most_spikes: int
    refractory_steps: int
    can_fire: bool
    has_current: bool

    @classmethod
    def of(cls, fixed: FixedNetwork, index: int) -> "StepRule":
        """A chip has one neuron, whatever the layer's says."""
        layer, profile = fixed.layers[index], fixed.profile
        assert isinstance(layer, LeakyLayer) and isinstance(profile, LeakyProfile)
        neuron, most_spikes = layer.neuron, profile.spikes_per_step(is_output=index == len(fixed.layers) - 1)
        if not profile.is_general:
            return cls(layer, profile, _ON_SPIKE[profile.reset], most_spikes, 0, can_fire=True, has_current=True)
        return cls(
            layer,
            profile,
            on_spike=neuron.on_spike if neuron.spiking else "reset",
            most_spikes=min(neuron.max_spikes_per_step, most_spikes),
            refractory_steps=neuron.refractory_steps(fixed.dt_ms) if neuron.spiking else 0,
            can_fire=neuron.spiking,
            has_current=neuron.has_current,
        )

    @property
    def has_excess(self) -> bool:
        """Whether a refractory kernel raises the threshold, in a register of its own."""
        return self.on_spike in ("add", "replace", "stop")

    @property
    def adds_first(self) -> bool:
        return self.profile.current_order == "add-then-decay"

    @cached_property
    def values(self) -> LeakyValues:
        layer, profile = self.layer, self.profile
        comparison = layer.neuron.comparison if profile.comparison == "any" else profile.comparison
        fires_above = layer.each("threshold") - np.int32(comparison == ">=")
        return {
            "factors": layer.factors,
            "current_decay": layer.each("current_decay"),
            "potential_decay": layer.each("potential_decay"),
            "fires_above": fires_above if self.can_fire else np.full_like(fires_above, _NEVER),
            "bias": layer.each("bias"),
            "potential_bias": layer.each("potential_bias"),
            "drop": layer.each("drop"),
            "reset_potential": layer.each("reset_potential"),
        }

    @property
    def calm_reach(self) -> int:
        """While every potential of a run from rest stays within this size, no register overflows.

        A current is one potential less the decayed one before it, but for a bias and what a spike did in between.
        """
        besides = sum(int(np.abs(self.values[name]).max()) for name in ("potential_bias", "reset_potential"))
        if self.on_spike in ("subtract", "subtract-late"):
            besides += int(self.values["drop"].max())
        (low, high), (lowest, highest) = self.profile.current_range, self.profile.potential_range
        return (min(-low, high, -lowest, highest) - besides) // 2 - 1

    def most_in_one_step(self, input_spikes: int) -> int:
        """The largest sum that weights can add to a current at once, with that many spikes of each source."""
        layer = self.layer
        sizes = np.abs(layer.weights.astype(np.int64))
        if self.adds_first:
            return int((sizes * layer.factors).max())
        pooled = input_spikes * (layer.pooling.area if layer.pooling else 1)
        by_row = np.select([layer.is_own, layer.is_bias], [self.most_spikes, 1], pooled)
        return int(((by_row @ sizes).astype(object) * layer.factors).max())
