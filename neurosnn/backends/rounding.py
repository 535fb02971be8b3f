"""What rounding a layer is like on every integer engine."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.network import Layer, WiredLayer
from neurosnn.hw_models.formats import Signed

TIE_BREAK = 1 + 1e-12
"""A factor that keeps an exact half from going either way with the last bit of a stored scale."""


Steps = float | NDArray[np.float64]
"""The real value of an integer weight of 1: for a layer, or by column."""


def round_weights(weights: NDArray[np.float64], step: Steps, allowed: Signed) -> NDArray[np.float64]:
    return np.clip(np.rint(weights * (1 / step)), allowed.lowest, allowed.highest)


def rounded_fields(
    layer: Layer, step: float, allowed: Signed, column_scales: NDArray[np.float64] | None = None
) -> dict[str, Any]:
    """What a fixed layer has on every engine."""
    return {name: getattr(layer, name) for name in WiredLayer.model_fields} | {
        "weights": round_weights(layer.weights, step if column_scales is None else step * column_scales, allowed),
        "weight_step": step,
        "column_scales": column_scales,
    }
