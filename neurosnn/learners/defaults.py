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


def classifier_spec(data: DataSummary, given: Spec) -> Spec:
    tau = K.get("tau", 8)
    return Spec(
        dt_ms=K.get("dt", 0.25),
        duration_ms=K.get("dur", 25),
        encoder={"kind": K.get("enc", "mixed"), "fields": K.get("fields", 6), "window_ms": K.get("win", 10), "field_width": K.get("fw"), "least_response": K.get("least", 0.1)},
        neuron={"tau_ms": tau, "tau_refractory_ms": K.get("taur", 35)},
        layers=[{"size": K.get("hidden", 64), "bias_ms": [0]}, {"spiking": False, "bias_ms": [0], "tau_ms": K.get("tauo", tau)}],
    )
