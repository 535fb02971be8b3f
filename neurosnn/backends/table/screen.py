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
from neurosnn.kernels.interface import Screen

_ROUNDING = 2.0**-24
# With a bound wider than this share of the kernel's area, or of the threshold, summing everything is faster.
_LOOSEST = 0.05


class _Envelope(NamedTuple):
    """height·decay^(k + 1), which lies above the error at every age k."""

    area: float
    decay: float
    height: float


def _single(value: float) -> float:
    return float(np.float32(value))


def _beyond(value: float, direction: float) -> float:
    """A float32 at least half a unit past `value`."""
    return float(np.nextafter(np.float32(value + direction / 2), np.float32(direction * np.inf)))


def _envelope(table: NDArray[np.int64], ideal: NDArray[np.float64]) -> _Envelope:
    """The one with the least area. `ideal` has every age that a run reaches."""
    age = np.arange(len(ideal))
    error = np.abs(np.pad(table, (0, len(ideal)))[: len(ideal)] - ideal)
    log_error = np.log(error + np.expm1((3 * age + 16) * _ROUNDING) * np.abs(ideal) + 1e-300)
    candidates = []
    for span in np.geomspace(len(table) / 16 + 1, 8 * len(table) + 8, 20):
        beta = _single(np.exp(-1 / span))
        falloff = (age + 1) * (np.log(beta) + 3 * np.log1p(-_ROUNDING))
        height = 1.001 * float(np.exp(min((log_error - falloff).max(initial=-40), 40))) + 1e-15
        candidates.append(_Envelope(height * float(np.exp(falloff).sum()), beta, height))
    return min(candidates)


@functools.lru_cache(maxsize=64)
def _input_envelope(
    taps: bytes, steps: int, latency: int, decay: float, synapse_decay: float, coupling: float
) -> _Envelope:
    age = np.arange(steps)
    slow, fast = max(decay, synapse_decay, 1e-300), min(decay, synapse_decay)
    response = coupling * slow**age * np.cumsum((fast / slow) ** age)
    return _envelope(np.frombuffer(taps, np.int64), response[: steps - latency])


@functools.lru_cache(maxsize=64)
def _spike_envelope(recovery: bytes, steps: int, refractory_decay: float, drop: float) -> _Envelope:
    return _envelope(np.frombuffer(recovery, np.int64), -drop * refractory_decay ** np.arange(1, steps))


def screen_for(layer: TableLayer, state: Signed, steps: int, dt_ms: float) -> Screen | None:
    """None where screening would not pay: a table unlike its kernel, or a state that overflows near the threshold."""
    peak, drop = layer.weight_step / layer.potential_unit, layer.neuron.drop / layer.potential_unit
    if not (0 < peak < 1 << 17 and drop < 1 << 53) or 2 * layer.threshold > state.highest:
        return None
    one_step, taps, drop = layer.neuron.propagator(dt_ms), layer.taps(steps), _single(drop)
    decay, synapse_decay = _single(one_step.decay), _single(one_step.synapse_decay)
    coupling, refractory_decay = _single(one_step.coupling * peak), _single(one_step.refractory_decay)
    inputs = _input_envelope(taps.tobytes(), steps, layer.neuron.input_latency_steps, decay, synapse_decay, coupling)
    spikes = _spike_envelope(layer.recovery(steps).tobytes(), steps, refractory_decay, drop)
    if inputs.area > _LOOSEST * np.abs(taps).sum() or spikes.height > _LOOSEST * layer.threshold:
        return None
    return Screen(
        decay=decay,
        synapse_decay=synapse_decay,
        coupling=coupling,
        refractory_decay=refractory_decay,
        drop=drop,
        input_error_decay=inputs.decay,
        input_error=inputs.height,
        spike_error_decay=spikes.decay,
        spike_error=spikes.height,
        surely_quiet=_beyond(layer.threshold, -1),
        surely_firing=_beyond(layer.threshold, 1),
        safe_low=_beyond(state.lowest, 1),
        safe_high=_beyond(state.highest, -1),
    )
