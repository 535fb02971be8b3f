"""Training a model: on labelled data, or on desired spike trains. The commands and the estimator both come here."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from neurosnn.backends.compiled import run_compiled, thread_count
from neurosnn.core.network import Network
from neurosnn.core.spec import Spec, TrainingSpec, as_spec
from neurosnn.core.spikes import Spikes, SpikeTimes
from neurosnn.data import Dataset, as_dataset
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.catalog import DEFAULT_PROFILE, ProfileLike, load_profile
from neurosnn.hw_models.profile import Profile
from neurosnn.learners import DEFAULT_LEARNER, Job, Learner, LearnerLike, find_learner
from neurosnn.model.inference import input_spikes, on_grid
from neurosnn.model.inputs import read_for
from neurosnn.model.model import History, Model, as_model
from neurosnn.quantization import to_fixed
from neurosnn.support import files
from neurosnn.training.loop import EpochLoop, is_checkpoint
from neurosnn.training.prepare import classification_job, network_for, untrained_classifier


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during training. `model` is the best epoch so far."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.saved_as: Path | None = None


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `train` and `train_spikes`."""

    spec: Spec | str | Path | None = None
    learner: LearnerLike = DEFAULT_LEARNER
    recipe: str = "repaired"
    hw: ProfileLike | None = DEFAULT_PROFILE
    """None leaves the model in float."""
    weight_bits: int | None = None
    epochs: int | None = None
    seed: int = 0
    threads: int | None = None
    checkpoint: Path | None = None
    """Where training saves its state every half minute and on Ctrl-C. It is removed at the end."""
    resume: bool = False

    def resolve(self) -> tuple[type[Learner], Spec, Profile | None]:
        if self.seed < 0:
            raise NeurosnnError(f"seed: {self.seed} is negative")
        if self.checkpoint is not None:
            files.check_file(self.checkpoint, is_checkpoint)
        spec = as_spec(self.spec)
        if self.epochs is not None:
            spec = spec.replace(training=spec.training.replace(epochs=self.epochs))
        learner = find_learner(self.learner, self.recipe)
        if self.hw is None and self.weight_bits is not None:
            raise NeurosnnError("weight_bits: it needs a hardware profile (hw)")
        floats = self.hw is None or (not learner.quantizable and self.hw == DEFAULT_PROFILE and not self.weight_bits)
        return (
            learner,
            spec,
            None if floats or self.hw is None else load_profile(self.hw, weight_bits=self.weight_bits),
        )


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
    # A layer of zeros cannot learn: it has no spikes, and nothing to tell its neurons apart.
    keep = tuple(kept and bool(layer.weights.any()) for kept, layer in zip(keep, job.network.layers, strict=True))
    network = learner.initial_network(job, keep, np.random.default_rng([options.seed, 0]))
    job = replace(job, network=network, epochs=job.settings.epochs or learner.default_epochs(job))
    loop = EpochLoop(learner, job, profile, options.seed, options.checkpoint)
    if options.resume:
        loop.resume()
    outcome = loop.run()
    history = History(
        learner=options.learner if isinstance(options.learner, str) else options.learner.__name__,
        recipe=options.recipe,
        seed=options.seed,
        settings=job.settings,
        score_name="accuracy" if job.targets is None else "C",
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


def train(data: Dataset | str | Path, **keywords: Any) -> Model:
    """Train a classifier on every row of `data`, and quantize it. The keywords are the fields of `Options`."""
    options, data = Options(**keywords), as_dataset(data)
    learner, given, profile = options.resolve()
    model, spec = untrained_classifier(data, learner, given, profile, options.seed)
    job = classification_job(model, data, spec.training, options.threads)
    return _fit(model, job, spec.gives_weights, learner, profile, options)


def train_spikes(inputs: Spikes | SpikeTimes, targets: Spikes | SpikeTimes, **keywords: Any) -> Model:
    """Teach the spec's network to answer each input sample with its desired output trains.

    It keeps the epoch with the best mean C. The model stays in float unless `hw` is given.
    """
    options = replace(Options(hw=None), **keywords)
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
        desired = on_grid(targets, network, network.sizes[-1])
    except NeurosnnError as error:
        raise NeurosnnError(f"targets: {error}") from None
    job = Job(
        network,
        on_grid(inputs, network),
        spec.training,
        targets=desired,
        threads=thread_count(options.threads),
    )
    return _fit(Model(network=network), job, spec.gives_weights, learner, profile, options)


def quantize(
    net: Model | Network, hw: ProfileLike = DEFAULT_PROFILE, weight_bits: int | None = None, *,
    data: Dataset | str | Path | None = None, seed: int = 0,
) -> Model:  # fmt: skip
    """A new model that has the profile's integers beside the float network.

    With `data`, a classifier is trained on a little further, forward on the integer engine and backward through
    the float gradient. For any other network the data only sets the scale of a chip's registers.
    """
    model, profile = as_model(net), load_profile(hw, weight_bits=weight_bits)
    if data is not None:
        data = read_for(model, data, training_split=True) if isinstance(data, str | Path) else as_dataset(data)
    if data is None or model.readout is None:
        inputs = None if data is None else input_spikes(model, data.samples)
        return model.replace(fixed=to_fixed(model.network, profile, inputs))
    settings = model.history.settings if model.history else TrainingSpec()
    job, learner = (
        classification_job(model, data, settings.replace(learned_delay_ms=0), None),
        find_learner(DEFAULT_LEARNER),
    )
    job = replace(job, epochs=max(2, learner.default_epochs(job) // 2))
    outcome = EpochLoop(learner, job, profile, seed, quantized_only=True).run()
    if not outcome.finished:
        raise KeyboardInterrupt
    return model.replace(network=outcome.network, fixed=to_fixed(outcome.network, profile, job.inputs))
