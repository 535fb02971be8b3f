"""Training a model: on labelled data, or on desired spike trains. The commands and the estimator both come here."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeInt

from neurosnn.backends.compiled import run_compiled
from neurosnn.backends.engine import thread_count
from neurosnn.core.network import Network
from neurosnn.core.spec import Spec, as_spec
from neurosnn.core.spikes import Spikes, SpikeTimes
from neurosnn.data import Dataset, Sources, as_dataset
from neurosnn.errors import NeurosnnError, each_notice_once
from neurosnn.hw_models.catalog import DEFAULT_PROFILE, load_profile
from neurosnn.hw_models.profile import Profile
from neurosnn.learners import DEFAULT_LEARNER, Job, Learner, find_learner
from neurosnn.learners.tasks import SpikeTrains
from neurosnn.model.inference import on_grid
from neurosnn.model.model import History, Model
from neurosnn.quantization import to_fixed
from neurosnn.support import files
from neurosnn.support.records import Record
from neurosnn.training.loop import EpochLoop, is_checkpoint, remove_checkpoint
from neurosnn.training.prepare import classification_job, network_for, untrained_classifier, with_used_settings


class Interrupted(KeyboardInterrupt):
    """Ctrl-C once there is a model: the best epoch so far, or the finished one."""

    def __init__(self, model: Model, saved_as: Path | None = None) -> None:
        self.model, self.saved_as = model, saved_as


class Options(Record):
    """The keyword arguments of `train` and `train_spikes`."""

    spec: Any = None
    """A Spec, its keys or its file."""
    learner: Any = DEFAULT_LEARNER
    """A name or a subclass of Learner."""
    recipe: str = "repaired"
    hw: Any = DEFAULT_PROFILE
    """A profile, its name or its file. None leaves the model in float."""
    weight_bits: int | None = None
    epochs: int | None = None
    seed: NonNegativeInt = 0
    threads: int | None = None
    checkpoint: Path | None = None
    """Where training saves its state every half minute and on Ctrl-C. It is removed at the end."""
    resume: bool = False

    @property
    def learner_name(self) -> str:
        return self.learner if isinstance(self.learner, str) else self.learner.__name__

    def resolve(self) -> tuple[type[Learner], Spec, Profile | None]:
        if self.checkpoint is not None:
            files.check_file(self.checkpoint, is_checkpoint)
        spec = as_spec(self.spec)
        if self.epochs is not None:
            spec = spec.replace(training=spec.training.replace(epochs=self.epochs))
        learner = find_learner(self.learner, self.recipe)
        if self.hw is None and self.weight_bits is not None:
            raise NeurosnnError("weight_bits: it needs a hardware profile (hw)")
        asks_for_hardware = self.hw != DEFAULT_PROFILE or self.weight_bits is not None
        if self.hw is None or not (learner.quantizable or asks_for_hardware):
            return learner, spec, None
        return learner, spec, load_profile(self.hw, weight_bits=self.weight_bits)


def _require_firing(network: Network, inputs: Spikes) -> None:
    hidden = run_compiled(network, inputs[:: 1 + len(inputs) // 256], threads=1).layers[:-1]
    if silent := [number for number, spikes in enumerate(hidden, 1) if not spikes.total]:
        raise NeurosnnError(
            f"layer {silent[0]} never fires, so nothing was learned; check that the inputs have spikes within "
            "duration_ms, and leave the layer's weights out of the spec to have them calibrated"
        )


def _fit(
    model: Model,
    job: Job,
    keep: tuple[bool, ...],
    learner: type[Learner],
    profile: Profile | None,
    options: Options,
) -> Model:
    """It leaves the checkpoint in place, for the caller to remove once the model is safe."""
    # A layer of zeros cannot learn: it has no spikes, and nothing to tell its neurons apart.
    keep = tuple(kept and bool(layer.weights.any()) for kept, layer in zip(keep, job.network.layers, strict=True))
    network = learner.initial_network(job, keep, np.random.default_rng([options.seed, 0]))
    job = replace(job, network=network, epochs=job.settings.epochs or learner.default_epochs(job))
    loop = EpochLoop(learner, job, profile, options.seed, options.checkpoint)
    if options.resume:
        loop.resume()
    outcome = loop.run()
    history = History(
        learner=options.learner_name,
        recipe=options.recipe,
        seed=options.seed,
        settings=job.settings,
        score_name=job.task.score_name,
        score=np.array(outcome.scores),
        float_epochs=outcome.float_epochs,
        kept_epoch=outcome.kept_epoch,
        finished=outcome.finished,
    )
    if outcome.finished:
        _require_firing(outcome.network, job.inputs)
    fixed = profile and to_fixed(outcome.network, profile, job.inputs)
    model = model.replace(network=outcome.network, fixed=fixed, history=history)
    if not outcome.finished:
        raise Interrupted(model)
    return model


def fit_classifier(data: Dataset, options: Options) -> Model:
    learner, given, profile = options.resolve()
    model, spec = untrained_classifier(data, learner, given, profile, options.seed)
    job = classification_job(model, data, spec.training, options.threads)
    job = with_used_settings(job, learner, given.training, options.learner_name)
    return _fit(model, job, spec.gives_weights, learner, profile, options)


def fit_spike_trains(inputs: Spikes | SpikeTimes, targets: Spikes | SpikeTimes, options: Options) -> Model:
    if options.spec is None:
        raise NeurosnnError("spec: training on spike trains needs one, to say what the network is")
    learner, given, profile = options.resolve()
    spec = given.over(learner.train_spec(given))
    network = network_for(spec, given, profile)
    if not network.layers[-1].neuron.spiking:
        raise NeurosnnError("spiking: the last layer must spike to learn spike trains")
    if len(targets) != len(inputs) or not len(inputs):
        raise NeurosnnError(
            f"targets: {len(targets)} samples for {len(inputs)} input samples; "
            "a row with only its sample number is an empty sample"
        )
    try:
        task = SpikeTrains(on_grid(targets, network, network.sizes[-1]))
    except NeurosnnError as error:
        raise NeurosnnError(f"targets: {error}") from None
    job = Job(network, on_grid(inputs, network), spec.training, task, threads=thread_count(options.threads))
    job = with_used_settings(job, learner, given.training, options.learner_name)
    return _fit(Model(network=network), job, spec.gives_weights, learner, profile, options)


def train(data: Dataset | Sources, **keywords: Any) -> Model:
    """Train a classifier on every row of `data`, and quantize it. The keywords are the fields of `Options`."""
    options = Options(**keywords)
    with each_notice_once():
        model = fit_classifier(as_dataset(data), options)
    remove_checkpoint(options.checkpoint)
    return model


def train_spikes(inputs: Spikes | SpikeTimes, targets: Spikes | SpikeTimes, **keywords: Any) -> Model:
    """Teach the spec's network to answer each input sample with its desired output trains.

    It keeps the epoch with the best mean C. The model stays in float unless `hw` is given.
    """
    options = Options(**{"hw": None} | keywords)
    model = fit_spike_trains(inputs, targets, options)
    remove_checkpoint(options.checkpoint)
    return model
