"""What every compiled engine offers. The rest of the package asks an engine, and never which one it has."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, ClassVar

from neurosnn.backends.bounds import Activity, Bound
from neurosnn.backends.results import Run
from neurosnn.backends.rounding import Steps
from neurosnn.backends.runner import LayerResult, Runner, forward
from neurosnn.backends.state import State
from neurosnn.core.fixed import FixedLayer, FixedNetwork
from neurosnn.core.network import Layered, Network
from neurosnn.core.neuron import Neuron
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.support import progress

# About ten milliseconds: long enough to hide a chunk's set-up, short enough for its spikes to stay in cache.
_NEURON_STEPS_PER_CHUNK = 60_000_000


def thread_count(threads: int | None) -> int:
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise NeurosnnError(f"threads: {threads} is below 1")
    return threads


class Engine(ABC):
    """One network on one arithmetic, for runs of `steps` steps. By default that is the network's own length."""

    is_integer: ClassVar[bool]
    has_narrow_registers: ClassVar[bool] = False
    """Whether states leak in registers that a slow kernel or a long delay line can fill."""
    potential_is_a_sum: ClassVar[bool] = True
    """Whether a recorded potential is the plain sum of the kernels of earlier spikes."""

    def __init__(self, network: Layered, steps: int | None = None) -> None:
        self.network, self.steps = network, steps or network.steps

    @abstractmethod
    def runner(self, index: int) -> Runner:
        """The layer of that index, prepared for its kernel."""

    def runners(self) -> list[Runner]:
        return [self.runner(index) for index in range(len(self.network.layers))]

    def run(self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False, threads: int | None = None) -> Run:
        """Each sample from rest. Threads take chunks of samples."""
        runners, threads, sizes = self.runners(), thread_count(threads), self.network.sizes
        work = len(inputs) * self.steps * sum(sizes[1:]) + inputs.total * sizes[1] // 8
        rounds = work // (threads * _NEURON_STEPS_PER_CHUNK)
        chunks = inputs.split(threads * (rounds + 1) if work > _NEURON_STEPS_PER_CHUNK // 20 else 1)
        if rounds and threads > 1:
            # Smaller chunks at the end, so that no thread waits long for the others.
            chunks[-threads:] = [quarter for chunk in chunks[-threads:] for quarter in chunk.split(4)]

        def run_chunk(chunk: Spikes) -> list[LayerResult]:
            return forward(runners, chunk, potentials=potentials, peaks=peaks)

        def results() -> Iterator[list[LayerResult]]:
            run_all = pool.map if min(threads, len(chunks)) > 1 else map
            for result in run_all(run_chunk, chunks):
                bar.update(len(result[0].spikes))
                yield result

        pool = ThreadPoolExecutor(threads)
        try:
            with progress.bar("running", len(inputs), "sample") as bar:
                return Run.join(inputs, results(), integer=self.is_integer)
        finally:
            pool.shutdown(cancel_futures=True)

    def go_on(self, inputs: Spikes, state: State | None, *, potentials: bool = False, peaks: bool = False) -> Run:
        """Each sample from `state`, or from rest without one. The run holds the state that it ends in."""
        runners = self.runners()
        if state is None:
            states = tuple(runner.at_rest(len(inputs)) for runner in runners)
        else:
            states = state.layers_for(self.network, inputs)
        results = forward(runners, inputs, potentials=potentials, peaks=peaks, states=states)
        reached = State(self.network, tuple(result.state for result in results if result.state))
        return replace(Run.join(inputs, [results], integer=self.is_integer), state=reached)


class IntegerEngine(Engine):
    """An engine that emulates hardware. Its class methods need only a profile, and serve before quantizing."""

    is_integer: ClassVar[bool] = True

    def __init__(self, fixed: FixedNetwork, steps: int | None = None) -> None:
        super().__init__(fixed, steps)
        self.fixed = fixed

    @classmethod
    @abstractmethod
    def nearest_neuron(cls, profile: Any, network: Network, index: int) -> Neuron:
        """The neuron that the profile would give the layer of that index."""

    @classmethod
    @abstractmethod
    def unsupported(cls, profile: Any, network: Network, index: int) -> list[str]:
        """In words: what the layer of that index has, and the profile has nothing near to."""

    @classmethod
    @abstractmethod
    def round_layers(
        cls, profile: Any, network: Network, weight_steps: Sequence[Steps], inputs: Spikes | None
    ) -> Sequence[FixedLayer]:
        """The integer layers, on weight grids no finer than `weight_steps`. `inputs` show how far potentials go."""

    @abstractmethod
    def input_activity(self) -> Activity:
        """How often an input may fire, where no encoder says."""

    @abstractmethod
    def neuron_activity(self, index: int) -> Activity:
        """How often a neuron of the layer of that index can fire."""

    @abstractmethod
    def bounds(self, index: int, sources: Sequence[Activity]) -> list[Bound]:
        """The worst case of each register of a layer, given how often each of its sources can fire."""

    @abstractmethod
    def memory_steps(self) -> int:
        """After this many steps, a spike has no more effect on the layer that it reached or came from."""

    def settling_steps(self) -> int | None:
        """Steps without input that bring any state exactly to rest, if there is a bound on those."""
        return None

    @abstractmethod
    def can_fire(self, index: int) -> bool:
        """Whether the layer's threshold lies within the range of its potentials."""

    def unnarrowed(self) -> "IntegerEngine":
        """The engine with the widest state that leaves its dynamics as they are, to show the true sums."""
        return self

    def outlasted_tables(self, steps_run: int) -> list[int]:
        """The numbers of the layers whose kernels were cut at the network's length, if a run is longer."""
        return []
