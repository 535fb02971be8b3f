"""Runs the graph in Norse, and checks it on the test vectors:  python in_norse.py

`host.classify(*run(counts))` gives the class. An output that never fires holds it in its potential, `v`.
"""

from pathlib import Path
from typing import Any

import nir
import norse.torch
import numpy as np
import torch
from vectors import check


def load() -> tuple[Any, str]:
    """(the network, the name of its last neurons)."""
    graph = nir.read(Path(__file__).with_name("network.nir"))
    for before, name in graph.edges:
        node, weights = graph.nodes[name], graph.nodes[before]
        # Norse ignores the r of a LIF node, so that goes into the weights.
        if isinstance(node, nir.LIF):
            weights.weight = weights.weight * node.r[:, None]
            if isinstance(weights, nir.Affine):
                weights.bias = weights.bias * node.r
            node.r = np.ones_like(node.r)
    # Norse takes every step to be 1 ms unless it is told.
    network = norse.torch.from_nir(graph, dt=float(graph.metadata["dt"]))
    return network, next(before for before, name in graph.edges if name == "output")


def run(counts: Any) -> tuple[Any, Any]:
    (network, output), state, spikes, potentials = load(), None, [], []
    with torch.no_grad():
        for row in torch.tensor(counts, dtype=torch.float32):
            fired, state = network(row[None], state)
            [cell] = state.state[output]
            spikes.append(fired[0].numpy())
            potentials.append((cell if hasattr(cell, "v") else cell[1]).v[0].numpy())
    return np.array(spikes), np.array(potentials)


if __name__ == "__main__":
    check(run)
