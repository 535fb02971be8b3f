"""Choosing a layer's weight grid."""

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.rounding import round_weights
from neurosnn.core.network import Layer
from neurosnn.hw_models.formats import Signed

_OUTLIER_FACTOR = 8.0
_SEARCHED_WEIGHTS = 50_000
# In thresholds. It keeps the integer threshold in range when every weight is tiny.
_LEAST_STEP = 2.0**-24


def _squared_error(weights: NDArray[np.float64], step: float, allowed: Signed) -> float:
    return float(np.square(round_weights(weights, step, allowed) * step - weights).sum())


def _best_step(weights: NDArray[np.float64], allowed: Signed) -> float:
    """The step with the least squared error. From 8 bits on nothing is clipped, as the gain would be slight."""
    unclipped = max(weights.max() / allowed.highest, weights.min() / allowed.lowest)
    if allowed.bits >= 8:
        return unclipped
    sample = weights[:: 1 + len(weights) // _SEARCHED_WEIGHTS]
    return min(unclipped * np.geomspace(1, 0.02, 60), key=lambda step: _squared_error(sample, step, allowed))


def _trained_step(layer: Layer, allowed: Signed) -> float | None:
    trained = layer.trained_scale
    if trained is None or trained.weight_bits != allowed.bits or trained.column_scales is not None:
        return None
    return trained.step_per_threshold * layer.neuron.threshold


def column_steps(layer: Layer, allowed: Signed) -> NDArray[np.float64]:
    """A step for each column, in proportion to its largest weight."""
    if trained := _trained_step(layer, allowed):
        return np.full(layer.columns, trained)
    largest = np.maximum(np.abs(layer.weights).max(axis=0), layer.neuron.threshold * _LEAST_STEP)
    shares = (layer.weights / largest).ravel()
    if allowed.bits >= 8 or not shares.any():
        return largest / allowed.highest
    return largest * _best_step(shares[shares != 0], allowed)


def weight_step(layer: Layer, allowed: Signed) -> float:
    """The real value of an integer weight of 1. It scales with the weights, so the integers do not."""
    if trained := _trained_step(layer, allowed):
        return trained
    floor = layer.neuron.threshold * _LEAST_STEP
    weights = layer.weights[layer.weights != 0]
    if not len(weights):
        return layer.neuron.threshold / allowed.highest
    step = max(_best_step(weights, allowed), floor)
    is_bulk = np.abs(weights) <= _OUTLIER_FACTOR * np.quantile(np.abs(weights), 0.99, method="lower")
    bulk = weights[is_bulk]
    # A few outliers are clipped rather than allowed to wipe out the rest, unless the rest hardly matters.
    if (
        not is_bulk.all()
        and np.abs(bulk).sum() >= 0.005 * np.abs(weights).sum()
        and _squared_error(bulk, step, allowed) > 0.1 * np.square(bulk).sum()
    ):
        return max(_best_step(bulk, allowed), floor)
    return step
