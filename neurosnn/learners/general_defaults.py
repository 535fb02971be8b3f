"""The default classifier for a general leaky profile, and for a spec with recurrence, convolution or LIF neurons.

It differs from the classifier in defaults.py only by what stands here. docs/learners.md gives the reasons.
"""

from typing import Any

from neurosnn.core.neuron import STEPWISE
from neurosnn.core.spec import Spec
from neurosnn.learners.defaults import DataSummary, classifier_spec, within_limits

_STEPS = 30
# The share of a run in which input comes. The rest lets the last spikes reach the outputs.
_INPUT_SHARE = 0.75
# (membrane, synapse) of the hidden layers and of the last, as shares of the run.
_USUAL_TAUS, _TABLE_TAUS = ((0.3, 0.15), (1.5, 0.3)), ((1.0, 1.0), (2.0, 2.0))
_NEURON = {"kernel": "lif", "on_spike": "subtract", "input_latency_steps": 0, "absolute_refractory_ms": 0}


def uses_lif(data: DataSummary, given: Spec) -> bool:
    """A spec that names a Spike Response Model kernel keeps it, with the defaults that suit it."""
    for keys in (given.neuron, *given.layers):
        has_other_kernel = "kernel" in keys.given() and keys.kernel not in STEPWISE
        if has_other_kernel or ("on_spike" in keys.given() and keys.on_spike in ("add", "replace", "stop")):
            return False
    if data.profile is None:
        return given.needs_general_profile
    return data.profile.is_general


def _short_run(data: DataSummary, usual: Spec, given: Spec) -> dict[str, Any]:
    """For a table, an image or spikes. Kernels last for a good part of the run, so a spike's time acts as a value."""
    if data.is_static:
        duration_ms = given.duration_ms or usual.duration_ms or 0.0
    else:
        dt_ms = float(f"{max(data.last_spike_ms, 1.0) / (_INPUT_SHARE * _STEPS):.2g}")
        duration_ms = given.duration_ms or _STEPS * dt_ms
    is_rate_code = given.encoder.kind in ("linear-rate", "poisson")
    shares = _TABLE_TAUS if data.kind == "table" else _USUAL_TAUS
    return {
        "dt_ms": usual.dt_ms if is_rate_code else duration_ms / _STEPS,
        "duration_ms": duration_ms,
        "layers": [{"tau_ms": tau * duration_ms, "tau_synapse_ms": synapse * duration_ms} for tau, synapse in shares],
    }


def _series(data: DataSummary, usual: Spec, given: Spec) -> dict[str, Any]:
    """Hidden neurons find local patterns, and outputs that hardly leak add them up."""
    dt_ms, duration_ms = given.dt_ms or usual.dt_ms or 1.0, given.duration_ms or usual.duration_ms or 0.0
    tau_ms = usual.neuron.tau_ms
    hidden = {"tau_ms": tau_ms, "tau_synapse_ms": tau_ms / 2, "terminals_ms": usual.layers[0].terminals_ms[::2]}
    return {"layers": [hidden, {"tau_ms": 2 * duration_ms, "tau_synapse_ms": 2 * dt_ms}]}


def lif_spec(data: DataSummary, given: Spec) -> Spec:
    usual = classifier_spec(data, given)
    keys = (_series if data.kind == "series" else _short_run)(data, usual, given)
    hidden, output = keys.pop("layers")
    if given.readout.kind != "peak":
        # Outputs that fire are neurons like the hidden ones.
        output = {name: hidden[name] for name in output}
    size = within_limits(data, max(min(usual.layers[0].size or 0, 128), 2 * data.classes))
    layers = [
        {"size": size, "bias_ms": usual.layers[0].bias_ms} | hidden,
        {"spiking": usual.layers[-1].spiking, "bias_ms": usual.layers[-1].bias_ms} | output,
    ]
    return usual.replace(**keys, neuron=_NEURON, layers=layers)
