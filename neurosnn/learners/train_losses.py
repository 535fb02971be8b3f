"""Losses between actual and desired output spike trains."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn import metrics
from neurosnn.backends.runner import LayerResult
from neurosnn.learners.base import Job
from neurosnn.learners.objectives import Objective, Pull
from neurosnn.learners.sweep import PotentialTerms
from neurosnn.spikes import Spikes

Times = NDArray[np.float64]
Nudges = tuple[Times, Times, Times]
"""(∂E/∂t of each actual spike, times at which to lift the potential, times at which to lower it)."""
_NONE = np.zeros(0)
# In thresholds, the slope being per time constant.
_MARGIN, _OVERSHOOT, _CEILING_SLOPE = 0.07, 0.005, 0.12


class Pairing(Objective):
    """E = ½·Σ (t − t_desired)² over the pairs that a subclass chooses for each output neuron."""

    push_ms: ClassVar[float] = 10.0
    """∂E/∂u of a lift or a lowering, per threshold: what a timing error of 1 ms gives at a usual slope."""

    def __call__(self, output: LayerResult, rows: NDArray[np.intp]) -> Pull:
        actual, desired = output.spikes, self.job.desired[rows]
        times, wanted, gradient = actual.time_ms, desired.time_ms, np.zeros(actual.total, np.float32)
        weights = np.ones(len(rows)) if self.job.sample_weight is None else self.job.sample_weight[rows]
        terms: list[tuple[int, int, int, float]] = []
        pairs = zip(metrics.trains_by_neuron(actual), metrics.trains_by_neuron(desired), strict=True)
        for train, (own, other) in enumerate(pairs):
            sample, neuron = divmod(train, actual.size)
            errors, lifts, lowerings = self.pair(times[own], wanted[other])
            gradient[own] = weights[sample] * errors
            push = weights[sample] * self.push_ms / self.neuron.threshold
            for sign, moments in ((-1, lifts), (1, lowerings)):
                terms += [(sample, round(time / actual.dt_ms), neuron, sign * push) for time in moments.tolist()]
        return Pull(gradient, PotentialTerms.at(actual, *zip(*terms, strict=True)) if terms else None)

    @abstractmethod
    def pair(self, actual: Times, desired: Times) -> Nudges: ...


class PublishedPairing(Pairing):
    """Lin et al., eq. 4: by position, the last spike of the shorter train standing for those it lacks."""

    def pair(self, actual: Times, desired: Times) -> Nudges:
        if not (len(actual) and len(desired)):
            return 0 * actual, _NONE, _NONE
        position = np.arange(max(len(actual), len(desired)))
        own, other = position.clip(max=len(actual) - 1), position.clip(max=len(desired) - 1)
        return np.bincount(own, actual[own] - desired[other]).astype(np.float64), _NONE, _NONE


class OrderedPairing(Pairing):
    """The first min(actual, desired) spikes in order. A neuron that lacks a spike is lifted where the next is due."""

    most_pairs: ClassVar[int | None] = None

    def pair(self, actual: Times, desired: Times) -> Nudges:
        errors, desired = 0 * actual, desired[: self.most_pairs]
        count = min(len(actual), len(desired))
        errors[:count] = actual[:count] - desired[:count]
        return errors, desired[count : count + 1], actual[: 1 - bool(len(desired))]


class FirstSpikePairing(OrderedPairing):
    most_pairs: ClassVar[int | None] = 1


class AlignedPairing(Pairing):
    """Pairs from a Victor-Purpura alignment. The potential is lowered at surplus spikes and lifted at missed ones."""

    def pair(self, actual: Times, desired: Times) -> Nudges:
        own, other = metrics.align(actual, desired, window_ms=4.0).T
        errors = 0 * actual
        errors[own] = actual[own] - desired[other]
        return errors, np.delete(desired, other), np.delete(actual, own)


class TeacherForced(Objective):
    """A loss on the potential that the output would have if it had fired the desired train.

    That potential must reach the threshold at each desired spike, and stay under a ceiling everywhere else. The
    ceiling is a little below the threshold and rises to it just before each desired spike. No surplus or missing
    spike can then mislead the gradient.
    """

    needs_potentials: ClassVar[bool] = True

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        network = job.network
        age_ms = np.arange(network.steps) * network.dt_ms
        self._rho = self.neuron.rho(age_ms) / self.neuron.threshold
        self._ceiling = 1 - np.minimum(_MARGIN, _CEILING_SLOPE * age_ms / self.neuron.tau_ms)
        self._rise_steps = round(0.1 * self.neuron.tau_ms / network.dt_ms)
        self._blocked_steps = max(1, self.neuron.refractory_steps(network.dt_ms))

    def _recovery(self, spikes: Spikes) -> NDArray[np.float64]:
        """By (sample, neuron, step), in thresholds."""
        recovery = np.zeros((len(spikes), spikes.size, spikes.steps))
        for sample, step, neuron in zip(spikes.sample.tolist(), spikes.step.tolist(), spikes.neuron.tolist(), strict=True):
            later = recovery[sample, neuron, step + 1 :]
            later[:] = self._rho[1 : len(later) + 1] + (later if self.neuron.on_spike == "add" else 0)
        return recovery

    def _reachable(self, desired: Spikes, potentials: NDArray[np.float64]) -> Spikes:
        """The nearest trains that can be fired: after input has had time to act, and a refractory time apart.

        A spike that is wanted sooner would otherwise have no gradient at all. This way it draws the earliest hidden
        spikes forward, and moves up with them.
        """
        step, gap = desired.step.copy(), self._blocked_steps
        earliest = ((potentials != 0).argmax(axis=1) + self._rise_steps).ravel().tolist()
        for own, first in zip(metrics.trains_by_neuron(desired), earliest, strict=True):
            spacing = gap * np.arange(len(own))
            step[own] = np.maximum.accumulate(np.maximum(step[own], first) - spacing) + spacing
        return desired.moved(step)

    def __call__(self, output: LayerResult, rows: NDArray[np.intp]) -> Pull:
        assert output.potentials is not None
        desired = self._reachable(self.job.desired[rows], output.potentials)
        potential = output.potentials.transpose(0, 2, 1) * (output.unit / self.neuron.threshold)
        potential += self._recovery(desired) - self._recovery(output.spikes)
        due = desired.sample, desired.neuron, desired.step
        ceiling = np.full(potential.shape, self._ceiling[-1])
        for sample, neuron, step in zip(*(column.tolist() for column in due), strict=True):
            before = ceiling[sample, neuron, : step + 1]
            np.maximum(before, self._ceiling[step::-1], out=before)
            ceiling[sample, neuron, step : step + self._blocked_steps] = np.inf
        excess = np.maximum(potential - ceiling, 0)
        edged = np.pad(excess, ((0, 0), (0, 0), (1, 1)))
        error = excess * ((excess > edged[..., :-2]) & (excess >= edged[..., 2:]))
        error[due] = np.minimum(potential[due] - 1 - _OVERSHOOT, 0)
        if self.job.sample_weight is not None:
            error *= self.job.sample_weight[rows, None, None]
        sample, neuron, step = np.nonzero(error)
        gradient = error[sample, neuron, step].clip(-1, 1) / self.neuron.threshold
        return Pull(terms=PotentialTerms.at(output.spikes, sample, step, neuron, gradient))
