"""`ltm`: the long-term-memory gradient of Lin, Zhang and Wang (2021), as repaired and as published."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from neurosnn.core.network import Network
from neurosnn.core.neuron import Neuron
from neurosnn.core.spec import LayerSpec, Spec
from neurosnn.encoding.readouts import SpottingReadout
from neurosnn.errors import NeurosnnError
from neurosnn.learners.augmentation import disturbed
from neurosnn.learners.base import DataSummary, Job, Learner
from neurosnn.learners.defaults import classifier_spec
from neurosnn.learners.descent import GradientLearner
from neurosnn.learners.endless_defaults import endless_spec
from neurosnn.learners.general_defaults import lif_spec, uses_lif
from neurosnn.learners.knot_defaults import knot_spec, other_sizes, uses_knots
from neurosnn.learners.losses import Loss
from neurosnn.learners.neuron_values import learned_values
from neurosnn.learners.pairing import PublishedPairing
from neurosnn.learners.tasks import Classification
from neurosnn.model.initialize import calibrated, uniform

_BATCH = 24
_UPDATES = 3000
# Neuron updates and synaptic events in a whole fit: a few seconds.
_WORK = 3e10
# Sounds come in ever new backgrounds, so they go on gaining from longer training.
_SPOTTING_UPDATES, _SPOTTING_WORK = 18_000, 6e10


def rate_trains_ms(rates_hz: Sequence[float]) -> list[list[float]]:
    """Evenly spaced desired spikes within the paper's 50 ms, as the linear rate code spaces the inputs."""
    return [np.arange(1000 / rate_hz, 49.9, 1000 / rate_hz).tolist() for rate_hz in rates_hz]


class LongTermMemory(GradientLearner):
    """The paper's gradient, with Adam, signed initial weights, and losses that cannot run away."""

    learns_endless_runs: ClassVar[bool] = True
    learns_any_layer: ClassVar[bool] = True

    @classmethod
    def as_published(cls) -> type[Learner]:
        return PublishedLongTermMemory

    @classmethod
    def classifier_spec(cls, data: DataSummary, given: Spec, rng: np.random.Generator) -> Spec:
        if data.is_endless:
            return endless_spec(data, given)
        if uses_lif(data, given):
            return lif_spec(data, given)
        return knot_spec(data, given) if uses_knots(data, given) else classifier_spec(data, given)

    @classmethod
    def other_sizes(cls, data: DataSummary, given: Spec) -> tuple[list[LayerSpec], list[LayerSpec]]:
        return other_sizes(data) if uses_knots(data, given) and not (given.layers or data.is_endless) else ([], [])

    @classmethod
    def prepared(cls, job: Job, name: str) -> Job:
        settings, layers = job.settings, []
        for layer in job.network.layers:
            learned = {name: layer.each(name) for name in learned_values(layer, settings)}
            layers.append(layer.replace(by_neuron=layer.by_neuron | learned) if learned else layer)
        if settings.learn_bias and any(layer.neuron.is_piecewise_linear for layer in layers):
            raise NeurosnnError("training learn_bias: piecewise-linear kernels have bias spikes instead; leave it out")
        if settings.learn_time_constants and not any(layer.neuron.is_stepwise for layer in layers):
            raise NeurosnnError('training learn_time_constants: it needs neurons with kernel = "lif"')
        is_plain = all(layer.is_plain and layer.neuron.on_spike != "clear" for layer in layers)
        # Under an output that leaks without end, a later spike weighs more. The exact gradient would then delay
        # the spikes that it wants more of, until they are lost.
        counts_spikes = job.task.is_endless and not layers[-1].neuron.is_piecewise_linear
        gradient = settings.gradient or ("exact" if is_plain and not counts_spikes else "surrogate")
        if gradient == "surrogate" and settings.learned_delay_ms:
            raise NeurosnnError('training learned_delay_ms: only gradient = "exact" learns delays, in plain layers')
        return replace(job, network=job.network.replace(layers=layers), settings=settings.replace(gradient=gradient))

    @classmethod
    def default_epochs(cls, job: Job) -> int:
        # By the work and not by the clock, so that the result does not depend on the machine.
        network = job.network
        arrivals = job.inputs.total * network.layers[0].shape.terminals
        work = arrivals * network.layers[0].columns + 3 * len(job.inputs) * network.steps * sum(network.sizes[1:])
        spots = isinstance(job.task, Classification) and isinstance(job.task.readout, SpottingReadout)
        updates, most_work = (_SPOTTING_UPDATES, _SPOTTING_WORK) if spots else (_UPDATES, _WORK)
        wanted = max(updates * _BATCH / len(job.inputs), 40)
        return job.task.choose(classes=int(np.clip(min(wanted, most_work / work), 8, 400)), spike_trains=300)

    @classmethod
    def initial_network(cls, job: Job, keep: Sequence[bool], rng: np.random.Generator) -> Network:
        # Exact trains need few hidden spikes, each of which the output can use. Classes gain from more.
        per_tau = job.task.choose(classes=0.3, spike_trains=0.15)
        spikes = cls.starting_spikes or max(
            3.0, per_tau * job.network.duration_ms / job.network.layers[0].neuron.rise_ms
        )
        return calibrated(job.network, job.inputs, rng, keep, spikes, output_spikes=job.task.spikes_per_output())

    def make_loss(self) -> Loss:
        return self.job.task.loss(self.job.network, potential_is_a_sum=self.engine.potential_is_a_sum)

    def run_epoch(self, epoch: int, rng: np.random.Generator) -> float | None:
        inputs, task = disturbed(self.job, rng), self.job.task
        if task.needs_peaks:
            return self.anneal(epoch, inputs, rng, batch_size=_BATCH, rates=(0.025, 0.25))
        rates = task.choose(classes=(0.03, 0.03), spike_trains=(0.12, 0.3))
        self.anneal(epoch, inputs, rng, batch_size=16, rates=rates)
        return None


class PublishedLongTermMemory(GradientLearner):
    """Eq. 4's pairing, w −= η·∇E after each sample with η = 0.005, and initial weights from U(0, 0.2)."""

    trains_quantized: ClassVar[bool] = False

    @classmethod
    def unused_settings(cls, job: Job) -> Collection[str]:
        return "weight_decay", "learned_delay_ms", "quantized_share"

    @classmethod
    def classifier_spec(cls, data: DataSummary, given: Spec, rng: np.random.Generator) -> Spec:
        """The paper's set-up for Iris: a linear rate code, and one output whose rate is the class."""
        trains_ms = rate_trains_ms(np.linspace(30, 40, data.classes).tolist())
        encoder = {"kind": "linear-rate", "scaling": "range", "window_ms": 50, "rate_hz": (30, 50)}
        spec = Spec(dt_ms=0.1, duration_ms=50, encoder=encoder)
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
        highest = job.task.choose(classes=0.6, spike_trains=0.2)
        return uniform(job.network, [highest] * len(keep), keep, rng)

    def slope_floor_per_ms(self, neuron: Neuron) -> float:
        """The paper has no floor. This one only keeps a slope of zero, which a grid allows, from dividing."""
        return 1e-3

    def make_loss(self) -> Loss:
        return self.job.task.pairing(PublishedPairing, self.job.network)

    def run_epoch(self, epoch: int, rng: np.random.Generator) -> None:
        for batch, rows in self.batches(disturbed(self.job, rng), self.job.settings.batch_size or 1, rng):
            self.backpropagate(batch, rows)
            self.descend(self.job.settings.learning_rate or 0.005)
