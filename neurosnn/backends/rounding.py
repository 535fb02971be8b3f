"""What rounding a layer is like on every integer engine."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.network import Layer
from neurosnn.hw_models.formats import Signed

TIE_BREAK = 1 + 1e-12
"""A factor that keeps an exact half from going either way with the last bit of a stored scale."""


def round_weights(weights: NDArray[np.float64], step: float, allowed: Signed) -> NDArray[np.float64]:
    return np.clip(np.rint(weights * (1 / step)), allowed.lowest, allowed.highest)


def rounded_fields(layer: Layer, step: float, allowed: Signed) -> dict[str, Any]:
    """What a fixed layer has on every engine."""
    return {
        "neuron": layer.neuron,
        "sources": layer.sources,
        "delay_steps": layer.delay_steps,
        "weights": round_weights(layer.weights, step, allowed),
        "weight_step": step,
    }
