"""A model from a NIR graph."""

from pathlib import Path
from typing import Any

import numpy as np

from neurosnn.core import grid
from neurosnn.core.network import Network
from neurosnn.encoding.readouts import CountReadout, PeakReadout, Readout
from neurosnn.errors import NeurosnnError, notices
from neurosnn.graphs.chain import layers_of
from neurosnn.graphs.graph import KNOWN_TYPES, Graph, read_graph
from neurosnn.graphs.neurons import Reading
from neurosnn.model.model import Model
from neurosnn.support import limits

_USUAL_STEPS = 1000


def _readout(network: Network) -> Readout | None:
    last = network.layers[-1]
    if not 2 <= last.size <= limits.CLASSES:
        return None
    return (CountReadout if last.neuron.spiking else PeakReadout)(classes=tuple(map(str, range(last.size))))


def _steps(graph: Graph, duration_ms: float | None, dt_ms: float) -> int:
    if duration_ms is not None:
        return grid.steps_in(duration_ms, dt_ms)
    if steps := graph.stated("steps"):
        return grid.steps_in(steps, 1)
    notices.warning("the graph does not say how long a run is, so it gets %d steps; --duration-ms says", _USUAL_STEPS)
    return _USUAL_STEPS


def import_nir(
    path: str | Path, *, duration_ms: float | None = None, dt_ms: float | None = None,
    reset: str | None = None, written_by: str | None = None,
) -> Model:  # fmt: skip
    """The graph's network in float, with a class for each output. docs/nir.md says how a graph is read.

    `dt_ms` is the step that it was trained with, unless its metadata has that. `reset` is "zero", "subtract" or
    "subtract-late", which no toolkit writes into a graph.
    """
    try:
        graph = read_graph(Path(path))
        if dt_ms is None and graph.dt_ms is None:
            raise NeurosnnError(
                "the graph does not state its time step. Give the one that it was trained with: "
                "neurosnn import --dt-ms X, or neurosnn.import_nir(dt_ms=X). snnTorch's exporter takes it to be 0.1"
            )
        reading = Reading(dt_ms=graph.dt_ms if dt_ms is None else dt_ms, reset=reset, written_by=written_by)
        with np.errstate(over="ignore", invalid="ignore"):
            shape, layers = layers_of(graph, reading)
        steps = _steps(graph, duration_ms, reading.dt_ms)
        network = Network(dt_ms=reading.dt_ms, steps=steps, inputs=int(np.prod(shape)), layers=layers)
    except NeurosnnError as error:
        raise NeurosnnError(f"{path}: {error}") from None
    # Event cameras give (width, height, polarities).
    return Model(network=network, readout=_readout(network), sensor_size=shape[::-1] if len(shape) == 3 else None)


def describe_graph(path: Path) -> dict[str, Any]:
    try:
        graph = read_graph(path)
        dt_ms = graph.dt_ms
    except NeurosnnError as error:
        raise NeurosnnError(f"{path}: {error}") from None
    nodes = [
        {
            "name": node.name,
            "type": node.type,
            "supported": node.type in KNOWN_TYPES,
            "feeds": [later.name for later in graph.after(node)],
            "fields": {name: _summary(value) for name, value in node.fields.items() if isinstance(value, np.ndarray)},
        }
        for node in graph.in_order()
    ]
    return {"kind": "graph", "dt_ms": dt_ms, "nodes": nodes}


def _summary(values: np.ndarray[Any, Any]) -> str:
    if values.size <= 4 and values.dtype.kind in "iu":
        return " × ".join(map(str, values.ravel().tolist()))
    if not values.size:
        return "empty"
    lowest, highest = f"{values.min():.4g}", f"{values.max():.4g}"
    span = lowest if lowest == highest else f"{lowest} to {highest}"
    return f"{span} in {' × '.join(map(str, values.shape))}" if values.size > 1 else span
