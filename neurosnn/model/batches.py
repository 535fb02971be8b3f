"""A model's input as spikes. A classifier runs each sample to its end, however long that is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.results import Run
from neurosnn.core import grid
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes, SpikeTimes
from neurosnn.data import Sequences, Stream, is_source
from neurosnn.data.spikes.timing import from_first_spikes
from neurosnn.data.streams.timing import at_period
from neurosnn.encoding.features import Codes
from neurosnn.errors import NeurosnnError, notices
from neurosnn.model.inputs import read_for, samples_for
from neurosnn.model.model import Model
from neurosnn.support import limits

Inputs = Any
"""Spikes, SpikeTimes, a run's output or files; or, for a model with an encoder, a DataFrame or an array."""
_NEURON_STEPS_PER_CHUNK = 200_000_000
_EXCERPTS = 128


@dataclass(frozen=True)
class Batch:
    """Samples whose runs have one length."""

    numbers: NDArray[np.intp]
    spikes: Spikes


def longest_run_steps(network: Network) -> int:
    return min(limits.STEPS, limits.NEURON_STEPS // sum(network.sizes[1:]))


class Prepared:
    """Samples that are ready to become spikes, each with the length of its run."""

    def __init__(self, model: Model, inputs: Inputs) -> None:
        samples = inputs.output if isinstance(inputs, Run) else inputs
        if is_source(samples):
            samples = read_for(model, samples).samples
        if not isinstance(samples, Spikes | SpikeTimes):
            samples = samples_for(model, samples)
        self.model = model
        self._samples: Spikes | SpikeTimes | Codes
        if isinstance(samples, SpikeTimes) and model.starts_at_first_spike:
            self._samples = from_first_spikes(samples)
        elif isinstance(samples, Spikes | SpikeTimes):
            self._samples = samples
        elif model.features is None:
            raise NeurosnnError("data: this model has no encoder, so it takes spikes (sample, neuron, time_ms)")
        elif isinstance(samples, Stream):
            self._samples = model.features.codes(at_period(samples, model.features.frame_period)[0])
        else:
            self._samples = model.features.codes(samples)

    def __len__(self) -> int:
        return len(self._samples)

    def frames(self) -> NDArray[np.int32]:
        """By sample. Spikes have none."""
        return self._samples.lengths if isinstance(self._samples, Codes) else np.zeros(len(self), np.int32)

    def _spike_steps(self, spikes: Spikes | SpikeTimes) -> NDArray[np.int64]:
        network = self.model.network
        step = grid.to_steps(spikes.time_ms, network.dt_ms)
        longest = longest_run_steps(network)
        first, last = np.full(len(spikes), limits.STEPS + 2), np.zeros(len(spikes), np.int64)
        np.minimum.at(first, spikes.sample, step)
        np.maximum.at(last, spikes.sample, np.where(step < longest, step, 0))
        # Whole multiples keep the lengths few, and a quarter more lets the last spike reach the outputs.
        runs = np.where(last < network.steps, 1, (last + network.steps // 4) // network.steps + 1)
        starts_too_late = (first >= network.steps) & (first <= limits.STEPS + 1)
        return np.where(starts_too_late, 0, np.minimum(runs * network.steps, longest))

    def steps(self) -> NDArray[np.int64]:
        """By sample. It is 0 for one that cannot be classified, as the network's run is over before it starts."""
        model, samples, usual = self.model, self._samples, self.model.network.steps
        if isinstance(samples, Codes):
            assert model.encoder is not None
            extra_frames = np.maximum(samples.lengths.astype(np.int64) - model.encoder.frames, 0)
            return usual + extra_frames * model.encoder.steps_per_frame
        if model.readout is None or not model.readout.takes_any_length:
            return np.full(len(samples), usual)
        return self._spike_steps(samples)

    def spikes(self, steps: int, numbers: NDArray[np.intp] | None = None) -> Spikes:
        """Those samples, or all, in a run of that length."""
        network, samples = self.model.network, self._samples
        if numbers is not None and len(numbers) < len(samples):
            samples = samples[numbers]
        if not isinstance(samples, Codes):
            return samples.on_grid(network.inputs, steps, network.dt_ms)
        assert self.model.encoder is not None
        limits.require_at_most("steps", steps, limits.STEPS)
        return self.model.encoder.encode(samples, steps, network.dt_ms)

    def longest_steps(self) -> int:
        return max(self.model.network.steps, int(self.steps().max(initial=0)))

    def batches(self) -> Iterator[Batch]:
        """A sample's length depends on that sample alone, so its answer does too. Memory stays bounded."""
        steps, network = self.steps(), self.model.network
        if late := int((steps == 0).sum()):
            notices.warning(
                "%d sample(s) have no spike in the model's first %g ms, and get no class; give times from each "
                "sample's start", late, network.duration_ms,
            )  # fmt: skip
        for length in np.unique(steps[steps > 0]).tolist():
            numbers = np.flatnonzero(steps == length)
            chunks = self.spikes(length, numbers).split(
                1 + len(numbers) * length * sum(network.sizes[1:]) // _NEURON_STEPS_PER_CHUNK
            )
            for part, chunk in zip(
                np.split(numbers, np.cumsum([len(chunk) for chunk in chunks])), chunks, strict=False
            ):
                yield Batch(part, chunk)


def input_spikes(model: Model, inputs: Inputs, steps: int | None = None) -> Spikes:
    """What enters the first layer. By default the run is as long as the longest sample needs."""
    prepared = Prepared(model, inputs)
    return prepared.spikes(steps or prepared.longest_steps())


def excerpts(stream: Stream, frames: int, most: int = _EXCERPTS) -> Sequences:
    """Stretches of that length, spread evenly over the stream."""
    frames = min(frames, len(stream))
    starts = np.linspace(0, len(stream) - frames, min(most, len(stream) // frames)).astype(np.intp)
    return Sequences(stream.values[starts[:, None] + np.arange(frames)], stream.channels)


def opening_spikes(model: Model, inputs: Inputs) -> Spikes:
    """The part of each sample that falls within the network's own length, or some such stretches of a stream."""
    if isinstance(inputs, Stream) and model.features:
        inputs = excerpts(inputs, model.features.frames)
    spikes = input_spikes(model, inputs)
    return spikes if spikes.steps == model.network.steps else spikes.window(0, model.network.steps)


def chunks_of(model: Model, spikes: Spikes) -> list[Spikes]:
    return spikes.split(1 + len(spikes) * spikes.steps * sum(model.network.sizes[1:]) // _NEURON_STEPS_PER_CHUNK)
