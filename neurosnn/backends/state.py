"""Where a run ended, so that the next one can go on from there."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.network import Layered
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.kernels.interface import SpikeArrays


@dataclass(frozen=True, eq=False)
class PastSpikes:
    """A batch's recent spikes, in order of sample and then step. The step just run is −1."""

    sample: NDArray[np.int32]
    step: NDArray[np.int32]
    neuron: NDArray[np.int32]

    @classmethod
    def none(cls) -> "PastSpikes":
        nothing = np.zeros(0, np.int32)
        return cls(nothing, nothing, nothing)

    def before(self, spikes: Spikes) -> SpikeArrays:
        """These and then `spikes`, as the kernels take them."""
        sample = np.concatenate([self.sample, spikes.sample])
        order = np.argsort(sample, kind="stable")
        offsets = np.searchsorted(sample[order], np.arange(len(spikes) + 1)).astype(np.int64)
        step, neuron = np.concatenate([self.step, spikes.step]), np.concatenate([self.neuron, spikes.neuron])
        return offsets, step[order], neuron[order]

    def after(self, spikes: Spikes, kept_steps: int) -> "PastSpikes":
        """The past once `spikes` have been run, as far back as `kept_steps`."""
        offsets, step, neuron = self.before(spikes)
        sample = np.repeat(np.arange(len(spikes), dtype=np.int32), np.diff(offsets))
        step = step - np.int32(spikes.steps)
        recent = step >= -kept_steps
        return PastSpikes(sample[recent], step[recent], neuron[recent])

    def trains(self, samples: int, size: int) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """(offsets, steps): neuron j of sample s owns `steps[offsets[k]:offsets[k + 1]]`, with k = s·size + j."""
        train = self.sample.astype(np.int64) * size + self.neuron
        order = np.argsort(train, kind="stable")
        return np.searchsorted(train[order], np.arange(samples * size + 1)).astype(np.int64), self.step[order]


@dataclass(frozen=True, eq=False)
class LayerState:
    steps_run: int
    inputs: PastSpikes
    """Those that are still on their way through a delay, or that a lookup table still weighs."""
    spikes: PastSpikes
    """The layer's own, where an engine looks their effect up by their age."""
    registers: NDArray[np.float64]
    """By (sample, register, neuron). A float64 holds an integer register exactly."""
    blocked_steps: NDArray[np.int32]
    """By (sample, neuron): for how long it may not yet fire."""


@dataclass(frozen=True, eq=False)
class State:
    """All that a network remembers at the end of a run. Going on from it leaves it as it is."""

    _network: Layered = field(repr=False)
    _layers: tuple[LayerState, ...] = field(repr=False)

    @property
    def steps_run(self) -> int:
        """Since the network was at rest."""
        return self._layers[0].steps_run

    def __len__(self) -> int:
        return len(self._layers[0].blocked_steps)

    def layers_for(self, network: Layered, inputs: Spikes) -> tuple[LayerState, ...]:
        if network is not self._network and network != self._network:
            raise NeurosnnError("state: it comes from another network, or from this one on another engine")
        if len(inputs) != len(self):
            raise NeurosnnError(f"state: it holds {len(self)} samples, and the input has {len(inputs)}")
        return self._layers
