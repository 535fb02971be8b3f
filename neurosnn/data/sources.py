"""From a file or a built-in name to a data set: the choice of reader."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurosnn.data import guards, labels
from neurosnn.data.arrays import as_samples
from neurosnn.data.dataset import Dataset
from neurosnn.data.named import NAMES, named_cells
from neurosnn.data.npz import read_npz
from neurosnn.data.series import long_form
from neurosnn.data.spikes import reading as spike_files
from neurosnn.data.spikes import rows as spike_rows
from neurosnn.data.spikes.heidelberg import read_heidelberg
from neurosnn.data.spikes.rows import Layout
from neurosnn.data.tables import frames
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.reading import read_cells
from neurosnn.errors import NeurosnnError, nearest


def read_data(source: str | Path, label: str | int | None = None) -> Dataset:
    """Labelled data for training. `label` is a column's name or its number from 1; by default the last."""
    with guards.reading(source):
        content = _open(source, [label] if isinstance(label, str) and not label.strip().isdecimal() else [])
        if isinstance(content, Dataset):
            if label is not None and label != content.label_name:
                raise NeurosnnError(f"label: {label!r} cannot be chosen, as this format has its own labels")
            data = content
        elif isinstance(content, Layout) or _has_spike_columns(content):
            place = content.find("class") if label is None else frames.label_position(content.names, label)
            data = _spikes(Path(source), content, place)
        else:
            data = _training_table(frames.without_padding(content), label)
        data = labels.only_labelled(data)
        assert data.labels is not None
        labels.require_classes(data.labels, data.label_name)
        labels.note_lookalikes("labels", np.unique(data.labels).tolist())
        return frames.only_usable(data)


def as_dataset(data: Dataset | str | Path, label: str | int | None = None) -> Dataset:
    if not isinstance(data, Dataset | str | Path):
        raise NeurosnnError(
            f"data: a Dataset, a file or a built-in name is needed, not {type(data).__name__}; "
            "for arrays, use SpikingClassifier or Dataset(as_samples(X), y.astype(str)) from neurosnn.data"
        )
    return data if isinstance(data, Dataset) else read_data(data, label)


def read_samples(
    source: str | Path,
    columns: Sequence[str] | None = None,
    text_columns: Collection[str] = (),
    label_name: str | None = None,
    left_out: Collection[str] = (),
    *,
    training_split: bool = False,
) -> Dataset:
    """Data for a trained model: one sample per row or case, in order, and none dropped.

    A table comes back with exactly `columns`. Without them, the source holds series, images or spikes.
    `left_out`, the columns that training did not use, helps to place those of a file without a header.
    """
    with guards.reading(source):
        content = _open(source, columns or ())
        if isinstance(content, Dataset):
            data = content if content.test is None or training_split else content.test
            if isinstance(data.samples, pd.DataFrame) == (columns is None):
                raise _wrong_kind(columns)
            if not isinstance(data.samples, pd.DataFrame):
                return data
            return replace(data, samples=as_samples(data.samples.to_numpy(), columns, text_columns))
        if columns is not None:
            if isinstance(content, Layout):
                raise _wrong_kind(columns)
            return frames.model_table(content, columns, text_columns, label_name, left_out)
        label = None if label_name is None else content.find(label_name)
        if isinstance(content, Layout) or _has_spike_columns(content):
            return _spikes(Path(source), content, content.find("class") if label is None else label)
        label = content.find("class") if label is None else label
        if keys := long_form.find_keys(content, label):
            return long_form.read_series(frames.without_padding(content), *keys, label)
        raise _wrong_kind(columns)


def holds_spikes(source: str | Path) -> bool:
    """Whether this is a spike file, going by its first lines."""
    path = Path(source)
    with guards.reading(source):
        kind = path.is_file() and guards.file_format(path)
        return kind == "hdf5" or (kind == "text" and spike_rows.find_layout(path) is not None)


def _open(source: str | Path, known: Collection[str]) -> Dataset | Cells | Layout:
    path = Path(source)
    if not path.is_file() and str(source).lower() in NAMES:
        return named_cells(str(source).lower())
    if not path.exists():
        bare = str(source) == path.stem
        raise NeurosnnError("no such file" + (f" or built-in data set; {nearest(path.name, NAMES)}" if bare else ""))
    match guards.file_format(path):
        case "npz":
            return read_npz(path)
        case "hdf5":
            return read_heidelberg(path)
        case "text" if layout := spike_rows.find_layout(path):
            return layout
        case _:
            return read_cells(path, known)


def _has_spike_columns(cells: Cells) -> bool:
    """A time under any name counts, so that the spike reader can say which name and unit it needs."""
    timed = any(name.lower().startswith("time") for name in cells.names)
    return timed and cells.find("sample") is not None and cells.find("neuron") is not None


def _spikes(path: Path, content: Cells | Layout, label: int | None) -> Dataset:
    if isinstance(content, Layout):
        return spike_files.from_text(path, content, label)
    return spike_files.from_cells(content, label)


def _training_table(cells: Cells, label: str | int | None) -> Dataset:
    if len(cells.names) < 2:
        raise NeurosnnError("has only one column; separate cells by commas, semicolons, tabs or spaces")
    frames.refuse_second_header(cells)
    place = frames.label_position(cells.names, label)
    if (keys := long_form.find_keys(cells, None if label is None else place)) is not None:
        # The label of a long file often stands beside the case, before the channels.
        named = [at for name in ("class", "label") if (at := cells.find(name)) is not None]
        series_label = named[0] if label is None and named else place
        if series_label not in keys and long_form.holds_series(cells, keys[0], series_label):
            return long_form.read_series(cells, *keys, series_label)
    classes = labels.to_labels(cells.columns[place])
    keep = labels.labelled_rows(classes)
    # The label comes first: when it is the wrong column, faults in the others are beside the point.
    labels.require_classes(classes[keep], cells.names[place])
    return Dataset(frames.features(cells.where(keep), place), classes[keep], cells.names[place])


def _wrong_kind(columns: Sequence[str] | None) -> NeurosnnError:
    if columns is not None:
        return NeurosnnError("holds series, images or spikes, but the model takes a table")
    return NeurosnnError(
        "is a plain table, but the model takes series (.npz, or the columns case and time), images (.npz) "
        "or spikes (the columns sample, neuron and time_ms)"
    )
