"""From the paths that lead into a layer of neurons to that layer's weights."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from neurosnn.core.network import BIAS
from neurosnn.core.windows import Window
from neurosnn.errors import NeurosnnError
from neurosnn.graphs.operations import Convolution, Delay, Operation, Pooling, Scale, Vector
from neurosnn.support import limits

Path = Sequence[Operation]
ByDelay = dict[int, Any]
"""For each delay in steps, a dense or sparse matrix by (source, target)."""

_MOST_PATHS = 4096
# Factors that are equal but for their storage as float32.
_SAME = 1e-6


def _through(start: Any, path: Path) -> ByDelay:
    parts: ByDelay = {0: start}
    for operation in path:
        if isinstance(operation, Delay):
            distinct = np.unique(operation.steps).tolist()
            limits.require_at_most("paths with delays of their own", len(parts) * len(distinct), _MOST_PATHS)
            stages = [(steps, sparse.diags_array(1.0 * (operation.steps == steps))) for steps in distinct]
        else:
            stages = [(0, operation.matrix())]
        later: ByDelay = {}
        for before, part in parts.items():
            for steps, matrix in stages:
                if not sparse.issparse(matrix):
                    limits.require_at_most("weights", part.shape[0] * matrix.shape[1], limits.WEIGHTS)
                # A delay splits a matrix into parts that are mostly zeros.
                product = (sparse.csr_array(part) if len(stages) > 1 else part) @ matrix
                later[before + steps] = later[before + steps] + product if before + steps in later else product
        parts = later
    return parts


def _rows_of(paths: Sequence[Path], sources: int, size: int) -> tuple[NDArray[np.float64], NDArray[Any], NDArray[Any]]:
    """(weights, sources, delays): a row for each source and delay that has a weight, and at least one a source."""
    limits.require_at_most("weights", sources * size, limits.WEIGHTS)
    found: list[tuple[int, NDArray[np.intp], NDArray[np.float64]]] = []
    count = 0
    for path in paths:
        for steps, part in _through(sparse.eye_array(sources, format="csr"), path).items():
            used = np.flatnonzero(abs(part).sum(axis=1))
            count += len(used)
            limits.require_at_most("weights", count * size, limits.WEIGHTS)
            found.append((steps, used, sparse.csr_array(part)[used].toarray() if sparse.issparse(part) else part[used]))
    keys = np.concatenate([used << 32 | min(steps, limits.STEPS + 1) for steps, used, _ in found])
    distinct = np.union1d(keys, np.setdiff1d(np.arange(sources), keys >> 32) << 32)
    weights = np.zeros((len(distinct), size))
    for steps, used, rows in found:
        weights[distinct.searchsorted(used << 32 | min(steps, limits.STEPS + 1))] += rows
    return weights, distinct >> 32, distinct & 0xFFFFFFFF


def _by_channel(factors: Vector, channels: int) -> Vector | None:
    grouped = factors.reshape(channels, -1)
    return grouped[:, 0] if np.allclose(grouped, grouped[:, :1], rtol=_SAME, atol=0) else None


def _pooled_after(convolution: Convolution, pooling: Window) -> Convolution | None:
    """A pooling of a convolution's sums is one convolution with a larger window."""
    first, channels = convolution.window, convolution.weights.shape[1]
    if any(pooling.padding + pooling.far_padding) or pooling.input_shape != (channels, *first.output_plane):
        return None
    gap, stride = np.array(first.dilation), np.array(first.stride)
    span = gap * (np.array(first.size) - 1) + 1
    size = span + stride * pooling.dilation * (np.array(pooling.size) - 1)
    window = first.replace(size=size.tolist(), stride=(stride * pooling.stride).tolist(), dilation=(1, 1))
    limits.require_at_most("weights", window.rows * channels, limits.WEIGHTS)
    weights = np.zeros((first.channels, *size, channels))
    for place in np.ndindex(*pooling.size):
        y, x = map(slice, start := stride * pooling.dilation * place, start + span, gap)
        weights[:, y, x] += convolution.weights.reshape(first.channels, *first.size, channels)
    return Convolution(window, weights.reshape(-1, channels))


def _shared(path: Path) -> dict[str, Any] | None:
    """The layer's fields, if the path is at most a pooling and one convolution."""
    factor, delay_steps, rest = 1.0, 0, []
    for operation in path:
        if isinstance(operation, Delay) and not np.ptp(operation.steps):
            delay_steps += int(operation.steps[0])
        elif isinstance(operation, Scale) and not np.ptp(operation.factors):
            factor *= operation.factors[0]
        else:
            rest.append(operation)
    pooling = None
    if len(rest) > 1 and isinstance(rest[0], Pooling) and isinstance(rest[1], Convolution):
        pooling, rest = rest[0].window, rest[1:]
    if rest and isinstance(rest[0], Pooling):
        window = rest[0].window
        limits.require_at_most("weights", window.rows * window.channels, limits.WEIGHTS)
        rest[0] = Convolution(window, np.repeat(np.eye(window.channels), window.area, axis=0))
    if not (rest and isinstance(rest[0], Convolution)):
        return None
    convolution = rest[0]
    for operation in rest[1:]:
        merged = _pooled_after(convolution, operation.window) if isinstance(operation, Pooling) else None
        if isinstance(operation, Scale):
            factors = _by_channel(operation.factors, convolution.weights.shape[1])
            merged = None if factors is None else Convolution(convolution.window, convolution.weights * factors)
        if merged is None:
            return None
        convolution = merged
    return {
        "pooling": pooling,
        "convolution": convolution.window,
        "weights": factor * convolution.weights,
        "delay_steps": np.full(convolution.window.rows, delay_steps),
    }


def _biases(biases: Sequence[tuple[Vector, Path]], size: int) -> tuple[Vector, NDArray[np.float64]]:
    """(the constant bias, by step: what is still missing of it because a delay holds that back)."""
    by_delay: dict[int, Vector] = defaultdict(lambda: np.zeros(size))
    for vector, path in biases:
        for steps, part in _through(vector[None], path).items():
            by_delay[steps] += (part.toarray() if sparse.issparse(part) else part)[0]
    longest = max((steps for steps, vector in by_delay.items() if vector.any()), default=0)
    limits.require_at_most("weights", longest * size, limits.WEIGHTS)
    missing = np.zeros((longest, size))
    for steps, vector in by_delay.items():
        missing[:steps] += vector
    return sum(by_delay.values(), np.zeros(size)), missing


def wired(
    inputs: Sequence[Path], own: Sequence[Path], biases: Sequence[tuple[Vector, Path]], sources: int, size: int
) -> tuple[dict[str, Any], Vector]:
    """(the layer's fields, its constant bias). Weights stay shared where they can, and are written out elsewhere."""
    bias, missing = _biases(biases, size)
    if len(inputs) == 1 and not (own or len(missing)) and (fields := _shared(inputs[0])):
        return fields, bias
    first, pooling = inputs[0][0], None
    if isinstance(first, Pooling) and all(path[0] is first for path in inputs):
        pooling, inputs, sources = (
            first.window,
            [path[1:] for path in inputs],
            first.window.channels * first.window.positions,
        )
    parts = [_rows_of(inputs, sources, size), (-missing, np.full(len(missing), BIAS), np.arange(len(missing)))]
    if own:
        parts.append(_rows_of(own, size, size))
        if len(parts[-1][0]) > size:
            raise NeurosnnError("a neuron feeds its own layer after several delays, and only one is supported")
    weights, row_sources, delay_steps = map(np.concatenate, zip(*parts, strict=True))
    fields = {"weights": weights, "sources": row_sources, "delay_steps": delay_steps}
    return fields | {"pooling": pooling, "recurrent": bool(own)}, bias
