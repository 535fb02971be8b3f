"""The Verilog core's memories, and packing numbers into their words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

Defines = dict[str, int | str]


@dataclass(frozen=True)
class Memory:
    bits: int
    words: int
    contents: Sequence[int] | None = None
    is_written: bool = True

    @classmethod
    def constant(cls, bits: int, contents: Sequence[int]) -> "Memory":
        return cls(bits, len(contents), contents, is_written=False)

    @property
    def depth(self) -> int:
        """A memory has at least one address bit."""
        return max(2, self.words)


def packed(*fields: tuple[int, int]) -> int:
    """From (value, bits), with the first field in the high bits, as Verilog's braces have it."""
    word = 0
    for value, bits in fields:
        word = word << bits | int(value) & (1 << bits) - 1
    return word


def side_by_side(values: Iterable[int], bits: int) -> int:
    """With the first value in the low bits."""
    return packed(*((value, bits) for value in reversed(list(values))))
