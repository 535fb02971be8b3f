"""Whether a profile can run a network, and the nearest network that it can."""

import math
import operator

import numpy as np

from neurosnn.backends.compiled import engine_class
from neurosnn.core.network import Layer, Network
from neurosnn.core.neuron import Neuron
from neurosnn.errors import NeurosnnError, notices
from neurosnn.hw_models.capacity import Capacity, capacities
from neurosnn.hw_models.catalog import DEFAULT_PROFILE, GENERAL_PROFILE, load_profile
from neurosnn.hw_models.profile import Profile

_TIME_CONSTANT_TOLERANCE = 0.05


def shaped_for(network: Network, profile: Profile) -> Network:
    """With the nearest neurons that the profile runs: a chip has its own reset, time constants and latencies."""
    engine = engine_class(profile)
    layers = [
        layer.replace(neuron=engine.nearest_neuron(profile, network, index))
        for index, layer in enumerate(network.layers)
    ]
    return network.replace(layers=layers)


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


def _differences(network: Network, profile: Profile, index: int) -> list[tuple[str, object, object]]:
    nearest = engine_class(profile).nearest_neuron(profile, network, index)
    return neuron_differences(network.layers[index].neuron, nearest, network.dt_ms)


def _is_left_to_the_chip(layer: Layer, key: str, profile: Profile) -> bool:
    """NIR says nothing of these two, so a network from there takes the chip's. A latency only shifts it in time."""
    is_open = key == "input_latency_steps" or (key == "max_spikes_per_step" and not profile.is_general)
    return layer.neuron.is_stepwise and is_open


def with_chip_timing(network: Network, profile: Profile) -> Network:
    layers = list(network.layers)
    for index, layer in enumerate(layers):
        for key, value, available in _differences(network, profile, index):
            if _is_left_to_the_chip(layer, key, profile):
                notices.warning(
                    "layer %d: %s is %s on %s, and %s in float", index + 1, key, available, profile.name, value
                )
                layers[index] = layers[index].replace(neuron=layers[index].neuron.replace(**{key: available}))
    return network if all(map(operator.is_, layers, network.layers)) else network.replace(layers=layers)


def _layer_problems(network: Network, profile: Profile) -> list[str]:
    problems = []
    for index, layer in enumerate(network.layers):
        found = [
            f"{key} is {value}, and {profile.name} has {available}"
            for key, value, available in _differences(network, profile, index)
            if not _is_left_to_the_chip(layer, key, profile)
        ]
        found += engine_class(profile).unsupported(profile, network, index)
        problems += [f"layer {index + 1}: {problem}" for problem in found]
    return problems


def _neuron_settings(layer: Layer) -> int:
    return np.unique([layer.each("tau_ms"), layer.each("tau_synapse_ms"), layer.each("threshold")], axis=1).shape[1]


def capacity_use(network: Network, profile: Profile) -> list[Capacity]:
    settings = max(_neuron_settings(layer) if layer.by_neuron else 1 for layer in network.layers)
    return capacities(profile, network.inputs, [layer.shape for layer in network.layers], settings)


def default_profile_name(network: Network) -> str:
    """The table profile, unless only the general leaky one runs the network."""
    needs_general = _layer_problems(network, load_profile(DEFAULT_PROFILE))
    has_knots = any(layer.neuron.is_piecewise_linear for layer in network.layers)
    return GENERAL_PROFILE if needs_general and not has_knots else DEFAULT_PROFILE


def _advice(network: Network, profile: Profile) -> str:
    able = [name for name in (DEFAULT_PROFILE, GENERAL_PROFILE) if not _layer_problems(network, load_profile(name))]
    advice = f"\n--hw {able[0]} runs these layers as they are." if able else ""
    if _layer_problems(shaped_for(network, profile), profile):
        return advice
    return f"{advice}\nRetrain with --hw {profile.name}, which gives the network a neuron that it runs."


def require_runnable(network: Network, profile: Profile) -> None:
    """Lists every violation at once. Nothing is converted: a layer moved to another neuron fires differently."""
    problems = _layer_problems(network, profile)
    advice = _advice(network, profile) if problems else ""
    problems += [str(capacity) for capacity in capacity_use(network, profile) if not capacity.fits]
    if problems:
        raise NeurosnnError(f"the network does not fit {profile.name}:\n  " + "\n  ".join(problems) + advice)
