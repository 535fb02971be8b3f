"""The default classifier: an encoder, a network and a readout to suit the data and the hardware."""

import os, json
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosnn.hw_models.profile import Profile
from neurosnn.spec import Spec

K = json.loads(os.environ.get("K", "{}"))


@dataclass(frozen=True)
class DataSummary:
    """What defaults may depend on. It comes from the training rows alone."""

    kind: str
    """table, series, images or spikes."""
    rows: int
    classes: int
    numbers: int
    """Numeric features: columns, channels or pixels. For spikes, the input neurons."""
    flags: int = 0
    """Yes-or-no features: categories and gap flags."""
    frames: int = 1
    last_spike_ms: float = 0.0
    profile: Profile | None = None

    @property
    def channel_budget(self) -> int | None:
        """The input channels left for the encoder once the bias spike has its own."""
        most = self.profile and self.profile.limits.inputs
        return None if most is None else most - 1


def _hidden_size(data: DataSummary) -> int:
    wanted = 8 * max(data.numbers + data.flags / 3, np.sqrt(data.rows) / 3, data.classes)
    most = (data.profile and data.profile.limits.neurons_wired_to_outputs) or 256
    size = 8 * int(np.ceil(np.clip(wanted, 32, 128) / 8)) if data.kind == "table" else 256 if data.kind == "images" else 128
    return K.get("hidden") or min(size, most, (data.profile and data.profile.limits.hidden_neurons) or most)


def _channels_per_number(data: DataSummary, wanted: int) -> int:
    budget = data.channel_budget
    return wanted if budget is None else int(np.clip((budget - data.flags) // max(data.numbers, 1), 1, wanted))


def _static(data: DataSummary, given: Spec) -> dict[str, Any]:
    """Kernels about as long as the run make a neuron's potential nearly a linear function of its input times."""
    # NIR importers that fix the step take it to be 0.1 ms, and the time scale of a table is arbitrary.
    dt_ms = 0.1 if data.profile and "netx" in data.profile.exports else 0.25
    duration_ms = given.duration_ms or K.get("steps", 100) * dt_ms
    scarcity = min(1.0, 400 / data.rows)
    encoder: dict[str, Any] = {"kind": "latency"}
    training = {"noise": 0.0, "jitter_ms": 0.02 * duration_ms, "dropout": K.get("drop", 0.1)}
    if data.kind == "table":
        encoder = {"fields": _channels_per_number(data, K.get("fields", 8 if data.rows > 500 * data.numbers else 4))}
        training = {"noise": K.get("alpha", 0.55) * scarcity, "weight_decay": K.get("wd", 5e-4) * scarcity, "dropout": K.get("tdrop", 0)}
    return {
        "dt_ms": dt_ms,
        "duration_ms": duration_ms,
        "encoder": encoder | {"window_ms": K.get("win", 0.68) * duration_ms},
        "neuron": {"tau_ms": K.get("tau", 0.8) * duration_ms, "tau_refractory_ms": K.get("taur", 1.6) * duration_ms, "absolute_refractory_ms": 0.04 * duration_ms},
        "layers": [{}, {"tau_ms": K.get("tauo", 1.6) * duration_ms}],
        "training": training,
    }


def _streamed(data: DataSummary, given: Spec) -> dict[str, Any]:
    """Hidden neurons with short kernels find local patterns, and outputs with long ones add them up."""
    if data.kind == "spikes":
        dt_ms = given.dt_ms or float(f"{max(data.last_spike_ms, 1e-3) / 200:.1g}")
        span_ms, encoder = max(data.last_spike_ms, 10 * dt_ms), {}
    else:
        dt_ms = given.dt_ms or 1.0
        frame_ms = max(1, round((given.encoder.frame_ms or K.get("spf", 1)) / dt_ms)) * dt_ms
        span_ms, channels = data.frames * frame_ms, _channels_per_number(data, 2 + K.get("levels", 10))
        kind = "level" if channels < 2 else "delta" if channels < 5 else K.get("enc", "delta-level")
        encoder = {"kind": kind, "fields": max(1, channels - 2), "frame_ms": frame_ms, "deltas_per_range": K.get("dpr", 16)}
    tau_ms = max(2 * dt_ms, K.get("stau", 0.08) * span_ms)
    limits = data.profile.limits if data.profile else None
    hidden: dict[str, Any] = {}
    if data.kind == "series" and not (limits and (limits.terminals or (limits.delay_steps or 0) < 64)):
        # A tapped delay line lets a neuron see a stretch of the series, and not only its present.
        reach_ms = min(K.get("reach", 0.5) * span_ms, 1000 * dt_ms)
        hidden = {"terminals_ms": np.linspace(0, reach_ms, K.get("taps", 6)).tolist()}
    duration_ms = span_ms * (1 + K.get("tail", 0.1)) + 2 * tau_ms
    if K.get("clocks"):
        hidden["bias_ms"] = np.linspace(0, duration_ms, K["clocks"], endpoint=False).tolist()
    return {
        "dt_ms": dt_ms,
        "duration_ms": duration_ms,
        "encoder": encoder,
        "neuron": {"tau_ms": tau_ms, "tau_refractory_ms": K.get("staur", 2) * tau_ms, "absolute_refractory_ms": dt_ms},
        "layers": [hidden, {"tau_ms": K.get("stauo", 1) * span_ms}],
        "training": {"noise": K.get("salpha", 0.3), "dropout": K.get("sdrop", 0.05), "jitter_ms": K.get("jit", 0) * tau_ms},
    }


def classifier_spec(data: DataSummary, given: Spec) -> Spec:
    """One hidden layer, and outputs that do not spike unless the readout needs them to."""
    keys = (_static if data.kind in ("table", "images") else _streamed)(data, given)
    hidden, output = keys.pop("layers")
    later_bias = not data.profile or data.profile.limits.bias_rows_after_first_layer != 0
    if given.readout.kind != "peak":
        duration_ms = given.duration_ms or keys["duration_ms"]
        output = {"tau_ms": duration_ms / (2 if given.readout.kind in ("first-spike", "count") else 8)}
    layers = [
        {"size": _hidden_size(data), "bias_ms": [0]} | hidden,
        {"spiking": given.readout.kind != "peak", "bias_ms": [0] * later_bias} | output,
    ]
    return Spec(**keys, layers=layers)


def first_spike_spec(data: DataSummary, given: Spec, tau_share: float) -> Spec:
    """For rules that need desired spikes: the class's output fires early, and the others late.

    The early time must come while the output's potential is still rising, or no weights can put a spike there.
    """
    usual = classifier_spec(data, given.replace(readout={"kind": "first-spike"}))
    duration_ms, static = given.duration_ms or usual.duration_ms or 0.0, data.kind in ("table", "images")
    hidden, output = (layer.replace(tau_ms=tau_share * duration_ms) for layer in usual.layers)
    encoder = usual.encoder.replace(window_ms=0.4 * duration_ms) if static else usual.encoder
    if data.kind == "table":
        encoder = encoder.replace(kind="fields", fields=_channels_per_number(data, 6))
    readout = {"kind": "first-spike", "trains_ms": [[(0.35 if static else 0.7) * duration_ms]] * data.classes}
    return usual.replace(
        layers=[hidden if static else usual.layers[0], output],
        encoder=encoder,
        readout=readout if given.readout.kind in ("peak", "first-spike") else {},
    )
