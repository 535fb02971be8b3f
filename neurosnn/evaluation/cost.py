"""Counting what a run cost."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.compiled import integer_engine
from neurosnn.core.fixed import FixedNetwork
from neurosnn.hw_models.cost import Cost, energy_nj


def cost_per_inference(fixed: FixedNetwork, mean_spikes: Sequence[NDArray[np.float64]]) -> Cost:
    """`mean_spikes` is by neuron, for the inputs and then each layer. A zero weight is no synaptic event."""
    events = sum(
        np.where(layer.is_bias, 1, spikes[layer.sources]) @ np.count_nonzero(layer.weights, axis=1)
        for layer, spikes in zip(fixed.layers, mean_spikes, strict=False)
    )
    updates = fixed.steps * sum(fixed.sizes[1:])
    table_bits, state_bits = integer_engine(fixed).memory_bits()
    return Cost(
        input_spikes=float(mean_spikes[0].sum()),
        spikes=float(sum(spikes.sum() for spikes in mean_spikes[1:])),
        synaptic_events=float(events),
        neuron_updates=updates,
        weight_bytes=fixed.weight_bytes,
        table_bytes=-(-table_bits // 8),
        state_bytes=-(-state_bits // 8),
        latency_steps=fixed.steps,
        latency_ms=fixed.duration_ms,
        energy_estimate_nj=energy_nj(fixed.profile, float(events), updates),
        energy_source=fixed.profile.energy.source if fixed.profile.energy else None,
    )
