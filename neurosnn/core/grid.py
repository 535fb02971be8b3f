"""The time grid that every backend shares: step n is time n·dt."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosnn.errors import NeurosnnError
from neurosnn.support import limits

# 0.35 / 0.1 is 3.4999999999999996. A millionth of a step absorbs that at every allowed step number.
_BINARY_SLACK = 1e-6


def to_steps(time_ms: ArrayLike, dt_ms: float) -> NDArray[np.int32]:
    """The nearest step, a half going up. Times beyond every allowed run all map to one step past it."""
    with np.errstate(over="ignore"):
        steps = np.asarray(time_ms, np.float64) / dt_ms + (0.5 + _BINARY_SLACK)
    return np.clip(np.floor(steps), -1, limits.STEPS + 1).astype(np.int32)


def to_ms(steps: ArrayLike, dt_ms: float) -> NDArray[np.float64]:
    """Times as a person would write them: step 3 at dt 0.1 is 0.3, not 0.30000000000000004."""
    return np.round(np.asarray(steps) * float(dt_ms), 9)


def steps_in(duration_ms: float, dt_ms: float) -> int:
    """The length of a run."""
    limits.require_at_most("duration_ms / dt_ms, the number of steps", duration_ms / dt_ms, limits.STEPS)
    if not duration_ms > 0 or to_steps(duration_ms, dt_ms) < 1:
        raise NeurosnnError(f"duration_ms: {duration_ms:g} is less than one step of {dt_ms:g} ms")
    return int(to_steps(duration_ms, dt_ms))
