"""What snn_leaky.v needs to know of a network on the leaky engine."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.leaky.rule import StepRule
from neurosnn.export.verilog.memory import Defines, Memory, packed
from neurosnn.export.verilog.neurons import CoreNeurons, Knot, Parts
from neurosnn.hw_models.formats import Signed

# As snn_leaky.v and snn_decay.v number them.
_ON_SPIKE = ("add", "replace", "reset", "clear", "stop", "subtract", "subtract-late")
_ROUNDINGS = ("floor", "nearest", "toward-zero")
_DECAY_BITS = 15
_LEAST_SUM_BITS = 20


class LeakyNeurons(CoreNeurons):
    modules: ClassVar[tuple[str, ...]] = ("leaky", "decay", "fit", "value")
    pipeline_cycles: ClassVar[int] = 12

    @cached_property
    def _rules(self) -> list[StepRule]:
        return [StepRule.of(self.fixed, index) for index in range(len(self.fixed.layers))]

    @property
    def adds_one_by_one(self) -> bool:
        return self._rules[0].adds_first

    def knots(self, index: int) -> tuple[list[Knot], list[Knot]]:
        """An arrival acts once, and a neuron's own spikes act through its registers."""
        return [(0, 1)], []

    @property
    def _has_current(self) -> bool:
        return any(rule.has_current for rule in self._rules)

    @property
    def _has_excess(self) -> bool:
        return any(rule.has_excess for rule in self._rules)

    def multipliers(self, lanes: int) -> int:
        """Of 16 by 16 bits. Each product takes two."""
        profile = self._rules[0].profile
        decays = (1 + self._has_current + self._has_excess) * (profile.decay == "multiply")
        return 2 * (decays + profile.is_general)

    def _settings(self, decays: NDArray[np.int32]) -> NDArray[np.int32]:
        """A shift, or the share that is lost in 15 bits, negated."""
        profile = self._rules[0].profile
        return decays if profile.decay == "shift" else -(decays << _DECAY_BITS - profile.decay_bits)

    def _values(self, rule: StepRule) -> dict[str, NDArray[Any]]:
        """By neuron. `reset` is what its spike sets or takes off."""
        values, size = rule.values, rule.layer.size
        return {
            "factor": values["factors"] if rule.profile.is_general else np.full(size, rule.layer.weight_shift),
            "current_decay": self._settings(values["current_decay"]),
            "potential_decay": self._settings(values["potential_decay"]),
            "excess_decay": self._settings(np.full(size, (rule.layer.adaptation_decay or 0) * rule.has_excess)),
            "bias": values["bias"],
            "potential_bias": values["potential_bias"],
            "fires_above": values["fires_above"] * rule.can_fire,
            "reset": values["reset_potential"] if rule.on_spike in ("reset", "clear") else values["drop"],
        }

    def _widths(self, most_arriving: list[int]) -> dict[str, int]:
        """A lane holds a plain sum of weights, and a sum holds that times its factor beside the registers."""
        profile, in_a_lane, largest = self._rules[0].profile, 0, 0
        for rule, spikes in zip(self._rules, most_arriving, strict=True):
            rows = 1 if rule.adds_first else rule.layer.rows * max(spikes, rule.most_spikes)
            in_a_lane = max(in_a_lane, rows << profile.weight_bits - 1)
            largest = max(largest, rows * int(rule.layer.factors.max()) << profile.weight_bits - 1)
        largest += 4 * max(map(abs, profile.current_range + profile.potential_range))
        return {
            "change_bits": 2,
            "lane_bits": max(in_a_lane.bit_length() + 1, profile.weight_bits + 3),
            "sum_bits": min(max(largest.bit_length() + 1, _LEAST_SUM_BITS), 32),
        }

    def parts(self, most_arriving: list[int]) -> Parts:
        profile, widths = self._rules[0].profile, self._widths(most_arriving)
        sum_bits = widths["sum_bits"]
        by_layer = [
            {
                "spiking": int(rule.can_fire),
                "on_spike": _ON_SPIKE.index(rule.on_spike),
                "most_spikes": rule.most_spikes,
                "has_current": int(rule.has_current),
                "wait_steps": 1 if rule.on_spike == "stop" else rule.refractory_steps * (rule.refractory_steps > 1),
            }
            for rule in self._rules
        ]
        widths["since_bits"] = max(1, *(layer["wait_steps"] for layer in by_layer)).bit_length()
        defines: Defines = {
            "leaky": "",
            "most_inputs": profile.input_spikes_per_step,
            "multiplies": int(profile.decay == "multiply"),
            "rounding": _ROUNDINGS.index(profile.rounding),
            "clamps": int(profile.clamp_increment),
            "has_gains": int(profile.is_general),
            "any_current": int(self._has_current),
            "any_excess": int(self._has_excess),
        }
        for name in ("current", "potential"):
            lowest, highest = (packed((end, sum_bits)) for end in getattr(profile, f"{name}_range"))
            defines |= {f"lowest_{name}": f"{sum_bits}'h{lowest:x}", f"highest_{name}": f"{sum_bits}'h{highest:x}"}
            defines[f"{name}_wraps"] = int(getattr(profile, f"{name}_overflow") == "wrap")
        state_bits = (1 + self._has_current + self._has_excess) * sum_bits + widths["since_bits"] + 1
        memories, values = (
            {"neuron": Memory(state_bits, sum(self.fixed.sizes[1:]))},
            list(map(self._values, self._rules)),
        )
        for name in values[0]:
            by_neuron = any(np.ptp(layer[name]) for layer in values)
            words = np.concatenate([layer[name] if by_neuron else layer[name][:1] for layer in values]).tolist()
            widths[f"{name}_bits"] = Signed.holding(min(words), max(words)).bits
            defines[f"{name}_by_neuron"] = int(by_neuron)
            memories[name] = Memory.constant(widths[f"{name}_bits"], words)
        return Parts(defines, widths, by_layer, memories)
