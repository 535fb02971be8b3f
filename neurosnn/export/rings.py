"""How the C and the Verilog keep recent spikes, and find the rows of weights that those feed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.network import WiredLayer
from neurosnn.support import limits

WORD_BITS = 32


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def cell_bits_for(most_spikes: int) -> int:
    limits.require_at_most("spikes that a pooling adds up in one step, in an export", most_spikes, 0xFFFF)
    return power_of_two(most_spikes.bit_length())


@dataclass(frozen=True)
class Ring:
    """A slot for each recent step, with a cell for each neuron that counts its spikes. Most cells are one bit."""

    name: str
    size: int
    cell_bits: int
    slots: int
    """A power of two, so that the low bits of a step number its slot."""

    @classmethod
    def holding(cls, name: str, size: int, most_spikes: int, steps: int) -> "Ring":
        return cls(name, size, cell_bits_for(most_spikes), power_of_two(steps))

    @property
    def cells_per_word(self) -> int:
        return WORD_BITS // self.cell_bits

    @property
    def most_spikes(self) -> int:
        return (1 << self.cell_bits) - 1

    @property
    def words(self) -> int:
        """In a slot."""
        return -(-self.size // self.cells_per_word)


@dataclass(frozen=True)
class Tap:
    """Neighbouring sources in one word of a ring, whose rows lie side by side and act after the same lag."""

    lag_steps: int
    word: int
    mask: int
    first_row: int
    """That the word's first cell would feed, were it under the mask."""
    rows_per_source: int


@dataclass(frozen=True)
class Wiring:
    """A layer's rows in the order in which its taps reach them: those for its input, the bias rows, and its own."""

    order: NDArray[np.intp]
    taps: tuple[Tap, ...]
    bias_lag_steps: tuple[int, ...]
    first_bias_row: int
    own_taps: tuple[Tap, ...]
    """On a recurrent layer's own ring."""

    @classmethod
    def of(
        cls, layer: WiredLayer, cell_bits: int, own_cell_bits: int, longest_lag_steps: int, *, in_order_of_arrival: bool
    ) -> "Wiring":
        """A longer lag than `longest_lag_steps` never ends within a run, so it counts as that."""
        lag = np.minimum(layer.lag_steps, longest_lag_steps)
        inputs, taps = _tapped(layer, layer.is_input, lag, cell_bits, 0, in_order_of_arrival)
        biases = np.flatnonzero(layer.is_bias)
        own, own_taps = _tapped(layer, layer.is_own, lag, own_cell_bits, len(inputs) + len(biases), in_order_of_arrival)
        return cls(np.concatenate([inputs, biases, own]), taps, tuple(lag[biases].tolist()), len(inputs), own_taps)

    @property
    def longest_lag_steps(self) -> int:
        return max((tap.lag_steps for tap in self.taps), default=0)

    @property
    def longest_own_lag_steps(self) -> int:
        return max((tap.lag_steps for tap in self.own_taps), default=0)


def _tapped(
    layer: WiredLayer, chosen: NDArray[np.bool_], lag: NDArray[np.int32], cell_bits: int, first_row: int,
    in_order_of_arrival: bool,
) -> tuple[NDArray[np.intp], tuple[Tap, ...]]:  # fmt: skip
    """(the chosen rows in order, their taps once they start at `first_row`)."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.lexsort((layer.sources[rows], -lag[rows]))]
    keys = -lag[rows].astype(np.int64) << 32 | layer.sources[rows]
    _, starts, counts = np.unique(keys, return_index=True, return_counts=True)
    if not in_order_of_arrival:
        # A source's second row of the same lag then comes after all the first ones, in a tap of its own.
        repeat = np.arange(len(rows)) - np.repeat(starts, counts)
        rows = rows[np.lexsort((repeat, -lag[rows]))]
        starts, counts = np.arange(len(rows)), np.ones(len(rows), int)
    sources, lags = layer.sources[rows[starts]].tolist(), lag[rows[starts]].tolist()
    return rows, _taps((first_row + starts).tolist(), sources, lags, counts.tolist(), cell_bits)


def _taps(rows: list[int], sources: list[int], lags: list[int], counts: list[int], cell_bits: int) -> tuple[Tap, ...]:
    masks: dict[tuple[int, int, int, int], int] = {}
    for row, source, lag_steps, count in zip(rows, sources, lags, counts, strict=True):
        word, cell = divmod(source, WORD_BITS // cell_bits)
        key = lag_steps, word, row - cell * count, count
        masks[key] = masks.get(key, 0) | ((1 << cell_bits) - 1) << cell * cell_bits
    return tuple(Tap(lag, word, mask, first_row, count) for (lag, word, first_row, count), mask in masks.items())
