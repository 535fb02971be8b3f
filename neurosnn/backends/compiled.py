"""Running a whole network on the compiled engines, threaded over samples."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from neurosnn.backends.floating import FloatRunner
from neurosnn.backends.leaky.runner import RecursiveRunner
from neurosnn.backends.results import Run
from neurosnn.backends.runner import LayerResult, Runner
from neurosnn.backends.table.runner import TableRunner
from neurosnn.core.fixed import FixedNetwork, RecursiveLayer, TableLayer
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.profile import RecursiveProfile, TableProfile
from neurosnn.support import limits, progress

# About ten milliseconds: long enough to hide a chunk's set-up, short enough for its spikes to stay in cache.
_NEURON_STEPS_PER_CHUNK = 30_000_000


def thread_count(threads: int | None) -> int:
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise NeurosnnError(f"threads: {threads} is below 1")
    return threads


def runner_for(network: Network | FixedNetwork, index: int) -> Runner:
    if isinstance(network, Network):
        return FloatRunner(network, index)
    match network.layers[index], network.profile:
        case TableLayer() as layer, TableProfile() as profile:
            return TableRunner(network, index, layer, profile)
        case RecursiveLayer() as layer, RecursiveProfile() as profile:
            return RecursiveRunner(network, index, layer, profile)
    raise AssertionError("a FixedNetwork's layers are of its profile's engine")


def runners_for(network: Network | FixedNetwork) -> list[Runner]:
    return [runner_for(network, index) for index in range(len(network.layers))]


def forward(
    runners: Sequence[Runner], inputs: Spikes, *, potentials: bool = False, peaks: bool = False
) -> list[LayerResult]:
    """Each layer in turn. `peaks` is for the last layer alone."""
    results = []
    for runner in runners:
        results.append(runner.run(inputs, potentials=potentials, peaks=peaks and runner is runners[-1]))
        inputs = results[-1].spikes
    return results


def run_compiled(
    network: Network | FixedNetwork, inputs: Spikes, *,
    potentials: bool = False, peaks: bool = False, threads: int | None = None,
) -> Run:  # fmt: skip
    runners, threads = runners_for(network), thread_count(threads)
    work = len(inputs) * network.steps * sum(network.sizes[1:]) + inputs.total * network.sizes[1] // 8
    rounds = work // (threads * _NEURON_STEPS_PER_CHUNK)
    chunks = inputs.split(threads * (rounds + 1) if work > _NEURON_STEPS_PER_CHUNK // 10 else 1)

    def run_chunk(chunk: Spikes) -> list[LayerResult]:
        return forward(runners, chunk, potentials=potentials, peaks=peaks)

    results, spikes = [], 0
    pool = ThreadPoolExecutor(threads)
    try:
        with progress.bar("running", len(inputs), "sample") as bar:
            for result in (pool.map if min(threads, len(chunks)) > 1 else map)(run_chunk, chunks):
                results.append(result)
                spikes += sum(layer.spikes.total for layer in result)
                limits.require_at_most(
                    "spikes held in memory (run fewer samples at a time)", spikes, limits.SPIKES_IN_MEMORY
                )
                bar.update(len(result[0].spikes))
    finally:
        pool.shutdown(cancel_futures=True)
    return Run.join(inputs, results, integer=isinstance(network, FixedNetwork))
