"""A table of spikes, whole or as a stream of batches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neurosnn.core.spikes import SpikeTimes
from neurosnn.data.dataset import Dataset
from neurosnn.data.files import guards
from neurosnn.data.labels import to_labels
from neurosnn.data.spikes.rows import Block, SpikeColumns, to_block
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.reading import TextTable
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits

_ALWAYS_WHOLE_BYTES = 16 << 20
_NEVER_WHOLE_BYTES = 1 << 30

Columns = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]


@dataclass(frozen=True)
class SpikeTable:
    """Of a table with several layers, only the last one is read."""

    table: Cells | TextTable
    columns: SpikeColumns

    def _blocks(self) -> Iterator[tuple[Cells, Block]]:
        numbers_by_key: dict[tuple[str, ...], int] = {}
        for cells in [self.table] if isinstance(self.table, Cells) else self.table.parts(needed=0):
            if len(filled := cells.where(cells.filled_rows())):
                yield filled, to_block(filled, self.columns, numbers_by_key)

    def whole(self) -> Dataset:
        parts: list[Columns] = []
        pairs: dict[int, list[tuple[int, str]]] = {
            at: [] for at in (self.columns.label, self.columns.group) if at is not None
        }
        samples = last_layer = spikes = 0
        for cells, block in self._blocks():
            if (top := int(block.layer.max())) > last_layer:
                parts, last_layer, spikes = [], top, 0
            parts.append(_spikes_of(block, last_layer))
            for place, found in pairs.items():
                found += _distinct_pairs(block.sample, cells.text(place))
            samples, spikes = max(samples, int(block.sample.max()) + 1), spikes + len(parts[-1][0])
            limits.require_at_most("spikes read at once", spikes, guards.SPIKE_ROWS)
        if not samples:
            raise NeurosnnError("has a header but no rows; an empty sample is a row with only its number")
        data = Dataset(SpikeTimes(*_concatenate(parts), samples), schema=self.columns.schema())
        if self.columns.label is not None:
            data = replace(data, labels=_by_sample_text(pairs[self.columns.label], samples, "classes"))
        if self.columns.group is not None:
            data = replace(data, groups=_by_sample_text(pairs[self.columns.group], samples, "groups").astype(object))
        return data

    def batches(self, spikes_per_batch: int) -> Iterator[SpikeTimes]:
        size = 0 if isinstance(self.table, Cells) else self.table.text.source.size
        if size > _ALWAYS_WHOLE_BYTES and (layer := self._layer_to_stream(size > _NEVER_WHOLE_BYTES)) is not None:
            return _stream((block for _, block in self._blocks()), layer, spikes_per_batch)
        whole = replace(self, columns=replace(self.columns, label=None, group=None)).whole().samples
        assert isinstance(whole, SpikeTimes)
        return in_batches(whole, spikes_per_batch)

    def _layer_to_stream(self, too_large: bool) -> int | None:
        """The last layer, or None for a file that must be read whole. A batch cannot be taken back."""
        if too_large and self.columns.layer is None:
            return 0
        layer = reached = 0
        for _, block in self._blocks():
            if block.sample.min(initial=reached) < reached and not too_large:
                return None
            layer, reached = int(block.layer.max(initial=layer)), int(block.sample.max(initial=reached))
        return layer


def in_batches(spikes: SpikeTimes, spikes_per_batch: int) -> Iterator[SpikeTimes]:
    return _batches(_by_sample((spikes.sample, spikes.neuron, spikes.time_ms)), 0, len(spikes), spikes_per_batch)


def _distinct_pairs(sample: NDArray[np.int32], texts: pa.Array) -> list[tuple[int, str]]:
    pairs = pa.table({"sample": sample, "text": texts}).group_by(["sample", "text"], use_threads=False).aggregate([])
    return list(zip(pairs["sample"].to_pylist(), pairs["text"].to_pylist(), strict=True))


def _spikes_of(block: Block, layer: int) -> Columns:
    keep = (block.neuron >= 0) & (block.layer == layer)
    columns = block.sample, block.neuron, block.time_ms
    return columns if keep.all() else (columns[0][keep], columns[1][keep], columns[2][keep])


def _concatenate(parts: list[Columns]) -> Columns:
    sample, neuron, time_ms = (np.concatenate(column) for column in zip(*parts, strict=True))
    return sample, neuron, time_ms


def _by_sample_text(pairs: list[tuple[int, str]], samples: int, what: str) -> NDArray[np.str_]:
    names = to_labels(pa.array([name for _, name in pairs], pa.string()))
    chosen: dict[int, str] = {}
    for (sample, _), name in zip(pairs, names.tolist(), strict=True):
        if name and chosen.setdefault(sample, name) != name:
            raise NeurosnnError(f"sample {sample} has two {what}, {chosen[sample]!r} and {name!r}")
    labels = np.zeros(samples, names.dtype)
    labels[list(chosen)] = list(chosen.values())
    return labels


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
