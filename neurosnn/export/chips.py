"""The check that a chip's file format is asked of a model quantized for that chip."""

from neurosnn.backends.leaky.engine import LeakyEngine
from neurosnn.core.fixed import FixedNetwork, LeakyLayer
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.catalog import load_profile
from neurosnn.model.model import Model

# What a user's profile may change while its arithmetic stays that of the chip.
_FREE_KEYS = {"name", "description", "weight_bits", "exports", "limits", "energy"}


def chip_layers(
    model: Model, format: str, chip: str, longest_delay_steps: int
) -> tuple[FixedNetwork, list[LeakyLayer]]:
    fixed = model.require_fixed()
    arithmetic = load_profile(chip).model_dump(exclude=_FREE_KEYS)
    if fixed.profile.model_dump(exclude=_FREE_KEYS) != arithmetic:
        raise NeurosnnError(
            f"format: {format} needs the arithmetic of {chip}, and this model is quantized for {fixed.profile.name}; "
            f"retrain with --hw {chip}"
        )
    require_plain_wiring(model, format, longest_delay_steps)
    return fixed, list(LeakyEngine(fixed).layers)


def require_plain_wiring(model: Model, format: str, longest_delay_steps: int) -> None:
    for number, layer in enumerate(model.network.layers, 1):
        shape = layer.shape
        if shape.terminals > 1:
            raise NeurosnnError(f"layer {number}: terminals: {shape.terminals} needed, 1 available in {format}")
        if shape.bias_rows and number > 1:
            raise NeurosnnError(f"layer {number}: bias_ms: in {format}, bias spikes reach only the first layer")
        if shape.longest_delay_steps > longest_delay_steps:
            raise NeurosnnError(
                f"layer {number}: delay_steps: {shape.longest_delay_steps} needed, "
                f"{longest_delay_steps} available in {format}"
            )
