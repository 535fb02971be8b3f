"""From a float network to the integers of a hardware profile."""

from neurosnn.backends.compiled import engine_class
from neurosnn.core.fixed import FixedNetwork
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.hw_models.profile import Profile
from neurosnn.quantization.suitability import require_runnable, with_chip_timing
from neurosnn.quantization.weights import column_steps, weight_step


def to_fixed(network: Network, profile: Profile, inputs: Spikes | None = None) -> FixedNetwork:
    """`inputs` show how far the potentials go, which sets the scale of a chip with narrow registers."""
    require_runnable(network, profile)
    network = with_chip_timing(network, profile)
    choose = column_steps if profile.is_general else weight_step
    weight_steps = [choose(layer, profile.weight_format) for layer in network.layers]
    layers = engine_class(profile).round_layers(profile, network, weight_steps, inputs)
    return FixedNetwork(
        profile=profile, dt_ms=network.dt_ms, steps=network.steps, inputs=network.inputs, layers=tuple(layers)
    )


def as_trained(network: Network, fixed: FixedNetwork) -> Network:
    """The float network whose weights are exactly `fixed`'s, and which quantizes to them again."""
    layers = [
        layer.replace(
            weights=rounded.weights * rounded.column_steps,
            delay_steps=rounded.delay_steps,
            trained_scale={
                "weight_bits": fixed.profile.weight_bits,
                "step_per_threshold": rounded.weight_step / layer.neuron.threshold,
                "weight_shift": getattr(rounded, "weight_shift", None),
                "column_scales": rounded.column_scales,
            },
        )
        for layer, rounded in zip(network.layers, fixed.layers, strict=True)
    ]
    return network.replace(layers=layers)
