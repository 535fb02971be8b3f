"""From labelled data and a model to what a learner is given."""

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.compiled import thread_count
from neurosnn.data import Dataset
from neurosnn.errors import NeurosnnError, nearest
from neurosnn.learners import Job
from neurosnn.learners.disturbance import redrawing
from neurosnn.model import Model
from neurosnn.model_data import class_numbers
from neurosnn.running import input_spikes
from neurosnn.spec import TrainingSpec


def _sample_weight(
    settings: TrainingSpec, labels: NDArray[np.intp], classes: tuple[str, ...]
) -> NDArray[np.float64] | None:
    if settings.class_weight is None:
        return None
    if settings.class_weight == "balanced":
        by_class = 1 / np.bincount(labels, minlength=len(classes)).clip(1)
    else:
        by_class = np.ones(len(classes))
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
        raise NeurosnnError(f"data: it has no labels; the model's are in a column called {model.label_name!r}")
    labels = class_numbers(data.labels, readout.classes)
    if len(unknown := data.labels[labels == len(readout.classes)]):
        raise NeurosnnError(
            f"labels: {str(unknown[0])!r} is not a class of the model; {nearest(unknown[0], readout.classes)}"
        )
    redraw = None
    if model.features is None or model.encoder is None:
        inputs = input_spikes(model, data.samples)
    else:
        codes = model.features.codes(data.samples)
        inputs = model.encoder.encode(codes, model.network.steps, model.network.dt_ms)
        redraw = redrawing(model.encoder, model.network, codes, labels, settings.noise) if settings.noise else None
    weights = _sample_weight(settings, labels, readout.classes)
    return Job(
        model.network,
        inputs,
        settings,
        labels,
        readout,
        weights,
        redraw=redraw,
        threads=thread_count(threads),
    )
