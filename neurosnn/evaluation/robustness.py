"""How much accuracy is left on analogue or faulty hardware."""

from dataclasses import dataclass

import numpy as np

from neurosnn.core.faults import Faults
from neurosnn.core.fixed import FixedNetwork
from neurosnn.core.network import Layer
from neurosnn.errors import NeurosnnError, quiet
from neurosnn.evaluation.comparison import Comparison
from neurosnn.hw_models.catalog import load_profile
from neurosnn.quantization import as_trained, to_fixed
from neurosnn.support import progress

_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4)
LEVELS = {
    "weight_mismatch": _SHARES,
    "threshold_mismatch": _SHARES,
    "dead_neurons": _SHARES,
    "flipped_bits": (0.001, 0.003, 0.01, 0.03, 0.1),
}
CHIPS = 8
"""Random draws of each fault at each level."""
# Narrower weights would round a mismatch away.
_LEAST_MISMATCH_BITS = 8


@dataclass(frozen=True)
class FaultLevel:
    fault: str
    level: float
    accuracy: float
    """The mean over the chips."""
    lowest: float
    highest: float


def _spoiled(layer: Layer, faults: Faults, rng: np.random.Generator, *, is_hidden: bool) -> Layer:
    gains = faults.neuron_gains(layer.columns, rng) if is_hidden else np.ones(layer.columns)
    by_neuron = dict(layer.by_neuron)
    for name in ("bias", "potential_bias", "reset_potential"):
        if layer.each(name).any():
            by_neuron[name] = layer.each(name) * gains.repeat(layer.positions)
    weights = faults.mismatched(layer.weights, rng) * gains
    return layer.replace(weights=weights, by_neuron=by_neuron, signs=0 * layer.signs, trained_scale=None)


def faulty_chip(comparison: Comparison, faults: Faults, rng: np.random.Generator) -> FixedNetwork:
    """One random draw. The weights are rounded anew after a mismatch, so that no large one is clipped."""
    fixed = comparison.model.require_fixed()
    if faults.replace(flipped_bits=0).has_faults:
        network, last = as_trained(comparison.model.network, fixed), len(fixed.layers) - 1
        layers = [_spoiled(layer, faults, rng, is_hidden=index < last) for index, layer in enumerate(network.layers)]
        bits = max(fixed.profile.weight_bits, min(_LEAST_MISMATCH_BITS, fixed.profile.max_weight_bits))
        fixed = to_fixed(
            network.replace(layers=layers), load_profile(fixed.profile, weight_bits=bits), comparison.inputs
        )
    return fixed.replace(
        layers=[
            layer.replace(weights=faults.flipped(layer.weights, fixed.profile.weight_format, rng))
            for layer in fixed.layers
        ]
    )


def sweep_faults(comparison: Comparison, seed: int = 0) -> list[FaultLevel]:
    """Each fault on its own, on the integer engine, from a level of 0."""
    sound = comparison.accuracy_of(comparison.answers["fixed"]) if "fixed" in comparison.answers else None
    if sound is None:
        raise NeurosnnError("faults: the sweep needs a classifier that a profile runs, and data with labels")
    found = []
    with quiet(), progress.bar("faults", CHIPS * sum(map(len, LEVELS.values())), "chip") as bar:
        for number, (fault, levels) in enumerate(LEVELS.items()):
            found.append(FaultLevel(fault, 0.0, sound, sound, sound))
            for level in levels:
                # A chip has the same draw at every level, which keeps the curves smooth.
                rngs = (np.random.default_rng([seed, number, chip]) for chip in range(CHIPS))
                chips = (faulty_chip(comparison, Faults(**{fault: level}), rng) for rng in rngs)
                accuracies = [comparison.accuracy_of(comparison.answers_on(chip)) or 0.0 for chip in chips]
                found.append(FaultLevel(fault, level, float(np.mean(accuracies)), min(accuracies), max(accuracies)))
                bar.update(CHIPS)
    return found
