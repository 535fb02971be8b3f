"""What a network is to learn. A task owns its targets, its loss and its score."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from neurosnn import metrics
from neurosnn.backends.runner import LayerResult
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.encoding.readouts import (
    NO_ANSWER,
    CountReadout,
    EndlessReadout,
    FirstSpikeReadout,
    PeakReadout,
    Readout,
    SpottingReadout,
    WindowReadout,
)
from neurosnn.errors import NeurosnnError
from neurosnn.learners.losses import CountLoss, CrossEntropy, FirstSpikeLoss, Loss, PeakLoss, SpottingLoss, WindowLoss
from neurosnn.learners.pairing import AlignedPairing, Pairing
from neurosnn.learners.teacher_forcing import TeacherForced

Value = TypeVar("Value")
_CROSS_ENTROPIES: dict[type[Readout], type[CrossEntropy]] = {
    PeakReadout: PeakLoss,
    WindowReadout: WindowLoss,
    SpottingReadout: SpottingLoss,
    FirstSpikeReadout: FirstSpikeLoss,
    CountReadout: CountLoss,
}


class Task(ABC):
    score_name: ClassVar[str]
    ends_when_perfect: ClassVar[bool]
    """Whether a score of 1 leaves nothing to improve. Among equal accuracies, a later epoch has wider margins."""
    sample_weight: NDArray[np.float64] | None = None

    @abstractmethod
    def choose(self, *, classes: Value, spike_trains: Value) -> Value:
        """A learner's setting for this kind of task. A new kind adds a keyword, so no learner can overlook it."""

    @property
    @abstractmethod
    def desired(self) -> Spikes:
        """The output spikes to aim for."""

    @property
    def needs_peaks(self) -> bool:
        return False

    @property
    def needs_potentials(self) -> bool:
        return False

    @property
    def is_endless(self) -> bool:
        return False

    def spikes_per_output(self) -> float:
        """About how often an output should fire in a sample."""
        return max(0.5, self.desired.total / (len(self.desired) * self.desired.size))

    @abstractmethod
    def loss(self, network: Network, *, potential_is_a_sum: bool) -> Loss:
        """The loss that suits it best, on an engine whose potentials are or are not a plain sum of kernels."""

    def pairing(self, kind: type[Pairing], network: Network) -> Pairing:
        """A loss that pairs actual spikes with the desired ones."""
        return kind(network, self.sample_weight, self.desired)

    @abstractmethod
    def total_score(self, output: LayerResult, rows: slice) -> float:
        """Summed over these samples, each of which scores from 0 to 1."""

    @abstractmethod
    def arrays(self) -> list[NDArray[Any]]:
        """Its targets, by which a checkpoint knows it again."""


def _can_be_forced(network: Network, potential_is_a_sum: bool) -> bool:
    """Teacher forcing swaps one refractory history for another, which needs potentials that hold it as a plain sum."""
    return potential_is_a_sum and network.layers[-1].neuron.on_spike in ("add", "replace")


@dataclass(eq=False)
class Classification(Task):
    readout: Readout
    labels: NDArray[np.intp]
    steps: int
    dt_ms: float
    sample_weight: NDArray[np.float64] | None = None

    score_name: ClassVar[str] = "accuracy"
    ends_when_perfect: ClassVar[bool] = False

    def choose(self, *, classes: Value, spike_trains: Value) -> Value:
        return classes

    @cached_property
    def desired(self) -> Spikes:
        if not self.readout.desired_trains:
            raise NeurosnnError("readout: this learner needs desired spike trains; give trains_ms, or another kind")
        return self.readout.desired(self.labels, self.steps, self.dt_ms)

    @property
    def needs_peaks(self) -> bool:
        return self.readout.needs_peaks

    @property
    def needs_potentials(self) -> bool:
        return isinstance(self.readout, WindowReadout)

    @property
    def is_endless(self) -> bool:
        return isinstance(self.readout, EndlessReadout)

    def spikes_per_output(self) -> float:
        if self.readout.desired_trains:
            return super().spikes_per_output()
        return 3.0 if isinstance(self.readout, CountReadout) else 1.0

    def loss(self, network: Network, *, potential_is_a_sum: bool) -> Loss:
        if cross_entropy := _CROSS_ENTROPIES.get(type(self.readout)):
            return cross_entropy(network, self.sample_weight, self.readout, self.labels)
        if _can_be_forced(network, potential_is_a_sum):
            return TeacherForced(network, self.sample_weight, self.desired, self.readout)
        return self.pairing(AlignedPairing, network)

    def pairing(self, kind: type[Pairing], network: Network) -> Pairing:
        winners = self.labels if isinstance(self.readout, FirstSpikeReadout) else None
        return kind(network, self.sample_weight, self.desired, winners)

    def answers(self, output: LayerResult) -> NDArray[np.intp]:
        """The count of classes stands for no answer, as it does among the labels for a background."""
        if self.needs_potentials and output.potentials is not None:
            answers = self.readout.decide(output.potentials[:, -1], output.unit)
        else:
            answers = self.readout.decide(self.readout.scores(output.spikes, output.peaks), output.unit)
        return np.where(answers == NO_ANSWER, len(self.readout.classes), answers)

    def total_score(self, output: LayerResult, rows: slice) -> float:
        return float((self.answers(output) == self.labels[rows]).sum())

    def arrays(self) -> list[NDArray[Any]]:
        return [self.labels] if self.sample_weight is None else [self.labels, self.sample_weight]


@dataclass(eq=False)
class SpikeTrains(Task):
    """Each sample has its own desired output trains. The score is the mean correlation C with them."""

    targets: Spikes

    score_name: ClassVar[str] = "C"
    ends_when_perfect: ClassVar[bool] = True

    def choose(self, *, classes: Value, spike_trains: Value) -> Value:
        return spike_trains

    @property
    def desired(self) -> Spikes:
        return self.targets

    def loss(self, network: Network, *, potential_is_a_sum: bool) -> Loss:
        if _can_be_forced(network, potential_is_a_sum):
            return TeacherForced(network, None, self.targets)
        return self.pairing(AlignedPairing, network)

    def total_score(self, output: LayerResult, rows: slice) -> float:
        return float(metrics.correlations(output.spikes, self.targets[rows]).mean(axis=1).sum())

    def arrays(self) -> list[NDArray[Any]]:
        return list(self.targets.arrays)
