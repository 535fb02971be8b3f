"""The proved error bound that lets the table engine skip most exact sums.

The screened kernel runs the neuron's recursion in float32, with coefficients that are all positive. Each
computed potential is therefore Σ X·ideal(k)·(1 + δ) over earlier inputs X of age k, where ideal(k) is the
recursion's exact response and δ gathers the roundings along one path through it: at most two per step and
a few more on the way in and out, each below 2^−24. So, for every input,

    |table(k)·X − computed part| ≤ |X|·error(k),   error(k) = |table(k) − ideal(k)| + δ_max(k)·ideal(k).

The same holds for the neuron's own spikes. The kernel adds B·|X| to a state that decays by β each step, and
B is chosen here so that B·β^(k + 1) ≥ error(k) at every age of the run, with β lowered by the three roundings
that this state suffers each step. Underflow loses less than 2^−100 in all, and the limits below leave half
an integer unit for it.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurosnn.fixed import TableLayer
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
    error_decay: float
    input_error: float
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


def _log_error(table: NDArray[np.int64], ideal: NDArray[np.float64]) -> NDArray[np.float64]:
    roundings = 2 * np.arange(len(ideal)) + 12
    error = np.abs(np.pad(table, (0, len(ideal) - len(table))) - ideal)
    return np.log(error + np.expm1(roundings * _ROUNDING) * np.abs(ideal) + 1e-300)


@functools.lru_cache(maxsize=64)
def _envelope(taps: bytes, recovery: bytes, steps: int, latency: int, *coefficients: float) -> tuple[float, ...]:
    """(β, B for inputs, B for own spikes), with the β that leaves the least area under the bounds."""
    decay, synapse_decay, coupling, refractory_decay, drop = coefficients
    age = np.arange(steps)
    slow, fast = max(decay, synapse_decay, 1e-300), min(decay, synapse_decay)
    ideal = coupling * slow**age * np.cumsum((fast / slow) ** age)
    tables = np.frombuffer(taps, np.int64), np.frombuffer(recovery, np.int64)
    # The tables end at the oldest age that a run can reach, which is less than its length.
    errors = (
        _log_error(tables[0], ideal)[: steps - latency],
        _log_error(tables[1], -drop * refractory_decay ** (age + 1))[: steps - 1],
    )
    # Input errors weigh against the kernel's whole area, a spike's error against one drop.
    scales = max(int(np.abs(tables[0]).sum()), 1) / 4, max(drop, 1) * len(tables[0])
    candidates = []
    for span in np.geomspace(len(tables[0]) / 4 + 1, 8 * max(map(len, tables)) + 8, 12):
        beta = _single(np.exp(-1 / span))
        falloff = (age + 1) * (np.log(beta) + 3 * np.log1p(-_ROUNDING))
        heights = [
            1.001 * np.exp(min((error - falloff[: len(error)]).max(initial=-80), 80)) + 1e-20 for error in errors
        ]
        area = min(span, steps) * (heights[0] / scales[0] + heights[1] / scales[1])
        candidates.append((area, beta, *heights))
    return min(candidates)[1:]


def screen_for(layer: TableLayer, state: Signed, steps: int, dt_ms: float) -> Screen | None:
    """None where screening would not pay: a table unlike its kernel, or a state that overflows near the threshold."""
    decay, synapse_decay, coupling, refractory_decay = layer.neuron.propagator(dt_ms)
    taps, recovery = layer.taps(steps), layer.recovery(steps)
    peak, drop = layer.weight_step / layer.potential_unit, layer.neuron.drop / layer.potential_unit
    if not (0 < peak < 1 << 17 and drop < 1 << 53) or 2 * layer.threshold > state.highest:
        return None
    coefficients = tuple(map(_single, (decay, synapse_decay, coupling * peak, refractory_decay, drop)))
    beta, input_error, spike_error = envelope = _envelope(
        taps.tobytes(), recovery.tobytes(), steps, layer.neuron.input_latency_steps, *coefficients
    )
    area = input_error * min(steps, 1 / (1 - beta + 1e-9))
    if area > _LOOSEST * np.abs(taps).sum() or spike_error > _LOOSEST * layer.threshold:
        return None
    bounds = (layer.threshold, -1), (layer.threshold, 1), (state.lowest, 1), (state.highest, -1)
    return Screen._make([*coefficients, *envelope, *(_beyond(*bound) for bound in bounds)])
