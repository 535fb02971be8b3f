"""How the C and the Verilog keep recent spikes, and find the rows of weights that those feed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.network import WiredLayer

WORD_BITS = 32


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


@dataclass(frozen=True)
class Ring:
    """A slot for each recent step, with a cell for each neuron that counts its spikes. Most cells are one bit."""

    size: int
    cell_bits: int
    slots: int
    """A power of two, so that the low bits of a step number its slot."""

    @classmethod
    def holding(cls, size: int, most_spikes: int, steps: int) -> "Ring":
        return cls(size, power_of_two(most_spikes.bit_length()), power_of_two(steps))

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
    """A layer's rows in the order in which its taps reach them, with the bias rows last."""

    order: NDArray[np.intp]
    taps: tuple[Tap, ...]
    bias_lag_steps: tuple[int, ...]

    @classmethod
    def of(cls, layer: WiredLayer, cell_bits: int, longest_lag_steps: int, *, in_order_of_arrival: bool) -> "Wiring":
        """A longer lag than `longest_lag_steps` never ends within a run, so it counts as that."""
        lag = np.minimum(layer.delay_steps + layer.neuron.input_latency_steps, longest_lag_steps)
        wired = np.flatnonzero(~layer.is_bias)
        wired = wired[np.lexsort((layer.sources[wired], -lag[wired]))]
        _, starts, counts = np.unique(
            -lag[wired].astype(np.int64) << 32 | layer.sources[wired], return_index=True, return_counts=True
        )
        if not in_order_of_arrival:
            # A source's second row of the same lag then comes after all the first ones, in a tap of its own.
            repeat = np.arange(len(wired)) - np.repeat(starts, counts)
            wired = wired[np.lexsort((repeat, -lag[wired]))]
            starts, counts = np.arange(len(wired)), np.ones(len(wired), int)
        taps = _taps(
            starts.tolist(),
            layer.sources[wired[starts]].tolist(),
            lag[wired[starts]].tolist(),
            counts.tolist(),
            cell_bits,
        )
        return cls(np.concatenate([wired, np.flatnonzero(layer.is_bias)]), taps, tuple(lag[layer.is_bias].tolist()))

    @property
    def longest_lag_steps(self) -> int:
        return max((tap.lag_steps for tap in self.taps), default=0)

    @property
    def first_bias_row(self) -> int:
        return len(self.order) - len(self.bias_lag_steps)


def _taps(rows: list[int], sources: list[int], lags: list[int], counts: list[int], cell_bits: int) -> tuple[Tap, ...]:
    masks: dict[tuple[int, int, int, int], int] = {}
    for row, source, lag_steps, count in zip(rows, sources, lags, counts, strict=True):
        word, cell = divmod(source, WORD_BITS // cell_bits)
        key = lag_steps, word, row - cell * count, count
        masks[key] = masks.get(key, 0) | ((1 << cell_bits) - 1) << cell * cell_bits
    return tuple(Tap(lag, word, mask, first_row, count) for (lag, word, first_row, count), mask in masks.items())
