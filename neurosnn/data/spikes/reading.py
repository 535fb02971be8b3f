"""Reading spike files, whole or as a stream of batches."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neurosnn.core.spikes import SpikeTimes
from neurosnn.data import guards
from neurosnn.data.dataset import Dataset
from neurosnn.data.labels import to_labels
from neurosnn.data.spikes import heidelberg
from neurosnn.data.spikes import rows as spike_rows
from neurosnn.data.spikes.rows import Block, Layout
from neurosnn.data.tables import matching
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.reading import read_cells
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits

_ALWAYS_WHOLE_BYTES = 16 << 20
_NEVER_WHOLE_BYTES = 1 << 30

Columns = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]


def read_spikes(path: str | Path) -> SpikeTimes:
    """All of a spike file. Of a file with several layers, the last."""
    with guards.reading(path):
        return _read_whole(Path(path))


def _read_whole(path: Path) -> SpikeTimes:
    match guards.file_format(path):
        case "hdf5":
            samples = heidelberg.read_heidelberg(path).samples
        case "xlsx":
            samples = from_cells(read_cells(path, spike_rows.REQUIRED), None).samples
        case "text" if layout := spike_rows.find_layout(path):
            samples = from_text(path, layout, None).samples
        case "text":
            raise spike_rows.missing_header(path)
        case _:
            raise NeurosnnError("is an .npz file; spikes are read from CSV or HDF5")
    assert isinstance(samples, SpikeTimes)
    return samples


def from_text(path: Path, layout: Layout, label: int | None) -> Dataset:
    name = None if label is None else layout.names[label]
    return _join(spike_rows.read_blocks(path, layout, label), name)


def from_cells(cells: Cells, label: int | None) -> Dataset:
    matching.by_name(cells.names, spike_rows.REQUIRED)
    return _join([spike_rows.cells_block(cells, label)], None if label is None else cells.names[label])


def _spikes_of(block: Block, layer: int) -> Columns:
    keep = (block.neuron >= 0) & (block.layer == layer)
    columns = block.sample, block.neuron, block.time_ms
    return columns if keep.all() else (columns[0][keep], columns[1][keep], columns[2][keep])


def _concatenate(parts: list[Columns]) -> Columns:
    sample, neuron, time_ms = (np.concatenate(column) for column in zip(*parts, strict=True))
    return sample, neuron, time_ms


def _join(blocks: Iterable[Block], label_name: str | None) -> Dataset:
    parts: list[Columns] = []
    classes: list[tuple[int, str]] = []
    samples = last_layer = spikes = 0
    for block in blocks:
        if (top := int(block.layer.max(initial=0))) > last_layer:
            parts, last_layer, spikes = [], top, 0
        parts.append(_spikes_of(block, last_layer))
        classes += block.classes
        samples, spikes = max(samples, int(block.sample.max(initial=-1)) + 1), spikes + len(parts[-1][0])
        limits.require_at_most("spikes read at once", spikes, guards.SPIKE_ROWS)
    if not samples:
        raise NeurosnnError("has a header but no rows; an empty sample is a row with only its number")
    columns = _concatenate(parts)
    del parts
    labels = None if label_name is None else _sample_labels(classes, samples)
    return Dataset(SpikeTimes(*columns, samples), labels, label_name)


def _sample_labels(classes: list[tuple[int, str]], samples: int) -> NDArray[np.str_]:
    names = to_labels(pa.array([name for _, name in classes], pa.string()))
    chosen: dict[int, str] = {}
    for (sample, _), name in zip(classes, names.tolist(), strict=True):
        if name and chosen.setdefault(sample, name) != name:
            raise NeurosnnError(f"sample {sample} has two classes, {chosen[sample]!r} and {name!r}")
    labels = np.zeros(samples, names.dtype)
    labels[list(chosen)] = list(chosen.values())
    return labels


def iter_spikes(path: str | Path, spikes_per_batch: int = 2_000_000) -> Iterator[SpikeTimes]:
    """Consecutive whole samples, each batch numbered from 0. Only a single sample exceeds the batch size."""
    file = Path(path)
    with guards.reading(path):
        kind = guards.file_format(file)
        if kind == "hdf5":
            yield from heidelberg.iter_heidelberg(file, spikes_per_batch)
            return
        large = kind == "text" and file.stat().st_size > _ALWAYS_WHOLE_BYTES
        layout = spike_rows.find_layout(file) if large else None
        if layout and (layer := _layer_to_stream(file, layout)) is not None:
            yield from _stream(spike_rows.read_blocks(file, layout), layer, spikes_per_batch)
        else:
            whole = _read_whole(file)
            columns = _by_sample((whole.sample, whole.neuron, whole.time_ms))
            yield from _batches(columns, 0, len(whole), spikes_per_batch)


def _layer_to_stream(path: Path, layout: Layout) -> int | None:
    """The last layer, or None for a file that must be read whole. A batch cannot be taken back."""
    too_large = path.stat().st_size > _NEVER_WHOLE_BYTES
    if too_large and layout.find("layer") is None:
        return 0
    layer = reached = 0
    for block in spike_rows.read_blocks(path, layout):
        if block.sample.min(initial=reached) < reached and not too_large:
            return None
        layer, reached = int(block.layer.max(initial=layer)), int(block.sample.max(initial=reached))
    return layer


def _by_sample(columns: Columns) -> Columns:
    sample, neuron, time_ms = columns
    if (sample[1:] >= sample[:-1]).all():
        return columns
    order = np.argsort(sample, kind="stable")
    return sample[order], neuron[order], time_ms[order]


def _batches(columns: Columns, first: int, stop: int, size: int, *, more: bool = False) -> Iterator[SpikeTimes]:
    """Samples `first` to `stop`. With `more` to come, a last batch that is not full is held back."""
    sample, neuron, time_ms = columns
    start = 0
    while first < stop and not (more and len(sample) - start <= size):
        after = min(stop, max(int(sample[start + size]), first + 1)) if start + size < len(sample) else stop
        rows = slice(start, int(np.searchsorted(sample, np.int32(after))))
        yield SpikeTimes(sample[rows] - first, neuron[rows], time_ms[rows], after - first)
        first, start = after, rows.stop


def _stream(blocks: Iterable[Block], layer: int, size: int) -> Iterator[SpikeTimes]:
    held: list[Columns] = []
    first, reached = 0, -1
    for block in blocks:
        if (lowest := block.sample.min(initial=limits.SAMPLES)) < reached:
            raise NeurosnnError(
                f"sample {lowest} comes after sample {reached}; a file of this size is read in parts, so "
                "sort its rows by sample"
            )
        reached = int(block.sample.max(initial=reached))
        held.append(_by_sample(_spikes_of(block, layer)))
        spikes = sum(len(part[0]) for part in held)
        limits.require_at_most("spikes read at once", spikes, guards.SPIKE_ROWS)
        if spikes > size and reached > first:
            sample, neuron, time_ms = columns = _concatenate(held)
            # The sample reached last may go on in the next block.
            for batch in _batches(columns, first, reached, size, more=True):
                first += len(batch)
                yield batch
            rest = np.searchsorted(sample, np.int32(first))
            held = [(sample[rest:], neuron[rest:], time_ms[rest:])]
    if reached < 0:
        raise NeurosnnError("has a header but no rows")
    yield from _batches(_concatenate(held), first, reached + 1, size)
