"""What the nodes between two layers of neurons do, as operations on a flat vector."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import block_diag

from neurosnn.core.windows import Window
from neurosnn.errors import NeurosnnError
from neurosnn.graphs.graph import Node
from neurosnn.support import limits

Shape = tuple[int, ...]
Vector = NDArray[np.float64]
# Enough for a delay that was stored as a float32.
_WHOLE_STEP_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Scale:
    factors: Vector

    def matrix(self) -> sparse.sparray:
        return sparse.diags_array(self.factors)


@dataclass(frozen=True, eq=False)
class Dense:
    weights: NDArray[np.float64]
    """By (pre, post)."""

    def matrix(self) -> NDArray[np.float64]:
        return self.weights


@dataclass(frozen=True, eq=False)
class Pooling:
    window: Window

    def matrix(self) -> sparse.sparray:
        site, pooled = self.window.pooled_sites()
        shape = self.window.sites, self.window.channels * self.window.positions
        return sparse.csr_array((np.ones(len(site)), (site, pooled)), shape=shape)


@dataclass(frozen=True, eq=False)
class Convolution:
    window: Window
    weights: NDArray[np.float64]
    """By (row of the window, channel)."""

    def matrix(self) -> sparse.sparray:
        window, channels = self.window, self.weights.shape[1]
        limits.require_at_most("weights, written out", window.rows * window.positions * channels, limits.WEIGHTS)
        site, row, position = window.links()
        target = position[:, None] + np.arange(channels) * window.positions
        entries = self.weights[row].ravel(), (np.repeat(site, channels), target.ravel())
        return sparse.csr_array(entries, shape=(window.sites, channels * window.positions))


@dataclass(frozen=True, eq=False)
class Delay:
    steps: NDArray[np.int64]


Operation = Scale | Dense | Pooling | Convolution | Delay


@dataclass(frozen=True)
class Effect:
    """Of one node: its operations, then its bias, and the shape that comes out."""

    operations: tuple[Operation, ...]
    shape: Shape
    bias: Vector | None = None


def spread(node: Node, key: str, values: NDArray[np.float64], shape: Shape) -> Vector:
    """One value for each element of that shape."""
    if values.size == math.prod(shape):
        return values.ravel()
    try:
        return np.broadcast_to(values, (1,) * (values.ndim - len(shape)) + shape).ravel()
    except ValueError:
        raise node.error(f"{key} has the shape {values.shape}, but what it applies to has {shape}") from None


def _dense(node: Node, shape: Shape) -> Effect:
    weight = node.numbers("weight")
    if weight.ndim < 2 or weight.size != math.prod(weight.shape[-2:]):
        raise node.error(f"its weight must be one matrix, and has the shape {weight.shape}")
    outputs, inputs = weight.shape[-2:]
    if inputs != math.prod(shape):
        raise node.error(f"it takes {inputs} values, but gets the shape {shape}")
    bias = spread(node, "bias", node.numbers("bias"), (outputs,)) if node.type == "Affine" else None
    return Effect((Dense(weight.reshape(outputs, inputs).T),), (outputs,), bias)


def _pair(node: Node, key: str, axes: int, usual: int) -> tuple[int, int]:
    values = node.whole_numbers(key, usual)
    if len(values) not in (1, axes):
        raise node.error(f"{key} has {len(values)} numbers for {axes} axes")
    return values[0] if axes == 2 else usual, values[-1]


def _window(node: Node, shape: Shape, axes: int, size: tuple[int, ...]) -> Window:
    if len(shape) <= axes or math.prod(shape[: -axes - 1]) != 1:
        raise node.error(f"it takes channels and {axes} further axes, but gets the shape {shape}")
    channels, *plane = shape[-axes - 1 :]
    keys = {"stride": _pair(node, "stride", axes, 1), "dilation": _pair(node, "dilation", axes, 1)}
    padding = node.fields.get("padding")
    if not isinstance(padding, str):
        keys["padding"] = _pair(node, "padding", axes, 0)
    elif padding == "same" and keys["stride"] == (1, 1):
        y, x = (gap * (length - 1) for gap, length in zip(keys["dilation"], size, strict=True))
        keys |= {"padding": (y // 2, x // 2), "far_padding": (y % 2, x % 2)}
    elif padding != "valid":
        raise node.error(f"padding {padding!r:.20} with the stride {keys['stride']} is not supported")
    try:
        return Window(input_shape=(channels, *[1, *plane][-2:]), size=size, **keys)
    except NeurosnnError as error:
        raise node.error(str(error)) from None


def _convolution(node: Node, shape: Shape) -> Effect:
    weight, axes, groups = node.numbers("weight"), 1 if node.type == "Conv1d" else 2, node.whole_numbers("groups", 1)[0]
    if weight.ndim != axes + 2:
        raise node.error(f"its weight needs {axes + 2} axes, and has the shape {weight.shape}")
    window, channels = _window(node, shape, axes, (1, *weight.shape[2:])[-2:]), len(weight)
    if groups * weight.shape[1] != window.channels or channels % groups:
        raise node.error(f"its weight {weight.shape} in {groups} group(s) does not suit the shape {shape}")
    if "input_shape" in node.fields and tuple(node.whole_numbers("input_shape")) != shape[-axes:]:
        raise node.error(f"its input_shape is {node.whole_numbers('input_shape')}, but it gets the shape {shape}")
    limits.require_at_most(f"{node}: neurons", channels * window.positions, limits.NEURONS)
    limits.require_at_most(f"{node}: weights", channels * window.rows, limits.WEIGHTS)
    weights = block_diag(*(part.reshape(len(part), -1).T for part in np.split(weight, groups)))
    bias = np.repeat(spread(node, "bias", node.numbers("bias", 0), (channels,)), window.positions)
    return Effect((Convolution(window, weights),), (channels, *window.output_plane[-axes:]), bias)


def _pooling(node: Node, shape: Shape) -> Effect:
    node.numbers("kernel_size")
    window = _window(node, shape, 2, _pair(node, "kernel_size", 2, 1))
    pooled = (window.channels, *window.output_plane)
    limits.require_at_most(f"{node}: outputs", math.prod(pooled), limits.NEURONS)
    if node.type == "SumPool2d":
        return Effect((Pooling(window),), pooled)
    return Effect((Pooling(window), Scale(np.full(math.prod(pooled), 1 / window.area))), pooled)


def _flattened(node: Node, shape: Shape) -> Shape:
    """The order of the values stays. Exporters differ in whether they count a batch axis, which matters to no layer."""
    first, last = node.whole_numbers("start_dim", 1)[0], node.whole_numbers("end_dim", -1)[0]
    first, last = (min(axis, len(shape) - 1) % len(shape) for axis in (first, last))
    if first > last:
        raise node.error(f"start_dim lies after end_dim in the shape {shape}")
    return (*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])


def _delay(node: Node, shape: Shape, dt_s: float) -> Delay:
    steps = spread(node, "delay", node.numbers("delay"), shape) / dt_s
    if steps.min() < 0 or steps.max() > limits.STEPS:
        raise node.error(f"its delays must lie from 0 to {limits.STEPS:,} steps")
    if len(between := steps[np.abs(steps - np.rint(steps)) > _WHOLE_STEP_TOLERANCE]):
        raise node.error(
            f"a delay of {1000 * between[0] * dt_s:g} ms is no whole number of steps of {1000 * dt_s:g} ms"
        )
    return Delay(np.rint(steps).astype(np.int64))


def effect_of(node: Node, shape: Shape, dt_s: float) -> Effect:
    if node.type in ("Affine", "Linear"):
        return _dense(node, shape)
    if node.type in ("Conv1d", "Conv2d"):
        return _convolution(node, shape)
    if node.type in ("SumPool2d", "AvgPool2d"):
        return _pooling(node, shape)
    if node.type == "Scale":
        return Effect((Scale(spread(node, "scale", node.numbers("scale"), shape)),), shape)
    if node.type == "Delay":
        return Effect((_delay(node, shape, dt_s),), shape)
    return Effect((), _flattened(node, shape) if node.type == "Flatten" else shape)
