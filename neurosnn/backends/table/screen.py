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

A refractory table that holds each entry for several steps is a staircase around the smooth decay. The difference, the
ripple, repeats with the hold and fades with the decay. So the kernel keeps one more sum for each step of a hold, and
adds it to the estimate from the stretch after a spike. For those terms, ideal(k) is the staircase. Where
`_ripple_steps` rules that out, the stairs count as error.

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
# The ripple's period must divide a stretch.
_LONGEST_RIPPLE_STEPS = 32


def _single(value: float) -> float:
    return float(np.float32(value))


def _flat_and_young(error: NDArray[np.float64], stretches: int, stretch_steps: int) -> tuple[float, float, float]:
    """(flat error, young error, its decay), in the shape that lies closest above the errors on average.

    Rounding errs alike at every age. A held table errs most where it is steep or, given a ripple, in its first entry.
    """
    least_age = np.maximum(np.arange(stretches) - 1, 0) * stretch_steps
    largest_from_age = np.maximum.accumulate(np.append(error, _LEAST_ERROR)[::-1])[::-1]
    largest = largest_from_age.take(least_age, mode="clip")
    shapes = []
    for young_stretches, decay in ((0, 0.0), (stretches // 2, _FADED ** (1 / stretches)), (min(2, stretches - 1), 0.5)):
        flat, fading = largest[young_stretches], decay ** np.arange(stretches)
        young = ((largest[:young_stretches] - flat) / fading[:young_stretches]).max(initial=0)
        shapes.append((flat + young * fading.mean(), (flat, young, decay)))
    return min(shapes)[1]


def _errors(
    table: NDArray[np.int64], smooth: NDArray[np.float64], ripple: NDArray[np.float64] | float = 0.0
) -> NDArray[np.float64]:
    """By age. `smooth` has every age that a run reaches."""
    ages = np.arange(len(smooth))
    of_table = np.abs(np.pad(table, (0, len(smooth)))[: len(smooth)] - smooth - ripple)
    return of_table + np.expm1((3 * ages + 16) * _ROUNDING) * (np.abs(smooth) + np.abs(ripple))


def _bound(error: NDArray[np.float64], table_steps: int, stretch_steps: int) -> ErrorBound:
    stretches = -(-table_steps // stretch_steps) + 1
    flat_error, young_error, young_decay = _flat_and_young(error, stretches, stretch_steps)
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
    table = np.frombuffer(taps, np.int64)
    smooth = coupling * slow**age * np.cumsum((fast / slow) ** age)
    return _bound(_errors(table, smooth), len(table), stretch_steps)


def _ripple_shares(elapsed_steps: NDArray[np.integer], decay: float, hold_steps: int) -> NDArray[np.float64]:
    """The ripple over the smooth decay. A held entry is the mean of the steps that it stands for."""
    within_hold = decay ** np.arange(hold_steps)
    return within_hold.mean() / within_hold[elapsed_steps % hold_steps] - 1


@functools.lru_cache(maxsize=64)
def _spike_bound(
    recovery: bytes, steps: int, decay: float, drop: float, hold_steps: int, stretch_steps: int
) -> tuple[ErrorBound, float]:
    """(the bound for the spikes of earlier stretches, the largest error of a spike within its own stretch)."""
    table, elapsed_steps = np.frombuffer(recovery, np.int64), np.arange(1, steps)
    smooth = -drop * decay**elapsed_steps
    errors = _errors(table, smooth, smooth * _ripple_shares(elapsed_steps, decay, hold_steps))
    fresh_errors = _errors(table, smooth[:stretch_steps])
    return _bound(errors, len(table), stretch_steps), _SLACK * fresh_errors.max(initial=0)


@functools.lru_cache(maxsize=64)
def _ripples(decay: float, drop: float, hold_steps: int, stretch_steps: int) -> NDArray[np.float32]:
    """By (a spike's step in its stretch, step of the next stretch's first hold), as they stand between the two."""
    steps_to_end = stretch_steps - 1 - np.arange(stretch_steps)[:, None]
    shares = _ripple_shares(steps_to_end + 1 + np.arange(hold_steps), decay, hold_steps)
    return (-drop * decay**steps_to_end * shares).astype(np.float32)


def _ripple_steps(layer: TableLayer, decay: float) -> int:
    """The period of the ripple that the kernel follows, or 1 for none."""
    hold_steps = 1 << layer.refractory.hold_shift
    # A spike that replaces the one before would have to clear its ripple. A steep stair is no small ripple.
    is_followed = layer.neuron.on_spike != "replace" and hold_steps <= _LONGEST_RIPPLE_STEPS and decay**hold_steps > 0.5
    return hold_steps if is_followed else 1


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
    hold_steps = _ripple_steps(layer, refractory_decay)
    spikes, fresh_error = _spike_bound(recovery.tobytes(), steps, refractory_decay, drop, hold_steps, stretch_steps)
    is_loose = inputs.largest_error * len(taps) > _LOOSEST * np.abs(taps).sum()
    if is_loose or max(fresh_error, spikes.largest_error) > _LOOSEST * layer.threshold:
        return None
    return Screen(
        decay=decay,
        synapse_decay=synapse_decay,
        coupling=coupling,
        refractory_decay=refractory_decay,
        drop=drop,
        input_bound=inputs,
        spike_bound=spikes,
        fresh_error=fresh_error,
        ripples=_ripples(refractory_decay, drop, hold_steps, stretch_steps),
        # The kernel holds the threshold less the margin as a float32, which a spike in each step may round again.
        least_margin=0.5 + 4 * (stretch_steps + 4) * _ROUNDING * layer.threshold,
        safe_size=state.highest / _SLACK,
        safe_margin=state.highest / (2 * max(_sum_per_margin(taps, inputs), _sum_per_margin(recovery, spikes), 1)),
        stretch_steps=stretch_steps,
    )
