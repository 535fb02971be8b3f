"""Losses, each given as its derivative by output spike times and potentials: the interface, and those for classes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.runner import LayerResult
from neurosnn.core.network import Network
from neurosnn.encoding.readouts import SPOTTING_LOGIT, Readout, softmax
from neurosnn.learners.backward import PotentialTerms, Singles

_SIDE_WEIGHT = 0.3


@dataclass(frozen=True)
class LossGradient:
    spike_gradient: Singles | None = None
    """∂E/∂t by output spike, per ms."""
    terms: PotentialTerms | None = None
    right: float = 0.0
    """How many samples were classified correctly, where the loss knows. A whole number, so that sums are exact."""
    count_gradient: NDArray[np.float64] | None = None
    """∂E/∂count by (sample, output). A gradient that can make spikes takes this in place of the terms."""


class Loss(ABC):
    needs_peaks: ClassVar[bool] = False
    needs_potentials: ClassVar[bool] = False

    def __init__(self, network: Network, sample_weight: NDArray[np.float64] | None = None) -> None:
        self.neuron, self.sample_weight = network.layers[-1].neuron, sample_weight

    @abstractmethod
    def __call__(self, output: LayerResult, rows: NDArray[np.intp]) -> LossGradient:
        """For the samples numbered `rows` in the job.

        No bit of a sample's gradient may depend on the other samples, as threads decide which come together.
        """


class CrossEntropy(Loss):
    """Cross-entropy on the readout's own scores. A subclass says how a score depends on the output layer."""

    needs_peaks: ClassVar[bool] = True
    is_on_counts: ClassVar[bool] = False

    def __init__(
        self, network: Network, sample_weight: NDArray[np.float64] | None, readout: Readout, labels: NDArray[np.intp]
    ) -> None:
        super().__init__(network, sample_weight)
        self.readout, self.labels = readout, labels
        # An output that never rose above zero has no peak to move, so it is lifted where input is plentiful.
        self.late_step = 2 * network.steps // 3

    def scores(self, output: LayerResult) -> NDArray[np.float64]:
        return self.readout.scores(output.spikes, output.peaks)

    def errors(self, logits: NDArray[np.float64], labels: NDArray[np.intp]) -> tuple[NDArray[np.float64], float]:
        """(∂E/∂logit, how many samples are right)."""
        error = softmax(logits)
        right = float((error.argmax(axis=1) == labels).sum())
        error[np.arange(len(labels)), labels] -= 1
        return error, right

    def __call__(self, output: LayerResult, rows: NDArray[np.intp]) -> LossGradient:
        logits = self.readout.logits(self.scores(output), output.unit, output.spikes.steps)
        error, right = self.errors(logits, self.labels[rows])
        if self.sample_weight is not None:
            error *= self.sample_weight[rows, None]
        return LossGradient(*self.derivative(output, error), right, error if self.is_on_counts else None)

    @abstractmethod
    def derivative(self, output: LayerResult, error: NDArray[np.float64]) -> tuple[Singles | None, PotentialTerms]:
        """`error` is ∂E/∂logit by (sample, class)."""

    def at_peaks(self, output: LayerResult, gradient: NDArray[np.float64]) -> PotentialTerms:
        assert output.peaks is not None and output.peak_steps is not None
        risen = output.peaks > 0
        step = np.where(risen, output.peak_steps, self.late_step)
        return PotentialTerms.for_each_neuron(output.spikes, step, gradient * (risen | (gradient < 0)))


class PeakLoss(CrossEntropy):
    def derivative(self, output: LayerResult, error: NDArray[np.float64]) -> tuple[None, PotentialTerms]:
        return None, self.at_peaks(output, error)


class WindowLoss(CrossEntropy):
    """On the potentials at the last step, where the window ends."""

    needs_peaks: ClassVar[bool] = False
    needs_potentials: ClassVar[bool] = True

    def scores(self, output: LayerResult) -> NDArray[np.float64]:
        assert output.potentials is not None
        return output.potentials[:, -1]

    def derivative(self, output: LayerResult, error: NDArray[np.float64]) -> tuple[None, PotentialTerms]:
        last_step = np.full(error.shape, output.spikes.steps - 1)
        return None, PotentialTerms.for_each_neuron(output.spikes, last_step, error)


class SpottingLoss(PeakLoss):
    """A background is one more class, with a fixed logit. Each output also learns on which side of that to stay.

    Without that second part, the start of one word could pass for another until the right output overtakes it.
    """

    def errors(self, logits: NDArray[np.float64], labels: NDArray[np.intp]) -> tuple[NDArray[np.float64], float]:
        errors, right = super().errors(np.pad(logits, ((0, 0), (0, 1)), constant_values=SPOTTING_LOGIT), labels)
        above = (1 + np.tanh((logits - SPOTTING_LOGIT) / 2)) / 2
        return errors[:, :-1] + _SIDE_WEIGHT * (above - (labels[:, None] == np.arange(logits.shape[1]))), right


class FirstSpikeLoss(CrossEntropy):
    """An earlier first spike scores higher. An output that should fire and does not is lifted at its peak."""

    def derivative(self, output: LayerResult, error: NDArray[np.float64]) -> tuple[Singles, PotentialTerms]:
        spikes = output.spikes
        first = np.unique(spikes.sample.astype(np.int64) * spikes.size + spikes.neuron, return_index=True)[1]
        gradient = np.zeros(spikes.total, np.float32)
        gradient[first] = (
            -error[spikes.sample[first], spikes.neuron[first]] * self.neuron.threshold / self.neuron.rise_ms
        )
        return gradient, self.at_peaks(output, np.minimum(error, 0) * (spikes.counts() == 0))


class CountLoss(CrossEntropy):
    """A count has no exact gradient. It grows with the mean potential, so that stands in for it."""

    is_on_counts: ClassVar[bool] = True

    def derivative(self, output: LayerResult, error: NDArray[np.float64]) -> tuple[None, PotentialTerms]:
        probes = np.linspace(0, output.spikes.steps - 1, 9).astype(int)[1:]
        sample, neuron, probe = np.indices((*error.shape, len(probes)))
        # Silent losers need no more pushing down.
        gradient = (error * ((output.spikes.counts() > 0) | (error < 0)))[sample, neuron] / len(probes)
        return None, PotentialTerms.at(output.spikes, sample, probes[probe], neuron, gradient)
