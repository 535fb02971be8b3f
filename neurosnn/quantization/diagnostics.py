"""What quantizing did to a model: to its weights, its kernels and its range."""

from typing import Any

import numpy as np

from neurosnn.backends.compiled import integer_engine
from neurosnn.backends.table.rounding import ideal_kernel
from neurosnn.core.fixed import FixedLayer, FixedNetwork, Table
from neurosnn.core.network import Layer
from neurosnn.core.spikes import Spikes
from neurosnn.hw_models.formats import Signed
from neurosnn.model.model import Model
from neurosnn.quantization import ranges
from neurosnn.quantization.suitability import capacity_use

_POTENTIALS_TO_LOOK_AT = 20_000_000


def table_curves(layer: Layer, rounded: FixedLayer, steps: int, dt_ms: float) -> dict[str, tuple[Table, Any, Any]]:
    """For each table in use: (the table, what it stands for by elapsed steps, the real kernel)."""
    neuron = layer.neuron
    ideal = {
        "kernel": ideal_kernel(neuron, steps, dt_ms),
        "refractory": neuron.recovery_by_step(steps, dt_ms) / neuron.threshold,
    }
    return {name: (rounded.tables[name], stored, ideal[name]) for name, stored in rounded.table_values(steps).items()}


def _layer(layer: Layer, rounded: FixedLayer, fixed: FixedNetwork) -> dict[str, Any]:
    found: dict[str, Any] = {
        "weights": layer.weights.size,
        "clipped": int((np.abs(layer.weights / rounded.column_steps - rounded.weights) > 0.500001).sum()),
        "zeroed": int(((layer.weights != 0) & (rounded.weights == 0)).sum()),
        "weight_step": rounded.weight_step,
        "threshold": rounded.threshold,
        "tables": {},
    }
    for name, (table, stored, ideal) in table_curves(layer, rounded, fixed.steps, fixed.dt_ms).items():
        found["tables"][name] = {
            "entries": len(table.entries),
            "hold_steps": 1 << table.hold_shift,
            "largest_error": float(np.abs(stored - ideal).max()),
            "lost_tail": float(np.abs(ideal[table.span_steps :]).sum() / (np.abs(ideal).sum() or 1)),
        }
    return found


def _bits_seen(fixed: FixedNetwork, inputs: Spikes) -> tuple[dict[tuple[int, str], int], int]:
    """(bits by layer and register, samples looked at)."""
    samples = max(1, _POTENTIALS_TO_LOOK_AT // (fixed.steps * sum(fixed.sizes[1:])))
    run = integer_engine(fixed).unnarrowed().run(inputs[:: -(-len(inputs) // samples)], potentials=True)
    seen = {
        (number, register): Signed.holding(trace.min(), trace.max()).bits
        for register, traces in (("potential", run.potentials), ("current", run.currents))
        for number, trace in enumerate(traces or (), 1)
    }
    return seen, len(run)


def findings(model: Model, inputs: Spikes | None = None) -> dict[str, Any]:
    """Table errors are shares of the kernel's peak or of the threshold; a lost tail is a share of the area."""
    fixed, bounds = model.require_fixed(), ranges.prove_ranges(model)
    seen, samples = _bits_seen(fixed, inputs) if inputs is not None and len(inputs) else ({}, 0)
    registers = [
        {
            "layer": bound.layer,
            "register": bound.register,
            "cannot_overflow": bool(bound.safe),
            "bits_needed": bound.bits_needed,
            "bits_available": bound.bits_available,
            "bits_seen": seen.get((bound.layer, bound.register)),
        }
        for bound in bounds
    ]
    engine = integer_engine(fixed)
    return {
        "profile": fixed.profile.name,
        "weight_bits": fixed.profile.weight_bits,
        "layers": [_layer(*pair, fixed) for pair in zip(model.network.layers, fixed.layers, strict=True)],
        "cannot_overflow": all(bound.safe for bound in bounds),
        "proved_for": ranges.assumption(model),
        "registers": registers,
        "samples_seen": samples,
        "layers_that_cannot_fire": [
            index + 1 for index, layer in enumerate(fixed.layers) if layer.neuron.spiking and not engine.can_fire(index)
        ],
        "fit": [vars(capacity) for capacity in capacity_use(model.network, fixed.profile)],
    }


def findings_text(found: dict[str, Any]) -> list[str]:
    lines = []
    for number, layer in enumerate(found["layers"], 1):
        lines.append(
            f"layer {number}: {layer['weights']} weights, {layer['clipped']} clipped, {layer['zeroed']} zeroed"
        )
        lines += [
            f"layer {number}: {name} table of {table['entries']} entries × {table['hold_steps']} step(s), "
            f"error {table['largest_error']:.2%}, lost tail {table['lost_tail']:.2%}"
            for name, table in layer["tables"].items()
        ]
    for number in found["layers_that_cannot_fire"]:
        bits = Signed.holding(0, found["layers"][number - 1]["threshold"]).bits
        lines.append(f"layer {number} can never fire: its threshold alone needs a state of {bits} bits")
    if found["cannot_overflow"]:
        widest = max(found["registers"], key=lambda register: register["bits_needed"])
        widths = f"{widest['bits_needed']} state bits needed, {widest['bits_available']} available"
        return [*lines, f"cannot overflow for {found['proved_for']}: {widths}"]
    for one in found["registers"]:
        if not one["cannot_overflow"]:
            seen = f"; {one['bits_seen']} seen on {found['samples_seen']} samples" if one["bits_seen"] else ""
            lines.append(
                f"layer {one['layer']}: the {one['register']} may overflow: the worst case needs {one['bits_needed']} "
                f"bits, {one['bits_available']} available{seen}"
            )
    return lines
