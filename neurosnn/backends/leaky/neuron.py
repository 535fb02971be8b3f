"""The float neuron that a leaky profile's arithmetic stands for."""

import math

from neurosnn.core.network import Network
from neurosnn.core.neuron import Neuron
from neurosnn.hw_models.profile import LeakyProfile


def decay_setting(profile: LeakyProfile, tau_ms: float, dt_ms: float) -> int:
    """The setting whose time constant is nearest, by ratio."""
    lost = -math.expm1(-dt_ms / tau_ms)
    exact = -math.log2(lost) if profile.decay == "shift" else lost * (1 << profile.decay_bits)
    settings = profile.decay_settings
    nearby = {min(max(value, settings[0]), settings[-1]) for value in (math.floor(exact), math.ceil(exact))}
    return min(nearby, key=lambda setting: abs(math.log(_tau_ms(profile, setting, dt_ms) / tau_ms)))


def _tau_ms(profile: LeakyProfile, setting: int, dt_ms: float) -> float:
    return -dt_ms / math.log(profile.pole(setting))


def chip_neuron(profile: LeakyProfile, network: Network, index: int) -> Neuron:
    def reachable(tau_ms: float) -> float:
        return _tau_ms(profile, decay_setting(profile, tau_ms, network.dt_ms), network.dt_ms)

    neuron = network.layers[index].neuron
    neuron = neuron.replace(
        kernel="double-exponential" if neuron.tau_synapse_ms else "alpha",
        knots=None,
        refractory_shape=None,
        tau_ms=reachable(neuron.rise_ms),
        tau_synapse_ms=neuron.tau_synapse_ms and reachable(neuron.tau_synapse_ms),
        input_latency_steps=profile.later_layer_latency_steps if index else profile.first_layer_latency_steps,
    )
    if not neuron.spiking:
        return neuron
    if profile.on_spike == "add":
        # A threshold that was subtracted from the potential leaks away with it.
        recovery_ms = reachable(neuron.tau_refractory_ms) if profile.adapts else neuron.tau_ms
        neuron = neuron.replace(refractory_gain=1.0, tau_refractory_ms=recovery_ms)
    return neuron.replace(
        on_spike=profile.on_spike,
        absolute_refractory_ms=0.0,
        max_spikes_per_step=profile.spikes_per_step(is_output=index == len(network.layers) - 1),
    )
