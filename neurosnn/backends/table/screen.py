"""The proved error bound that lets the table engine skip most exact sums.

The screened kernel runs the neuron's recursion in float32, with coefficients that are all positive. Each computed
potential is therefore Σ X·ideal(k)·(1 + δ) over earlier inputs X of age k, where ideal(k) is the recursion's exact
response and δ gathers the roundings along one path through it: at most three per step (an addition, a decay and a
rescaling) and a few more on the way in and out, each below 2^−24. So, for every input,

    |table(k)·X − computed part| ≤ |X|·error(k),   error(k) = |table(k) − ideal(k)| + δ_max(k)·ideal(k).

The same holds for own spikes, with a state of their own. The kernel adds B·|X| to a state that decays by β each
step, and B is chosen here so that B·β^(k + 1) ≥ error(k) at every age of the run, with β lowered by the three
roundings that this state suffers each step. Underflow loses less than 2^−100 in all, and the limits below leave
half an integer unit for it.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.fixed import TableLayer
from neurosnn.hw_models.formats import Signed

_ROUNDING = 2.0**-24
# With a bound wider than this share of the kernel's area, or of the threshold, summing everything is faster.
_LOOSEST = 0.05


class Screen(NamedTuple):
    decay: float
    synapse_decay: float
    coupling: float
    refractory_decay: float
    drop: float
    input_error_decay: float
    input_error: float
    spike_error_decay: float
    spike_error: float
    surely_quiet: float
    surely_firing: float
    safe_low: float
    safe_high: float


def _single(value: float) -> float:
    return float(np.float32(value))


def _beyond(value: float, direction: float) -> float:
    """A float32 at least half a unit past `value`."""
    return float(np.nextafter(np.float32(value + direction / 2), np.float32(direction * np.inf)))


def _envelope(table: NDArray[np.int64], ideal: NDArray[np.float64]) -> tuple[float, float, float]:
    """(the area under B·β^(k + 1), β, B), for the β that leaves the least. `ideal` has every age that a run reaches."""
    age = np.arange(len(ideal))
    error = np.abs(np.pad(table, (0, len(ideal)))[: len(ideal)] - ideal)
    log_error = np.log(error + np.expm1((3 * age + 16) * _ROUNDING) * np.abs(ideal) + 1e-300)
    candidates = []
    for span in np.geomspace(len(table) / 16 + 1, 8 * len(table) + 8, 20):
        beta = _single(np.exp(-1 / span))
        falloff = (age + 1) * (np.log(beta) + 3 * np.log1p(-_ROUNDING))
        height = 1.001 * float(np.exp(min((log_error - falloff).max(initial=-40), 40))) + 1e-15
        candidates.append((height * float(np.exp(falloff).sum()), beta, height))
    return min(candidates)


@functools.lru_cache(maxsize=64)
def _envelopes(taps: bytes, recovery: bytes, steps: int, latency: int, *coefficients: float) -> tuple[float, ...]:
    """For inputs, and then for own spikes."""
    decay, synapse_decay, coupling, refractory_decay, drop = coefficients
    age = np.arange(steps)
    slow, fast = max(decay, synapse_decay, 1e-300), min(decay, synapse_decay)
    response = coupling * slow**age * np.cumsum((fast / slow) ** age)
    return (
        *_envelope(np.frombuffer(taps, np.int64), response[: steps - latency]),
        *_envelope(np.frombuffer(recovery, np.int64), -drop * refractory_decay ** age[1:]),
    )


def screen_for(layer: TableLayer, state: Signed, steps: int, dt_ms: float) -> Screen | None:
    """None where screening would not pay: a table unlike its kernel, or a state that overflows near the threshold."""
    decay, synapse_decay, coupling, refractory_decay = layer.neuron.propagator(dt_ms)
    taps, recovery = layer.taps(steps), layer.recovery(steps)
    peak, drop = layer.weight_step / layer.potential_unit, layer.neuron.drop / layer.potential_unit
    if not (0 < peak < 1 << 17 and drop < 1 << 53) or 2 * layer.threshold > state.highest:
        return None
    coefficients = tuple(map(_single, (decay, synapse_decay, coupling * peak, refractory_decay, drop)))
    area, *inputs, _, spike_decay, spike_error = _envelopes(
        taps.tobytes(), recovery.tobytes(), steps, layer.neuron.input_latency_steps, *coefficients
    )
    if area > _LOOSEST * np.abs(taps).sum() or spike_error > _LOOSEST * layer.threshold:
        return None
    bounds = (layer.threshold, -1), (layer.threshold, 1), (state.lowest, 1), (state.highest, -1)
    return Screen._make([*coefficients, *inputs, spike_decay, spike_error, *(_beyond(*bound) for bound in bounds)])
