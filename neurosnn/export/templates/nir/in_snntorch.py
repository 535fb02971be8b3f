"""Runs the graph in snnTorch, and checks it on the test vectors:  python in_snntorch.py

`host.classify(*run(counts))` gives the class. An output that never fires holds it in its potential, `mem`.
"""

from pathlib import Path
from typing import Any

import nir
import numpy as np
import snntorch
import torch
from snntorch.import_nir import import_from_nir
from vectors import check

HERE = Path(__file__).parent
# snnTorch takes every step to be 0.1 ms, so a network with another step has a graph of its own for it.
GRAPH = next(path for path in (HERE / "network_for_snntorch.nir", HERE / "network.nir") if path.exists())


def run(counts: Any) -> tuple[Any, Any]:
    network, spikes, potentials = import_from_nir(nir.read(GRAPH)), [], []
    output = [module for module in network.modules() if isinstance(module, snntorch.SpikingNeuron)][-1]
    with torch.no_grad():
        for row in torch.tensor(counts, dtype=torch.float32):
            spikes.append(network(row[None])[0][0].numpy())
            potentials.append(output.mem[0].numpy())
    return np.array(spikes), np.array(potentials)


if __name__ == "__main__":
    check(run)
