"""Quantizing a layer for a lookup-table profile."""

import math

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.rounding import TIE_BREAK, rounded_fields
from neurosnn.core.fixed import Table, TableLayer
from neurosnn.core.network import Layer
from neurosnn.core.neuron import Neuron
from neurosnn.hw_models.profile import TableProfile


def ideal_kernel(neuron: Neuron, steps: int, dt_ms: float) -> NDArray[np.float64]:
    """ε by steps since a spike was due, at every age that a run can reach."""
    return neuron.epsilon((np.arange(steps) + 1 - neuron.input_latency_steps) * dt_ms)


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


def table_layer(layer: Layer, profile: TableProfile, weight_step: float, steps: int, dt_ms: float) -> TableLayer:
    neuron = layer.neuron
    if profile.kernel_table is None:
        peak = profile.table_format.highest
        kernel = _tabulate(peak * ideal_kernel(neuron, steps, dt_ms), neuron.input_latency_steps, profile.table_entries)
    else:
        peak = max(map(abs, profile.kernel_table))
        kernel = Table(entries=np.array(profile.kernel_table), hold_shift=profile.hold_shift)
    unit = weight_step / peak
    drop = neuron.drop / unit * TIE_BREAK if neuron.spiking else 0.0
    if profile.refractory_table is None:
        gain = math.ceil(drop / profile.table_format.highest * (1 - 1e-9))
        ideal = neuron.rho(np.arange(steps) * dt_ms) / unit / gain if gain else np.zeros(steps)
        refractory = _tabulate(ideal, 1, profile.table_entries)
    else:
        gain = round(drop / max(1, *map(abs, profile.refractory_table)))
        refractory = Table(entries=np.array(profile.refractory_table), hold_shift=profile.hold_shift)
    return TableLayer(
        **rounded_fields(layer, weight_step, profile.weight_format),
        threshold=max(1, round(neuron.threshold / unit * TIE_BREAK)),
        potential_unit=unit,
        kernel=kernel,
        refractory=refractory,
        refractory_gain=gain,
    )
