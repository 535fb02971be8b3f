"""Runs the graph in Rockpool, and checks it on the test vectors:  python in_rockpool.py

`host.classify(*run(counts))` gives the class. An output that never fires holds it in its potential, `vmem`.
Rockpool's own importer gives other decays, and its neurons subtract at a spike, so this builds the modules itself.
"""

from pathlib import Path
from typing import Any

import nir
import numpy as np
import torch
from rockpool.nn.modules import LIFTorch, LinearTorch
from vectors import check


def _tensor(values: Any) -> Any:
    return torch.tensor(values, dtype=torch.float32)


def load() -> list[tuple[Any, Any]]:
    """The weights and the neurons of each layer."""
    graph, layers = nir.read(Path(__file__).with_name("network.nir")), []
    dt, following, name = float(graph.metadata["dt"]), dict(graph.edges), "input"
    while following[name] != "output":
        weights, name = graph.nodes[following[name]], following[following[name]]
        node = graph.nodes[name]
        is_first_order = isinstance(node, nir.LIF)
        kept = (1 - dt / (node.tau if is_first_order else node.tau_mem)).clip(1e-9)
        # Rockpool's current decays before it is used, so it needs some memory, and weights that make up for the loss.
        synapse_kept = (0 * kept if is_first_order else 1 - dt / node.tau_syn).clip(1e-9)
        linear = LinearTorch(
            weights.weight.shape[::-1],
            weight=_tensor(weights.weight.T / synapse_kept),
            bias=_tensor(getattr(weights, "bias", 0) / synapse_kept),
            has_bias=True,
        )
        neurons = LIFTorch(
            len(kept),
            tau_mem=_tensor(-dt / np.log(kept)),
            tau_syn=_tensor(-dt / np.log(synapse_kept))[:, None],
            threshold=_tensor(node.v_threshold),
            max_spikes_per_dt=1,
            dt=dt,
        )
        layers.append((linear, neurons))
    return layers


def run(counts: Any) -> tuple[Any, Any]:
    layers, spikes, potentials = load(), [], []
    with torch.no_grad():
        for row in _tensor(counts):
            fired = row[None, None]
            for linear, neurons in layers:
                fired = neurons(linear(fired)[0])[0]
                neurons.vmem = neurons.vmem * (1 - fired[0, 0])
            spikes.append(fired[0, 0].numpy())
            potentials.append(neurons.vmem.numpy())
    return np.array(spikes), np.array(potentials)


if __name__ == "__main__":
    check(run)
