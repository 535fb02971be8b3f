"""Whether a profile can run a network, and the nearest network that it can."""

import math

from neurosnn.backends.compiled import engine_class
from neurosnn.core.network import Layered, Network
from neurosnn.core.neuron import Neuron
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.capacity import Capacity, capacities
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


def _neuron_problems(network: Network, profile: Profile) -> list[str]:
    problems = []
    for number, (layer, shaped) in enumerate(zip(network.layers, shaped_for(network, profile).layers, strict=True), 1):
        neuron, differences = layer.neuron, neuron_differences(layer.neuron, shaped.neuron, network.dt_ms)
        if neuron.kernel == "non-leaky":
            problems.append(f"layer {number}: the non-leaky kernel never decays; it runs in float and Brian2 only")
            continue
        for key, value, available in differences + engine_class(profile).unsupported(neuron):
            problems.append(f"layer {number}: {key} is {value}, and {profile.name} has {available}")
    return problems


def capacity_use(network: Layered, profile: Profile) -> list[Capacity]:
    return capacities(profile, network.inputs, [layer.shape for layer in network.layers])


def require_runnable(network: Network, profile: Profile) -> None:
    """Lists every violation at once. Nothing is converted: a layer moved to another neuron fires differently."""
    problems = _neuron_problems(network, profile)
    advice = ""
    if problems:
        advice = f"\nRetrain with --hw {profile.name}, which gives the network a neuron that it runs."
    problems += [str(capacity) for capacity in capacity_use(network, profile) if not capacity.fits]
    if problems:
        raise NeurosnnError(f"the network does not fit {profile.name}:\n  " + "\n  ".join(problems) + advice)
