"""Timing on a machine whose speed drifts."""

import time
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Timer = Callable[[], float]
"""Does its work once, and gives the seconds that one sample took."""
Name = TypeVar("Name", bound=Hashable)


def timer(work: Callable[[], Any], samples: float, clock: Callable[[], float] = time.process_time) -> Timer:
    """In CPU time, unless threads are the subject."""

    def timed() -> float:
        start = clock()
        work()
        return (clock() - start) / samples

    return timed


def in_turn(timers: Mapping[Name, Timer], rounds: int) -> dict[Name, NDArray[np.float64]]:
    """Each one's seconds, by round. They take turns, so that a slow spell of the machine meets them all alike."""
    for warm_up in timers.values():
        warm_up()
    by_round = np.array([[timed() for timed in timers.values()] for _ in range(rounds)])
    return dict(zip(timers, by_round.T, strict=True))


def spread_text(values: NDArray[np.float64]) -> str:
    """Half the range between the quartiles, as a share of the median."""
    low, median, high = np.percentile(values, [25, 50, 75])
    return f"±{(high - low) / 2 / median:.0%}"
