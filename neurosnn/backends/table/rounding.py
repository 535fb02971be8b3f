"""Quantizing a layer for a lookup-table profile."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.rounding import TIE_BREAK, rounded_fields
from neurosnn.core.fixed import Table, TableLayer
from neurosnn.core.knots import Knots
from neurosnn.core.network import Layer
from neurosnn.core.neuron import Neuron
from neurosnn.hw_models.profile import TableProfile

# With a threshold this large, rounding it and the refractory gain hardly moves a spike.
_FINE_THRESHOLD = 1 << 14
# The share of its peak by which a piecewise-linear kernel may be bent, to give it whole slopes.
_MOST_BENDING = 0.01
# The same for the depth of a refractory kernel. Only the coarse potentials of very narrow weights come near it.
_MOST_GAIN_ERROR = 0.05


def ideal_kernel(neuron: Neuron, steps: int, dt_ms: float) -> NDArray[np.float64]:
    """ε by steps since a spike was due, at every age that a run can reach."""
    return neuron.kernel_by_step(steps + 1, dt_ms)[1 - neuron.input_latency_steps :][:steps]


def _tabulate(ideal: NDArray[np.float64], first_used: int, entries: int) -> Table:
    """Round to a table. If it would be too long, each entry lasts several steps, or its tail is left out, or both.

    The choice with the least squared error wins.
    """
    needed = max(1, len(np.trim_zeros(np.rint(ideal), "b")))
    candidates = []
    for shift in range(max(0, math.ceil(math.log2(needed / entries))) + 1):
        used = np.arange(first_used, min(needed, entries << shift))
        totals = np.bincount(used >> shift, ideal[used], minlength=1)
        table = Table(entries=np.rint(totals / np.bincount(used >> shift, minlength=1).clip(1)), hold_shift=shift)
        candidates.append((np.square(table.at(np.arange(len(ideal))) - ideal)[first_used:].sum(), shift, table))
    return min(candidates)[2]


def _whole_scale(knots: Knots, largest: float, highest: int) -> float | None:
    """The least factor that makes every change a whole number, if the table can then hold the values."""
    changes = np.abs(np.concatenate([knots.slope_change, knots.jump]))
    least = changes[changes > 1e-9 * changes.max()].min()
    factors = np.arange(1, min(highest * least / largest * (1 + 1e-9), 1 << 15) // 1 + 1) / least
    scaled = np.outer(factors, changes)
    whole = factors[np.abs(scaled - np.rint(scaled)).max(axis=1) < 1e-6]
    return float(whole[0]) if len(whole) else None


def _with_whole_slopes(ideal: NDArray[np.float64], knots: Knots, latency_steps: int) -> NDArray[np.float64]:
    """Each straight piece with its slope rounded toward its start, so that its knots stay the only ones."""
    bent, starts = ideal.copy(), (knots.age_steps + latency_steps).tolist()
    for start, end in pairwise([*starts, len(ideal)]):
        if len(piece := ideal[start:end]):
            slope = np.trunc((piece[-1] - piece[0]) / max(len(piece) - 1, 1) * TIE_BREAK)
            centre = (piece[0] + piece[-1] - slope * (len(piece) - 1)) / 2
            bent[start:end] = np.rint(centre) + slope * np.arange(len(piece))
    return bent if np.abs(bent - ideal).max() <= _MOST_BENDING * np.abs(ideal).max() else ideal


def _kernel_table(
    neuron: Neuron, profile: TableProfile, weight_step: float, steps: int, dt_ms: float
) -> tuple[Table, float]:
    """(the table, the entry that stands for ε = 1)."""
    if profile.kernel_table is not None:
        return Table(entries=np.array(profile.kernel_table), hold_shift=profile.hold_shift), max(
            map(abs, profile.kernel_table)
        )
    ideal, highest = ideal_kernel(neuron, steps, dt_ms), profile.table_format.highest
    if not (neuron.is_piecewise_linear and ideal.any()):
        return _tabulate(highest * ideal, neuron.input_latency_steps, profile.table_entries), highest
    knots, largest = neuron.kernel_knots(dt_ms).before(steps), float(np.abs(ideal).max())
    scale = _whole_scale(knots, largest, highest)
    if scale is None:
        scale = highest / largest
        values = _with_whole_slopes(scale * ideal, knots, neuron.input_latency_steps).clip(-highest, highest)
    else:
        # Small entries keep the sums narrow, so they grow only as far as a fine threshold needs.
        while (
            neuron.spiking
            and scale * neuron.threshold / weight_step < _FINE_THRESHOLD
            and 2 * scale * largest <= highest
        ):
            scale *= 2
        values = scale * ideal
    return _tabulate(values, neuron.input_latency_steps, profile.table_entries), scale


def _refractory_table(
    neuron: Neuron, profile: TableProfile, unit: float, steps: int, dt_ms: float
) -> tuple[Table, int]:
    """(the table, its gain)."""
    drop, highest = neuron.drop / unit * TIE_BREAK if neuron.spiking else 0.0, profile.table_format.highest
    if profile.refractory_table is not None:
        gain = round(drop / max(1, *map(abs, profile.refractory_table)))
        return Table(entries=np.array(profile.refractory_table), hold_shift=profile.hold_shift), gain
    ideal, gain = neuron.recovery_by_step(steps, dt_ms) / unit, math.ceil(drop / highest * (1 - 1e-9))
    if gain and neuron.is_piecewise_linear:
        scale = _whole_scale(neuron.recovery_knots(dt_ms), neuron.drop, highest) or math.inf
        exact_gain = 1 / (scale * unit)
        if exact_gain and abs(round(exact_gain) / exact_gain - 1) <= _MOST_GAIN_ERROR and exact_gain < 1 << 35:
            return _tabulate(ideal / exact_gain, 1, profile.table_entries), round(exact_gain)
    return _tabulate(ideal / gain if gain else np.zeros(steps), 1, profile.table_entries), gain


def table_layer(layer: Layer, profile: TableProfile, weight_step: float, steps: int, dt_ms: float) -> TableLayer:
    neuron = layer.neuron
    kernel, scale = _kernel_table(neuron, profile, weight_step, steps, dt_ms)
    unit = weight_step / scale
    refractory, gain = _refractory_table(neuron, profile, unit, steps, dt_ms)
    return TableLayer(
        **rounded_fields(layer, weight_step, profile.weight_format),
        threshold=max(1, round(neuron.threshold / unit * TIE_BREAK)),
        potential_unit=unit,
        kernel=kernel,
        refractory=refractory,
        refractory_gain=gain,
    )
