"""Quantizing a network for a chip that leaks integer states."""

import math
from collections.abc import Sequence

import numpy as np

from neurosnn.backends.floating import FloatEngine
from neurosnn.backends.leaky.neuron import decay_setting
from neurosnn.backends.rounding import TIE_BREAK, rounded_fields
from neurosnn.core.fixed import LeakyLayer
from neurosnn.core.network import Layer, Network
from neurosnn.core.spikes import Spikes
from neurosnn.hw_models.profile import LeakyProfile

_THRESHOLDS_OF_RANGE_WITHOUT_DATA = 8.0
# Training on the integer engine goes on growing the potentials, and new data goes further than old.
_HEADROOM = 3.0
_RECORDED_POTENTIALS = 4_000_000


def _reaches(network: Network, inputs: Spikes | None) -> list[float]:
    """The real potential that each layer's register should hold."""
    thresholds = [layer.neuron.threshold for layer in network.layers]
    if inputs is None or not len(inputs):
        return [_THRESHOLDS_OF_RANGE_WITHOUT_DATA * threshold for threshold in thresholds]
    samples = max(1, _RECORDED_POTENTIALS // (network.steps * sum(network.sizes[1:])))
    run = FloatEngine(network).run(inputs[:: -(-len(inputs) // samples)], potentials=True, threads=1)
    seen = (np.abs(trace).max() for trace in run.potentials or ())
    return [_HEADROOM * max(pair) for pair in zip(seen, thresholds, strict=True)]


def _steps_per_unit(layer: Layer, profile: LeakyProfile, dt_ms: float) -> float:
    """The potential unit, in weight steps, when weights are not shifted.

    A real weight w first moves the potential by w·ε(dt). On the chip that first move is the shifted integer
    weight, or that after one decay.
    """
    first_move = float(layer.neuron.epsilon(dt_ms))
    if profile.current_order == "add-then-decay":
        return first_move / profile.pole(decay_setting(profile, 1 / layer.neuron.synapse_rate, dt_ms))
    return first_move


def _scale(layer: Layer, profile: LeakyProfile, step: float, dt_ms: float, reach: float) -> tuple[float, int]:
    """(weight step, shift): the largest shift at which `reach` fits, as small states round badly."""
    lowest, highest = profile.weight_shift_range
    trained = layer.trained_scale
    if trained and trained.weight_bits == profile.weight_bits and trained.weight_shift in range(lowest, highest + 1):
        return step, trained.weight_shift or 0
    per_unit = _steps_per_unit(layer, profile, dt_ms)
    # The current is roughly the potential over the membrane's time constant in steps.
    current_reach = reach * min(1.0, math.e * dt_ms / layer.neuron.tau_ms)
    finest_unit = max(reach / profile.highest_threshold, current_reach / profile.current_range[1])
    shift = min(max(math.floor(math.log2(step * per_unit / finest_unit)), lowest), highest)
    return max(step, finest_unit * 2**shift / per_unit), shift


def leaky_layers(
    network: Network, profile: LeakyProfile, weight_steps: Sequence[float], inputs: Spikes | None
) -> list[LeakyLayer]:
    dt_ms, steps, shifts = network.dt_ms, [], []
    for layer, finest_step, reach in zip(network.layers, weight_steps, _reaches(network, inputs), strict=True):
        step, shift = _scale(layer, profile, finest_step, dt_ms, reach)
        steps.append(step)
        shifts.append(shift)
    # Xylo keeps all weights between hidden layers in one matrix, with one shift.
    for index in range(1, len(shifts) - 1):
        shifts[index] = min(shifts[1:-1])
    layers = []
    for layer, step, shift in zip(network.layers, steps, shifts, strict=True):
        neuron, grain = layer.neuron, 1 << profile.threshold_shift
        unit = step * _steps_per_unit(layer, profile, dt_ms) / 2**shift
        threshold = max(1, round(neuron.threshold / unit / grain * TIE_BREAK)) * grain
        adaptation = decay_setting(profile, neuron.tau_refractory_ms, dt_ms)
        layers.append(
            LeakyLayer(
                **rounded_fields(layer, step, profile.weight_format),
                threshold=threshold if neuron.spiking else profile.highest_threshold,
                potential_unit=unit,
                weight_shift=shift,
                current_decay=decay_setting(profile, 1 / neuron.synapse_rate, dt_ms),
                potential_decay=decay_setting(profile, neuron.tau_ms, dt_ms),
                adaptation_decay=adaptation if profile.adapts else None,
            )
        )
    return layers
