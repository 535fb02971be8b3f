"""Seeded splits that keep each class's share, and leave a rare class in training."""

import numpy as np
from numpy.typing import NDArray

from neurosnn.data import Dataset
from neurosnn.errors import NeurosnnError

TEST_FOLDS = 5


def fold_numbers(labels: NDArray[np.str_], folds: int, seed: int) -> NDArray[np.intp]:
    """Each row's fold, or -1 for the only row of its class."""
    _, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    order = np.random.default_rng([seed, 3]).permutation(len(labels))
    order = order[np.argsort(index[order], kind="stable")]
    order = order[counts[index[order]] > 1]
    numbers = np.full(len(labels), -1)
    numbers[order] = np.arange(len(order)) % folds
    return numbers


def hold_out(data: Dataset, seed: int, folds: int = TEST_FOLDS, fold: int = 0) -> tuple[Dataset, Dataset]:
    """(training rows, held-out rows). The held-out ones are shuffled, so that any first few show every class."""
    if data.labels is None:
        raise NeurosnnError("data: it has no labels to learn")
    held = fold_numbers(data.labels, folds, seed) == fold
    if not held.any():
        raise NeurosnnError(f"data: {len(data)} rows are too few to hold any out; give a test file")
    return data.take(np.flatnonzero(~held)), data.take(
        np.random.default_rng([seed, 4]).permutation(np.flatnonzero(held))
    )
