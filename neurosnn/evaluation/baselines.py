"""What plain models score on the same rows."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.core.spikes import SpikeTimes
from neurosnn.data import Dataset, Stream
from neurosnn.data.splits import TEST_FOLDS, Splitter
from neurosnn.data.streams.timing import data_at_period
from neurosnn.data.streams.windows import window_ends, window_statistics
from neurosnn.encoding.readouts import NO_ANSWER, EndlessReadout
from neurosnn.model.batches import opening_spikes
from neurosnn.model.inputs import class_numbers, samples_for
from neurosnn.model.model import Model

_MOST_VALUES = 8_000_000
_MOST_WINDOWS = 20_000


def _as_rows(model: Model, data: Dataset, most: int | None = None) -> Dataset:
    """A stream becomes a table of statistics, with a row for each window that counts."""
    if not (isinstance(data.samples, Stream) and model.features and isinstance(model.readout, EndlessReadout)):
        return data
    data, window = data_at_period(data, model.features.frame_period), model.readout.window_frames
    ends = window_ends(data, window)
    ends = ends[:: 1 + len(ends) // most] if most else ends
    statistics = window_statistics(model.features.codes(data.samples).values[0], ends, window)
    return replace(data.take(ends), samples=pd.DataFrame(statistics))


def _plain_features(model: Model, data: Dataset) -> NDArray[np.float32]:
    """The model's own int16 features, a series laid out flat; or spike counts."""
    if model.input_schema.kind == "stream" and isinstance(data.samples, pd.DataFrame):
        return data.samples.to_numpy()
    samples = samples_for(model, data.samples)
    if model.features is None or isinstance(samples, SpikeTimes):
        return opening_spikes(model, samples).counts().astype(np.float32)
    return model.features.codes(samples).values[:, : model.features.frames].reshape(len(data), -1).astype(np.float32)


def baseline_answers(model: Model, training: Dataset, test: Dataset) -> dict[str, NDArray[np.intp]]:
    """The commonest class, and logistic regression. A large training set is thinned for the latter."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    training, test = _as_rows(model, training, _MOST_WINDOWS), _as_rows(model, test)
    assert training.labels is not None
    labels, tested = (
        class_numbers(training.labels, model.require_readout().classes),
        _plain_features(model, test),
    )
    answers = {"majority": np.full(len(test), np.bincount(labels).argmax())}
    rows = np.random.default_rng(0).permutation(len(labels))[: max(200, _MOST_VALUES // tested.shape[1])]
    if len(np.unique(labels[rows])) > 1:
        regression = make_pipeline(StandardScaler(), LogisticRegression(max_iter=200))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            regression.fit(_plain_features(model, training.take(rows)), labels[rows])
        answers["logistic_regression"] = regression.predict(tested)
    return answers


def cross_validated_answers(model: Model, data: Dataset) -> dict[str, NDArray[np.intp]]:
    """Where the training rows are not at hand: each row's answer comes from baselines fitted on the other folds."""
    data = _as_rows(model, data)
    assert data.labels is not None
    labelled = np.flatnonzero(data.labels != "")
    if not len(labelled):
        return {}
    splitter = Splitter(data.take(labelled))
    answers: dict[str, NDArray[np.intp]] = {}
    for fold in range(TEST_FOLDS):
        training, test = (labelled[mask] for mask in splitter.masks(0, fold=fold)[:2])
        if not (len(training) and len(test)):
            continue
        found = baseline_answers(model, data.take(training), data.take(test))
        for name in ("majority", "logistic_regression"):
            answers.setdefault(name, np.full(len(data), NO_ANSWER))[test] = found.get(name, found["majority"])
    return answers
