"""How good a set of answers is, and how sure that figure is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

UNLABELLED = -2
_Z_95 = 1.96
# One-sided, 90%. A stricter test would fail useful models that were measured on few samples.
_Z_BETTER_THAN_GUESSING = 1.28


def wilson_interval(accuracy: float, units: float) -> tuple[float, float]:
    """95%."""
    spread = _Z_95**2 / units
    middle, half = accuracy + spread / 2, np.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4)
    return max(0.0, float((middle - half) / (1 + spread))), min(1.0, float((middle + half) / (1 + spread)))


def effective_count(units: NDArray[np.intp]) -> float:
    """Kish's: the number of units, or fewer where some have far more samples than others."""
    sizes = np.unique_counts(units).counts
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


@dataclass(frozen=True)
class Scores:
    """Of the samples that have a label. No answer counts as wrong."""

    labels: NDArray[np.intp]
    """Class numbers. The count of classes stands for one that the model does not know."""
    answers: NDArray[np.intp]
    units: NDArray[np.intp]
    classes: int

    @property
    def accuracy(self) -> float:
        return float((self.answers == self.labels).mean())

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.accuracy, effective_count(self.units))

    def recalls(self) -> dict[int, float]:
        """By class that has samples: the share of them that was found."""
        samples, found = np.bincount(self.labels), np.bincount(self.labels, self.answers == self.labels)
        return {label: float(found[label] / samples[label]) for label in np.flatnonzero(samples).tolist()}

    @property
    def balanced_accuracy(self) -> float:
        return float(np.mean(list(self.recalls().values())))

    @property
    def beats_guessing(self) -> bool:
        """Whether balanced accuracy is clearly above what the same answers would score if dealt out at random."""
        recalls = self.recalls()
        present = [label for label in recalls if label < self.classes]
        if not present:
            return False
        shares = np.array([(self.answers == label).mean() for label in present])
        if len(present) == 1:
            shares = np.array([1 / self.classes])
        counts = np.array([effective_count(self.units[self.labels == label]) for label in present])
        deviation = np.sqrt((shares * (1 - shares) / counts).sum()) / len(present)
        recall = np.mean([recalls[label] for label in present])
        return bool(recall == 1 or recall > shares.mean() + _Z_BETTER_THAN_GUESSING * deviation + 1e-9)
