"""How threads share a batch, such that their number changes no bit.

The batch is cut into *shards* by its work alone. Each shard gathers a gradient of its own, and those are summed in
order. A *pass* takes one shard, or several in a row, forward and back through the network.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from neurosnn.core.spikes import even_ranges
from neurosnn.learners.parameters import Gradient, Parameters

# The Python around one pass through the network costs about as much as this many neuron updates or synaptic events,
# as threads must hand the interpreter from core to core for it.
_WORK_AROUND_PASS = 1_000_000
# A longer pass would save little of that, and need more memory.
_MOST_WORK_JOINED = 32 * _WORK_AROUND_PASS
_MOST_SHARDS = 8

Outcome = TypeVar("Outcome")


class Shard(NamedTuple):
    samples: range
    gradients: list[Gradient]
    """By layer."""


def _shard_count(work: int) -> int:
    """A power of two, which usual numbers of cores share evenly.

    With a core each, shards do their work side by side and their Python one after another. So n of them take
    work / n + n·around, which is least at n = √(work / around).
    """
    count = 1
    while count < _MOST_SHARDS and 2 * count <= math.sqrt(work / _WORK_AROUND_PASS):
        count *= 2
    return count


class ShardPool:
    def __init__(self, parameters: Sequence[Parameters], threads: int) -> None:
        self._parameters, self._threads = parameters, threads
        self._pool = ThreadPoolExecutor(threads)
        self.gradients = self._new_gradients()
        """By layer: the sum that `gather` leaves."""
        self._by_shard = [self.gradients]

    def _new_gradients(self) -> list[Gradient]:
        return [Gradient(parameters) for parameters in self._parameters]

    def gather(
        self, samples: int, work: int, run_pass: Callable[[list[Shard]], Outcome], *, may_join: bool
    ) -> list[Outcome]:
        """Have `run_pass` add a batch's gradient to its shards, and sum those. Returns the outcome of each pass.

        With `may_join`, a thread takes several small shards in one pass.
        """
        count = min(samples, _shard_count(work))
        if count == 1:
            return [run_pass([Shard(range(samples), self.gradients)])]
        while len(self._by_shard) < count:
            self._by_shard.append(self._new_gradients())
        shards = list(map(Shard, even_ranges(samples, count), self._by_shard))
        in_a_pass = max(1, _MOST_WORK_JOINED * count // work) if may_join else 1

        def run_share(share: range) -> list[Outcome]:
            return [run_pass(shards[first : min(first + in_a_pass, share.stop)]) for first in share[::in_a_pass]]

        # Waking a thread is slow, so each takes its share as one task, and this thread is one of them.
        own_share, *other_shares = even_ranges(count, min(self._threads, count))
        others = [self._pool.submit(run_share, share) for share in other_shares]
        outcomes = run_share(own_share)
        # The others started later, so this is done while they finish.
        self._absorb(shards[1 : own_share.stop])
        outcomes += [outcome for other in others for outcome in other.result()]
        self._absorb(shards[own_share.stop :])
        return outcomes

    def _absorb(self, shards: list[Shard]) -> None:
        for shard in shards:
            for total, part in zip(self.gradients, shard.gradients, strict=True):
                total.absorb(part)
