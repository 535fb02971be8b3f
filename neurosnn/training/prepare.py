"""From training rows and a spec to an untrained classifier: features, encoder, network and readout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.backends.engine import thread_count
from neurosnn.core.faults import Faults
from neurosnn.core.network import Network
from neurosnn.core.spec import Spec, TrainingSpec
from neurosnn.core.spikes import SpikeTimes
from neurosnn.data import Dataset, Samples, Schema, Sequences
from neurosnn.data.labels import sorted_classes
from neurosnn.data.series.timing import correlation_frames
from neurosnn.data.spikes.timing import from_first_spikes, on_a_running_clock, usual_span_ms
from neurosnn.encoding.encoders import make_encoder
from neurosnn.encoding.features import Codes, Features, fit_features
from neurosnn.encoding.readouts import Readout, make_readout
from neurosnn.errors import NeurosnnError, nearest, notices
from neurosnn.hw_models.profile import Profile
from neurosnn.learners import DataSummary, Job, Learner
from neurosnn.learners.augmentation import noisy_encoding
from neurosnn.learners.tasks import Classification
from neurosnn.model.batches import input_spikes
from neurosnn.model.inputs import class_numbers
from neurosnn.model.model import Model
from neurosnn.quantization.suitability import neuron_differences, require_runnable, shaped_for
from neurosnn.support import limits
from neurosnn.training import endless

# In each direction. A cochlea has one row, and may call its two ears a second.
_LEAST_CAMERA_PIXELS = 16
_FOR_ANY_LAYER = ("gradient", "learn_bias", "learn_time_constants", "max_spikes", *Faults.model_fields)


def network_for(spec: Spec, given: Spec, profile: Profile | None) -> Network:
    """The spec's network with the profile's neuron, checked against the profile's limits before any work."""
    network = spec.network()
    if profile is None:
        return network
    shaped = shaped_for(network, profile)
    asked = {key for part in (given.neuron, *given.layers) for key in part.given()}
    for number, (before, after) in enumerate(zip(network.layers, shaped.layers, strict=True), 1):
        for key, old, new in neuron_differences(before.neuron, after.neuron, network.dt_ms):
            if key in asked:
                notices.warning("layer %d: %s is %s on %s, not the spec's %s", number, key, new, profile.name, old)
    require_runnable(shaped, profile)
    if spec.training.learn_bias and not profile.is_general:
        raise NeurosnnError(f"training learn_bias: {profile.name} has no constant bias; lif8 has")
    if spec.training.learn_time_constants and not profile.is_general:
        raise NeurosnnError(f"training learn_time_constants: {profile.name} has only a few to choose from; use lif8")
    longest = profile.limits.delay_steps
    if longest is not None and (needed := round(spec.training.learned_delay_ms / network.dt_ms)) > longest:
        raise NeurosnnError(f"learned_delay_ms: {needed} steps needed, {longest} available on {profile.name}")
    return shaped


def _within_budget(features: Features, samples: Samples, labels: NDArray[np.str_], budget: int | None) -> Features:
    """A chip with fewer inputs than the table has features gets the columns that separate the classes best."""
    if budget is None or features.kind != "table" or len(features.binary) <= budget:
        return features
    values = features.codes(samples).values[:, 0].astype(np.float64)
    means = pd.DataFrame(values).groupby(labels).transform("mean").to_numpy()
    explained = means.var(axis=0) / np.maximum(values.var(axis=0), 1e-9)
    widths = np.array([len(column.binary) for column in features.columns])
    merit = np.maximum.reduceat(explained, widths.cumsum() - widths)
    chosen: list[int] = []
    for index in np.argsort(-merit, kind="stable").tolist():
        if widths[chosen].sum() + widths[index] <= budget:
            chosen.append(index)
    if not chosen:
        return features
    dropped = [name for index, name in enumerate(features.names) if index not in chosen]
    notices.warning(
        "the chip has %d inputs for features; left out as the least telling: %s", budget, ", ".join(dropped)
    )
    return features.replace(columns=[features.columns[index] for index in sorted(chosen)])


def _summary(data: Dataset, features: Features | None, classes: int, profile: Profile | None) -> DataSummary:
    if features is not None:
        flags = int(features.binary.sum())
        return DataSummary(
            features.kind,
            len(data),
            classes,
            len(features.binary) - flags,
            flags,
            features.frames,
            correlation_frames(data.samples) if isinstance(data.samples, Sequences) else math.inf,
            profile=profile,
        )
    spikes = data.samples
    assert isinstance(spikes, SpikeTimes)
    if not len(spikes.neuron):
        raise NeurosnnError("data: it holds no spikes")
    inputs, last_ms = data.input_neurons, usual_span_ms(spikes)
    return DataSummary(
        "spikes",
        len(data),
        classes,
        inputs,
        last_spike_ms=last_ms,
        profile=profile,
        spikes_per_sample=len(spikes.neuron) / len(data),
        is_camera=min((*(data.sensor_size or ()), 0, 0)[:2]) >= _LEAST_CAMERA_PIXELS,
    )


def _input_shape(sensor_size: tuple[int, ...] | None, features: Features | None, inputs: int) -> tuple[int, ...] | None:
    """(channels, height, width), where the data says that its inputs are pixels."""
    shape = sensor_size[::-1] if sensor_size else None
    if features is not None and features.kind == "images":
        # Colours that come last do not lie as a convolution's channels do.
        has_colours_last = len(features.image_shape) == 3 and features.image_shape[2] < features.image_shape[0]
        shape = None if has_colours_last else (1, *features.image_shape)[-3:]
    return tuple(shape) if shape and math.prod(shape) == inputs and len(shape) == 3 else None


def _input_plane(model: Model) -> tuple[int, int] | None:
    first = model.network.layers[0]
    window = first.pooling or first.convolution
    shape = window.input_shape if window else _input_shape(model.sensor_size, model.features, model.network.inputs)
    return (shape[1], shape[2]) if shape and min(shape[1:]) > 1 else None


def _schema_for(data: Dataset, features: Features | None) -> Schema:
    schema = data.full_schema()
    if features is None or features.kind != "table":
        return schema
    dropped = set(schema.named("feature")) - set(features.names)
    return schema.without(sorted(dropped), "the chip has too few inputs")


@dataclass(frozen=True)
class Untrained:
    model: Model
    """With zeros for weights that the spec does not give."""
    spec: Spec
    """With every default filled in."""
    summary: DataSummary


def untrained_classifier(
    data: Dataset, learner: type[Learner], given: Spec, profile: Profile | None, seed: int
) -> Untrained:
    if (labels := data.labels) is None:
        raise NeurosnnError("data: it has no labels to learn")
    classes = data.classes or sorted_classes(labels)
    if len(classes) < 2:
        raise NeurosnnError(f"labels: the training rows hold {len(classes)} class, and at least 2 are needed")
    limits.require_at_most("classes", len(classes), limits.CLASSES)
    samples = data.samples
    is_running = isinstance(samples, SpikeTimes) and len(samples.neuron) > 0 and on_a_running_clock(samples)
    if is_running and isinstance(samples, SpikeTimes):
        notices.info("the samples lie on a running clock, so each is timed from its first spike")
        data = replace(data, samples=from_first_spikes(samples))
    features = None if isinstance(samples, SpikeTimes) else fit_features(samples, given.encoder.scaling)
    if features is not None:
        budget = _summary(data, features, len(classes), profile).channel_budget
        features = _within_budget(features, samples, labels, budget)
        if features.is_endless:
            endless.require_suitable(data, learner, given)
            features = features.replace(frames=endless.window_frames(data, features, classes))
    summary = _summary(data, features, len(classes), profile)
    spec = given.over(learner.classifier_spec(summary, given, np.random.default_rng([seed, 2])))
    dt_ms, steps = spec.grid()
    encoder = None
    if features is not None and not isinstance(samples, SpikeTimes):
        if spec.encoder.scaling != given.encoder.scaling:
            rescaled = {column.name: column for column in fit_features(samples, spec.encoder.scaling).columns}
            features = features.replace(columns=[rescaled[name] for name in features.names])
        if features.is_endless:
            features = endless.filling_the_run(features, spec)
        encoder = make_encoder(spec.encoder, features, dt_ms, steps, seed)
    readout: Readout = make_readout(spec.readout, classes, dt_ms, steps, seed)
    if features is not None and features.is_endless:
        readout = endless.readout_for(data, features, classes, summary.frames, rejects=spec.readout.rejects)
    inputs = summary.numbers if encoder is None else encoder.channels
    last = spec.layers[-1]
    clashes = []
    if encoder and given.inputs not in (None, inputs):
        clashes.append(f"inputs is {given.inputs}, but the encoder makes {inputs}")
    if last.size not in (None, readout.outputs):
        clashes.append(f"the last size is {last.size}, but the readout needs {readout.outputs}")
    if clashes:
        raise NeurosnnError(
            f"spec: {' and '.join(clashes)} for this data; a classifier's spec may leave these out "
            "(neurosnn init --kind classifier writes one)"
        )
    spec = spec.replace(
        inputs=given.inputs or (math.prod(given.input_shape) if given.input_shape and not encoder else inputs),
        input_shape=given.input_shape or (None if given.inputs else _input_shape(data.sensor_size, features, inputs)),
        layers=[*spec.layers[:-1], last.replace(size=last.size or readout.outputs)],
    )
    model = Model(
        network=network_for(spec, given, profile),
        features=features,
        encoder=encoder,
        readout=readout,
        data_schema=_schema_for(data, features),
        starts_at_first_spike=is_running,
        sensor_size=data.sensor_size,
    )
    return Untrained(model, spec, summary)


def _sample_weight(
    settings: TrainingSpec, labels: NDArray[np.intp], classes: tuple[str, ...]
) -> NDArray[np.float64] | None:
    if settings.class_weight is None:
        return None
    if settings.class_weight == "balanced":
        by_class = 1 / np.bincount(labels, minlength=len(classes)).clip(1)
    else:
        # The last is for a sound's background.
        by_class = np.ones(len(classes) + 1)
        for name, weight in settings.class_weight.items():
            if (number := class_numbers(np.array([name]), classes)[0]) == len(classes):
                raise NeurosnnError(f"class_weight: no class is called {name!r}; {nearest(name, classes)}")
            by_class[number] = weight
    if not by_class[labels].any():
        raise NeurosnnError("class_weight: every training row has a weight of zero")
    return by_class[labels] / by_class[labels].mean()


def classification_job(model: Model, data: Dataset, settings: TrainingSpec, threads: int | None) -> Job:
    readout = model.require_readout()
    if data.labels is None:
        raise NeurosnnError(
            f"data: it has no labels; the model's are in a column called {model.input_schema.label_name!r}"
        )
    labels = class_numbers(data.labels, readout.classes)
    if len(unknown := data.labels[(labels == len(readout.classes)) & (data.labels != "")]):
        raise NeurosnnError(
            f"labels: {str(unknown[0])!r} is not a class of the model; {nearest(unknown[0], readout.classes)}"
        )
    network, noisy_inputs = model.network, None
    if model.features is None or model.encoder is None:
        inputs = input_spikes(model, data.samples, network.steps)
    elif model.is_endless:
        labels, inputs, noisy_inputs = endless.training_inputs(model, data, settings.noise)
    else:
        codes, frames = model.features.codes(data.samples), model.features.frames
        codes = Codes(codes.values[:, :frames], np.minimum(codes.lengths, np.int32(frames)))
        inputs = model.encoder.encode(codes, network.steps, network.dt_ms)
        if settings.noise:
            noisy_inputs = noisy_encoding(model.encoder, network, codes, labels, settings.noise)
    inferences = network.steps // model.encoder.steps_per_frame if model.encoder and model.is_endless else 1
    weights = _sample_weight(settings, labels, readout.classes)
    task = Classification(readout, labels, network.steps, network.dt_ms, weights)
    return Job(
        network, inputs, settings, task, noisy_inputs,
        input_plane=_input_plane(model), inferences_per_sample=inferences, threads=thread_count(threads),
    )  # fmt: skip


def with_used_settings(job: Job, learner: type[Learner], given: TrainingSpec, learner_name: str) -> Job:
    """Refuses a setting that the user turned on to no effect, and drops such a default."""
    reasons = dict.fromkeys(learner.unused_settings(job), f"the learner {learner_name} has no use for it here")
    if not learner.learns_any_layer:
        reasons |= dict.fromkeys(_FOR_ANY_LAYER, f"the learner {learner_name} has no use for it; ltm has")
    if job.noisy_inputs is None:
        reasons["noise"] = "it moves features, and this input is spikes; jitter_ms and dropout disturb those"
    if job.input_plane is None:
        reasons["warp"] = "it moves pixels, and these inputs are not the pixels of an image or a camera"
    if job.task.sample_weight is None:
        reasons["class_weight"] = "spike trains have no classes"
    for name, value in given.given().items():
        is_off = not value or (name, value) in (("batch_size", 1), ("gradient", "exact"))
        if name in reasons and not is_off:
            raise NeurosnnError(f"training {name}: {reasons[name]}; leave it out")
    used = {name: value for name, value in job.settings.given().items() if name not in reasons}
    return learner.prepared(replace(job, settings=TrainingSpec(**used)), learner_name)


def initialized(job: Job, learner: type[Learner], gives_weights: Sequence[bool], seed: int) -> Job:
    """With starting weights and a number of epochs."""
    # A layer of zeros cannot learn: it has no spikes, and nothing to tell its neurons apart.
    keep = [given and bool(layer.weights.any()) for given, layer in zip(gives_weights, job.network.layers, strict=True)]
    network = learner.initial_network(job, keep, np.random.default_rng([seed, 0]))
    return replace(job, network=network, epochs=job.settings.epochs or learner.default_epochs(job))
