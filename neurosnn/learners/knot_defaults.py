"""The default classifier of `ltm`: piecewise-linear kernels, which cost a small part of the exponential ones.

It differs from the classifier in defaults.py only by what stands here. docs/learners.md gives the reasons.
"""

import math
from typing import Any

import numpy as np

from neurosnn.core.neuron import PIECEWISE_LINEAR
from neurosnn.core.spec import LayerSpec, Spec
from neurosnn.learners.defaults import DataSummary, channels_per_number, classifier_spec, within_limits

_STATIC_STEPS = 32
_SPIKE_DATA_STEPS = 100
# Up to this many spikes of each input in a sample, their times are values like those that a table's encoder gives.
_FEW_SPIKES_PER_INPUT = 4
# An event camera has few spikes for each pixel too, but there the pattern lies in their number.
_FEW_SPIKES_IN_ALL = 1000
# With these, a sample's history just fits a ring of 32 slots.
_FEW_SPIKES_SPAN_STEPS, _FEW_SPIKES_STEPS = 22, 30
_LARGEST_HIDDEN = 256
# A series with this few channels is cheap, so it can afford a closer look at each.
_FEW_CHANNELS = 2
# A triangle's two sides must fit a table, and its history an export's RAM.
_LONGEST_RISE_STEPS = 64
_LONGEST_RAMP_STEPS = 1000
_STAIRS = 4
_SURROGATE_COLUMNS = 150


def uses_knots(data: DataSummary, given: Spec) -> bool:
    """Piecewise-linear kernels cost far less on a device. They are the default unless something asks for others."""
    for keys in (given.neuron, *given.layers):
        is_exponential = "kernel" in keys.given() and keys.kernel not in PIECEWISE_LINEAR
        if is_exponential or keys.tau_synapse_ms or keys.on_spike in ("reset", "clear") or keys.max_spikes_per_step > 1:
            return False
    takes_any_kernel = (data.profile is None or data.profile.takes_any_kernel) and not given.needs_general_profile
    is_rate_code = given.encoder.kind in ("linear-rate", "poisson")
    return takes_any_kernel and given.readout.kind == "peak" and not is_rate_code


def _hidden_size(data: DataSummary) -> int:
    if data.kind == "table" and data.is_wide:
        size = min(16 * data.classes, 128)
    elif data.kind == "table":
        size = 16 if data.numbers + data.flags / 3 <= 6 and data.rows <= 1000 else 32
    elif data.kind == "series":
        size = 96 if data.numbers <= _FEW_CHANNELS else 48 if data.numbers <= 4 else 32
    else:
        size = 128
    return within_limits(data, max(size, min(16 * math.ceil(data.classes / 6), _LARGEST_HIDDEN)))


def _static(data: DataSummary, usual: Spec, given: Spec) -> dict[str, Any]:
    """Under ramps, a potential is a linear function of the input times, and a spike comes for each threshold."""
    duration_ms = given.duration_ms or usual.duration_ms or 0.0
    dt_ms = duration_ms / _STATIC_STEPS
    neuron = {"kernel": "ramp", "refractory_shape": "step", "tau_refractory_ms": 2 * duration_ms}
    # Among so many weights an update can silence a neuron, which only the surrogate gradient brings back.
    is_wide = data.kind == "table" and data.numbers >= _SURROGATE_COLUMNS and not given.training.learned_delay_ms
    return {
        "training": usual.training.replace(gradient="surrogate") if is_wide else usual.training,
        "dt_ms": dt_ms,
        "neuron": neuron | {"absolute_refractory_ms": 0},
        "layers": [{"tau_ms": 0.6 * duration_ms}, {"tau_ms": 1.2 * duration_ms}],
    }


def _ramp_until(end_ms: float, tau_ms: float) -> dict[str, Any]:
    """It ends with the usual run, so that it acts as a window on a longer sample."""
    return {"kernel": "piecewise-linear", "knots": [(end_ms, end_ms / tau_ms)]}


def _stairs_until(end_ms: float, dt_ms: float) -> dict[str, Any]:
    """A ramp that is too long for a table, in a few jumps. Each lies where a table that holds its entries can."""
    held_steps = 1 << math.ceil(math.log2(end_ms / dt_ms / _LONGEST_RAMP_STEPS))
    stair_ms = math.ceil(end_ms / dt_ms / held_steps / _STAIRS) * held_steps * dt_ms
    knots = [(end * stair_ms, 2 * (stair + 1) / _STAIRS) for stair in range(_STAIRS) for end in (stair, stair + 1)]
    return {"kernel": "piecewise-linear", "knots": knots}


def _few_spikes(data: DataSummary, given: Spec) -> dict[str, Any]:
    span_ms = max(data.last_spike_ms, 1.0)
    duration_ms = given.duration_ms or _FEW_SPIKES_STEPS * float(f"{span_ms / _FEW_SPIKES_SPAN_STEPS:.2g}")
    return {
        "dt_ms": duration_ms / _FEW_SPIKES_STEPS,
        "duration_ms": duration_ms,
        "neuron": {"refractory_shape": "step", "tau_refractory_ms": duration_ms, "absolute_refractory_ms": 0},
        "layers": [_ramp_until(duration_ms, 0.45 * duration_ms), _ramp_until(duration_ms, 0.9 * duration_ms)],
    }


def _series_encoder(data: DataSummary, usual: Spec) -> dict[str, Any]:
    if usual.encoder.kind != "delta-level":
        return dict(usual.encoder.given())
    channels = channels_per_number(data, 16 if data.numbers <= _FEW_CHANNELS else 12)
    return dict(usual.encoder.given()) | {"fields": channels - 2, "deltas_per_range": 32}


def _terminals_ms(data: DataSummary, span_ms: float, dt_ms: float) -> list[float]:
    """A tapped delay line lets a neuron see a stretch of the series, and not only its present."""
    wanted, share = (4, 0.5) if data.numbers <= _FEW_CHANNELS else (3, 0.4)
    reach_steps = round(share * data.seen_share * span_ms / dt_ms)
    if data.limits.delay_steps is not None:
        reach_steps = min(reach_steps, data.limits.delay_steps)
    terminals = min(wanted, data.limits.terminals or wanted, 1 + reach_steps)
    return (np.linspace(0, reach_steps, terminals).round() * dt_ms).tolist()


def _streamed(data: DataSummary, usual: Spec, given: Spec) -> dict[str, Any]:
    """Hidden neurons with triangles find local patterns, and outputs with a box as long as a sample count them."""
    hidden: dict[str, Any] = {}
    if data.kind == "spikes":
        dt_ms = given.dt_ms or float(f"{max(data.last_spike_ms, 1.0) / _SPIKE_DATA_STEPS:.1g}")
        span_ms, encoder = max(data.last_spike_ms, 10 * dt_ms), {}
    else:
        dt_ms, encoder = given.dt_ms or usual.dt_ms or 1.0, _series_encoder(data, usual)
        span_ms = data.frames * encoder["frame_ms"]
        hidden["terminals_ms"] = _terminals_ms(data, span_ms, dt_ms)
    rise_ms = dt_ms * min(max(2, round(0.1 * data.seen_share * span_ms / dt_ms)), _LONGEST_RISE_STEPS)
    hidden |= {"kernel": "triangle", "tau_ms": rise_ms, "tau_refractory_ms": 2 * rise_ms}
    duration_ms = span_ms + 2 * rise_ms + 2 * dt_ms
    output: dict[str, Any] = {"kernel": "box", "tau_ms": span_ms}
    if data.kind == "spikes" or data.numbers <= _FEW_CHANNELS:
        # Here the class often lies in when a pattern comes, which a box would not show.
        fits_a_table = duration_ms / dt_ms <= _LONGEST_RAMP_STEPS
        output = _ramp_until(duration_ms, 0.5 * span_ms) if fits_a_table else _stairs_until(duration_ms, dt_ms)
    return {
        "dt_ms": dt_ms,
        "duration_ms": duration_ms,
        "encoder": encoder,
        "neuron": {"absolute_refractory_ms": 0},
        "layers": [hidden, output],
        "training": usual.training.replace(noise=0.2),
    }


def knot_spec(data: DataSummary, given: Spec) -> Spec:
    usual = classifier_spec(data, given)
    if data.is_static:
        keys = _static(data, usual, given)
    elif data.kind == "spikes" and data.spikes_per_sample <= min(
        _FEW_SPIKES_PER_INPUT * data.numbers, _FEW_SPIKES_IN_ALL
    ):
        keys = _few_spikes(data, given)
    else:
        keys = _streamed(data, usual, given)
    hidden, output = keys.pop("layers")
    layers = [
        {"size": _hidden_size(data), "bias_ms": [0]} | hidden,
        {"spiking": False, "bias_ms": usual.layers[-1].bias_ms} | output,
    ]
    return usual.replace(**keys, layers=layers)


def other_sizes(data: DataSummary) -> tuple[list[LayerSpec], list[LayerSpec]]:
    """Hidden layers that are worth a trial: (ever cheaper ones, ever larger ones)."""
    if data.kind == "table" and data.is_wide:
        # Short trials end before weight decay has acted, so they say little.
        return [], []
    size = _hidden_size(data)
    cheaper = [LayerSpec(terminals_ms=[0]) if data.kind == "series" else LayerSpec(size=size // 2)]
    largest = within_limits(data, min(_LARGEST_HIDDEN, data.rows // 3))
    larger = [LayerSpec(size=size << doublings) for doublings in range(1, 5) if size << doublings <= largest]
    return (cheaper if size >= 32 else []), larger
