"""The proved error bound that lets the table engine skip most exact sums.

The screened kernel runs the neuron's recursion in float32, with coefficients that are all positive. Each computed
potential is therefore Σ X·ideal(k)·(1 + δ) over earlier inputs X of age k, where ideal(k) is the recursion's exact
response and δ gathers the roundings along one path through it: at most three per step and a few more on the way in and
out, each below 2^−24. So the computed potential differs from the table's sum by at most

    Σ |X|·error(k),   error(k) = |table(k) − ideal(k)| + δ_max(k)·ideal(k).

The kernel bounds this once for each stretch of steps. The latest few stretches, which cover the table, form a window.
A stretch that came m stretches ago causes at most (error + young_error·young_decay^m)·Σ |X|, where that factor lies
above the error at every age that its terms can have, even after the roundings that a fading sum suffers. By the
Cauchy–Schwarz inequality the whole window also causes at most √(Σ error²)·√(Σ X²), as each age has one X. The smaller
of the two counts. A stretch that left the window m stretches ago adds tail_error·tail_decay^m·Σ |X| in the same way.
Own spikes are terms of size 1, with a window of their own.

Underflow loses less than 2^−20 of an integer unit in all, and the least margin leaves half a unit for it.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.fixed import TableLayer
from neurosnn.hw_models.formats import Signed
from neurosnn.kernels.interface import ErrorBound, Screen

_ROUNDING = 2.0**-24
# Covers the few roundings in working out a margin, and in comparing with it.
_SLACK = 1.001
# With a bound wider than this share of the kernel's area, or of the threshold, summing everything is faster.
_LOOSEST = 0.05
# Keeps the quotients finite for a table without any error.
_LEAST_ERROR = 1e-12
# The kernel divides potentials by the coupling, and they must stay far inside float32.
_LEAST_COUPLING = 2.0**-20
# About what a table falls to over its length. Any share gives a true bound, and this one gives a close one.
_FADED = 1e-3


def _single(value: float) -> float:
    return float(np.float32(value))


def _flat_and_young(
    error: NDArray[np.float64], stretches: int, stretch_steps: int, young_decay: float
) -> tuple[float, float]:
    """Rounding errs alike at every age. Holding an entry for several steps errs most where the table is steep."""
    stretches_ago = np.arange(stretches)
    least_age = np.maximum(stretches_ago - 1, 0) * stretch_steps
    largest_from_age = np.maximum.accumulate(np.append(error, _LEAST_ERROR)[::-1])[::-1]
    largest = largest_from_age.take(least_age, mode="clip")
    flat, fading = largest[stretches // 2], young_decay**stretches_ago
    young = ((largest - flat) / fading).max()
    is_closer_on_average = flat + young * fading.mean() < largest[0]
    return (flat, young) if is_closer_on_average else (largest[0], 0.0)


def _bound(table: NDArray[np.int64], ideal: NDArray[np.float64], stretch_steps: int) -> ErrorBound:
    """`ideal` has every age that a run reaches."""
    ages = np.arange(len(ideal))
    error = np.abs(np.pad(table, (0, len(ideal)))[: len(ideal)] - ideal)
    error += np.expm1((3 * ages + 16) * _ROUNDING) * np.abs(ideal)
    stretches = -(-len(table) // stretch_steps) + 1
    young_decay = _FADED ** (1 / stretches)
    flat_error, young_error = _flat_and_young(error, stretches, stretch_steps, young_decay)
    # A term from n stretches before this one is at least n − 1 whole stretches old.
    tail = error[(stretches - 1) * stretch_steps :]
    tail_error = tail.max(initial=_LEAST_ERROR)
    fadings = np.arange(len(tail)) // stretch_steps
    tail_decay = ((tail / tail_error)[fadings > 0] ** (1 / fadings[fadings > 0])).max(initial=0)
    # The window's sums are rounded once for each step of a stretch, and once for each stretch.
    slack = _SLACK + 2 * (stretch_steps + stretches) * _ROUNDING
    return ErrorBound(
        stretches=stretches,
        error=slack * flat_error,
        young_error=slack * young_error,
        young_decay=young_decay * (1 + 8 * _ROUNDING),
        error_norm=slack * (float(np.sqrt(np.square(error).sum())) + _LEAST_ERROR),
        tail_error=slack * tail_error,
        tail_decay=tail_decay * (1 + 8 * _ROUNDING),
    )


def _sum_per_margin(table: NDArray[np.int64], bound: ErrorBound) -> float:
    """By the same two inequalities, the table's sum is at most this many times the window's part of the margin."""
    sizes = np.abs(table, dtype=np.float64)
    return max(sizes.max(initial=0) / bound.error, np.sqrt(np.square(sizes).sum()) / bound.error_norm)


@functools.lru_cache(maxsize=64)
def _input_bound(
    taps: bytes, ages: int, decay: float, synapse_decay: float, coupling: float, stretch_steps: int
) -> ErrorBound:
    age = np.arange(ages)
    slow, fast = max(decay, synapse_decay, 1e-300), min(decay, synapse_decay)
    return _bound(np.frombuffer(taps, np.int64), coupling * slow**age * np.cumsum((fast / slow) ** age), stretch_steps)


@functools.lru_cache(maxsize=64)
def _spike_bound(recovery: bytes, steps: int, refractory_decay: float, drop: float, stretch_steps: int) -> ErrorBound:
    return _bound(np.frombuffer(recovery, np.int64), -drop * refractory_decay ** np.arange(1, steps), stretch_steps)


def screen_for(layer: TableLayer, state: Signed, steps: int, dt_ms: float) -> Screen | None:
    """None where screening would not pay: a table unlike its kernel, or a state that overflows near the threshold."""
    peak, drop = layer.weight_step / layer.potential_unit, layer.neuron.drop / layer.potential_unit
    if not (0 < peak < 1 << 17 and drop < 1 << 53) or 2 * layer.threshold > state.highest:
        return None
    one_step, taps, drop = layer.neuron.propagator(dt_ms), layer.taps(steps), _single(drop)
    decay, synapse_decay = _single(one_step.decay), _single(one_step.synapse_decay)
    coupling, refractory_decay = _single(one_step.coupling * peak), _single(one_step.refractory_decay)
    if coupling < _LEAST_COUPLING:
        return None
    recovery = layer.recovery(steps)
    ages = max(steps - layer.neuron.input_latency_steps, 1)
    # A longer stretch has less to set up, but loosens the bound by its length.
    stretch_steps = 64 if len(taps) > 256 else 32
    inputs = _input_bound(taps.tobytes(), ages, decay, synapse_decay, coupling, stretch_steps)
    spikes = _spike_bound(recovery.tobytes(), steps, refractory_decay, drop, stretch_steps)
    is_loose = inputs.largest_error * len(taps) > _LOOSEST * np.abs(taps).sum()
    if is_loose or spikes.largest_error > _LOOSEST * layer.threshold:
        return None
    return Screen(
        decay=decay,
        synapse_decay=synapse_decay,
        coupling=coupling,
        refractory_decay=refractory_decay,
        drop=drop,
        input_bound=inputs,
        spike_bound=spikes,
        # The kernel holds the threshold less the margin as a float32, which a spike in each step may round again.
        least_margin=0.5 + 4 * (stretch_steps + 4) * _ROUNDING * layer.threshold,
        safe_size=state.highest / _SLACK,
        safe_margin=state.highest / (2 * max(_sum_per_margin(taps, inputs), _sum_per_margin(recovery, spikes), 1)),
        stretch_steps=stretch_steps,
    )
