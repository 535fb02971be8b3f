"""`--format nir`: a chain of Linear and CubaLIF nodes, for networks that reset to zero."""

import io

import numpy as np

from neurosnn.backends.compiled import run_compiled
from neurosnn.core.network import Network
from neurosnn.errors import NeurosnnError, optional_module
from neurosnn.export import Settings
from neurosnn.export.chips import require_plain_wiring
from neurosnn.export.host import by_channel, host_files
from neurosnn.export.vectors import Vectors
from neurosnn.quantization import as_trained
from neurosnn.support.files import Files

_SNNTORCH_DT_MS = 0.1
_OUT_OF_REACH = 1e9


def _graph_bytes(network: Network, dt_ms: float) -> bytes:
    """Time constants are in seconds, and are those at which forward Euler with steps of `dt_ms` is exact."""
    nir, dt_s, nodes = optional_module("nir", extra="nir"), dt_ms / 1000, []
    for layer, sources in zip(network.layers, network.sizes, strict=False):
        decay, synapse_decay, coupling, _ = layer.neuron.propagator(network.dt_ms)
        each = np.ones(layer.size)
        neuron = nir.CubaLIF(
            tau_syn=each * dt_s / (1 - synapse_decay),
            tau_mem=each * dt_s / (1 - decay),
            w_in=each / (1 - synapse_decay),
            r=each / (1 - decay),
            v_leak=0 * each,
            v_threshold=each * layer.neuron.threshold * (1 if layer.neuron.spiking else _OUT_OF_REACH),
        )
        nodes += [nir.Linear(weight=coupling * by_channel(layer, sources)[0].T), neuron]
    graph = nir.NIRGraph.from_list(*nodes)
    graph.metadata = {"dt": dt_s, "time_unit": "s", "steps": network.steps}
    buffer = io.BytesIO()
    nir.write(buffer, graph)
    return buffer.getvalue()


def files(vectors: Vectors, settings: Settings) -> Files:
    model = vectors.model
    network = as_trained(model.network, model.fixed) if model.fixed else model.network
    for number, neuron in enumerate((layer.neuron for layer in network.layers), 1):
        resets = neuron.on_spike == "reset" and neuron.refractory_steps(network.dt_ms) <= 1
        if neuron.kernel == "non-leaky" or (neuron.spiking and not resets):
            raise NeurosnnError(
                f"layer {number}: NIR has only leaky neurons that reset to zero, with no refractory kernel or time; "
                "retrain with --hw loihi, which exports"
            )
    require_plain_wiring(model, "nir", 0)
    # A NIR graph passes a spike through every layer within one step, and computes in real numbers.
    network = network.replace(
        layers=[layer.replace(neuron=layer.neuron.replace(input_latency_steps=0)) for layer in network.layers]
    )
    run = run_compiled(network, vectors.inputs, potentials=True, peaks=True)
    contents = {
        "network.nir": _graph_bytes(network, network.dt_ms),
        **host_files(vectors, run, sends_bias=True),
    }
    if network.dt_ms != _SNNTORCH_DT_MS:
        # snnTorch's importer takes every step to be 0.1 ms.
        contents["network_for_snntorch.nir"] = _graph_bytes(network, _SNNTORCH_DT_MS)
    return contents
