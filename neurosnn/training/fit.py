"""Training a model: on labelled data, or on desired spike trains. The commands and the estimator both come here."""

from dataclasses import replace
from itertools import chain
from typing import Any

from neurosnn.backends.compiled import run_compiled
from neurosnn.backends.engine import thread_count
from neurosnn.core.network import Network
from neurosnn.core.spec import Spec
from neurosnn.core.spikes import Spikes, SpikeTimes
from neurosnn.data import Dataset, Sources, as_dataset
from neurosnn.errors import NeurosnnError, each_notice_once
from neurosnn.hw_models.profile import Profile
from neurosnn.learners import Job, Learner
from neurosnn.learners.tasks import SpikeTrains
from neurosnn.model.inference import on_grid
from neurosnn.model.model import Model
from neurosnn.training.endless import with_least_logit, without_validation_clips
from neurosnn.training.loop import EpochLoop, first_layer_shape, remove_checkpoint
from neurosnn.training.options import Interrupted, Options
from neurosnn.training.prepare import (
    Untrained,
    classification_job,
    initialized,
    network_for,
    untrained_classifier,
    with_used_settings,
)
from neurosnn.training.sizing import Trials, chosen_size, with_hidden
from neurosnn.training.spike_budget import within_spike_budget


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
    gives_weights: tuple[bool, ...],
    learner: type[Learner],
    profile: Profile | None,
    options: Options,
) -> Model:
    """It leaves the checkpoint in place, for the caller to remove once the model is safe."""
    job = initialized(job, learner, gives_weights, options.seed)
    loop = EpochLoop(learner, job, profile, options.seed, options.checkpoint)
    if options.resume:
        loop.resume()
    outcome = loop.run()
    if outcome.finished:
        outcome = replace(outcome, network=within_spike_budget(outcome.network, job, profile))
        _require_firing(outcome.network, job.inputs)
    model = options.trained(model, job, outcome, profile)
    if not outcome.finished:
        raise Interrupted(model)
    return model


def _sized(data: Dataset, options: Options) -> Untrained:
    learner, given, profile = options.resolve()

    def untrained(spec: Spec) -> Untrained:
        return untrained_classifier(data, learner, spec, profile, options.seed)

    usual = untrained(given)
    cheaper, larger = learner.other_sizes(usual.summary, given)
    if options.resume and (shape := first_layer_shape(options.checkpoint)):
        # The trials were run before the checkpoint was written.
        others = (untrained(with_hidden(given, hidden)) for hidden in (*cheaper, *larger))
        return next(
            (one for one in chain([usual], others) if one.model.network.layers[0].weights.shape == shape), usual
        )
    chosen = chosen_size(Trials(data, options), given, profile, cheaper, larger)
    return usual if chosen is given else untrained(chosen)


def fit_classifier(data: Dataset, options: Options) -> Model:
    learner, given, profile = options.resolve()
    untrained = _sized(data, options)
    model, spec = untrained.model, untrained.spec
    data, validation = without_validation_clips(model, data, options.seed)
    job = classification_job(model, data, spec.training, options.threads)
    job = with_used_settings(job, learner, given.training, options.learner_name)
    model = _fit(model, job, spec.gives_weights, learner, profile, options)
    return model if validation is None else with_least_logit(model, validation)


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
