"""The C's types, its constant arrays and the fields of its state."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosnn.hw_models.formats import Signed

# Sums that stay in a 32-bit processor's registers while it goes through the rows.
_SUMS_IN_REGISTERS = 8


@dataclass(frozen=True)
class Integer:
    """One of C's types of exact width."""

    bits: int
    is_signed: bool

    @classmethod
    def holding(cls, values: ArrayLike, *, signed: bool = False) -> "Integer":
        lowest, highest = min(int(np.min(values, initial=0)), -signed), int(np.max(values, initial=0))
        needed = Signed.holding(lowest, highest).bits if lowest < 0 else highest.bit_length()
        return cls(next(bits for bits in (8, 16, 32, 64) if needed <= bits), lowest < 0)

    def __str__(self) -> str:
        return f"{'' if self.is_signed else 'u'}int{self.bits}_t"


UINT32, INT32, INT64 = Integer(32, False), Integer(32, True), Integer(64, True)


@dataclass(frozen=True, eq=False)
class Array:
    """Constants, in the narrowest type that holds them."""

    values: NDArray[np.int64]
    type: Integer

    @classmethod
    def of(cls, values: ArrayLike, type: Integer | None = None) -> "Array":
        flat = np.ravel(np.asarray(values, np.int64))
        return cls(flat, type or Integer.holding(flat))

    @property
    def bytes(self) -> int:
        return len(self.values) * self.type.bits // 8

    @property
    def constant(self) -> int | None:
        """Its one value, if all are the same. The code then has that in place of the array."""
        return int(self.values[0]) if len(set(self.values.tolist())) == 1 else None


@dataclass(frozen=True)
class Packing:
    """Two neurons' weights lie in the same bits of a word's two halves, so that one addition sums both."""

    bits: int
    size: int

    @property
    def pairs_per_word(self) -> int:
        return 16 // self.bits

    @property
    def words(self) -> int:
        """In a row."""
        return -(-self.size // (2 * self.pairs_per_word))

    @property
    def excess(self) -> int:
        """What is added to each weight, so that none is negative."""
        return 1 << self.bits - 1

    @property
    def block_words(self) -> int:
        return _SUMS_IN_REGISTERS // self.pairs_per_word

    @property
    def block_size(self) -> int:
        return 2 * self.pairs_per_word * self.block_words

    def packed(self, weights: NDArray[np.int16]) -> NDArray[np.int64]:
        padded = np.pad(weights.astype(np.int64), ((0, 0), (0, 2 * self.pairs_per_word * self.words - self.size)))
        fields = padded.reshape(len(weights), self.words, self.pairs_per_word, 2) + self.excess
        return (fields << self.bits * np.arange(self.pairs_per_word)[:, None] + [0, 16]).sum(axis=(2, 3))


@dataclass(frozen=True)
class Field:
    """Of snn_state."""

    name: str
    type: str
    bytes_each: int
    count: int | None
    meaning: str
