"""The part of the Verilog core that differs from engine to engine."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from neurosnn.core.fixed import FixedNetwork
from neurosnn.export.verilog.memory import Defines, Memory

Knot = tuple[int, int]
"""(age in steps, change of slope)."""


@dataclass(frozen=True)
class Parts:
    defines: Defines
    widths: dict[str, int]
    by_layer: list[dict[str, int]]
    memories: dict[str, Memory]
    sums_by_layer: dict[str, list[int]] = field(default_factory=dict)
    """Lists by layer whose entries are as wide as a sum."""


class CoreNeurons(ABC):
    modules: ClassVar[tuple[str, ...]]
    pipeline_cycles: ClassVar[int]
    """From the start of a step to its first group's sums, and from its last neuron to the next start."""

    def __init__(self, fixed: FixedNetwork, steps: int) -> None:
        self.fixed, self.steps = fixed, steps

    @property
    def adds_one_by_one(self) -> bool:
        """Whether a neuron must see each weight on its own, which leaves one lane."""
        return False

    @abstractmethod
    def knots(self, index: int) -> tuple[list[Knot], list[Knot]]:
        """Of that layer: (for arriving spikes, for a neuron's own)."""

    @abstractmethod
    def multipliers(self, lanes: int) -> int: ...

    @abstractmethod
    def parts(self, most_arriving: list[int]) -> Parts:
        """With room for any weights, as they can be replaced, and for that many spikes of a source by layer."""
