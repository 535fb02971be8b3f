"""Data for a model that exists already: its columns, its kind of samples and its classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn import data
from neurosnn.data import Dataset, Images, Samples, Schema, Sequences, Sounds, Sources, Stream
from neurosnn.data.series.layout import numbered_channels
from neurosnn.data.streams.logs import model_stream
from neurosnn.data.tables.typed import frame_cells
from neurosnn.data.tabular import model_series
from neurosnn.errors import NeurosnnError
from neurosnn.model.model import Model


def _array_stream(X: Any, channels: list[str]) -> Stream:
    """One frame may be given without an axis for frames, and one channel without an axis for channels."""
    values = np.asarray(X)
    if values.ndim == 1:
        values = values[:, None] if len(channels) == 1 else values[None]
    if values.dtype.kind not in "biuf" or values.shape[1:] != (len(channels),):
        raise NeurosnnError(f"frames: numbers by (frames, {len(channels)}) are needed, not {values.dtype}{np.shape(X)}")
    return Stream(values.astype(np.float64), tuple(channels), np.arange(len(values)) == 0)


def samples_for(model: Model, X: Any) -> Samples:
    """From a DataFrame, an array or events. A 3-D array is a series or an image, as the model's training data was."""
    if data.holds_events(X):
        return data.from_events(X, model.sensor_size)
    features = model.features
    if features is None:
        return data.as_samples(X)
    if features.kind == "table":
        return data.as_samples(X, features.names, features.text_names)
    if features.kind == "audio":
        if not isinstance(X, Sounds | Sequences):
            raise NeurosnnError("data: the model takes sound files or a data.Sounds; a Listener takes plain samples")
        return features.bands(X) if isinstance(X, Sounds) else X
    if features.kind == "stream" and isinstance(X, pd.DataFrame):
        return model_stream(frame_cells(X), model.input_schema).samples
    if features.kind == "stream" and not isinstance(X, Stream | Sequences) and np.ndim(X) < 3:
        return _array_stream(X, features.names)
    if features.kind == "series" and isinstance(X, pd.DataFrame):
        return model_series(frame_cells(X), model.input_schema).samples
    samples = data.as_samples(X)
    if features.kind == "images" or not isinstance(samples, Sequences | Images) or samples.values.ndim != 3:
        return Images(samples.values) if isinstance(samples, Sequences) else samples
    values, channels = samples.values, len(features.columns)
    if isinstance(samples, Sequences) and (
        samples.channels != numbered_channels(values.shape[2]) or values.shape[2] == channels
    ):
        return samples
    if values.shape[1] == channels != values.shape[2]:
        values = values.swapaxes(1, 2)
    return Sequences(values.astype(np.float64), numbered_channels(values.shape[2]))


def read_for(model: Model, source: Sources, *, training_split: bool = False) -> Dataset:
    """Files or a built-in data set, with their labels if they have them. By default the test split, if there is one."""
    schema, text_columns = model.input_schema, model.features.text_names if model.features else []
    if schema.kind != "spikes" and data.holds_spikes(source):
        schema = Schema(kind="spikes")
    found = data.read_samples(source, schema, text_columns, training_split=training_split)
    return replace(found, samples=samples_for(model, found.samples)) if schema.kind == "series" else found


def class_numbers(labels: NDArray[np.str_], classes: tuple[str, ...]) -> NDArray[np.intp]:
    """Each label's position among the classes, or their count for one that is none of them."""
    known = {data.fold(name): number for number, name in enumerate(classes)} | {
        name: n for n, name in enumerate(classes)
    }
    index, distinct = pd.factorize(labels)
    return np.array([known.get(name, known.get(data.fold(name), len(classes))) for name in distinct], np.intp)[index]


def read_test(training: Dataset, source: Sources) -> Dataset:
    """Labelled samples like the training data. Read before training, so that a fault in them costs nothing."""
    test = data.read_samples(source, training.full_schema(), training.text_columns())
    if test.labels is None or not (test.labels != "").any():
        raise NeurosnnError(f"{source}: a test file needs labels, in a column called {training.label_name!r}")
    return test
