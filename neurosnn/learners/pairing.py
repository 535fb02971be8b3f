"""Losses that pair actual output spikes with desired ones."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn import metrics
from neurosnn.backends.runner import LayerResult
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.learners.backward import PotentialTerms
from neurosnn.learners.losses import Loss, LossGradient

Times = NDArray[np.float64]
Corrections = tuple[Times, Times, Times]
"""(∂E/∂t of each actual spike, times at which to lift the potential, times at which to lower it)."""
_NONE = np.zeros(0)


class Pairing(Loss):
    """E = ½·Σ (t − t_desired)² over the pairs that a subclass chooses for each output neuron."""

    push_ms: ClassVar[float] = 10.0
    """∂E/∂u of a lift or a lowering, per threshold: what a timing error of 1 ms gives at a usual slope."""

    def __init__(
        self, network: Network, sample_weight: NDArray[np.float64] | None, desired: Spikes,
        winners: NDArray[np.intp] | None = None,
    ) -> None:  # fmt: skip
        """Where the first spike decides, `winners` has the output that should fire first in each sample."""
        super().__init__(network, sample_weight)
        self.desired, self.winners = desired, winners

    def __call__(self, output: LayerResult, rows: NDArray[np.intp]) -> LossGradient:
        actual, desired = output.spikes, self.desired[rows]
        times, wanted, gradient = actual.time_ms, desired.time_ms, np.zeros(actual.total, np.float32)
        weights = np.ones(len(rows)) if self.sample_weight is None else self.sample_weight[rows]
        terms: list[tuple[int, int, int, float]] = []
        pairs = zip(metrics.trains_by_neuron(actual), metrics.trains_by_neuron(desired), strict=True)
        for train, (ours, theirs) in enumerate(pairs):
            sample, neuron = divmod(train, actual.size)
            errors, lifts, lowerings = self.pair(times[ours], wanted[theirs])
            if self.winners is not None and neuron != self.winners[rows[sample]]:
                # Another class's output may be as late as it likes.
                errors, lifts = errors.clip(max=0), _NONE
            gradient[ours] = weights[sample] * errors
            push = weights[sample] * self.push_ms / self.neuron.threshold
            for sign, moments in ((-1, lifts), (1, lowerings)):
                terms += [(sample, round(time / actual.dt_ms), neuron, sign * push) for time in moments.tolist()]
        return LossGradient(gradient, PotentialTerms.at(actual, *zip(*terms, strict=True)) if terms else None)

    @abstractmethod
    def pair(self, actual: Times, desired: Times) -> Corrections: ...


class PublishedPairing(Pairing):
    """Lin et al., eq. 4: by position, the last spike of the shorter train standing for those it lacks."""

    def pair(self, actual: Times, desired: Times) -> Corrections:
        if not (len(actual) and len(desired)):
            return np.zeros_like(actual), _NONE, _NONE
        position = np.arange(max(len(actual), len(desired)))
        ours, theirs = position.clip(max=len(actual) - 1), position.clip(max=len(desired) - 1)
        return np.bincount(ours, actual[ours] - desired[theirs]).astype(np.float64), _NONE, _NONE


class OrderedPairing(Pairing):
    """The first min(actual, desired) spikes in order. The potential is lifted where the next missing spike is due,
    and lowered at the first surplus one: the rule itself says nothing of either.
    """

    most_pairs: ClassVar[int | None] = None

    def pair(self, actual: Times, desired: Times) -> Corrections:
        errors, desired = np.zeros_like(actual), desired[: self.most_pairs]
        count = min(len(actual), len(desired))
        errors[:count] = actual[:count] - desired[:count]
        return (
            errors,
            desired[count : count + 1],
            actual[count : count + 1] if self.most_pairs is None or not count else _NONE,
        )


class FirstSpikePairing(OrderedPairing):
    most_pairs: ClassVar[int | None] = 1


class AlignedPairing(Pairing):
    """Pairs from a Victor-Purpura alignment. The potential is lowered at surplus spikes and lifted at missed ones."""

    def pair(self, actual: Times, desired: Times) -> Corrections:
        ours, theirs = metrics.align(actual, desired, window_ms=4.0).T
        errors = np.zeros_like(actual)
        errors[ours] = actual[ours] - desired[theirs]
        return errors, np.delete(desired, theirs), np.delete(actual, ours)
