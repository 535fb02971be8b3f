"""The winning class's probability as a whole percentage, in the integers that the exported C uses."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.encoding.readouts import NO_ANSWER, Readout

STEPS_PER_HALVING = 32
SHARES = np.rint(2.0 ** (15 - np.arange(STEPS_PER_HALVING) / STEPS_PER_HALVING)).astype(np.int64)
"""The weight of a class by how far its logit lies below the winner's, within one halving."""
_LEAD_SHIFT = 10


@dataclass(frozen=True)
class Confidence:
    """A lead in score, times 1024, over (per_step·steps + constant) / 100, is in steps of a halving."""

    per_step: int
    constant: int

    @classmethod
    def of(cls, readout: Readout, unit: float) -> "Confidence":
        logit_per_score = (float(readout.logits(np.ones(1), unit, steps)[0]) for steps in (1, 2))
        one, two = (100 * math.log(2) / STEPS_PER_HALVING * (1 << _LEAD_SHIFT) / each for each in logit_per_score)
        return cls(round(two - one), min(round(2 * one - two), 1 << 62))

    def percent(self, scores: NDArray[Any], answers: NDArray[np.intp], steps: int) -> NDArray[np.int64]:
        """By sample, and 0 where there is no answer."""
        divisor = max(1, (self.per_step * steps + self.constant) // 100)
        leads = (scores.max(axis=1, keepdims=True) - scores).astype(np.uint64)
        halvings, within = np.divmod(((leads << _LEAD_SHIFT) + divisor // 2) // divisor, STEPS_PER_HALVING)
        total = (SHARES[within] >> np.minimum(halvings, 16).astype(np.int64)).sum(axis=1)
        return np.where(answers == NO_ANSWER, 0, (100 * SHARES[0] + total // 2) // total)
