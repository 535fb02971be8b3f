"""`ltm`: the long-term-memory gradient of Lin, Zhang and Wang (2021), as repaired and as published."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from neurosnn.core.network import Network
from neurosnn.core.neuron import Neuron
from neurosnn.core.spec import Spec
from neurosnn.learners.augmentation import disturbed
from neurosnn.learners.base import DataSummary, Job, Learner
from neurosnn.learners.defaults import classifier_spec
from neurosnn.learners.descent import GradientLearner
from neurosnn.learners.objectives import CountLoss, FirstSpikeLoss, Objective, PeakLoss
from neurosnn.learners.pairing import AlignedPairing, PublishedPairing
from neurosnn.learners.teacher_forcing import TeacherForced
from neurosnn.model.initialize import calibrated, uniform

_LOSSES: dict[str, Callable[[Job], Objective]] = {"peak": PeakLoss, "first-spike": FirstSpikeLoss, "count": CountLoss}
_BATCH = 24
_UPDATES = 3000
# Neuron updates and synaptic events in a whole fit: a few seconds.
_WORK = 3e10


def rate_trains_ms(rates_hz: Sequence[float]) -> list[list[float]]:
    """Evenly spaced desired spikes within the paper's 50 ms, as the linear rate code spaces the inputs."""
    return [np.arange(1000 / rate_hz, 49.9, 1000 / rate_hz).tolist() for rate_hz in rates_hz]


class LongTermMemory(GradientLearner):
    """The paper's gradient, with Adam, signed initial weights, and losses that cannot run away."""

    @classmethod
    def as_published(cls) -> type[Learner]:
        return PublishedLongTermMemory

    @classmethod
    def default_epochs(cls, job: Job) -> int:
        if job.targets is not None:
            return 300
        # By the work and not by the clock, so that the result does not depend on the machine.
        network = job.network
        arrivals = job.inputs.total * network.layers[0].shape.terminals
        work = arrivals * network.sizes[1] + 3 * len(job.inputs) * network.steps * sum(network.sizes[1:])
        wanted = max(_UPDATES * _BATCH / len(job.inputs), 40)
        return int(np.clip(min(wanted, _WORK / work), 8, 400))

    @classmethod
    def initial_network(cls, job: Job, keep: Sequence[bool], rng: np.random.Generator) -> Network:
        # Exact trains need few hidden spikes, each of which the output can use. Classes gain from more.
        per_tau = 0.3 if job.targets is None else 0.15
        spikes = max(3.0, per_tau * job.network.duration_ms / job.network.layers[0].neuron.tau_ms)
        return calibrated(job.network, job.inputs, rng, keep, spikes, output_spikes=cls._output_spikes(job))

    @staticmethod
    def _output_spikes(job: Job) -> float:
        if job.readout is not None and not job.readout.trains:
            return 3.0 if job.readout.kind == "count" else 1.0
        return max(0.5, job.desired.total / (len(job.desired) * job.desired.size))

    def make_objective(self) -> Objective:
        job = self.job
        if job.readout is not None and job.readout.kind in _LOSSES:
            return _LOSSES[job.readout.kind](job)
        # Forcing swaps one refractory history for another, which needs potentials that hold it as a plain sum.
        is_sum = job.network.layers[-1].neuron.on_spike in ("add", "replace")
        on_chip = job.fixed is not None and job.fixed.profile.engine == "recursive"
        return TeacherForced(job) if is_sum and not on_chip else AlignedPairing(job)

    def run_epoch(self, epoch: int, rng: np.random.Generator) -> float | None:
        inputs = disturbed(self.job, rng)
        if self.job.readout is not None and self.job.readout.kind == "peak":
            return self.anneal(epoch, inputs, rng, batch_size=_BATCH, rates=(0.025, 0.25))
        rates = (0.12, 0.3) if self.job.readout is None else (0.03, 0.03)
        self.anneal(epoch, inputs, rng, batch_size=16, rates=rates)
        return None


class PublishedLongTermMemory(GradientLearner):
    """Eq. 4's pairing, w −= η·∇E after each sample with η = 0.005, and initial weights from U(0, 0.2)."""

    trains_quantized: ClassVar[bool] = False

    @classmethod
    def classifier_spec(cls, data: DataSummary, given: Spec, rng: np.random.Generator) -> Spec:
        """The paper's set-up for Iris: a linear rate code, and one output whose rate is the class."""
        trains_ms = rate_trains_ms(np.linspace(30, 40, data.classes).tolist())
        spec = Spec(dt_ms=0.1, duration_ms=50, encoder={"kind": "linear-rate", "scaling": "range", "window_ms": 50})
        if data.kind != "table":
            usual = classifier_spec(data, given)
            spec, trains_ms = (
                Spec(dt_ms=usual.dt_ms, duration_ms=usual.duration_ms, encoder=usual.encoder),
                [],
            )
        readout = {"kind": "template", "trains_ms": trains_ms or None}
        return spec.replace(neuron={"tau_ms": 7}, layers=[{"size": 80}, {}], readout=readout)

    @classmethod
    def initial_network(cls, job: Job, keep: Sequence[bool], rng: np.random.Generator) -> Network:
        highest = 0.2 if job.targets is not None else 0.6
        return uniform(job.network, [highest] * len(keep), keep, rng)

    def slope_floor_per_ms(self, neuron: Neuron) -> float:
        """The paper has no floor. This one only keeps a slope of zero, which a grid allows, from dividing."""
        return 1e-3

    def make_objective(self) -> Objective:
        return PublishedPairing(self.job)

    def run_epoch(self, epoch: int, rng: np.random.Generator) -> None:
        for batch, rows in self.batches(self.job.inputs, self.job.settings.batch_size or 1, rng):
            self.backpropagate(batch, rows)
            self.descend(self.job.settings.learning_rate or 0.005)
