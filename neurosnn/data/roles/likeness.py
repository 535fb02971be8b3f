"""How alike chosen pairs of samples are, against other pairs of the same class."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Codes = NDArray[np.intp]
"""By sample: a number for each distinct value."""

_MOST_COLUMNS = 64
_MOST_PAIRS = 4000
_FEWEST_PAIRS = 8


def codes_of(*columns: Any) -> Codes:
    """Equal where all the columns are, numbered in order of first appearance."""
    codes = pd.factorize(columns[0], use_na_sentinel=False)[0]
    for column in columns[1:]:
        other = pd.factorize(column, use_na_sentinel=False)[0]
        codes = pd.factorize(codes * (other.max(initial=0) + 1) + other)[0]
    return codes


def runs_of(codes: Codes) -> Codes:
    """Equal within each unbroken run of one value."""
    return np.concatenate([[0], np.cumsum(codes[1:] != codes[:-1])]).astype(np.intp)


def pure_share(codes: Codes, labels: Codes) -> float:
    """The share of values whose rows all have one label. Rows without a label, which are −1, do not count."""
    given = labels >= 0
    if not given.any():
        return 1.0
    return float((pd.Series(labels[given]).groupby(codes[given]).nunique() == 1).mean())


def change_share(codes: Codes) -> float:
    """How often the value changes from one sample to the next, as a share of what shuffling would give."""
    by_chance = 1 - np.square(np.bincount(codes_of(codes)) / len(codes)).sum()
    return float((codes[1:] != codes[:-1]).mean() / by_chance) if by_chance > 0 and len(codes) > 1 else 0.0


class Likeness:
    """Distances are between ranks, so that no column's scale or outliers count."""

    def __init__(self, numbers: pd.DataFrame, labels: Codes) -> None:
        numbers = numbers.iloc[:, :: 1 + numbers.shape[1] // _MOST_COLUMNS]
        self.names, self.labels = list(numbers.columns), labels
        self.ranks = numbers.rank(pct=True).fillna(0.5).to_numpy(np.float64)
        self._shuffle = np.random.default_rng(0).random(len(labels))

    def pairs_within(self, codes: Codes) -> tuple[Codes, Codes]:
        """Random pairs of samples with the same code and the same class."""
        cells = codes_of(codes, self.labels)
        order = np.lexsort((self._shuffle, cells))
        same = cells[order[1:]] == cells[order[:-1]]
        return order[:-1][same], order[1:][same]

    def neighbours(self) -> tuple[Codes, Codes]:
        first = np.flatnonzero(self.labels[1:] == self.labels[:-1])
        return first, first + 1

    def differences(self, pairs: tuple[Codes, Codes], without: str | None = None) -> NDArray[np.float64]:
        """By (pair, column). Equal rows are copies, which say nothing of likeness."""
        every = 1 + len(pairs[0]) // _MOST_PAIRS
        columns = [at for at, name in enumerate(self.names) if name != without]
        apart = np.abs(self.ranks[pairs[0][::every]] - self.ranks[pairs[1][::every]])[:, columns]
        return apart[apart.any(axis=1)]

    def ratio(self, pairs: tuple[Codes, Codes], against: Codes | None = None, without: str | None = None) -> float:
        """The pairs' median distance, as a share of that within a class and within a code of `against`."""
        usual_pairs = self.pairs_within(self.labels if against is None else against)
        chosen, usual = self.differences(pairs, without), self.differences(usual_pairs, without)
        if min(len(chosen), len(usual)) < _FEWEST_PAIRS:
            return 1.0
        return float(np.median(chosen.mean(axis=1)) / np.median(usual.mean(axis=1)))
