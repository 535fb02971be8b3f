"""A loss's gradient, taken back through all the layers by the exact sweep or by the surrogate one.

`levels` are the batch's spikes: the input's, and then each layer's.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from neurosnn.core.neuron import Neuron
from neurosnn.core.spikes import Spikes
from neurosnn.learners.backward import PotentialTerms, ShardGradient, Singles, Sweep
from neurosnn.learners.losses import LossGradient
from neurosnn.learners.parameters import Gradient
from neurosnn.learners.shards import Shard
from neurosnn.learners.surrogate import NearMisses, SurrogateSweep


def _spike_cost(spikes: Spikes, neuron: Neuron, spike_price: float) -> PotentialTerms | None:
    """The count of spikes has no exact gradient, so the price lowers the potential at each spike instead."""
    if not spike_price:
        return None
    return PotentialTerms(spikes, np.full(spikes.total, spike_price / neuron.threshold, np.float32))


def add_exact_gradients(
    sweeps: Sequence[Sweep], levels: Sequence[Spikes], of_loss: LossGradient, spike_price: float,
    shards: Sequence[Shard], slopes: Mapping[int, Singles],
) -> None:  # fmt: skip
    """`slopes` has u′ at each spike of the layers whose forward pass kept it, by the layer's index."""
    spike_gradient, terms, last = of_loss.spike_gradient, of_loss.terms, len(sweeps) - 1
    for index in reversed(range(last + 1)):
        inputs, outputs, sweep = levels[index], levels[index + 1], sweeps[index]
        known_slopes = slopes.get(index)
        if index < last:
            terms = _spike_cost(outputs, sweep.layer.neuron, spike_price)
        elif spike_gradient is None:
            # A loss on potentials alone takes the output's own spikes as given.
            outputs, known_slopes = outputs.emptied(), None
        own = [
            ShardGradient(len(samples), by_layer[index].weights, by_layer[index].delays) for samples, by_layer in shards
        ]
        spike_gradient = sweep.run(
            inputs, outputs, spike_gradient, terms, own, slopes=known_slopes, to_inputs=index > 0
        )


def _at_near_misses(
    of_loss: LossGradient, output: Spikes, misses: NearMisses, neuron: Neuron
) -> tuple[Singles, PotentialTerms | None]:
    """A loss as the surrogate sweep takes it: (∂E/∂spike by near miss, terms)."""
    where, terms = misses.where, of_loss.terms
    if of_loss.count_gradient is not None:
        # An output far below its threshold has no near miss, so one that should fire is lifted by the loss's terms.
        if terms is not None:
            is_silent = output.counts()[terms.where.sample, terms.where.neuron] == 0
            terms = PotentialTerms(terms.where, terms.gradient * is_silent)
        return of_loss.count_gradient[where.sample, where.neuron].astype(np.float32), terms
    if of_loss.spike_gradient is not None:
        # A higher potential makes a spike earlier, by about a kernel's rise for each threshold.
        rise_ms = min(neuron.rise_ms, output.steps * output.dt_ms)
        moving = PotentialTerms(output, -of_loss.spike_gradient * np.float32(rise_ms / neuron.threshold))
        terms = moving if terms is None else terms.joined(moving)
    return np.zeros(where.total, np.float32), terms


def add_surrogate_gradients(
    sweeps: Sequence[SurrogateSweep], levels: Sequence[Spikes], of_loss: LossGradient, spike_price: float,
    gradients: Sequence[Gradient],
) -> None:  # fmt: skip
    misses = [sweep.near_misses(*pair) for sweep, pair in zip(sweeps, pairwise(levels), strict=True)]
    miss_gradient, terms = _at_near_misses(of_loss, levels[-1], misses[-1], sweeps[-1].layer.neuron)
    for index in reversed(range(len(sweeps))):
        miss_gradient += np.float32(spike_price)
        miss_gradient = sweeps[index].run(
            levels[index], levels[index + 1], misses[index], miss_gradient, terms,
            gradients[index].weights, gradients[index].values, misses[index - 1] if index else None,
        )  # fmt: skip
        terms = None
