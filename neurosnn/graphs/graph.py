"""A NIR graph as nodes and edges, with nested graphs opened."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.errors import NeurosnnError
from neurosnn.graphs.hdf import Tree, read_tree

NEURON_TYPES = ("LIF", "CubaLIF", "IF", "LI", "CubaLI", "I", "Threshold")
LINEAR_TYPES = (
    "Affine",
    "Linear",
    "Scale",
    "Conv1d",
    "Conv2d",
    "SumPool2d",
    "AvgPool2d",
    "Flatten",
    "Delay",
    "Identity",
)
KNOWN_TYPES = ("Input", "Output", *LINEAR_TYPES, *NEURON_TYPES)


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    type: str
    fields: Tree

    def __str__(self) -> str:
        return f"node {self.name!r} ({self.type})"

    def error(self, problem: str) -> NeurosnnError:
        return NeurosnnError(f"{self}: {problem}")

    def numbers(self, key: str, default: float | None = None, *, finite: bool = True) -> NDArray[np.float64]:
        values = self.fields.get(key, None if default is None else np.array(default))
        if not isinstance(values, np.ndarray) or not values.size:
            raise self.error(f"{key} is missing, or holds no numbers")
        if np.isnan(values).any() or (finite and np.isinf(values).any()):
            raise self.error(f"{key} holds NaN or infinity")
        with np.errstate(over="ignore"):
            return values.astype(np.float64)

    def whole_numbers(self, key: str, default: int | None = None) -> list[int]:
        values = self.numbers(key, default).ravel()
        if len(values) > 8 or (values % 1).any() or np.abs(values).max() >= 2**31:
            raise self.error(f"{key} must be a few whole numbers")
        return values.astype(int).tolist()

    def metadata(self, key: str) -> Any:
        metadata = self.fields.get("metadata")
        return metadata.get(key) if isinstance(metadata, dict) else None


@dataclass(frozen=True)
class Graph:
    root: Node
    nodes: dict[str, Node]
    edges: tuple[tuple[str, str], ...]

    @cached_property
    def _neighbours(self) -> dict[str, tuple[list[Node], list[Node]]]:
        found: dict[str, tuple[list[Node], list[Node]]] = {name: ([], []) for name in self.nodes}
        for start, end in self.edges:
            found[end][0].append(self.nodes[start])
            found[start][1].append(self.nodes[end])
        return found

    def before(self, node: Node) -> list[Node]:
        return self._neighbours[node.name][0]

    def after(self, node: Node) -> list[Node]:
        return self._neighbours[node.name][1]

    def in_order(self) -> list[Node]:
        """As the input reaches them, and then any others."""
        found = [node for node in self.nodes.values() if node.type == "Input"]
        seen = set(found)
        for node in found:
            found += [later for later in dict.fromkeys(self.after(node)) if later not in seen]
            seen.update(self.after(node))
        return found + [node for node in self.nodes.values() if node not in seen]

    def only(self, type: str) -> Node:
        found = [node for node in self.nodes.values() if node.type == type]
        if len(found) != 1:
            raise NeurosnnError(f"it needs one {type} node, and has {len(found)}: {names(found) or 'none'}")
        return found[0]

    def stated(self, key: str) -> float | None:
        """A number in the graph's metadata."""
        value = self.root.metadata(key)
        if value is None:
            return None
        if not (isinstance(value, np.ndarray) and value.size == 1 and 0 < value.item() < np.inf):
            raise NeurosnnError(f"metadata: {key} must be one positive number")
        # As it was typed, and not with the digits that float32 adds.
        return float(str(value.ravel()[0] + 0))

    @property
    def dt_ms(self) -> float | None:
        dt, unit = self.stated("dt"), self.root.metadata("time_unit") or "s"
        if dt is not None and unit != "s":
            raise NeurosnnError(f"metadata: time_unit is {unit!r:.20}, and NIR's times are in seconds")
        return dt and float(f"{1000 * dt:.12g}")


def names(nodes: Iterable[Node]) -> str:
    return ", ".join(sorted(repr(node.name) for node in nodes))


def _node(name: str, fields: object) -> Node:
    if not (isinstance(fields, dict) and isinstance(fields.get("type"), str)):
        raise NeurosnnError(f"node {name!r} has no type")
    return Node(name, fields["type"], fields)


def _edge_list(graph: Node) -> list[tuple[str, str]]:
    edges = graph.fields.get("edges")
    if isinstance(edges, np.ndarray) and not edges.size:
        return []
    if not (
        isinstance(edges, list)
        and all(isinstance(edge, list) and list(map(type, edge)) == [str, str] for edge in edges)
    ):
        raise graph.error("its edges must be pairs of names")
    return [(start, end) for start, end in edges]


def _opened(graph: Node, prefix: str) -> Graph:
    """A nested graph's nodes get its name as a prefix, and its Input and Output pass their values on."""
    members = graph.fields.get("nodes")
    if not isinstance(members, dict):
        raise graph.error("it has no nodes")
    nodes: list[Node] = []
    edges: list[tuple[str, str]] = []
    ports: dict[str, tuple[str, str]] = {}
    for name, fields in members.items():
        node = _node(prefix + name, fields)
        if node.type != "NIRGraph":
            nodes.append(node)
            continue
        inner = _opened(node, f"{node.name}.")
        try:
            ports[node.name] = inner.only("Input").name, inner.only("Output").name
        except NeurosnnError as error:
            raise node.error(str(error)) from None
        nodes += [
            Node(one.name, "Identity", {}) if one.name in ports[node.name] else one for one in inner.nodes.values()
        ]
        edges += inner.edges
    by_name = {node.name: node for node in nodes}
    if len(by_name) < len(nodes):
        raise graph.error("a nested node has the name of another node")
    # Some exporters write an edge twice, and mean it once.
    for start, end in dict.fromkeys((prefix + start, prefix + end) for start, end in _edge_list(graph)):
        edges.append((ports.get(start, (start, start))[1], ports.get(end, (end, end))[0]))
        if missing := [name for name in edges[-1] if name not in by_name]:
            raise NeurosnnError(f"an edge leads from {start!r} to {end!r}, and there is no node {missing[0]!r}")
    return Graph(graph, by_name, tuple(edges))


def read_graph(path: Path) -> Graph:
    tree = read_tree(path)
    if "node" not in tree:
        raise NeurosnnError("is an HDF5 file, but holds no NIR graph")
    root = _node("graph", tree["node"])
    if root.type != "NIRGraph":
        raise NeurosnnError(f"holds a single {root.type} node, and not a graph from an Input to an Output")
    return _opened(root, "")
