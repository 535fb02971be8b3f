"""The HDF5 layout of the Heidelberg spiking data sets: spikes/times in seconds, spikes/units, labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.spikes import SpikeTimes
from neurosnn.data.dataset import Dataset
from neurosnn.data.files import guards
from neurosnn.data.files.opening import Source
from neurosnn.data.labels import array_labels
from neurosnn.data.schema import only_a_label
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits

_SAMPLES_PER_READ = 64


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    import h5py

    with guards.parsing("an HDF5 file of spikes"), source.open() as stream, h5py.File(stream, "r") as file:
        if "spikes/times" not in file or "spikes/units" not in file:
            raise NeurosnnError("needs the data sets spikes/times and spikes/units")
        times, units = file["spikes/times"], file["spikes/units"]
        if times.shape != units.shape or times.ndim != 1 or times.dtype != object:
            raise NeurosnnError("spikes/times and spikes/units must each hold one array per sample")
        limits.require_at_most("samples", len(times), limits.SAMPLES)
        if not times.id.get_storage_size():
            raise NeurosnnError("spikes/times holds no data")
        yield file


def _samples(file: Any) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    times, units = file["spikes/times"], file["spikes/units"]
    for start in range(0, len(times), _SAMPLES_PER_READ):
        part = slice(start, start + _SAMPLES_PER_READ)
        for sample, (seconds, neurons) in enumerate(zip(times[part], units[part], strict=True), start):
            if len(seconds) != len(neurons):
                raise NeurosnnError(f"sample {sample}: {len(seconds)} times but {len(neurons)} units")
            if len(seconds) and not (seconds.min() >= 0 and seconds.max() < np.inf):
                raise NeurosnnError(f"sample {sample}: a time is negative, NaN or infinite")
            if len(neurons) and not (neurons.min() >= 0 and not (neurons % 1).any()):
                raise NeurosnnError(f"sample {sample}: a unit is not a whole number of 0 or more")
            yield seconds, neurons


def _batch(samples: list[tuple[NDArray[Any], NDArray[Any]]]) -> SpikeTimes:
    seconds, neurons = zip(*samples, strict=True)
    sample = np.repeat(np.arange(len(samples), dtype=np.int32), [len(times) for times in seconds])
    # The published times are float16, which would lose precision if multiplied as they are.
    time_ms = np.concatenate(seconds, dtype=np.float64)
    time_ms *= 1000
    return SpikeTimes(sample, np.concatenate(neurons), time_ms, len(samples))


def iter_heidelberg(source: Source, spikes_per_batch: int) -> Iterator[SpikeTimes]:
    with _opened(source) as file:
        held: list[tuple[NDArray[Any], NDArray[Any]]] = []
        spikes = 0
        for seconds, neurons in _samples(file):
            if held and spikes + len(seconds) > spikes_per_batch:
                yield _batch(held)
                held, spikes = [], 0
            held.append((seconds, neurons))
            spikes += len(seconds)
        yield _batch(held)


def read_heidelberg(source: Source) -> Dataset:
    with _opened(source) as file:
        held, spikes = [], 0
        for seconds, neurons in _samples(file):
            spikes += len(seconds)
            limits.require_at_most("spikes held in memory", spikes, limits.SPIKES_IN_MEMORY)
            held.append((seconds, neurons))
        if "labels" not in file:
            return Dataset(_batch(held))
        labels = file["labels"]
        if labels.size != len(held):
            raise NeurosnnError(f"has {len(held)} samples but labels of shape {labels.shape}")
        values = labels.asstr()[()].astype(str) if labels.dtype == object else labels[()]
        speakers = file.get("extra/speaker")
        groups = speakers[()].astype(object) if speakers is not None and speakers.shape == (len(held),) else None
        return Dataset(_batch(held), array_labels(values), only_a_label("spikes", "labels"), groups=groups)
