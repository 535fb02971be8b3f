"""Holding samples out so that what is measured on them will also hold on new data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.data.dataset import Dataset, Stream
from neurosnn.data.dependence import Dependence, dependence, fingerprints, with_gaps_filled
from neurosnn.data.roles.likeness import Codes, pure_share, runs_of
from neurosnn.data.text import category_key, listed
from neurosnn.errors import NeurosnnError

TEST_FOLDS = 5
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Split:
    training: Dataset
    test: Dataset
    by: str
    """given, rows, group or time."""
    method: str
    """In words."""
    units: Codes
    """By test sample: the independent unit that it belongs to."""
    caveats: tuple[str, ...] = ()
    """Why the figure may not hold on new data, where no split could help it."""

    def summary(self) -> dict[str, Any]:
        return {
            "by": self.by,
            "method": self.method,
            "units": len(np.unique(self.units)),
            "caveats": list(self.caveats),
        }


def _dealt(units: Codes, labels: Codes, folds: int, seed: int) -> Codes:
    """Each sample's fold. Units are dealt out class by class, and a class's only unit gets −1."""
    count = units.max() + 1
    is_pure = count == len(units) or pure_share(units, labels) >= 0.5
    strata = np.zeros(count, np.intp)
    if is_pure:
        strata[units] = labels
    sizes = np.bincount(strata)
    order = np.random.default_rng([seed, 3]).permutation(count)
    order = order[np.argsort(strata[order], kind="stable")]
    order = order[sizes[strata[order]] > 1]
    numbers = np.full(count, -1)
    numbers[order] = np.arange(len(order)) % folds
    return numbers[units]


def _whole_units(found: Dependence, labels: Codes, folds: int, fold: int, seed: int) -> Mask:
    if found.by == "group":
        # With few groups, a fifth of them would lack a class.
        groups_per_class = pd.Series(found.units).groupby(labels).nunique()
        if (groups_per_class > 1).any():
            folds = min(folds, int(groups_per_class[groups_per_class > 1].min()))
    held = _dealt(found.units, labels, folds, seed) == fold % folds
    for label in np.setdiff1d(labels[held], labels[~held]):
        # The class would be missing from training, so one of its units goes back.
        held &= found.units != found.units[labels == label][0]
    return held


def _stretch(runs: Codes, folds: int, fold: int) -> Mask:
    """The latest of `folds` stretches for fold 0, and so on back. An end moves to a nearby change of label."""
    count = len(runs)
    changes = np.concatenate([[0], np.flatnonzero(np.diff(runs)) + 1, [count]])

    def end(number: int) -> int:
        wanted = count * (folds - number) / folds
        nearest = changes[np.abs(changes - wanted).argmin()]
        return int(nearest if abs(nearest - wanted) < 0.5 * count / folds else round(wanted))

    return (end(fold + 1) <= np.arange(count)) & (np.arange(count) < end(fold))


def _stretches(labels: Codes, folds: int, fold: int, least_share: float) -> tuple[Mask, Mask, bool]:
    """For samples in time order: (held out, in the gap beside those, whether one stretch had every class).

    One stretch must hold at least `least_share` of each class's samples.
    """
    runs, classes = runs_of(labels), np.unique(labels)
    held = _stretch(runs, folds, fold)
    is_whole = all(np.isin(classes, labels[side]).all() for side in (held, ~held))
    is_whole = is_whole and all(held[labels == label].mean() >= least_share for label in classes)
    if not is_whole:
        for label in classes:
            rows = np.flatnonzero(labels == label)
            held[rows] = _stretch(runs[rows], folds, fold) if len(rows) > 1 else False
    gap_rows = int(max(1, min(max(4, len(labels) // 50), np.bincount(labels)[classes].min() // 10)))
    held_before = np.concatenate([[0], held.cumsum()])
    rows = np.arange(len(labels))
    is_near = held_before[(rows + gap_rows + 1).clip(max=len(labels))] > held_before[(rows - gap_rows).clip(0)]
    in_gap = is_near & ~held
    return held, in_gap & np.isin(labels, labels[~is_near]), is_whole


def _each_of(classes: list[str]) -> str:
    return f"each of {listed(classes)}" if len(classes) > 1 else listed(classes)


class Splitter:
    """Looks at a data set once, and then gives any of its folds."""

    def __init__(self, data: Dataset) -> None:
        if data.labels is None:
            raise NeurosnnError("data: it has no labels to learn")
        self.classes, self.labels = np.unique(with_gaps_filled(data.labels), return_inverse=True)
        self.data, self.found = data, dependence(data)
        self.caveats: list[str] = []
        if self.found.by == "group":
            self._require_groups_per_class()
        if self.found.order is not None:
            self.data = replace(data, moments=np.argsort(self.found.order).astype(np.float64), groups=None)
            if not self.caveats and (once := self._in_one_unit()):
                self.caveats.append(
                    f"{_each_of(once)} occurs in only one stretch of time, so a slow drift can pass for the class; "
                    "record each class more than once"
                )

    def _in_one_unit(self) -> list[str]:
        units_per_class = pd.Series(self.found.units).groupby(self.labels).nunique().to_numpy()
        return self.classes[units_per_class == 1].tolist()

    def _require_groups_per_class(self) -> None:
        alone, name = self._in_one_unit(), self.found.unit_name
        if len(self.classes) - len(alone) < 2:
            self.found = dependence(self.data, heeds_groups=False)
            if self.found.by == "group":
                self.found = Dependence("rows", np.arange(len(self.data)), "rows")
            self.caveats.append(
                f"{_each_of(alone)} occurs in only one of the {name}, so no split can tell the class from its source; "
                "record each class more than once"
            )
        elif alone:
            self.caveats.append(f"{_each_of(alone)} occurs in only one of the {name}, which stays in training")

    def masks(self, seed: int, folds: int = TEST_FOLDS, fold: int = 0) -> tuple[Mask, Mask, str]:
        """(for training, held out, the method in words)."""
        found = self.found
        if found.order is None:
            held = _whole_units(found, self.labels, folds, fold, seed)
            count, total = len(np.unique(found.units[held])), found.units.max() + 1
            return ~held, held, f"held out at random: {count:,} of {total:,} {found.unit_name}"
        held, in_gap = np.zeros((2, len(self.data)), bool)
        # A few frames of a class make no window, and a stream would then be measured without that class.
        least_share = 1 / (3 * folds) if isinstance(self.data.samples, Stream) else 0
        held[found.order], in_gap[found.order], is_whole = _stretches(
            self.labels[found.order], folds, fold, least_share
        )
        stretch = "the last stretch" if is_whole else "the last stretch of each class"
        return ~held & ~in_gap, held, f"held out in time order: {stretch}, after a gap of {in_gap.sum():,} rows"

    def split(self, seed: int, folds: int = TEST_FOLDS, fold: int = 0) -> Split:
        training, held, method = self.masks(seed, folds, fold)
        if not held.any():
            raise NeurosnnError(f"data: {len(self.data)} rows are too few to hold any out; give a test file")
        parts = self.data.take(np.flatnonzero(training)), self.data.take(np.flatnonzero(held))
        return Split(*parts, self.found.by, method, self.found.units[held], tuple(self.caveats))


def given_split(training: Dataset, test: Dataset) -> Split:
    """The user's own split is taken as it is, with a word on what the two sides share."""
    caveats = []
    if copies := int(np.isin(fingerprints(test.samples), fingerprints(training.samples)).sum()):
        caveats.append(f"{copies:,} of the {len(test):,} test samples are also in the training data")
    if training.groups is not None and test.groups is not None:
        spelt = [{category_key(str(group)) for group in pd.unique(side)} for side in (training.groups, test.groups)]
        if shared := sorted(spelt[0] & spelt[1]):
            caveats.append(f"training and test share the groups {listed(shared)}")
    method = "measured on the test data that was given"
    return Split(replace(training, test=test), test, "given", method, dependence(test).units, tuple(caveats))


def hold_out(data: Dataset, seed: int, folds: int = TEST_FOLDS, fold: int = 0) -> tuple[Dataset, Dataset]:
    """(training samples, held-out samples)."""
    split = Splitter(data).split(seed, folds, fold)
    return split.training, split.test
