"""Data for a model that exists already: its columns, its kind of samples and its classes."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn import data
from neurosnn.data import Dataset, Images, Samples, Sequences
from neurosnn.errors import NeurosnnError
from neurosnn.model.model import Model


def _columns(model: Model) -> tuple[list[str] | None, list[str]]:
    features = model.features
    return (features.names, features.text_names) if features and features.kind == "table" else (None, [])


def samples_for(model: Model, X: Any) -> Samples:
    """From a DataFrame, an array or events. A 3-D array is a series or an image, as the model's training data was."""
    if data.holds_events(X):
        return data.from_events(X, model.sensor_size)
    samples, features = data.as_samples(X, *_columns(model)), model.features
    if features and features.kind == "series" and isinstance(samples, Images) and samples.values.ndim == 3:
        return Sequences(samples.values.astype(np.float64), tuple(features.names))
    if features and features.kind == "images" and isinstance(samples, Sequences):
        return Images(samples.values)
    return samples


def read_for(model: Model, source: str | Path, *, training_split: bool = False) -> Dataset:
    """A file or a built-in data set, with its labels if it has them. By default the test split, if it has one."""
    columns = (None, []) if data.holds_spikes(source) else _columns(model)
    return data.read_samples(source, *columns, model.label_name, model.left_out, training_split=training_split)


def class_numbers(labels: NDArray[np.str_], classes: tuple[str, ...]) -> NDArray[np.intp]:
    """Each label's position among the classes, or their count for one that is none of them."""
    known = {data.fold(name): number for number, name in enumerate(classes)} | {
        name: n for n, name in enumerate(classes)
    }
    index, distinct = pd.factorize(labels)
    return np.array([known.get(name, known.get(data.fold(name), len(classes))) for name in distinct], np.intp)[index]


def read_test(training: Dataset, source: str | Path) -> Dataset:
    """Labelled rows with the training data's columns. Read before training, so that a fault in them costs nothing."""
    frame = training.samples if isinstance(training.samples, pd.DataFrame) else None
    text = [] if frame is None else [name for name in frame.columns if not pd.api.types.is_numeric_dtype(frame[name])]
    test = data.read_samples(
        source, None if frame is None else list(frame.columns), text, training.label_name, training.left_out
    )
    if test.labels is None or not (test.labels != "").any():
        raise NeurosnnError(f"{source}: a test file needs labels, in a column called {training.label_name!r}")
    return test
