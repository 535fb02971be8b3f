"""Similarity and distance of spike trains, each given as times in ms."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosnn.core.spikes import Spikes

SIGMA_MS = 2.0


def _gaps(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    return np.abs(np.subtract.outer(np.asarray(first, np.float64), np.asarray(second, np.float64)))


def overlap(gap_ms: NDArray[np.float64], sigma_ms: float) -> NDArray[np.float64]:
    """The inner product of two spikes, each filtered with a Gaussian of width σ: exp(−gap²/4σ²)."""
    return np.exp(-((gap_ms / (2 * sigma_ms)) ** 2))


def correlation(first: ArrayLike, second: ArrayLike, sigma_ms: float = SIGMA_MS) -> float:
    """Schreiber's C = K(x, y)/√(K(x, x)·K(y, y)), K summing `overlap`. Two empty trains give 1, one gives 0."""
    xy, xx, yy = (overlap(_gaps(*pair), sigma_ms).sum() for pair in ((first, second), (first, first), (second, second)))
    return min(1.0, float(xy / np.sqrt(xx * yy))) if xx and yy else float(xx == yy)


def van_rossum(first: ArrayLike, second: ArrayLike, tau_ms: float) -> float:
    """√((1/τ)∫(f − g)²dt) for trains filtered with exp(−t/τ), so that one missing spike gives √½."""
    xy, xx, yy = (np.exp(-_gaps(*pair) / tau_ms).sum() for pair in ((first, second), (first, first), (second, second)))
    return float(np.sqrt(max(0.0, (xx + yy) / 2 - xy)))


def _edit_costs(
    first: ArrayLike, second: ArrayLike, cost_per_ms: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    moves = cost_per_ms * _gaps(first, second)
    ramp = np.arange(moves.shape[1] + 1, dtype=np.float64)
    costs = np.tile(ramp, (len(moves) + 1, 1))
    for row, move in enumerate(moves, 1):
        best = np.concatenate([[row], np.minimum(costs[row - 1, 1:] + 1, costs[row - 1, :-1] + move)])
        costs[row] = np.minimum.accumulate(best - ramp) + ramp
    return costs, moves


def victor_purpura(first: ArrayLike, second: ArrayLike, cost_per_ms: float) -> float:
    """The cheapest edit of one train into the other: 1 to add or delete a spike, `cost_per_ms` to move one."""
    return float(_edit_costs(np.sort(first), np.sort(second), cost_per_ms)[0][-1, -1])


def align(first: ArrayLike, second: ArrayLike, window_ms: float) -> NDArray[np.intp]:
    """The index pairs that the Victor-Purpura edit of two sorted trains moves, none further than the window."""
    costs, moves = _edit_costs(first, second, 2 / window_ms)
    pairs, (row, column) = [], moves.shape
    while row and column:
        if abs(costs[row, column] - costs[row - 1, column - 1] - moves[row - 1, column - 1]) < 1e-9:
            row, column = row - 1, column - 1
            pairs.append((row, column))
        elif abs(costs[row, column] - costs[row - 1, column] - 1) < 1e-9:
            row -= 1
        else:
            column -= 1
    return np.array(pairs[::-1], np.intp).reshape(-1, 2)


def trains_by_neuron(spikes: Spikes) -> list[NDArray[np.intp]]:
    """For each sample and then each neuron, the positions of its spikes in the batch's arrays."""
    key = spikes.sample.astype(np.int64) * spikes.size + spikes.neuron
    ends = np.bincount(key, minlength=len(spikes) * spikes.size).cumsum()
    return np.split(np.argsort(key, kind="stable"), ends[:-1])


def correlations(actual: Spikes, desired: Spikes, sigma_ms: float = SIGMA_MS) -> NDArray[np.float64]:
    """C by (sample, neuron)."""
    times, wanted = actual.time_ms, desired.time_ms
    pairs = zip(trains_by_neuron(actual), trains_by_neuron(desired), strict=True)
    return np.reshape([correlation(times[own], wanted[other], sigma_ms) for own, other in pairs], (-1, actual.size))
