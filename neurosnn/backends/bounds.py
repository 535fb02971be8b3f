"""The pieces of the range proof: how often a source can fire, and how far that can drive a register.

A source's spikes are bounded by how many fit into a window of steps. Cutting a kernel into such windows and
putting every spike at its window's extreme bounds the source's whole effect, whatever its timing or delay.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.fixed import FixedLayer
from neurosnn.core.network import BIAS
from neurosnn.hw_models.formats import Signed


@dataclass(frozen=True)
class Activity:
    """At most `per_window` spikes in any `window_steps` consecutive steps, and `total` in a sample."""

    window_steps: int
    per_window: int
    total: int

    def within(self, steps: int) -> int:
        return min(self.total, -(-steps // self.window_steps) * self.per_window)

    def largest_sum(self, taps: NDArray[np.floating | np.integer]) -> int:
        """Of the taps at the ages of this source's spikes."""
        if not len(taps) or not self.total:
            return 0
        peaks = np.sort(np.maximum.reduceat(taps.clip(0), np.arange(0, len(taps), self.window_steps)))[::-1]
        spikes = (self.total - self.per_window * np.arange(len(peaks))).clip(0, self.per_window)
        return math.ceil(peaks.astype(object) @ spikes.astype(object))


ONCE = Activity(1, 1, 1)


@dataclass(frozen=True)
class Bound:
    layer: int
    register: str
    lowest: int
    highest: int
    available: tuple[int, int]

    @property
    def bits_needed(self) -> int:
        return Signed.holding(self.lowest, self.highest).bits

    @property
    def bits_available(self) -> int:
        return (self.available[1] - self.available[0]).bit_length()

    @property
    def safe(self) -> bool:
        return self.available[0] <= self.lowest and self.highest <= self.available[1]


def row_activities(layer: FixedLayer, sources: Sequence[Activity], own: Activity) -> list[Activity]:
    if layer.pooling or layer.convolution:
        # A row may then carry any of the sources, or several at once.
        distinct, count = set(sources), layer.pooling.area if layer.pooling else 1
        busiest = Activity(
            min(one.window_steps for one in distinct),
            count * max(one.per_window for one in distinct),
            count * max(one.total for one in distinct),
        )
        sources = [busiest] * (int(layer.sources.max()) + 1)
    return [
        own if is_own else ONCE if source == BIAS else sources[source]
        for source, is_own in zip(layer.sources.tolist(), layer.is_own.tolist(), strict=True)
    ]


def drive_range(
    all_weights: NDArray[np.integer], by_row: Sequence[Activity], taps: NDArray[np.floating | np.integer]
) -> tuple[int, int]:
    """The lowest and highest Σ W·taps of any neuron."""
    lowest, highest = np.zeros((2, all_weights.shape[1]), object)
    for activity in set(by_row):
        weights = all_weights[[row_activity == activity for row_activity in by_row]].astype(np.int64)
        positive = weights.clip(0).sum(axis=0).astype(object)
        negative = (-weights).clip(0).sum(axis=0).astype(object)
        up, down = activity.largest_sum(taps), activity.largest_sum(-taps)
        highest += positive * up + negative * down
        lowest -= positive * down + negative * up
    return lowest.min(), highest.max()
