"""The float neuron that a leaky profile's arithmetic stands for."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.network import Network
from neurosnn.core.neuron import Neuron
from neurosnn.hw_models.profile import LeakyProfile

# Two time constants are as good as equal if what they leave of a state differs by less than this share of it.
_SLIGHT_DIFFERENCE = 0.02


@lru_cache(maxsize=4096)
def decay_setting(profile: LeakyProfile, tau_ms: float, dt_ms: float) -> int:
    """The setting whose time constant is nearest, by ratio."""
    lost = -math.expm1(-dt_ms / tau_ms)
    if profile.is_general:
        return round(lost * (1 << profile.decay_bits))
    exact = -math.log2(lost) if profile.decay == "shift" else lost * (1 << profile.decay_bits)
    settings = profile.decay_settings
    nearby = {min(max(value, settings[0]), settings[-1]) for value in (math.floor(exact), math.ceil(exact))}
    return min(nearby, key=lambda setting: abs(math.log(_tau_ms(profile, setting, dt_ms) / tau_ms)))


def decay_settings(profile: LeakyProfile, kept: NDArray[np.float64]) -> NDArray[np.int32]:
    """For each share of a state that one step keeps."""
    if profile.is_general:
        return np.rint((1 - kept) * (1 << profile.decay_bits)).astype(np.int32)
    distinct, which = np.unique(kept.clip(1e-12, 1 - 1e-12), return_inverse=True)
    return np.array([decay_setting(profile, -1 / math.log(share), 1.0) for share in distinct], np.int32)[which]


def is_reachable(profile: LeakyProfile, kept: NDArray[np.float64], steps: int) -> NDArray[np.bool_]:
    """Whether the nearest setting acts alike over one time constant, or over the run if that is shorter."""
    nearest = np.array([profile.pole(setting) for setting in decay_settings(profile, kept).tolist()])
    span_steps = np.minimum(1 / np.maximum(1 - kept, 1e-12), steps)
    return np.abs(nearest**span_steps - kept**span_steps) < _SLIGHT_DIFFERENCE


def _tau_ms(profile: LeakyProfile, setting: int, dt_ms: float) -> float:
    kept = min(max(profile.pole(setting), 1e-9), 1 - 1e-6)
    return min(max(-dt_ms / math.log(kept), 1e-6), 1e9)


def _with_exponential_kernel(neuron: Neuron) -> Neuron:
    if not neuron.is_piecewise_linear:
        return neuron
    return neuron.replace(kernel="alpha", knots=None, refractory_shape=None, tau_ms=neuron.rise_ms)


def chip_neuron(profile: LeakyProfile, network: Network, index: int) -> Neuron:
    neuron, dt_ms = _with_exponential_kernel(network.layers[index].neuron), network.dt_ms
    most_spikes = profile.spikes_per_step(is_output=index == len(network.layers) - 1)
    keeps_near_ones = profile.is_general or neuron.is_stepwise

    def reachable(tau_ms: float) -> float:
        if keeps_near_ones and is_reachable(profile, np.exp([-dt_ms / tau_ms]), network.steps).all():
            return tau_ms
        return _tau_ms(profile, decay_setting(profile, tau_ms, dt_ms), dt_ms)

    neuron = neuron.replace(
        tau_ms=reachable(neuron.tau_ms), tau_synapse_ms=neuron.tau_synapse_ms and reachable(neuron.tau_synapse_ms)
    )
    if profile.is_general:
        return neuron.replace(max_spikes_per_step=min(neuron.max_spikes_per_step, most_spikes))
    neuron = neuron.replace(
        input_latency_steps=profile.later_layer_latency_steps if index else profile.first_layer_latency_steps
    )
    if not neuron.spiking:
        return neuron
    on_spike: str = profile.on_spike
    if neuron.is_stepwise and profile.reset == "subtract":
        on_spike = "subtract"
    elif profile.on_spike == "add":
        # A threshold that was subtracted from the potential leaks away with it.
        recovery_ms = reachable(neuron.tau_refractory_ms) if profile.adapts else neuron.tau_ms
        neuron = neuron.replace(refractory_gain=1.0, tau_refractory_ms=recovery_ms)
    return neuron.replace(on_spike=on_spike, absolute_refractory_ms=0.0, max_spikes_per_step=most_spikes)
