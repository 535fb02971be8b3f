"""A loss on the class itself, for Lin et al.'s set-up where the classes overlap too much for exact trains."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.runner import LayerResult
from neurosnn.encoding.readouts import UNIT_BITS, TemplateReadout
from neurosnn.learners import Learner
from neurosnn.learners.backward import PotentialTerms, Singles
from neurosnn.learners.losses import CrossEntropy
from neurosnn.learners.tasks import Classification

_FAINT_MATCH = 0.1 * (1 << UNIT_BITS)


class TemplateLoss(CrossEntropy):
    """Each spike moves toward the times that speak for its class. An output that is silent is lifted there."""

    needs_peaks: ClassVar[bool] = False

    def derivative(self, output: LayerResult, error: NDArray[np.float64]) -> tuple[Singles, PotentialTerms]:
        spikes, readout = output.spikes, self.readout
        assert isinstance(readout, TemplateReadout)
        slopes = np.diff(readout.match / (1 << UNIT_BITS), append=0, prepend=0) / spikes.dt_ms
        by_spike = (slopes[:, spikes.step] + slopes[:, spikes.step + 1]).T / 2
        gradient = (error[spikes.sample] * by_spike).sum(axis=1).astype(np.float32)
        silent = np.flatnonzero(self.scores(output).max(axis=1) < _FAINT_MATCH)
        # Half a σ late, where the input has had more time to act.
        first_steps = np.array([train[0] for train in readout.trains]) + len(readout.overlap) // 12
        step = np.minimum(first_steps[error[silent].argmin(axis=1)], spikes.steps - 1)
        # Under equal logits, the error of a sample's own class is its weight times 1 / classes − 1.
        lift = error[silent].min(axis=1) / (1 - 1 / len(readout.classes))
        return gradient, PotentialTerms.at(spikes, silent, step, 0 * silent, lift)


def template_loss(learner: Learner) -> TemplateLoss:
    job, task = learner.job, learner.job.task
    assert isinstance(task, Classification)
    return TemplateLoss(job.network, task.sample_weight, task.readout, task.labels)
