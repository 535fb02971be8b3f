"""Whether a profile can run a network, and the nearest network that it can."""

import math

from neurosnn.core.network import Layered, Network
from neurosnn.core.neuron import Neuron
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.capacity import Capacity, capacities
from neurosnn.hw_models.profile import Profile, RecursiveProfile

_TIME_CONSTANT_TOLERANCE = 0.05


def decay_setting(profile: RecursiveProfile, tau_ms: float, dt_ms: float) -> int:
    """The setting whose time constant is nearest, by ratio."""
    lost = -math.expm1(-dt_ms / tau_ms)
    exact = -math.log2(lost) if profile.decay == "shift" else lost * (1 << profile.decay_bits)
    settings = profile.decay_settings
    nearby = {min(max(value, settings[0]), settings[-1]) for value in (math.floor(exact), math.ceil(exact))}
    return min(nearby, key=lambda setting: abs(math.log(_tau_ms(profile, setting, dt_ms) / tau_ms)))


def _tau_ms(profile: RecursiveProfile, setting: int, dt_ms: float) -> float:
    return -dt_ms / math.log(profile.pole(setting))


def _chip_neuron(neuron: Neuron, profile: RecursiveProfile, network: Network, index: int) -> Neuron:
    def reachable(tau_ms: float) -> float:
        return _tau_ms(profile, decay_setting(profile, tau_ms, network.dt_ms), network.dt_ms)

    neuron = neuron.replace(
        kernel="double-exponential" if neuron.tau_synapse_ms else "alpha",
        tau_ms=reachable(neuron.tau_ms),
        tau_synapse_ms=neuron.tau_synapse_ms and reachable(neuron.tau_synapse_ms),
        input_latency_steps=profile.later_layer_latency_steps if index else profile.first_layer_latency_steps,
    )
    if not neuron.spiking:
        return neuron
    is_output = index == len(network.layers) - 1
    recovery: dict[str, dict[str, object]] = {
        "zero": {"on_spike": "reset"},
        "subtract": {"on_spike": "add", "refractory_gain": 1.0, "tau_refractory_ms": neuron.tau_ms},
        "adapt": {
            "on_spike": "add",
            "refractory_gain": 1.0,
            "tau_refractory_ms": reachable(neuron.tau_refractory_ms),
        },
    }
    return neuron.replace(
        absolute_refractory_ms=0.0,
        max_spikes_per_step=profile.spikes_per_step(is_output),
        **recovery[profile.reset],
    )


def shaped_for(network: Network, profile: Profile) -> Network:
    """With the chip's neuron, time constants and latencies. A table profile runs the neuron as it is."""
    if not isinstance(profile, RecursiveProfile):
        return network
    return network.replace(
        layers=[
            layer.replace(neuron=_chip_neuron(layer.neuron, profile, network, index))
            for index, layer in enumerate(network.layers)
        ]
    )


def _short(value: object) -> object:
    return float(f"{value:.4g}") if isinstance(value, float) else value


def neuron_differences(neuron: Neuron, other: Neuron, dt_ms: float) -> list[tuple[str, object, object]]:
    """(key, this value, the other's), leaving out what rounding explains."""
    found = []
    for key, value in neuron:
        theirs = getattr(other, key)
        close = key.startswith("tau") and value and theirs and abs(math.log(value / theirs)) < _TIME_CONSTANT_TOLERANCE
        idle = (
            key == "absolute_refractory_ms" and neuron.refractory_steps(dt_ms) <= 1 and other.max_spikes_per_step == 1
        )
        if not (value == theirs or close or idle):
            found.append((key, _short(value), _short(theirs)))
    return found


def _neuron_problems(network: Network, profile: Profile) -> list[str]:
    problems = []
    for number, (layer, shaped) in enumerate(zip(network.layers, shaped_for(network, profile).layers, strict=True), 1):
        neuron, differences = layer.neuron, neuron_differences(layer.neuron, shaped.neuron, network.dt_ms)
        if neuron.kernel == "non-leaky":
            problems.append(f"layer {number}: the non-leaky kernel never decays; it runs in float and Brian2 only")
            continue
        if not isinstance(profile, RecursiveProfile):
            if neuron.on_spike in ("reset", "clear"):
                differences.append(("on_spike", neuron.on_spike, "add, replace or stop"))
            if neuron.max_spikes_per_step > 1:
                differences.append(("max_spikes_per_step", neuron.max_spikes_per_step, 1))
        problems += [
            f"layer {number}: {key} is {own}, and {profile.name} has {theirs}" for key, own, theirs in differences
        ]
    return problems


def capacity_use(network: Layered, profile: Profile) -> list[Capacity]:
    return capacities(profile, network.inputs, [layer.shape for layer in network.layers])


def require_fit(network: Network, profile: Profile) -> None:
    """Lists every violation at once. Nothing is converted: a layer moved to another neuron fires differently."""
    problems = _neuron_problems(network, profile)
    advice = ""
    if problems:
        advice = f"\nRetrain with --hw {profile.name}, which gives the network a neuron that it runs."
    problems += [str(capacity) for capacity in capacity_use(network, profile) if not capacity.fits]
    if problems:
        raise NeurosnnError(f"the network does not fit {profile.name}:\n  " + "\n  ".join(problems) + advice)
