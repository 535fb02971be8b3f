"""A layer as Brian2's equations and synapses. The Brian2 backend runs these, and the exported script prints them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.network import Layer, Links
from neurosnn.core.neuron import Neuron
from neurosnn.core.spikes import joined_ranges

# Closer than this, the closed form for two time constants loses more to cancellation than treating them as one.
_EQUAL_RATES = 1e-8
# Brian2's exact method needs a resting point, so the non-leaky neuron leaks by less than a float can show.
_NO_LEAK_RATE = 1e-20
_RESETS = {
    "add": "r -= drop * count",
    "replace": "r = -drop",
    "reset": "v = v_reset",
    "clear": "v = v_reset\nx = 0",
    "subtract": "v -= drop * count",
    "subtract-late": "owed = drop",
    "stop": "r -= drop\ndone = True",
}
_COMMON = ("u = v + r : 1", "count : integer", "done : boolean", "peak : 1")


class Constant(NamedTuple):
    value: float
    unit: str = ""
    """As it follows the value in Python: "* ms" or "/ ms"."""


class Pathway(NamedTuple):
    code: str
    delay_steps: int


@dataclass(frozen=True)
class Equations:
    """v is the response to the input, x the current that drives it, and r the refractory kernel."""

    lines: tuple[str, ...]
    method: str
    constants: dict[str, Constant]
    by_neuron: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    pathways: dict[str, Pathway] = field(default_factory=lambda: {"pre": Pathway("x_post += w", 0)})
    """By name: what an arriving weight w does."""
    reset: str = ""
    threshold: str = ""
    counting: str = ""
    """Sets `count`, where a neuron may fire several times in a step."""
    recovery_end: Pathway | None = None
    """Each neuron's spike comes back to it when its refractory kernel is over, and takes that away."""


def _thresholds(neuron: Neuron) -> dict[str, Constant]:
    return {"theta": Constant(neuron.threshold), "drop": Constant(neuron.drop), "v_reset": Constant(0.0)}


def _exponential(neuron: Neuron) -> Equations:
    equal = abs(neuron.synapse_rate - neuron.leak_rate) <= _EQUAL_RATES * neuron.leak_rate
    lines = (
        "dv/dt = gain * x - v / tau : 1",
        f"dx/dt = -x / {'tau' if equal else 'tau_synapse'} : 1",
        "dr/dt = -r / tau_refractory : 1",
    )
    constants = {
        "gain": Constant(neuron.gain, "/ ms"),
        "tau": Constant(1 / (neuron.leak_rate or _NO_LEAK_RATE), "* ms"),
        "tau_synapse": Constant(1 / neuron.synapse_rate, "* ms"),
        "tau_refractory": Constant(neuron.tau_refractory_ms, "* ms"),
    }
    return Equations(lines + _COMMON, "exact", constants | _thresholds(neuron))


def _stepped(layer: Layer, dt_ms: float, first_step: int) -> Equations:
    """With the shares that one step keeps, Euler's method is exact, and they may differ from neuron to neuron."""
    one_step, threshold = layer.one_step(dt_ms), layer.each("threshold")
    values = {
        "beta": one_step.decay,
        "alpha": one_step.synapse_decay,
        "gain": one_step.coupling,
        "gamma": np.atleast_1d(one_step.refractory_decay),
        "bias": layer.each("bias"),
        "v_bias": layer.each("potential_bias"),
        "theta": threshold,
        "drop": layer.neuron.drop_in_thresholds * threshold,
        "v_reset": layer.each("reset_potential"),
    }
    by_neuron = {name: each for name, each in values.items() if np.ptp(each)}
    lines = (
        "dv/dt = (gain * drive + v_bias * started - (1 - beta) * v - owed) / dt : 1",
        "dx/dt = (alpha * drive - x) / dt : 1",
        "dr/dt = -(1 - gamma) * r / dt : 1",
        "dowed/dt = -owed / dt : 1",
        "drive = x + bias * started : 1",
        f"started = int(t > {first_step - 0.5} * dt) : 1",
        *(f"{name} : 1 (constant)" for name in by_neuron),
    )
    constants = {name: Constant(float(each[0])) for name, each in values.items() if name not in by_neuron}
    return Equations(lines + _COMMON, "euler", constants, by_neuron)


def _piecewise_linear(neuron: Neuron, dt_ms: float, steps: int) -> Equations:
    """The slopes change at the knots, each of which is a pathway. Along straight lines, Euler's method is exact."""
    knots, recovery = neuron.kernel_knots(dt_ms).before(steps + 1), neuron.recovery_knots(dt_ms)
    changes = zip(knots.age_steps.tolist(), knots.slope_change.tolist(), knots.jump.tolist(), strict=True)
    lasts_steps = recovery.last_age_steps
    # Where a spike replaces the kernel, only the latest one has anything to take away.
    share = f"int(timestep(t - lastspike_post, dt) == {lasts_steps})" if neuron.on_spike == "replace" else "1"
    ending = f"r_post += drop * {share}" if neuron.refractory_shape == "step" else f"y_post -= rise * {share}"
    return Equations(
        ("dv/dt = x / ms : 1", "dr/dt = y / ms : 1", "x : 1", "y : 1", *_COMMON),
        "euler",
        _thresholds(neuron) | {"rise": Constant(float(recovery.slope_change[:1].sum() / dt_ms))},
        pathways={
            f"knot{number}": Pathway(f"x_post += w * {slope_change / dt_ms!r}\nv_post += w * {jump!r}", age_steps)
            for number, (age_steps, slope_change, jump) in enumerate(changes)
        },
        reset="\ny = rise" if neuron.on_spike == "replace" else "\ny += rise",
        recovery_end=Pathway(ending, lasts_steps) if neuron.spiking and 0 < lasts_steps <= steps else None,
    )


def layer_equations(layer: Layer, dt_ms: float, steps: int, behind_steps: int) -> Equations:
    """For a layer that runs that many steps behind Brian2's clock."""
    neuron = layer.neuron
    if neuron.is_piecewise_linear:
        equations = _piecewise_linear(neuron, dt_ms, steps)
    else:
        equations = _exponential(neuron) if layer.is_plain else _stepped(layer, dt_ms, behind_steps)
    if not neuron.spiking:
        return replace(equations, reset="")
    spikes = "floor((u - theta) / drop) + 1" if neuron.comparison == ">=" else "ceil((u - theta) / drop)"
    most = neuron.max_spikes_per_step
    return replace(
        equations,
        threshold=f"u {neuron.comparison} theta" + (" and not done" if neuron.on_spike == "stop" else ""),
        reset=_RESETS[neuron.on_spike] + equations.reset,
        counting=f"count = int(clip({spikes}, 0, {most}))" if most > 1 else "",
    )


class Synapses(NamedTuple):
    """By synapse. The sender is an index into those that were asked for."""

    sender: NDArray[Any]
    target: NDArray[Any]
    weight: NDArray[np.float64]
    delay_steps: NDArray[np.int32]


def synapses_from(layer: Layer, links: Links, senders: NDArray[np.integer]) -> Synapses:
    counts = np.diff(links.first)[senders]
    link = joined_ranges(links.first[senders], counts)
    rows = links.rows[link]
    return Synapses(
        np.repeat(np.arange(len(senders)), counts * layer.columns),
        (links.positions[link, None] + np.arange(layer.columns) * layer.positions).ravel(),
        layer.weights[rows].ravel(),
        np.repeat(layer.delay_steps[rows], layer.columns),
    )
