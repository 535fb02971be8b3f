"""Piecewise-linear kernels, in the form that two accumulators sum."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Knots:
    """A sequence of values by age, in steps from 0, as the changes that make it.

    At the age of a knot, the slope changes and the value jumps. Then, at every age, the slope is added to the value.
    """

    age_steps: NDArray[np.int32]
    slope_change: NDArray[Any]
    jump: NDArray[Any]

    def __len__(self) -> int:
        return len(self.age_steps)

    @classmethod
    def through(cls, points: Sequence[tuple[int, float]]) -> "Knots":
        """The line from (0, 0) through these (step, value), and zero after them. Age k is its step k + 1."""
        changes = {step: np.zeros(2) for step in (0, *(step for step, _ in points))}
        for (start, first), (end, last) in pairwise([(0, 0.0), *points, (points[-1][0], 0.0)]):
            if start == end:
                changes[start][1] += last - first
            else:
                changes[start][0] += (last - first) / (end - start)
                changes[end][0] -= (last - first) / (end - start)
        ages = [step for step, change in changes.items() if change.any()]
        slope_change, jump = np.reshape([changes[age] for age in ages], (-1, 2)).T
        return cls(np.array(ages, np.int32), slope_change.copy(), jump.copy())

    @classmethod
    def of_table(cls, values: NDArray[np.int64], ages: int) -> "Knots":
        """Any whole numbers, which are zero past their end, exactly at every age below `ages`."""
        second = second_differences(values, ages)
        knots: list[tuple[int, int, int]] = []
        for age in np.flatnonzero(second).tolist():
            # Changes of slope in two steps in a row are one change and a jump.
            if not knots or knots[-1][0] < age - 1:
                following = int(second[age + 1]) if age + 1 < len(second) else 0
                knots.append((age, int(second[age]) + following, -following))
        age_steps, slope_change, jump = np.array(knots, np.int64).reshape(-1, 3).T
        return cls(age_steps.astype(np.int32), slope_change.copy(), jump.copy())

    @property
    def last_age_steps(self) -> int:
        return int(self.age_steps.max(initial=0))

    def before(self, ages: int) -> "Knots":
        """Those that act within that many steps."""
        kept = self.age_steps < ages
        return Knots(self.age_steps[kept], self.slope_change[kept], self.jump[kept])

    def values(self, ages: int) -> NDArray[Any]:
        knots = self.before(ages)
        slope_change, jump = np.zeros((2, ages), self.jump.dtype)
        slope_change[knots.age_steps], jump[knots.age_steps] = knots.slope_change, knots.jump
        return np.cumsum(slope_change.cumsum() + jump)


def second_differences(values: NDArray[np.int64], ages: int) -> NDArray[np.int64]:
    """Of values with zeros before and after them, at the ages below `ages`. Summing twice gives the values again."""
    return np.diff(np.pad(values, 2), 2)[:ages]
