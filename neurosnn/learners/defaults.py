"""A classifier with exponential kernels, which every learner and chip takes, to suit the data and the hardware.

The constants were chosen by cross-validation inside training rows. docs/learners.md gives the reasons.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosnn.backends.compiled import engine_class
from neurosnn.core.spec import Spec
from neurosnn.hw_models.profile import Limits, Profile

_RATE_CODE_SPIKES = 7
_STATIC_STEPS = 100
# A count of random spikes tells a value only roughly, so it needs a longer run.
_POISSON_STEPS = 400
_RATE_CODE_STEPS_PER_FRAME = 8
_SPIKE_DATA_STEPS = 200
_TERMINALS = 6
# Tables with more rows than this need less regularisation, in proportion.
_SCARCE_ROWS, _SCARCE_ROWS_PER_CLASS = 400, 40
_MANY_CLASSES = 20
_COLUMNS_FOR_ONE_FIELD = 500
_WIDE_COLUMNS, _WIDE_ROWS_PER_COLUMN, _WIDE_WEIGHT_DECAY = 150, 10, 0.005
# A hidden neuron sees no more of a series than this many correlation times, unless that is very few frames.
_CORRELATION_TIMES_SEEN, _LEAST_FRAMES_SEEN = 20, 150


@dataclass(frozen=True)
class DataSummary:
    """What defaults may depend on. It comes from the training rows alone."""

    kind: str
    """table, series, stream, audio, images or spikes."""
    rows: int
    classes: int
    numbers: int
    """Numeric features: columns, channels or pixels. For spikes, the input neurons."""
    flags: int = 0
    """Yes-or-no features: categories and gap flags."""
    frames: int = 1
    """Of a series, or of the window on a stream or audio."""
    correlation_frames: float = math.inf
    """Of a series: after how many frames it is only half like itself."""
    last_spike_ms: float = 0.0
    profile: Profile | None = None
    spikes_per_sample: float = 0.0
    is_camera: bool = False
    """Whether the spikes are an event camera's."""

    @property
    def limits(self) -> Limits:
        return self.profile.limits if self.profile else Limits()

    @property
    def channel_budget(self) -> int | None:
        """The input channels left for the encoder once the bias spike has its own."""
        return None if self.limits.inputs is None else self.limits.inputs - 1

    def rate_code_spikes(self, steps_per_frame: int) -> int:
        """The most in one frame of a rate code. A chip would drop those beyond what it takes in a step."""
        per_step = self.profile and self.profile.input_spike_limit
        return min(_RATE_CODE_SPIKES, (per_step or _RATE_CODE_SPIKES) * steps_per_frame)

    @property
    def is_wide(self) -> bool:
        """Whether a table has too many columns for its rows."""
        return self.numbers >= _WIDE_COLUMNS and self.rows < _WIDE_ROWS_PER_COLUMN * self.numbers

    @property
    def seen_share(self) -> float:
        """Of a series' length: how much a hidden neuron's kernels and delays are fitted to."""
        return min(1.0, max(_LEAST_FRAMES_SEEN, _CORRELATION_TIMES_SEEN * self.correlation_frames) / self.frames)

    @property
    def is_endless(self) -> bool:
        return self.kind in ("stream", "audio")

    @property
    def is_static(self) -> bool:
        return self.kind in ("table", "images")


def within_limits(data: DataSummary, size: int) -> int:
    limits = data.limits
    available = limits.hidden_neurons, limits.neurons_wired_to_inputs, limits.neurons_wired_to_outputs
    return min([size, *(most for most in available if most is not None)])


def _hidden_size(data: DataSummary) -> int:
    wanted = max(data.numbers + data.flags / 3, math.sqrt(data.rows) / 3, data.classes)
    size = {"table": 8 * min(max(math.ceil(wanted), 4), 16), "images": 256}.get(data.kind, 128)
    return within_limits(data, size)


def channels_per_number(data: DataSummary, wanted: int) -> int:
    budget = data.channel_budget
    return wanted if budget is None else min(max((budget - data.flags) // max(data.numbers, 1), 1), wanted)


def _fields(data: DataSummary) -> int:
    """Each field is another weight for every hidden neuron, which takes rows to learn."""
    if data.is_wide or data.numbers >= _COLUMNS_FOR_ONE_FIELD:
        return 1 if data.numbers >= _COLUMNS_FOR_ONE_FIELD else 2
    return 8 if data.rows > 500 * data.numbers else 4


def _table_regularisation(data: DataSummary) -> dict[str, float]:
    scarcity = min(1.0, max(_SCARCE_ROWS, _SCARCE_ROWS_PER_CLASS * data.classes) / data.rows)
    noise, weight_decay = (1.0 if data.classes >= _MANY_CLASSES else 0.55) * scarcity, 5e-4 * scarcity**2
    if data.is_wide:
        # Any labels could be fitted here, so the random starting weights last unless they decay.
        weight_decay = max(weight_decay, _WIDE_WEIGHT_DECAY * min(1.0, data.numbers / data.rows))
    return {"noise": noise, "weight_decay": weight_decay}


def _static(data: DataSummary, given: Spec) -> dict[str, Any]:
    """Kernels about as long as the run make a neuron's potential nearly a linear function of its input times."""
    # NIR importers that fix the step take it to be 0.1 ms, and the time scale of a table is arbitrary.
    dt_ms = 0.1 if data.profile and "netx" in data.profile.exports else 0.25
    is_random = given.encoder.kind == "poisson" and given.encoder.rate_hz is None
    duration_ms = given.duration_ms or (_POISSON_STEPS if is_random else _STATIC_STEPS) * dt_ms
    encoder: dict[str, Any] = {"kind": "latency"}
    training = {"jitter_ms": 0.02 * duration_ms, "dropout": 0.1}
    if data.kind == "table":
        encoder = {"fields": channels_per_number(data, _fields(data))}
        training = _table_regularisation(data)
    shares = {"tau_ms": 0.8, "tau_refractory_ms": 1.6, "absolute_refractory_ms": 0.04}
    return {
        "dt_ms": dt_ms,
        "duration_ms": duration_ms,
        "encoder": encoder | {"window_ms": 0.68 * duration_ms},
        "neuron": {key: share * duration_ms for key, share in shares.items()},
        "layers": [{}, {"tau_ms": 1.6 * duration_ms}],
        "training": training,
    }


def _streamed(data: DataSummary, given: Spec) -> dict[str, Any]:
    """Hidden neurons with short kernels find local patterns, and outputs with long ones add them up."""
    hidden: dict[str, Any] = {}
    on_chip = data.profile is not None and engine_class(data.profile).has_narrow_registers
    if data.kind == "spikes":
        dt_ms = given.dt_ms or float(f"{max(data.last_spike_ms, 1.0) / _SPIKE_DATA_STEPS:.1g}")
        span_ms, encoder = max(data.last_spike_ms, 10 * dt_ms), {}
    else:
        dt_ms = given.dt_ms or 1.0
        is_rate_code = given.encoder.kind in ("linear-rate", "poisson")
        usual_frame_ms = _RATE_CODE_STEPS_PER_FRAME * dt_ms if is_rate_code else 1.0
        frame_ms = max(1, round((given.encoder.frame_ms or usual_frame_ms) / dt_ms)) * dt_ms
        span_ms, channels = data.frames * frame_ms, channels_per_number(data, 12)
        kind = "rate" if channels < 2 else "delta" if channels < 5 else "delta-level"
        encoder = {"kind": kind, "fields": max(1, channels - 2), "frame_ms": frame_ms}
        if kind == "delta":
            encoder["deltas_per_range"] = 40
        if kind == "rate":
            encoder["fields"] = data.rate_code_spikes(round(frame_ms / dt_ms))
        if data.numbers == data.limits.inputs:
            # No input is left for a bias spike, and a rate code needs none.
            hidden["bias_ms"] = []
        if not on_chip:
            # A tapped delay line lets a neuron see a stretch of the series, and not only its present.
            longest_steps = data.limits.delay_steps
            reach_ms = min(data.seen_share * span_ms / 2, math.inf if longest_steps is None else longest_steps * dt_ms)
            terminals = min(_TERMINALS, data.limits.terminals or _TERMINALS, 1 + int(reach_ms / dt_ms))
            hidden["terminals_ms"] = np.linspace(0, reach_ms, terminals).tolist()
    tau_ms = max(2 * dt_ms, 0.08 * data.seen_share * span_ms)
    output: dict[str, Any] = {"tau_ms": max(span_ms, tau_ms)}
    if on_chip:
        # Two slow leaks in a row would need more range than a chip's registers have.
        output |= {"kernel": "double-exponential", "tau_synapse_ms": 2 * dt_ms}
    return {
        "dt_ms": dt_ms,
        "duration_ms": 1.1 * span_ms + 2 * tau_ms,
        "encoder": encoder,
        "neuron": {"tau_ms": tau_ms, "tau_refractory_ms": 2 * tau_ms, "absolute_refractory_ms": dt_ms},
        "layers": [hidden, output],
        "training": {"noise": 0.3, "dropout": 0.05, "weight_decay": 5e-4} | ({"warp": 0.03} if data.is_camera else {}),
    }


def classifier_spec(data: DataSummary, given: Spec) -> Spec:
    """One hidden layer, and outputs that do not spike unless the readout needs them to."""
    keys = (_static if data.is_static else _streamed)(data, given)
    hidden, output = keys.pop("layers")
    if given.readout.kind != "peak":
        duration_ms = given.duration_ms or keys["duration_ms"]
        output = {"tau_ms": duration_ms / (2 if given.readout.kind in ("first-spike", "count") else 8)}
    layers = [
        {"size": _hidden_size(data), "bias_ms": [0]} | hidden,
        {
            "spiking": given.readout.kind != "peak",
            "bias_ms": [] if data.limits.bias_rows_after_first_layer == 0 else [0],
        }
        | output,
    ]
    return Spec(**keys, layers=layers)


def first_spike_spec(data: DataSummary, given: Spec, tau_share: float) -> Spec:
    """For rules that need desired spikes: the class's output fires early, and the others late.

    The early time must come while the output's potential is still rising, or no weights can put a spike there.
    """
    usual = classifier_spec(data, given.replace(readout={"kind": "first-spike"}))
    duration_ms = given.duration_ms or usual.duration_ms or 0.0
    hidden, output = (layer.replace(tau_ms=tau_share * duration_ms) for layer in usual.layers)
    encoder = usual.encoder.replace(window_ms=0.4 * duration_ms) if data.is_static else usual.encoder
    if data.kind == "table":
        encoder = encoder.replace(kind="fields", fields=channels_per_number(data, 6))
    readout = {
        "kind": "first-spike",
        "trains_ms": [[(0.35 if data.is_static else 0.7) * duration_ms]] * data.classes,
    }
    return usual.replace(
        layers=[hidden if data.is_static else usual.layers[0], output],
        encoder=encoder,
        # These rules are here for comparison, and their authors do not disturb the input.
        training={"weight_decay": usual.training.weight_decay},
        readout=readout if given.readout.kind in ("peak", "first-spike") else {},
    )
