"""`--format brian2`: the float network as a Brian2 script that needs no neurosnn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.compiled import run_compiled
from neurosnn.backends.equations import layer_equations, synapses_from
from neurosnn.export import Settings
from neurosnn.export.host import check_script, host_files
from neurosnn.export.text import render
from neurosnn.export.vectors import Vectors
from neurosnn.support import archive
from neurosnn.support.files import Files


def files(vectors: Vectors, settings: Settings) -> Files:
    network, behind_steps = vectors.model.network, 0
    layers: list[dict[str, Any]] = []
    arrays: dict[str, NDArray[Any]] = {}
    for number, (layer, sources) in enumerate(zip(network.layers, network.sizes, strict=False), 1):
        bias_step, behind_steps = behind_steps, behind_steps + 1 - layer.neuron.input_latency_steps
        equations = layer_equations(layer, network.dt_ms, vectors.inputs.steps, behind_steps)
        links, own = layer.source_links(sources), sources + 1 + np.arange(layer.shape.own_rows * layer.neuron.spiking)
        connected = []
        for name, senders in (("input", np.arange(sources)), ("bias", np.array([sources])), ("own", own)):
            synapses = synapses_from(layer, links, senders)
            is_silent = name == "input" and number > 1 and not network.layers[number - 2].neuron.spiking
            if len(synapses.sender) and equations.pathways and not is_silent:
                connected.append(name)
                arrays |= {f"layer{number}_{name}_{key}": values for key, values in synapses._asdict().items()}
        arrays |= {f"layer{number}_{name}": values for name, values in equations.by_neuron.items()}
        layers.append(
            {
                "name": f"layer{number}",
                "layer": layer,
                "equations": equations,
                "connected": connected,
                "bias_step": bias_step,
                "refractory_steps": layer.neuron.refractory_steps(network.dt_ms),
            }
        )
    run = run_compiled(network, vectors.inputs, potentials=True, peaks=True)
    return {
        "network.py": render("brian2/network.py.jinja", network=network, layers=layers, behind_steps=behind_steps),
        "network.npz": archive.zip_bytes({f"{name}.npy": archive.npy_bytes(array) for name, array in arrays.items()}),
        **host_files(vectors, run),
        **check_script(),
    }
