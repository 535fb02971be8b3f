"""What one inference costs."""

from dataclasses import dataclass

from neurosnn.hw_models.profile import Profile


@dataclass(frozen=True)
class Cost:
    """Counts are means per sample."""

    per: str
    """An inference, or a frame for a model that never resets."""
    input_spikes: float
    spikes: float
    synaptic_events: float
    neuron_updates: int
    weight_bytes: int
    table_bytes: int
    latency_steps: int
    latency_frames: int | None
    """Of a series: how many it takes to give an answer."""
    latency_ms: float | None
    """The same in the signal's own time, if that is known. A table's row or an image has none."""
    energy_estimate_nj: float | None
    energy_source: str | None


def energy_nj(
    profile: Profile, *, synaptic_events: float, neuron_updates: int, spikes: float, messages: float
) -> float | None:
    """None where the profile has no published figure. Neuron updates count: they often dominate."""
    if (energy := profile.energy) is None:
        return None
    picojoules = (
        synaptic_events * energy.synaptic_event_pj
        + neuron_updates * energy.neuron_update_pj
        + spikes * energy.spike_pj
        + messages * energy.message_pj
    )
    return picojoules / 1000
