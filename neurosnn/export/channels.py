"""The table encoder turned round, as the C and the Verilog hold it: from a feature's bin straight to its spikes."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from neurosnn.encoding.encoders import TableEncoder


@dataclass(frozen=True)
class ChannelRun:
    """Neighbouring channels of one feature."""

    feature: int
    first_channel: int
    first_entry: int
    entries_per_bin: int


@dataclass(frozen=True)
class SpikeLists:
    """An entry is step << channel_bits | channel, counted from the frame's start and the run's first channel."""

    runs: tuple[ChannelRun, ...]
    entries: NDArray[np.int64]
    """By (run, bin, spike), with runs of equal tables sharing theirs. A bin with fewer spikes ends in −1."""
    channel_bits: int

    @classmethod
    def of(cls, encoder: TableEncoder) -> "SpikeLists":
        by_feature = groupby(range(len(encoder.feature)), key=encoder.feature.tolist().__getitem__)
        grouped = [(feature, list(channels)) for feature, channels in by_feature]
        channel_bits = max(((len(channels) - 1).bit_length() for _, channels in grouped), default=0)
        known: dict[bytes, tuple[int, int]] = {}
        runs, lists = [], [np.zeros(0, np.int64)]
        for feature, channels in grouped:
            tables = encoder.table[channels]
            if tables.tobytes() not in known:
                by_bin = _spikes_by_bin(encoder.tables[tables], channel_bits)
                known[tables.tobytes()] = sum(map(len, lists)), by_bin.shape[1]
                lists.append(by_bin.ravel())
            runs.append(ChannelRun(feature, channels[0], *known[tables.tobytes()]))
        return cls(tuple(runs), np.concatenate(lists), channel_bits)


def _spikes_by_bin(tables: NDArray[np.int32], channel_bits: int) -> NDArray[np.int64]:
    steps = tables.astype(np.int64)
    entries = np.where(steps < 0, -1, steps << channel_bits | np.arange(len(tables))[:, None, None])
    by_bin = -np.sort(-np.hstack(list(entries)), axis=1)
    return by_bin[:, : max(1, (by_bin >= 0).sum(axis=1).max())]
