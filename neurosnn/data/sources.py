"""Reading data from files, folders and built-in names: for training, and for a model that exists."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from neurosnn.core.spikes import SpikeTimes
from neurosnn.data import labels, tabular
from neurosnn.data.arrays import event_data
from neurosnn.data.contents import Content, open_file, starts_with_spikes
from neurosnn.data.dataset import Dataset, Sounds, kind_of
from neurosnn.data.files import folders, guards
from neurosnn.data.files.opening import Source
from neurosnn.data.joining import RECORDING, joined_data, joined_table, recordings_of
from neurosnn.data.schema import Column, Hints, Schema
from neurosnn.data.spikes import heidelberg
from neurosnn.data.spikes.events import holds_labelled_events
from neurosnn.data.spikes.table import SpikeTable, in_batches
from neurosnn.data.streams.logs import model_stream, only_frames
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.margins import without_padding
from neurosnn.errors import NeurosnnError, quiet
from neurosnn.support.limits import require_at_most

Sources = str | Path | Sequence[str | Path]
"""A file, a folder, a built-in name, or several files and folders."""
_Opened = tuple[Dataset | Cells, Mapping[str, Column]]
"""What was read, with the roles that the files' names settle."""
_DESCRIPTIONS = {
    "table": "a table",
    "series": "series (.npz, .ts, or a table with a case and a time)",
    "stream": "a stream (a table of frames in time order)",
    "audio": "sound (.wav)",
    "images": "images (.npz)",
    "spikes": "spikes (the columns sample, neuron and time_ms)",
}


def is_source(value: object) -> TypeGuard[Sources]:
    parts = value if isinstance(value, list | tuple) and value else [value]
    return all(isinstance(part, str | Path) for part in parts)


def _as_list(sources: Sources) -> list[str | Path]:
    return [sources] if isinstance(sources, str | Path) else list(sources)


def _name(sources: Sources) -> str:
    first, *others = _as_list(sources)
    return f"{first} and {len(others)} more" if others else str(first)


def _whole(content: Content) -> Dataset | Cells:
    return content.whole() if isinstance(content, SpikeTable) else content


def _open_many(files: Sequence[Path], hints: Hints, known: Collection[str]) -> _Opened:
    members, parts, spikes, sound = folders.members(files, hints.names), [], 0, 0
    require_at_most(
        "bytes in all files", sum(file.stat().st_size for file in files if file.exists()), guards.TABLE_BYTES
    )
    for file in files:
        with guards.reading(file):
            parts.append(part := _whole(open_file(file, hints, known)[0]))
        if isinstance(part, Cells) != isinstance(parts[0], Cells):
            raise NeurosnnError(f"{file}: holds another kind of data than {files[0]}")
        if isinstance(part, Dataset) and isinstance(part.samples, SpikeTimes):
            spikes += len(part.samples.neuron)
            require_at_most("spikes read at once", spikes, guards.SPIKE_ROWS)
        if isinstance(part, Dataset) and isinstance(part.samples, Sounds):
            sound += sum(map(len, part.samples.clips))
            require_at_most("samples of sound in all files", sound, guards.SOUND_SAMPLES)
    if tables := [part for part in parts if isinstance(part, Cells)]:
        return joined_table(tables, members, hints)
    return joined_data([part for part in parts if isinstance(part, Dataset)], members), {}


def _open(sources: Sources, hints: Hints, known: Collection[str]) -> tuple[_Opened, _Opened | None]:
    """(the data, its own test split)."""
    given = _as_list(sources)
    if len(given) == 1 and not Path(given[0]).is_dir() and hints.names is None:
        with guards.reading(given[0]):
            content, test = open_file(given[0], hints, known)
            return (_whole(content), {}), None if test is None else (_whole(test), {})
    training_files, test_files = folders.split_files([Path(source) for source in given])
    if len(training_files) == 1 and len(test_files) <= 1 and hints.names is None:
        return _open(training_files, hints, known)[0], _open(test_files, hints, known)[0] if test_files else None
    return _open_many(training_files, hints, known), _open_many(test_files, hints, known) if test_files else None


def _for_training(opened: _Opened, hints: Hints) -> Dataset:
    content, roles = opened
    if isinstance(content, Cells):
        if hints.kind == "images":
            raise NeurosnnError("kind: images are read from an .npz or .mat file, as (cases, height, width)")
        if hints.kind == "audio":
            raise NeurosnnError("kind: audio is read from .wav or .flac files")
        if content.from_array and content.label is None:
            raise NeurosnnError("has no labels, which training needs (a key 'y' or 'labels')")
        return tabular.training_data(content, hints, roles)
    if hints.kind not in (None, kind_of(content.samples)):
        raise NeurosnnError(f"kind: it holds {kind_of(content.samples)}, not {hints.kind}")
    names = {column.name.casefold() for column in content.schema.columns} if content.schema else set()
    has_columns = len(names) > 1
    if not has_columns and (chosen := hints.given().keys() - {"kind", "names", "window"}):
        for option in sorted(chosen):
            if getattr(hints, option) not in (None, (), content.label_name):
                raise NeurosnnError(f"{option}: this format has no columns to choose among")
    return content


def read_data(source: Sources, label: str | int | None = None, **hints: Any) -> Dataset:
    """Labelled data for training. `label` is a column's name or its number from 1. `hints` are the keys of `Hints`."""
    given = Hints(label=label, **hints)
    opened, opened_test = _open(source, given, given.column_names())
    with guards.reading(_name(source)):
        data = labels.only_labelled(_for_training(opened, given))
        data = replace(data, schema=data.full_schema().replace(names=given.names), window_s=given.window)
        if given.window is not None and (kind := kind_of(data.samples)) not in ("stream", "audio"):
            raise NeurosnnError(f"window: it is for a stream or audio, and this is read as {_DESCRIPTIONS[kind]}")
        assert data.labels is not None
        labels.require_classes(data.labels[data.labels != ""], data.label_name)
        labels.note_lookalikes("labels", np.unique(data.labels).tolist())
        if opened_test is None:
            return data
        test = _for_model(opened_test, data.full_schema(), data.text_columns())
        return replace(data, test=None if test.labels is None else labels.only_labelled(test))


def as_dataset(data: Dataset | Sources | Any, hints: Hints | None = None) -> Dataset:
    if is_source(data):
        return read_data(data, **(hints.given() if hints else {}))
    if hints is not None and hints != Hints():
        raise NeurosnnError("data: it has been read already, so give the label and the columns' roles to read_data")
    if holds_labelled_events(data):
        return event_data(data)
    if not isinstance(data, Dataset):
        raise NeurosnnError(
            f"data: a Dataset, a file or a built-in name is needed, not {type(data).__name__}; "
            "for arrays, use SpikingClassifier or Dataset(as_samples(X), y.astype(str)) from neurosnn.data"
        )
    return data


def _for_model(opened: _Opened, schema: Schema, text_columns: Collection[str]) -> Dataset:
    content, roles = opened
    if isinstance(content, Dataset):
        if schema.kind in ("table", "stream", "audio") and kind_of(content.samples) != schema.kind:
            raise NeurosnnError(f"holds {kind_of(content.samples)}, but the model takes {_DESCRIPTIONS[schema.kind]}")
        return content
    if schema.kind == "table":
        return tabular.model_table(content, schema, text_columns)
    if schema.kind == "stream":
        return model_stream(only_frames(without_padding(content), schema), schema)
    if schema.kind != "series":
        raise NeurosnnError(f"is a plain table, but the model takes {_DESCRIPTIONS[schema.kind]}")
    if RECORDING in schema.named("case") and RECORDING not in content.names:
        content = without_padding(content)
        content = content.with_column(RECORDING, recordings_of(content).astype(str).tolist())
    return tabular.model_series(content, schema, roles)


def _names_fit(source: Sources, names: str | None) -> bool:
    paths = [Path(part) for part in _as_list(source)]
    if names is None or not all(path.exists() for path in paths):
        return False
    try:
        with quiet():
            folders.members([file for files in folders.split_files(paths) for file in files], names)
    except NeurosnnError:
        return False
    return True


def read_samples(
    source: Sources, schema: Schema, text_columns: Collection[str] = (), *, training_split: bool = False
) -> Dataset:
    """Data for a model that was trained on `schema`: every sample, in order. By default the test split, if any."""
    # New files need not be named as the training files were. If they are, their names give their classes.
    hints = Hints(kind=schema.kind, names=schema.names if _names_fit(source, schema.names) else None)
    opened, test = _open(source, hints, [] if schema.kind == "spikes" else schema.named("feature"))
    with guards.reading(_name(source)):
        return _for_model(opened if test is None or training_split else test, schema, text_columns)


def holds_spikes(source: Sources) -> bool:
    """Whether this is one spike file, going by its first lines."""
    given = _as_list(source)
    if len(given) > 1 or not Path(given[0]).is_file():
        return False
    with guards.reading(given[0]), quiet():
        file = Source.of(Path(given[0]))
        return file.format in ("hdf5", "nmnist") or (file.format == "text" and starts_with_spikes(file))


def _spikes_in(content: Content) -> SpikeTimes:
    data = _whole(content)
    if not (isinstance(data, Dataset) and isinstance(data.samples, SpikeTimes)):
        raise NeurosnnError("holds arrays or series; spikes are read from a table, HDF5 or N-MNIST's files")
    return data.samples


def read_spikes(path: str | Path) -> SpikeTimes:
    """All of a spike file. Of a file with several layers, the last."""
    with guards.reading(path):
        return _spikes_in(open_file(path, Hints(kind="spikes"))[0])


def iter_spikes(path: str | Path, spikes_per_batch: int = 2_000_000) -> Iterator[SpikeTimes]:
    """Consecutive whole samples, each batch numbered from 0. Only a single sample exceeds the batch size."""
    with guards.reading(path):
        if (file := Source.of(Path(path))).format == "hdf5":
            yield from heidelberg.iter_heidelberg(file, spikes_per_batch)
        elif isinstance(content := open_file(path, Hints(kind="spikes"))[0], SpikeTable):
            yield from content.batches(spikes_per_batch)
        else:
            yield from in_batches(_spikes_in(content), spikes_per_batch)
