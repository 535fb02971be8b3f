"""The teacher-forced loss on desired spike trains."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn import metrics
from neurosnn.backends.runner import LayerResult
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.encoding.readouts import Readout, TemplateReadout, TrainReadout
from neurosnn.learners.backward import PotentialTerms
from neurosnn.learners.losses import Loss, LossGradient

# In thresholds, the slope being per time constant.
_MARGIN, _OVERSHOOT, _CEILING_SLOPE = 0.07, 0.005, 0.12
_CLASS_MARGIN = 0.3
_RISE_PER_TAU = 0.1


def _tolerances(readout: Readout | None, steps: int) -> NDArray[np.int64]:
    """By desired step: how much (earlier, later) a spike may come and still give its class. Exact trains allow none."""
    tolerances = np.zeros((steps, 2), np.int64)
    if isinstance(readout, TrainReadout):
        # The overlap of two spikes ends at about six σ.
        most = int(len(readout.overlap) * (0.6 if readout.kind == "template" else 0.08))
        times = np.unique(np.concatenate(readout.trains))
        halves = np.minimum(np.diff(times) // 2, most) if readout.kind == "template" else np.full(len(times) - 1, most)
        tolerances[times] = np.transpose([[most, *halves], [*halves, most]])
    return tolerances


class TeacherForced(Loss):
    """A loss on the potential that the output would have if it had fired the desired train.

    That potential must reach the threshold at each desired spike, and stay under a ceiling everywhere else. The
    ceiling is a little below the threshold and rises to it just before each desired spike. No surplus or missing
    spike can then mislead the gradient. For classes, each spike has a window, and both bounds have a wide margin.
    """

    needs_potentials: ClassVar[bool] = True

    def __init__(
        self, network: Network, sample_weight: NDArray[np.float64] | None, desired: Spikes,
        readout: Readout | None = None,
    ) -> None:  # fmt: skip
        """Without a readout, the desired trains are to be met exactly."""
        super().__init__(network, sample_weight)
        self.desired, self._exact = desired, readout is None
        age_ms = np.arange(network.steps) * network.dt_ms
        self._rho = self.neuron.recovery_by_step(network.steps, network.dt_ms) / self.neuron.threshold
        if self._exact:
            self._ceiling = 1 - np.minimum(_MARGIN, _CEILING_SLOPE * age_ms / self.neuron.rise_ms)
            self._floor = 1 + _OVERSHOOT
        else:
            self._ceiling = np.full(network.steps, 1 - _CLASS_MARGIN)
            self._floor = 1 + _CLASS_MARGIN
        self._tolerances = _tolerances(readout, network.steps)
        self._heeded_steps = network.steps
        if isinstance(readout, TemplateReadout):
            self._heeded_steps = max(map(max, readout.trains)) + int(self._tolerances.max())
        self._rise_steps = round(_RISE_PER_TAU * self.neuron.rise_ms / network.dt_ms)
        self._blocked_steps = max(1, self.neuron.refractory_steps(network.dt_ms))

    def _add_recovery(self, recovery: NDArray[np.float64], step: int) -> None:
        later = recovery[step + 1 :]
        later[:] = self._rho[1 : len(later) + 1] + (later if self.neuron.on_spike == "add" else 0)

    def _reachable(self, desired: Spikes, potentials: NDArray[np.float64]) -> Spikes:
        """The nearest trains that can be fired: after input has had time to act, and a refractory time apart.

        A spike that is wanted sooner would otherwise have no gradient at all. This way it draws the earliest hidden
        spikes forward, and moves up with them.
        """
        step = desired.step.copy()
        earliest = ((potentials != 0).argmax(axis=1) + self._rise_steps).ravel().tolist()
        for train, first in zip(metrics.trains_by_neuron(desired), earliest, strict=True):
            spacing = self._blocked_steps * np.arange(len(train))
            step[train] = np.maximum.accumulate(np.maximum(step[train], first) - spacing) + spacing
        return desired.moved(step)

    def __call__(self, output: LayerResult, rows: NDArray[np.intp]) -> LossGradient:
        assert output.potentials is not None
        desired = self._reachable(self.desired[rows], output.potentials)
        potential = output.potentials.transpose(0, 2, 1) * (output.unit / self.neuron.threshold)
        had, forced, error = np.zeros((3, *potential.shape))
        trains: dict[tuple[int, int], list[int]] = {}
        for sample, neuron, step in _each(output.spikes):
            trains.setdefault((sample, neuron), []).append(step)
            self._add_recovery(had[sample, neuron], step)
        potential -= had
        ceiling = np.full(potential.shape, self._ceiling[-1])
        for sample, neuron, step in _each(desired):
            early, late = self._tolerances[step].tolist()
            opens, closes, train = max(step - early, 0), step + late + 1, (sample, neuron)
            window = potential[train][opens:closes] + forced[train][opens:closes]
            error[train][opens + window.argmax()] = min(window.max() - self._floor, 0)
            np.maximum(ceiling[train][: opens + 1], self._ceiling[opens::-1], out=ceiling[train][: opens + 1])
            ceiling[train][opens : closes - 1 + self._blocked_steps] = np.inf
            # Spikes inside a class's window are all right, so their own history stands.
            fired = [] if self._exact else [at for at in trains.get(train, ()) if opens <= at < closes]
            for at in fired or [opens + int(window.argmax())]:
                self._add_recovery(forced[train], at)
        ceiling[..., self._heeded_steps :] = np.inf
        excess = np.maximum(potential + forced - ceiling, 0)
        edged = np.pad(excess, ((0, 0), (0, 0), (1, 1)))
        error += excess * ((excess > edged[..., :-2]) & (excess >= edged[..., 2:]))
        weights = 1 if self.sample_weight is None else self.sample_weight[rows, None, None]
        where = np.nonzero(error)
        gradient = (error.clip(-1, 1) * weights)[where] / self.neuron.threshold
        return LossGradient(terms=PotentialTerms.at(output.spikes, where[0], where[2], where[1], gradient))


def _each(spikes: Spikes) -> list[tuple[int, int, int]]:
    return list(zip(spikes.sample.tolist(), spikes.neuron.tolist(), spikes.step.tolist(), strict=True))
