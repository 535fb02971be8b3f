"""Counting what a run cost."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.roles.names import units_per_second
from neurosnn.hw_models.cost import Cost, energy_nj
from neurosnn.model.model import Model


def _signal_ms(model: Model) -> float | None:
    """The steps after a series' last frame need no more signal, so they take only the time to compute them."""
    if model.features is None:
        return model.network.duration_ms
    period = model.features.frame_period
    is_in_seconds = any(units_per_second(name) for name in model.input_schema.named("time"))
    return round(1000 * period * model.features.frames, 6) if period and is_in_seconds else None


def cost_per_inference(model: Model, mean_spikes: Sequence[NDArray[np.float64]]) -> Cost:
    """`mean_spikes` is by neuron, for the inputs and then each layer. A zero weight is no synaptic event."""
    fixed, features = model.require_fixed(), model.features
    events = sum(
        np.where(layer.is_bias, 1, spikes[layer.sources]) @ np.count_nonzero(layer.weights, axis=1)
        for layer, spikes in zip(fixed.layers, mean_spikes, strict=False)
    )
    updates = fixed.steps * sum(fixed.sizes[1:])
    table_entries = sum(len(table.entries) for layer in fixed.layers for table in layer.tables.values())
    return Cost(
        input_spikes=float(mean_spikes[0].sum()),
        spikes=float(sum(spikes.sum() for spikes in mean_spikes[1:])),
        synaptic_events=float(events),
        neuron_updates=updates,
        weight_bytes=fixed.weight_bytes,
        table_bytes=-(-table_entries * getattr(fixed.profile, "table_bits", 0) // 8),
        latency_steps=fixed.steps,
        latency_frames=features.frames if features and features.kind == "series" else None,
        latency_ms=_signal_ms(model),
        energy_estimate_nj=energy_nj(fixed.profile, float(events), updates),
        energy_source=fixed.profile.energy.source if fixed.profile.energy else None,
    )
