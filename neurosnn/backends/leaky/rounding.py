"""Quantizing a network for a chip that leaks integer states."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.floating import FloatEngine
from neurosnn.backends.leaky.neuron import decay_setting, decay_settings
from neurosnn.backends.leaky.runner import MOST_IN_ONE_STEP
from neurosnn.backends.rounding import TIE_BREAK, Steps, rounded_fields
from neurosnn.core.fixed import LeakyLayer
from neurosnn.core.network import Layer, Network
from neurosnn.core.spikes import Spikes
from neurosnn.hw_models.profile import HIGHEST_GAIN, LeakyProfile

_THRESHOLDS_OF_RANGE_WITHOUT_DATA = 8.0
# Training on the integer engine goes on growing the potentials, and new data goes further than old.
_HEADROOM = 3.0
_RECORDED_POTENTIALS = 4_000_000
_LIKELY_SHARE_OF_SOURCES = 1 / 16
_FINE_GAIN = 64
_FINE_THRESHOLD = 1024


def _reach_without_data(layer: Layer) -> float:
    return _THRESHOLDS_OF_RANGE_WITHOUT_DATA * float(layer.each("threshold").max())


def _seen_reaches(network: Network, inputs: Spikes | None) -> Sequence[float | None]:
    """The real potential that each layer's register should hold, if there is data to show that."""
    thresholds = [float(layer.each("threshold").max()) for layer in network.layers]
    if inputs is None or not len(inputs):
        return [None] * len(thresholds)
    samples = max(1, _RECORDED_POTENTIALS // (network.steps * sum(network.sizes[1:])))
    run = FloatEngine(network).run(inputs[:: -(-len(inputs) // samples)], potentials=True, threads=1)
    seen = (np.abs(trace).max() for trace in run.potentials or ())
    return [_HEADROOM * max(pair) for pair in zip(seen, thresholds, strict=True)]


def _first_moves(layer: Layer, profile: LeakyProfile, dt_ms: float) -> NDArray[np.float64]:
    """By column: what a real weight of 1 must add to the chip's current, as a real potential.

    A real weight w first moves the potential by w·ε(dt). On the chip that first move is the integer weight times its
    factor, or that after one decay.
    """
    one_step = layer.one_step(dt_ms)
    moves = one_step.coupling
    if profile.current_order == "add-then-decay":
        moves = moves / [profile.pole(setting) for setting in decay_settings(profile, one_step.synapse_decay).tolist()]
    return moves[:: layer.positions]


@dataclass(frozen=True)
class _Scale:
    step: float
    """Of the weights in the column with the largest first move, where its gain is 1."""
    shift: int = 0
    gains: NDArray[np.float64] | None = None


def _chip_scale(layer: Layer, profile: LeakyProfile, step: float, dt_ms: float, reach: float) -> _Scale:
    """With the largest shift at which `reach` fits, as small states round badly."""
    (lowest, highest), moves = profile.weight_shift_range, _first_moves(layer, profile, dt_ms)
    if (trained := layer.trained_scale) and trained.weight_bits == profile.weight_bits:
        scales = 1 if trained.column_scales is None else trained.column_scales
        if trained.weight_shift in range(lowest, highest + 1) and np.allclose(scales, moves.max() / moves):
            return _Scale(trained.step_per_threshold * layer.neuron.threshold, trained.weight_shift or 0)
    per_unit = float(moves.max())
    # The current is roughly the potential over the membrane's time constant in steps.
    current_reach = reach * min(1.0, math.e * dt_ms / layer.neuron.tau_ms)
    finest_unit = max(reach / profile.highest_threshold, current_reach / profile.current_range[1])
    shift = min(max(math.floor(math.log2(step * per_unit / finest_unit)), lowest), highest)
    return _Scale(max(step, finest_unit * 2**shift / per_unit), shift)


def _trained_gains(layer: Layer, profile: LeakyProfile, moves: NDArray[np.float64]) -> _Scale | None:
    trained = layer.trained_scale
    if trained is None or trained.column_scales is None or trained.weight_bits != profile.weight_bits:
        return None
    gains = trained.column_scales * moves / moves.max()
    if trained.weight_shift != 0 or np.abs(gains - np.rint(gains).clip(1, HIGHEST_GAIN)).max() > 1e-6:
        return None
    return _Scale(trained.step_per_threshold * layer.neuron.threshold, gains=np.rint(gains))


def _general_scale(
    network: Network, index: int, profile: LeakyProfile, steps: Steps, seen_reach: float | None
) -> _Scale:
    """The potential's unit lets the range proof hold, unless that would be too coarse for the leaks or the gains."""
    layer, dt_ms = network.layers[index], network.dt_ms
    moves, one_step = _first_moves(layer, profile, dt_ms), layer.one_step(dt_ms)
    if trained := _trained_gains(layer, profile, moves):
        return trained
    leak_steps = math.prod(
        1 / max(1 - kept.max(), 1 / network.steps) for kept in (one_step.decay, one_step.synapse_decay)
    )
    most_spikes = network.layers[index - 1].neuron.max_spikes_per_step if index else profile.input_spikes_per_step
    at_once = (np.abs(layer.weights).sum(axis=0) * moves).max() * (layer.pooling.area if layer.pooling else 1)
    most_at_once = at_once * max(most_spikes, layer.neuron.max_spikes_per_step * layer.recurrent)
    steady = np.abs(layer.each("bias")).max() * moves.max() + np.abs(layer.each("potential_bias")).max()
    held = max(layer.each("threshold").max() * layer.neuron.spiking, np.abs(layer.each("reset_potential")).max())
    held *= max(_THRESHOLDS_OF_RANGE_WITHOUT_DATA, 2 * layer.neuron.drop_in_thresholds)
    reach = seen_reach or (_LIKELY_SHARE_OF_SOURCES * at_once + steady) * leak_steps
    highest, largest_move = min(profile.highest_threshold, profile.current_range[1]), float((steps * moves).max())

    proved_unit = 1.1 * ((most_at_once + steady) * leak_steps + held) / highest
    fine_unit = largest_move / _FINE_GAIN
    if layer.neuron.spiking:
        # Each step's rounding errs by up to one unit, and those errors add up for as long as the leaks take.
        fine_unit = min(fine_unit, layer.each("threshold").min() / (_FINE_THRESHOLD * leak_steps))
    least_unit = max(max(reach, held, steady) / highest, 2 * most_at_once / MOST_IN_ONE_STEP)
    unit = max(min(proved_unit, fine_unit), least_unit, largest_move / HIGHEST_GAIN)
    if unit < largest_move:
        unit = largest_move / math.floor(largest_move / unit)
    return _Scale(unit / moves.max(), gains=np.ceil(steps * moves / unit / TIE_BREAK).clip(1, HIGHEST_GAIN))


def _whole_values(layer: Layer, profile: LeakyProfile, unit: float, dt_ms: float) -> dict[str, NDArray[Any]]:
    """By neuron."""
    neuron, one_step, grain = layer.neuron, layer.one_step(dt_ms), 1 << profile.threshold_shift
    threshold = np.rint(layer.each("threshold") / unit / grain * TIE_BREAK).clip(1) * grain
    values = {
        "threshold": threshold if neuron.spiking else np.full(layer.size, profile.highest_threshold),
        "current_decay": decay_settings(profile, one_step.synapse_decay),
        "potential_decay": decay_settings(profile, one_step.decay),
    }
    if not profile.is_general:
        return values
    bias, potential_bias = layer.each("bias") * one_step.coupling, layer.each("potential_bias")
    if not neuron.has_current:
        bias, potential_bias = bias + potential_bias, 0 * potential_bias
    real = {"bias": bias, "potential_bias": potential_bias, "reset_potential": layer.each("reset_potential")}
    if neuron.spiking and neuron.drop_in_thresholds != 1:
        real["drop"] = neuron.drop_in_thresholds * layer.each("threshold")
    return values | {name: np.rint(by_neuron / unit) for name, by_neuron in real.items()}


def _leaky_layer(layer: Layer, profile: LeakyProfile, scale: _Scale, dt_ms: float) -> LeakyLayer:
    moves = _first_moves(layer, profile, dt_ms)
    unit = scale.step * float(moves.max()) / 2**scale.shift
    column_scales = moves.max() / moves * (1 if scale.gains is None else scale.gains)
    has_scales = scale.gains is not None or np.ptp(moves) > 0
    values = _whole_values(layer, profile, unit, dt_ms)
    has_excess = layer.neuron.has_refractory_kernel if profile.is_general else profile.adapts
    return LeakyLayer(
        **rounded_fields(layer, scale.step, profile.weight_format, column_scales if has_scales else None),
        **{name: int(np.sort(by_neuron)[layer.size // 2]) for name, by_neuron in values.items()},
        by_neuron={name: by_neuron for name, by_neuron in values.items() if np.ptp(by_neuron)},
        potential_unit=unit,
        weight_shift=scale.shift,
        gains=scale.gains,
        adaptation_decay=decay_setting(profile, layer.neuron.tau_refractory_ms, dt_ms) if has_excess else None,
    )


def leaky_layers(
    network: Network, profile: LeakyProfile, weight_steps: Sequence[Steps], inputs: Spikes | None
) -> list[LeakyLayer]:
    layers, reaches, dt_ms = network.layers, _seen_reaches(network, inputs), network.dt_ms
    if profile.is_general:
        pairs = enumerate(zip(weight_steps, reaches, strict=True))
        scales = [_general_scale(network, index, profile, *pair) for index, pair in pairs]
    else:
        scales = [
            _chip_scale(layer, profile, float(step), dt_ms, reach or _reach_without_data(layer))
            for layer, step, reach in zip(layers, weight_steps, reaches, strict=True)
        ]
        # Xylo keeps all weights between hidden neurons in one matrix, with one shift.
        sharing = range(0 if layers[0].recurrent else 1, len(layers) - 1)
        for index in sharing:
            scales[index] = replace(scales[index], shift=min(scales[other].shift for other in sharing))
    return [_leaky_layer(layer, profile, scale, dt_ms) for layer, scale in zip(layers, scales, strict=True)]
