"""The default network for a stream or for audio. It has no bias spikes, as a run without end has no start.

docs/streams.md gives the reasons.
"""

import math
from typing import Any

import numpy as np

from neurosnn.core.spec import Spec
from neurosnn.learners.defaults import DataSummary, within_limits
from neurosnn.learners.knot_defaults import uses_knots

_LONGEST_RISE_FRAMES = 32
_CHIP_STEPS_PER_FRAME = 2
_LEAKY_HIDDEN = 128
_LEVELS = 6


def _terminals(data: DataSummary, wanted: int, reach_frames: float, frame_ms: float, dt_ms: float) -> list[float]:
    reach_steps = round(reach_frames * frame_ms / dt_ms)
    if data.limits.delay_steps is not None:
        reach_steps = min(reach_steps, data.limits.delay_steps)
    count = min(wanted, data.limits.terminals or wanted, 1 + reach_steps)
    return (np.linspace(0, reach_steps, count).round() * dt_ms).tolist()


def _with_knots(data: DataSummary, frame_ms: float, dt_ms: float) -> dict[str, Any]:
    """Hidden neurons with triangles find short patterns, and outputs with a box count those within the window."""
    is_audio, window = data.kind == "audio", data.frames
    rise_ms = frame_ms * min(max(2, round((0.08 if is_audio else 0.1) * window)), _LONGEST_RISE_FRAMES)
    hidden = {
        "size": within_limits(data, max(64 if is_audio else 32, 16 * -(-data.classes // 6))),
        "kernel": "triangle",
        "tau_ms": rise_ms,
        "tau_refractory_ms": 2 * rise_ms,
        # A shallow recovery lets a neuron fire in bursts, so that its count in a window has finer steps.
        "refractory_gain": 1.0 if is_audio else 0.5,
        "terminals_ms": _terminals(data, 4 if is_audio else 3, 0.4 * window, frame_ms, dt_ms),
    }
    return {
        "encoder": {"kind": "level", "fields": 6} if is_audio else {"kind": "delta-level", "fields": 10},
        "layers": [hidden, {"kernel": "box", "tau_ms": window * frame_ms, "spiking": False}],
        "training": {} if is_audio else {"dropout": 0.1, "weight_decay": 0.002},
    }


def _listening_layers(data: DataSummary, frame_ms: float) -> list[dict[str, Any]]:
    """Quick neurons follow the sound, and those that feed themselves remember it. A chip has room for few of those."""
    size = within_limits(data, _LEAKY_HIDDEN)
    both = {"kernel": "double-exponential", "tau_refractory_ms": 2 * frame_ms}
    quick = both | {"size": size, "tau_ms": frame_ms, "tau_synapse_ms": 0.75 * frame_ms}
    if data.profile is None or not data.profile.runs_recurrence:
        return [quick]
    most = min(limit or size for limit in (size, data.limits.mean_hidden_fan_out, data.limits.hidden_fan_out))
    recurrent = both | {"size": most, "recurrent": True, "tau_ms": 2 * frame_ms, "tau_synapse_ms": frame_ms}
    if most == size:
        return [recurrent]
    return [quick, recurrent] if size + most <= (data.limits.hidden_neurons or math.inf) else [quick]


def _leaky_encoder(data: DataSummary, steps_per_frame: int) -> dict[str, Any]:
    """A rate code needs the fewest inputs. Where a chip takes too few spikes in a step for that, levels stand in."""
    inputs_each, spikes = (data.limits.inputs or math.inf) / data.numbers, data.rate_code_spikes(steps_per_frame)
    if spikes < _LEVELS and inputs_each >= _LEVELS + 2:
        return {"kind": "level" if data.kind == "audio" else "delta-level", "fields": _LEVELS}
    kind = "rate" if data.kind == "audio" or inputs_each < 2 else "delta" if inputs_each < 3 else "delta-rate"
    return {"kind": kind, "fields": spikes}


def _with_leaks(data: DataSummary, frame_ms: float, dt_ms: float) -> dict[str, Any]:
    """An output that leaks over half the window stands in for the box."""
    window_ms = data.frames * frame_ms
    tau_ms = max(2 * dt_ms, 0.1 * window_ms)
    output = {"kernel": "double-exponential", "tau_ms": max(window_ms / 2, tau_ms), "tau_synapse_ms": 2 * dt_ms}
    hidden: list[dict[str, Any]] = [
        {"size": within_limits(data, _LEAKY_HIDDEN), "tau_ms": tau_ms, "tau_refractory_ms": 2 * tau_ms}
    ]
    if data.kind == "audio":
        hidden = _listening_layers(data, frame_ms)
    return {
        "encoder": _leaky_encoder(data, round(frame_ms / dt_ms)),
        "layers": [*hidden, output | {"spiking": False}],
        "training": {"noise": 0.1} | ({} if data.kind == "audio" else {"learning_rate": 0.012}),
    }


def endless_spec(data: DataSummary, given: Spec) -> Spec:
    """`data.frames` is the window. The network's duration is that of one piece of training."""
    has_knots, dt_ms = uses_knots(data, given), given.dt_ms or 1.0
    usual_steps = _CHIP_STEPS_PER_FRAME if data.kind == "audio" and not has_knots else 1
    frame_ms = max(1, round((given.encoder.frame_ms or usual_steps * dt_ms) / dt_ms)) * dt_ms
    keys = (_with_knots if has_knots else _with_leaks)(data, frame_ms, dt_ms)
    # A stream's hidden layer has settled before the window starts. A sound has room to pass through the window.
    run_frames = round((2.0 if data.kind == "audio" else 1.6) * data.frames) + 4
    return Spec(
        dt_ms=dt_ms,
        duration_ms=run_frames * frame_ms,
        neuron={"absolute_refractory_ms": 0},
        encoder=keys["encoder"] | {"frame_ms": frame_ms, "deltas_per_range": 56 if has_knots else 32},
        layers=keys["layers"],
        training={"noise": 0.2, "dropout": 0.05, "weight_decay": 5e-4} | keys["training"],
    )
