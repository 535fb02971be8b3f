"""Batches of spikes: in milliseconds at the edges, in steps everywhere else."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosnn import kernels
from neurosnn.core import grid
from neurosnn.errors import NeurosnnError, notices
from neurosnn.kernels.interface import SpikeArrays
from neurosnn.support import limits
from neurosnn.support.records import frozen_array, hashable


def joined_ranges(starts: NDArray[np.integer], lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """range(start, start + length) for each pair, one after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths)


def even_ranges(count: int, parts: int) -> list[range]:
    """range(count), cut into consecutive parts of nearly equal length."""
    edges = [count * part // parts for part in range(parts + 1)]
    return [range(start, stop) for start, stop in pairwise(edges)]


class Spikes:
    """Spikes of `size` neurons over `steps` steps of `dt_ms`, for a batch of samples.

    Sample s owns entries `offsets[s]:offsets[s + 1]` of `step` and `neuron`, sorted by step and then by
    neuron. A neuron that fires k times in one step has k entries. The arrays are read-only.
    """

    __slots__ = ("_arrays", "_grid")
    _arrays: tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int32]]
    _grid: tuple[int, int, float]

    def __init__(
        self, sample: ArrayLike, step: ArrayLike, neuron: ArrayLike, *,
        samples: int, size: int, steps: int, dt_ms: float,
    ) -> None:  # fmt: skip
        """From one entry per spike, in any order."""
        limits.require_at_most("samples", samples, limits.SAMPLES)
        limits.require_at_most("neurons", size, limits.NEURONS)
        limits.require_at_most("steps", steps, limits.STEPS)
        if samples < 0 or size < 1 or steps < 1 or not dt_ms > 0:
            raise NeurosnnError("spikes: size, steps and dt_ms must be positive, and samples not negative")
        sample = _indices("sample", sample, samples)
        step, neuron = _indices("step", step, steps), _indices("neuron", neuron, size)
        if not len(sample) == len(step) == len(neuron):
            raise NeurosnnError("spikes: sample, step and neuron differ in length")
        if (sample[1:] < sample[:-1]).any():
            order = np.argsort(sample, kind="stable")
            sample, step, neuron = sample[order], step[order], neuron[order]
        offsets = np.searchsorted(sample, np.arange(samples + 1, dtype=np.int32)).astype(np.int64)
        arrays = kernels.active().sort_spikes(offsets=offsets, step=step, neuron=neuron, size=size, steps=steps)
        self._set(arrays, size, steps, dt_ms)

    def _set(self, arrays: SpikeArrays, size: int, steps: int, dt_ms: float) -> None:
        for array in arrays:
            array.flags.writeable = False
        self._arrays, self._grid = arrays, (size, steps, dt_ms)

    @classmethod
    def _unchecked(cls, arrays: SpikeArrays, size: int, steps: int, dt_ms: float) -> "Spikes":
        """For arrays that a kernel made, which are sorted and in range by construction."""
        spikes = cls.__new__(cls)
        spikes._set(arrays, size, steps, dt_ms)
        return spikes

    @classmethod
    def concatenate(cls, batches: Sequence["Spikes"]) -> "Spikes":
        if len(batches) == 1:
            return batches[0]
        if len({batch._grid for batch in batches}) != 1:
            raise NeurosnnError("spikes: batches must share their size, steps and dt_ms")
        limits.require_at_most("spikes held in memory", sum(batch.total for batch in batches), limits.SPIKES_IN_MEMORY)
        offsets = np.concatenate([[0], *(np.diff(batch.offsets) for batch in batches)]).cumsum()
        step = np.concatenate([batch.step for batch in batches])
        neuron = np.concatenate([batch.neuron for batch in batches])
        return cls._unchecked((offsets, step, neuron), *batches[0]._grid)

    @property
    def arrays(self) -> SpikeArrays:
        """(offsets, step, neuron), as the kernels take them."""
        return self._arrays

    @property
    def offsets(self) -> NDArray[np.int64]:
        return self._arrays[0]

    @property
    def step(self) -> NDArray[np.int32]:
        return self._arrays[1]

    @property
    def neuron(self) -> NDArray[np.int32]:
        return self._arrays[2]

    @property
    def size(self) -> int:
        return self._grid[0]

    @property
    def steps(self) -> int:
        return self._grid[1]

    @property
    def dt_ms(self) -> float:
        return self._grid[2]

    @property
    def total(self) -> int:
        return len(self.step)

    @property
    def sample(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    @property
    def time_ms(self) -> NDArray[np.float64]:
        return grid.to_ms(self.step, self.dt_ms)

    def counts(self) -> NDArray[np.int64]:
        """Spikes by (sample, neuron)."""
        flat = self.sample.astype(np.int64) * self.size + self.neuron
        return np.bincount(flat, minlength=len(self) * self.size).reshape(len(self), self.size)

    def counts_by_neuron(self) -> NDArray[np.int64]:
        """Over all samples."""
        return kernels.active().count_spikes(neuron=self.neuron, size=self.size)

    def train_ms(self, sample: int, neuron: int) -> NDArray[np.float64]:
        one = self[[sample]]
        return one.time_ms[one.neuron == neuron]

    def moved(self, step: NDArray[np.int32], neuron: NDArray[np.int32] | None = None) -> "Spikes":
        """The same spikes at other steps, and perhaps of other neurons. One moved outside the run is dropped."""
        neuron = self.neuron if neuron is None else _indices("neuron", neuron, self.size)
        if not step.shape == neuron.shape == self.step.shape:
            raise NeurosnnError(f"step: {self.total} entries are needed, not shape {step.shape}")
        arrays = kernels.active().sort_spikes(
            offsets=self.offsets, step=step, neuron=neuron, size=self.size, steps=self.steps
        )
        return self._unchecked(arrays, *self._grid)

    def on_grid(self, size: int, steps: int, dt_ms: float) -> "Spikes":
        """As `SpikeTimes.on_grid`."""
        if (size, steps, dt_ms) == self._grid:
            return self
        return SpikeTimes(self.sample, self.neuron, self.time_ms, len(self)).on_grid(size, steps, dt_ms)

    def emptied(self) -> "Spikes":
        """As many samples on the same grid, with no spikes."""
        nothing = np.empty(0, np.int32)
        return self._unchecked((np.zeros_like(self.offsets), nothing, nothing), *self._grid)

    def window(self, start: int, stop: int) -> "Spikes":
        """The steps from `start` up to `stop`, counted from 0 again."""
        if not 0 <= start < stop <= self.steps:
            raise NeurosnnError(f"window: {start} to {stop} is not a stretch of the {self.steps} steps")
        inside = (start <= self.step) & (self.step < stop)
        offsets = np.concatenate([[0], inside.cumsum()])[self.offsets]
        arrays = offsets, self.step[inside] - np.int32(start), self.neuron[inside]
        return self._unchecked(arrays, self.size, int(stop - start), self.dt_ms)

    def followed_by(self, later: "Spikes") -> "Spikes":
        """Each sample with the same sample of `later` after it in time."""
        if (len(later), later.size, later.dt_ms) != (len(self), self.size, self.dt_ms):
            raise NeurosnnError(f"spikes: {later!r} cannot follow {self!r}; samples, neurons and dt_ms must agree")
        return Spikes(
            np.concatenate([self.sample, later.sample]),
            np.concatenate([self.step, later.step + self.steps]),
            np.concatenate([self.neuron, later.neuron]),
            samples=len(self),
            size=self.size,
            steps=self.steps + later.steps,
            dt_ms=self.dt_ms,
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, samples: slice | ArrayLike) -> "Spikes":
        """The chosen samples, as a batch."""
        offsets, step, neuron = self._arrays
        if isinstance(samples, slice) and samples.step is None:
            start, stop, _ = samples.indices(len(self))
            kept = offsets[start : max(start, stop) + 1]
            entries = slice(kept[0], kept[-1])
            return self._unchecked((kept - kept[0], step[entries], neuron[entries]), *self._grid)
        chosen = np.arange(len(self))[samples if isinstance(samples, slice) else np.asarray(samples)].ravel()
        lengths = offsets[chosen + 1] - offsets[chosen]
        kept = np.concatenate([[0], lengths.cumsum()])
        step, neuron = (
            kernels.active().take_samples(starts=offsets[chosen], offsets=kept, values=column)
            for column in (step, neuron)
        )
        return self._unchecked((kept, step, neuron), *self._grid)

    def split(self, parts: int) -> list["Spikes"]:
        """Up to `parts` consecutive batches of nearly equal length."""
        parts = max(1, min(parts, len(self)))
        return [self[part.start : part.stop] for part in even_ranges(len(self), parts)]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Spikes)
            and self._grid == other._grid
            and all(np.array_equal(self._arrays[index], other._arrays[index]) for index in range(3))
        )

    def __hash__(self) -> int:
        return hash((self._grid, *map(hashable, self._arrays)))

    def __repr__(self) -> str:
        return f"<Spikes: {self.total} in {len(self)} samples, {self.size} neurons, {self.steps} steps>"


def _indices(name: str, values: ArrayLike, bound: int) -> NDArray[np.int32]:
    try:
        array = frozen_array(values, np.int32).reshape(-1)
    except NeurosnnError as error:
        raise NeurosnnError(f"{name}: {error}") from None
    if len(array) and not (array.min() >= 0 and array.max() < bound):
        entry = np.flatnonzero((array < 0) | (array >= bound))[0]
        raise NeurosnnError(f"{name}: {array[entry]} (spike {entry + 1}) is outside 0 to {bound - 1}")
    return array


@dataclass(frozen=True, eq=False, init=False)
class SpikeTimes:
    """Spikes in milliseconds, not yet on a network's grid: what a spike file holds."""

    sample: NDArray[np.int32]
    neuron: NDArray[np.int32]
    time_ms: NDArray[np.float64]
    samples: int

    def __init__(self, sample: ArrayLike, neuron: ArrayLike, time_ms: ArrayLike, samples: int | None = None) -> None:
        """One entry per spike, in any order. Give `samples` if the last ones are empty."""
        limits.require_at_most("samples", samples or 0, limits.SAMPLES)
        sample = _indices("sample", sample, limits.SAMPLES if samples is None else samples)
        neuron = _indices("neuron", neuron, limits.NEURONS)
        times = np.asarray(time_ms, np.float64).reshape(-1)
        if len(bad := np.flatnonzero(~((times >= 0) & (times < np.inf)))):
            raise NeurosnnError(f"time_ms: {times[bad[0]]} (spike {bad[0] + 1}) is not a time of 0 or more")
        if not len(sample) == len(neuron) == len(times):
            raise NeurosnnError("spikes: sample, neuron and time_ms differ in length")
        self.__dict__.update(
            sample=sample,
            neuron=neuron,
            time_ms=frozen_array(times, np.float64),
            samples=int(sample.max(initial=-1)) + 1 if samples is None else samples,
        )

    def __len__(self) -> int:
        return self.samples

    def __getitem__(self, samples: slice | ArrayLike) -> "SpikeTimes":
        """The chosen samples, as a batch."""
        chosen = np.arange(len(self))[samples if isinstance(samples, slice) else np.asarray(samples)].ravel()
        counts = np.bincount(self.sample, minlength=len(self))
        starts, lengths = (counts.cumsum() - counts)[chosen], counts[chosen]
        index = np.argsort(self.sample, kind="stable")[joined_ranges(starts, lengths)]
        sample = np.repeat(np.arange(len(chosen)), lengths)
        return SpikeTimes(sample, self.neuron[index], self.time_ms[index], len(chosen))

    def on_grid(self, size: int, steps: int, dt_ms: float) -> Spikes:
        """Each spike at its nearest step. Those past the last step are left out and counted in a notice."""
        if (top := self.neuron.max(initial=0)) >= size:
            entry = int(self.neuron.argmax())
            raise NeurosnnError(
                f"neuron: {top} (sample {self.sample[entry]}, at {self.time_ms[entry]:g} ms) is outside the "
                f"network's {size} neurons, 0 to {size - 1}"
            )
        sample, step, neuron = self.sample, grid.to_steps(self.time_ms, dt_ms), self.neuron
        if len(late := np.flatnonzero(step >= steps)):
            notices.warning(
                "%d spike(s) after the last step (%g ms) left out; the first: sample %d, neuron %d, at %g ms",
                len(late), (steps - 1) * dt_ms, sample[late[0]], neuron[late[0]], self.time_ms[late[0]],
            )  # fmt: skip
            sample, step, neuron = (np.delete(column, late) for column in (sample, step, neuron))
        return Spikes(sample, step, neuron, samples=len(self), size=size, steps=steps, dt_ms=dt_ms)
