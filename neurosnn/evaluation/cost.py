"""Counting what a run cost."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.roles.names import units_per_second
from neurosnn.encoding.readouts import EndlessReadout
from neurosnn.hw_models.cost import Cost, energy_nj
from neurosnn.model.model import Model


def _signal_frames(model: Model) -> int | None:
    if isinstance(model.readout, EndlessReadout):
        return model.readout.window_frames
    return model.features.frames if model.features and model.features.kind == "series" else None


def _signal_ms(model: Model) -> float | None:
    """The steps after a series' last frame need no more signal, so they take only the time to compute them."""
    if model.features is None:
        return model.network.duration_ms
    period, frames = model.features.frame_period, _signal_frames(model)
    has_unit = model.features.period_is_in_seconds or any(map(units_per_second, model.input_schema.named("time")))
    return round(1000 * period * frames, 6) if period and frames and has_unit else None


def cost_per_inference(model: Model, mean_spikes: Sequence[NDArray[np.float64]]) -> Cost:
    """`mean_spikes` is by neuron, for the inputs and then each layer. A zero weight is no synaptic event.

    A model that never resets answers after each frame, so that is its inference.
    """
    fixed = model.require_fixed()
    steps = model.encoder.steps_per_frame if model.encoder and model.is_endless else fixed.steps
    mean_spikes = [spikes * (steps / fixed.steps) for spikes in mean_spikes]
    events = messages = 0.0
    for layer, (sources, own) in zip(fixed.layers, pairwise(mean_spikes), strict=True):
        links = layer.source_links(len(sources))
        spikes = np.concatenate([sources, [1], own[: layer.shape.own_rows]])
        events += np.repeat(spikes, np.diff(links.first)) @ np.count_nonzero(layer.weights, axis=1)[links.rows]
        messages += spikes.sum() - 1
    fired = float(sum(spikes.sum() for spikes in mean_spikes[1:]))
    updates = steps * sum(fixed.sizes[1:])
    table_entries = sum(len(table.entries) for layer in fixed.layers for table in layer.tables.values())
    return Cost(
        per="frame" if model.is_endless else "inference",
        input_spikes=float(mean_spikes[0].sum()),
        spikes=fired,
        synaptic_events=float(events),
        neuron_updates=updates,
        weight_bytes=fixed.weight_bytes,
        table_bytes=-(-table_entries * getattr(fixed.profile, "table_bits", 0) // 8),
        latency_steps=steps,
        latency_frames=_signal_frames(model),
        latency_ms=_signal_ms(model),
        energy_estimate_nj=energy_nj(
            fixed.profile, synaptic_events=float(events), neuron_updates=updates, spikes=fired, messages=float(messages)
        ),
        energy_source=fixed.profile.energy.source if fixed.profile.energy else None,
    )
