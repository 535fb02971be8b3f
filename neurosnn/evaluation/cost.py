"""Counting what a run cost."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.fixed import FixedNetwork, TableLayer
from neurosnn.hw_models.cost import Cost, energy_nj
from neurosnn.hw_models.profile import TableProfile
from neurosnn.quantization import ranges


def _memory_bits(fixed: FixedNetwork) -> tuple[int, int]:
    """(tables, state). A table engine's state is its recent spikes, a bit each; a chip's is its registers."""
    profile = fixed.profile
    if isinstance(profile, TableProfile):
        tables = [
            table
            for layer in fixed.layers
            if isinstance(layer, TableLayer)
            for table in (layer.kernel, layer.refractory)
        ]
        history = sum(size * ranges.history_steps(fixed, level) for level, size in enumerate(fixed.sizes))
        return sum(len(table.entries) for table in tables) * profile.table_bits, history
    registers = [profile.current_range, profile.potential_range] + [profile.potential_range] * (
        profile.reset == "adapt"
    )
    return 0, sum(fixed.sizes[1:]) * sum((highest - lowest).bit_length() for lowest, highest in registers)


def cost_per_inference(fixed: FixedNetwork, mean_spikes: Sequence[NDArray[np.float64]]) -> Cost:
    """`mean_spikes` is by neuron, for the inputs and then each layer. A zero weight is no synaptic event."""
    events = sum(
        np.where(layer.is_bias, 1, spikes[layer.sources]) @ np.count_nonzero(layer.weights, axis=1)
        for layer, spikes in zip(fixed.layers, mean_spikes, strict=False)
    )
    updates, (table_bits, state_bits) = fixed.steps * sum(fixed.sizes[1:]), _memory_bits(fixed)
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
