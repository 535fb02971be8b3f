"""Two's-complement number formats, as values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Signed:
    bits: int

    @classmethod
    def holding(cls, lowest: int, highest: int) -> "Signed":
        """The narrowest format that holds every value from `lowest` to `highest`."""
        return cls(1 + max(max(int(highest), 0).bit_length(), max(-int(lowest) - 1, 0).bit_length()))

    @property
    def lowest(self) -> int:
        return -(1 << (self.bits - 1))

    @property
    def highest(self) -> int:
        return (1 << (self.bits - 1)) - 1

    def __str__(self) -> str:
        return f"{self.bits} bits ({self.lowest} to {self.highest})"
