"""From a float network to the integers of a hardware profile."""

from neurosnn.core.fixed import FixedNetwork
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.hw_models.profile import Profile, TableProfile
from neurosnn.quantization.recursive import recursive_layers
from neurosnn.quantization.suitability import require_fit
from neurosnn.quantization.tables import table_layer


def to_fixed(network: Network, profile: Profile, inputs: Spikes | None = None) -> FixedNetwork:
    """`inputs` show how far the potentials go, which sets the scale of a chip with narrow registers."""
    require_fit(network, profile)
    layers = (
        [table_layer(layer, profile, network.steps, network.dt_ms) for layer in network.layers]
        if isinstance(profile, TableProfile)
        else recursive_layers(network, profile, inputs)
    )
    return FixedNetwork(
        profile=profile, dt_ms=network.dt_ms, steps=network.steps, inputs=network.inputs, layers=tuple(layers)
    )


def as_trained(network: Network, fixed: FixedNetwork) -> Network:
    """The float network whose weights are exactly `fixed`'s, and which quantizes to them again."""
    layers = [
        layer.replace(
            weights=rounded.weights * rounded.weight_step,
            delay_steps=rounded.delay_steps,
            trained_scale={
                "weight_bits": fixed.profile.weight_bits,
                "step_per_threshold": rounded.weight_step / layer.neuron.threshold,
                "weight_shift": getattr(rounded, "weight_shift", None),
            },
        )
        for layer, rounded in zip(network.layers, fixed.layers, strict=True)
    ]
    return network.replace(layers=layers)
