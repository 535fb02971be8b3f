"""What the C holds for the neurons of a leaky layer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.leaky.rule import StepRule
from neurosnn.export.c.memory import Array, Field, Integer


def _signed(values: NDArray[Any]) -> Array:
    """So that no sum or comparison with them turns unsigned."""
    return Array.of(values, Integer.holding(values, signed=True))


@dataclass(frozen=True, eq=False)
class LeakyNeurons:
    rule: StepRule
    number: int

    @property
    def leaks(self) -> bool:
        return bool(self.rule.values["potential_decay"].any())

    @property
    def leaks_first(self) -> bool:
        """In a pass of its own, where weights or a late subtraction go straight into the potential."""
        return not self.rule.has_current or self.rule.on_spike == "subtract-late"

    @property
    def waits(self) -> bool:
        """Whether a spike keeps a neuron from firing in the next step."""
        return self.rule.on_spike == "stop" or self.rule.refractory_steps > 1

    @cached_property
    def _values(self) -> dict[str, NDArray[Any]]:
        """By neuron: those that its code reads."""
        rule, values = self.rule, self.rule.values
        used = {"potential_decay": values["potential_decay"], "bias": values["bias"]}
        if rule.has_current:
            used |= {"current_decay": values["current_decay"], "potential_bias": values["potential_bias"]}
        if rule.can_fire:
            used["fires_above"] = values["fires_above"]
            is_set = rule.on_spike in ("reset", "clear")
            used |= {"reset_potential": values["reset_potential"]} if is_set else {"drop": values["drop"]}
        return used

    def is_by_column(self, name: str) -> bool:
        return not np.ptp(self._values[name].reshape(self.rule.layer.columns, -1), axis=1).any()

    @cached_property
    def arrays(self) -> dict[str, Array]:
        positions = self.rule.layer.positions
        return {"factor": _signed(self.rule.values["factors"])} | {
            name: _signed(values[:: positions if self.is_by_column(name) else 1])
            for name, values in self._values.items()
        }

    @property
    def fields(self) -> list[Field]:
        rule, size, number = self.rule, self.rule.layer.size, self.number
        fields = [Field(f"potential{number}", "int32_t", 4, size, f"of each neuron in layer {number}")]
        if rule.has_current:
            fields.append(Field(f"current{number}", "int32_t", 4, size, "as the coming step finds it"))
        if rule.has_excess:
            fields.append(Field(f"excess{number}", "int32_t", 4, size, "what its spikes have added to its threshold"))
        if self.waits:
            steps = Integer.holding(1 if rule.on_spike == "stop" else rule.refractory_steps)
            fields.append(Field(f"wait{number}", str(steps), steps.bits // 8, size, "0 once it may fire again"))
        return fields
