"""NIR's neuron nodes as stepwise neurons, by forward Euler as the exporting toolkits take it."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from neurosnn.core.neuron import Milliseconds, Neuron
from neurosnn.graphs.graph import Graph, Node
from neurosnn.graphs.operations import Shape, Vector, spread
from neurosnn.support.records import Record

Reset = Literal["zero", "subtract", "subtract-late"]
_FIRST_ORDER = ("LIF", "IF", "LI", "I")
_FIRING = ("LIF", "CubaLIF", "IF")
# What storing a time constant as a float32 can do to a share.
_ROUNDING = 1e-6
_SHORTEST_MS, _LONGEST_MS = 1e-6, 1e9


class Reading(Record):
    """What a graph does not say about itself."""

    dt_ms: Milliseconds
    reset: Reset | None = None
    written_by: Literal["norse"] | None = None

    @property
    def dt_s(self) -> float:
        return self.dt_ms / 1000


@dataclass(frozen=True)
class _Leak:
    """x = kept·x + gain·input + constant."""

    kept: Vector
    gain: Vector
    constant: Vector


def _leak(node: Node, shape: Shape, reading: Reading, *, synapse: bool = False) -> _Leak:
    def each(key: str, default: float | None = None) -> Vector:
        return spread(node, key, node.numbers(key, default, finite=key == "v_leak" or node.type in ("IF", "I")), shape)

    gain = each("w_in", 1) if synapse else each("r")
    if node.type in ("IF", "I"):
        return _Leak(np.ones_like(gain), gain, 0 * gain)
    key = "tau_syn" if synapse else "tau_mem" if node.type.startswith("Cuba") else "tau"
    tau_s = each(key) / (reading.dt_s if reading.written_by == "norse" else 1)
    if tau_s.min() <= 0:
        raise node.error(f"{key} is {tau_s.min():g}, so it would never settle; in snnTorch, clamp beta to 1 at most")
    lost = reading.dt_s / tau_s
    if lost.max() > 1 + _ROUNDING:
        raise node.error(
            f"{key} is {1000 * tau_s.min():.4g} ms, less than the step of {reading.dt_ms:g} ms. "
            "Check --dt-ms: snnTorch's is 0.1. For a graph from Norse 1.1, which multiplies time constants by its "
            "step, add --written-by norse"
        )
    # For beta = 1, snnTorch writes infinity as both tau and r.
    with np.errstate(invalid="ignore"):
        gain = np.where(np.isinf(tau_s) & np.isinf(gain), 1, gain * lost)
    if not np.isfinite(gain).all():
        raise node.error("r or w_in is infinite")
    if synapse and reading.written_by == "norse":
        gain = np.ones_like(gain)
    gain = np.where(np.abs(gain - 1) < _ROUNDING, 1, gain)
    return _Leak(np.where(lost > 1 - _ROUNDING, 0, 1 - lost), gain, 0 * lost if synapse else lost * each("v_leak"))


def _tau_ms(kept: Vector, dt_ms: float) -> Vector:
    with np.errstate(divide="ignore"):
        return np.abs(dt_ms / np.log(kept)).clip(_SHORTEST_MS, _LONGEST_MS)


@dataclass(frozen=True, eq=False)
class Population:
    """The nodes that make one layer: mostly one, but an integrator may serve as a synapse or have a Threshold."""

    nodes: tuple[Node, ...]

    @classmethod
    def starting_at(cls, graph: Graph, first: Node) -> "Population":
        def joined_to(node: Node, types: tuple[str, ...]) -> list[Node]:
            after = graph.after(node)
            is_joined = len(after) == 1 and after[0].type in types and graph.before(after[0]) == [node]
            return after if is_joined and node.type not in _FIRING and after[0] is not first else []

        if first.type == "Threshold":
            raise first.error("it must follow an integrator directly, such as an LI node")
        nodes = [first, *joined_to(first, _FIRST_ORDER if first.type in _FIRST_ORDER else ())]
        return cls((*nodes, *joined_to(nodes[-1], ("Threshold",))))

    @property
    def spikes(self) -> bool:
        last = self.nodes[-1]
        return last.type in (*_FIRING, "Threshold") and not np.array_equal(last.metadata("spiking"), False)

    def _firing(self, shape: Shape, reading: Reading) -> tuple[dict[str, Any], dict[str, Vector]]:
        node = self.nodes[-1]
        if not self.spikes:
            return {"spiking": False}, {}
        key = "threshold" if node.type == "Threshold" else "v_threshold"
        threshold = spread(node, key, node.numbers(key), shape)
        if threshold.min() <= 0:
            raise node.error(f"{key} is {threshold.min():g}, and must lie above the potential at rest, which is 0")
        if node.type == "Threshold":
            return {"on_spike": "add", "refractory_gain": 0, "comparison": ">"}, {"threshold": threshold}
        reset = reading.reset or str(node.metadata("reset") or "zero")
        if reset not in get_args(Reset):
            raise node.error(f"its metadata names the reset {reset!r:.30}")
        if reset != "zero":
            return {"on_spike": reset, "comparison": ">"}, {"threshold": threshold}
        reset_potential = spread(node, "v_reset", node.numbers("v_reset", 0), shape)
        return {"on_spike": "reset", "comparison": ">"}, {"threshold": threshold, "reset_potential": reset_potential}

    def neurons(self, shape: Shape, reading: Reading) -> tuple[dict[str, Any], dict[str, Vector], Vector]:
        """(the keys that they share, their values by neuron, the factor on each one's input)."""
        integrators = [node for node in self.nodes if node.type != "Threshold"]
        membrane, synapse = _leak(integrators[-1], shape, reading), None
        if len(integrators) > 1 or integrators[0].type.startswith("Cuba"):
            synapse = _leak(integrators[0], shape, reading, synapse=len(integrators) == 1)
        keys, values = self._firing(shape, reading)
        keys |= {"kernel": "if" if (membrane.kept == 1).all() else "lif", "input_latency_steps": 0}
        if keys["kernel"] == "lif":
            values["tau_ms"] = _tau_ms(membrane.kept, reading.dt_ms)
        if synapse is None:
            return keys, values | {"bias": membrane.constant}, membrane.gain
        values |= {
            "tau_synapse_ms": _tau_ms(synapse.kept, reading.dt_ms),
            "bias": membrane.gain * synapse.constant,
            "potential_bias": membrane.constant,
        }
        return keys, values, membrane.gain * synapse.gain


def neuron_fields(keys: dict[str, Any], values: dict[str, Vector]) -> dict[str, Any]:
    """Of a layer. Its `neuron` has the median of each value that differs."""
    return {
        "neuron": Neuron(**keys, **{name: float(np.median(each)) for name, each in values.items()}),
        "by_neuron": {name: each for name, each in values.items() if np.ptp(each)},
    }
