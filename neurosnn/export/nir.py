"""`--format nir`: the float network as a NIR graph, with scripts that load it in other toolkits."""

import io
from typing import Any

import numpy as np

from neurosnn.backends.compiled import run_compiled
from neurosnn.core.network import Layer, Network
from neurosnn.core.windows import Window
from neurosnn.errors import NeurosnnError, notices, optional_module
from neurosnn.export import Settings
from neurosnn.export.host import check_script, host_files
from neurosnn.export.text import TEMPLATES
from neurosnn.export.vectors import Vectors
from neurosnn.quantization import as_trained
from neurosnn.support.files import Files

_SNNTORCH_DT_MS = 0.1
# The importers have no node for an integrator, so an output that never fires gets a threshold that it never reaches.
_OUT_OF_REACH = 1e9
_LOADERS = ("in_snntorch.py", "in_norse.py", "in_rockpool.py")
Shape = tuple[int, ...]


def _require_within_nir(network: Network) -> None:
    for number, layer in enumerate(network.layers, 1):
        neuron, problem = layer.neuron, None
        never_resets = neuron.on_spike == "add" and not neuron.refractory_gain
        resets = never_resets or neuron.on_spike in ("reset", "subtract", "subtract-late")
        waits = neuron.refractory_steps(network.dt_ms) > 1
        if neuron.is_piecewise_linear or (neuron.spiking and (waits or not resets)):
            problem = "only neurons that reset, with no refractory kernel or time; retrain with --hw loihi"
        elif neuron.max_spikes_per_step > 1:
            problem = "at most one spike of a neuron in a step"
        elif layer.is_bias.any() and (number > 1 or layer.pooling):
            problem = "no bias spikes, which a host can send only to a first layer that does not pool"
        elif not neuron.leaks and layer.each("potential_bias").any() and neuron.has_current:
            problem = "no potential_bias for a neuron that has a current and does not leak"
        elif any(
            window and any(window.far_padding) and not _is_same(window) for window in (layer.pooling, layer.convolution)
        ):
            problem = 'equal padding on both sides, or "same"'
        elif layer.pooling and (layer.pooling.dilation != (1, 1) or any(layer.pooling.far_padding)):
            problem = "no dilation or uneven padding in a pooling"
        if problem:
            raise NeurosnnError(f"layer {number}: NIR has {problem}")


def _is_same(window: Window) -> bool:
    halves = [divmod(gap * (length - 1), 2) for gap, length in zip(window.dilation, window.size, strict=True)]
    return window.stride == (1, 1) and halves == list(zip(window.padding, window.far_padding, strict=True))


def _as_nir_runs_it(network: Network) -> Network:
    """A NIR graph passes a spike through every layer within one step, and fires only above the threshold.

    Leaving a latency out only shifts the spikes in time, which spares the graph nodes that few importers have. With
    a bias it would do more, and then becomes a delay.
    """
    keeps_latency = any(layer.has_bias for layer in network.layers)
    return network.replace(
        layers=[
            layer.replace(
                neuron=layer.neuron.replace(input_latency_steps=0, comparison=">"),
                delay_steps=layer.lag_steps - layer.is_own if keeps_latency else layer.delay_steps,
            )
            for layer in network.layers
        ]
    )


class _Writer:
    """Time constants are in seconds, and are those at which forward Euler with steps of `dt_ms` is exact."""

    def __init__(self, network: Network, dt_ms: float) -> None:
        self.nir, self.network, self.dt_s = optional_module("nir", extra="nir"), network, dt_ms / 1000
        self.nodes: dict[str, Any] = {}
        self.edges: list[tuple[str, str]] = []

    def add(self, after: list[str], *chain: Any) -> str:
        """Returns the last one's name. Nodes are named as `NIRGraph.from_list` names them."""
        for node in chain:
            kind = type(node).__name__.lower()
            count = sum(name.partition("_")[0] == kind for name in self.nodes)
            name = f"{kind}_{count}" if count else kind
            self.nodes[name] = node
            self.edges += [(start, name) for start in after]
            after = [name]
        return after[0]

    def delays(self, steps: Any) -> list[Any]:
        return [self.nir.Delay(steps * self.dt_s)] if steps.any() else []

    def weights(self, rows: Any, bias: Any = None) -> Any:
        weight = np.ascontiguousarray(rows.T)
        return self.nir.Affine(weight, bias) if bias is not None and bias.any() else self.nir.Linear(weight)

    def dense(self, layer: Layer, before: str, shape: Shape, bias: Any) -> list[str]:
        """A path for each terminal. The host sends bias spikes on time, as further inputs."""
        if len(shape) > 1:
            before = self.add([before], self.nir.Flatten({"input": np.array(shape)}, 0, -1))
        sources, coupling = int(np.prod(shape)), layer.one_step(self.network.dt_ms).coupling
        channel = np.where(layer.is_bias, sources - layer.is_bias[::-1].cumsum()[::-1], layer.sources)
        waiting, ends = np.flatnonzero(~layer.is_own), list[str]()
        while len(waiting):
            rows = waiting[np.unique(channel[waiting], return_index=True)[1]]
            weights, steps = np.zeros((sources, layer.size)), np.zeros(sources)
            weights[channel[rows]] = layer.weights[rows] * coupling
            steps[channel[rows]] = (layer.delay_steps * ~layer.is_bias)[rows]
            ends.append(self.add([before], *self.delays(steps), self.weights(weights, None if ends else bias)))
            waiting = np.setdiff1d(waiting, rows)
        return ends

    def convolution(self, layer: Layer, window: Window, before: str, bias: Any) -> list[str]:
        weights = layer.weights * layer.one_step(self.network.dt_ms).coupling[:: layer.positions]
        by_channel = bias.reshape(layer.columns, -1)
        if np.ptp(by_channel, axis=1).any():
            raise NeurosnnError("bias: in NIR, all positions of a convolution's channel have the same")
        node = self.nir.Conv2d(
            input_shape=window.input_shape[1:],
            weight=np.ascontiguousarray(weights.T).reshape(layer.columns, window.channels, *window.size),
            stride=window.stride,
            padding="same" if any(window.far_padding) else window.padding,
            dilation=window.dilation,
            groups=1,
            bias=by_channel[:, 0].copy(),
        )
        return [self.add([before], *self.delays(np.full(window.input_shape, layer.delay_steps[0])), node)]

    def neurons(self, layer: Layer, shape: Shape) -> list[Any]:
        nir, neuron, one_step = self.nir, layer.neuron, layer.one_step(self.network.dt_ms)
        lost, synapse_lost = ((1 - kept).reshape(shape).clip(1e-12) for kept in one_step[:2])
        threshold = layer.each("threshold").reshape(shape) * (1 if neuron.spiking else _OUT_OF_REACH)
        firing = {"v_threshold": threshold, "v_reset": layer.each("reset_potential").reshape(shape).copy()}
        leak = {"r": 1 / lost, "v_leak": layer.each("potential_bias").reshape(shape) / lost}
        synapse = [nir.LI(self.dt_s / synapse_lost, 1 / synapse_lost, np.zeros(shape))] if neuron.has_current else []
        if neuron.spiking and neuron.on_spike == "add":
            integrator = nir.LI(self.dt_s / lost, **leak) if neuron.leaks else nir.I(np.ones(shape))
            return [*synapse, integrator, nir.Threshold(threshold)]
        if not neuron.leaks:
            chain = [*synapse, nir.IF(np.ones(shape), **firing)]
        elif neuron.has_current:
            chain = [nir.CubaLIF(self.dt_s / synapse_lost, self.dt_s / lost, w_in=1 / synapse_lost, **leak, **firing)]
        else:
            chain = [nir.LIF(self.dt_s / lost, **leak, **firing)]
        if not neuron.spiking:
            chain[-1].metadata = {"spiking": False}
        elif neuron.on_spike != "reset":
            chain[-1].metadata = {"reset": neuron.on_spike}
        return chain

    def layer(self, layer: Layer, before: str, shape: Shape) -> tuple[str, Shape]:
        coupling = layer.one_step(self.network.dt_ms).coupling
        bias = layer.each("bias") * coupling + layer.each("potential_bias") * (not layer.neuron.leaks)
        window = layer.pooling or layer.convolution
        if window and window.input_shape != shape:
            raise NeurosnnError(f"input_shape: NIR cannot give the shape {window.input_shape} to neurons of {shape}")
        if pooling := layer.pooling:
            node = self.nir.SumPool2d(*map(np.array, (pooling.size, pooling.stride, pooling.padding)))
            before, shape = self.add([before], node), (pooling.channels, *pooling.output_plane)
        if layer.convolution:
            ends = self.convolution(layer, layer.convolution, before, bias)
            shape = (layer.columns, *layer.convolution.output_plane)
        else:
            ends, shape = self.dense(layer, before, shape, bias), (layer.size,)
        first_node, *others = self.neurons(layer, shape)
        first = self.add(ends, first_node)
        last = self.add([first], *others)
        if layer.recurrent and layer.neuron.spiking:
            own = self.weights(layer.weights[layer.is_own] * coupling)
            self.edges.append((self.add([last], *self.delays(layer.delay_steps[layer.is_own]), own), first))
        return last, shape

    def graph_bytes(self) -> bytes:
        first = self.network.layers[0]
        window = first.pooling or first.convolution
        shape: Shape = window.input_shape if window else (self.network.inputs + first.shape.bias_rows,)
        last = self.add([], self.nir.Input(np.array(shape)))
        for layer in self.network.layers:
            last, shape = self.layer(layer, last, shape)
        self.add([last], self.nir.Output(np.array(shape)))
        metadata = {"dt": self.dt_s, "time_unit": "s", "steps": self.network.steps}
        buffer = io.BytesIO()
        self.nir.write(buffer, self.nir.NIRGraph(self.nodes, self.edges, metadata=metadata))
        return buffer.getvalue()


def _suits_the_importers(layer: Layer) -> bool:
    """What snnTorch's, Norse's and Rockpool's all take, whole."""
    neuron = layer.neuron
    is_simple = set(layer.extras) <= {"a constant bias", "values by neuron"} and set(layer.by_neuron) <= {"bias"}
    resets = neuron.on_spike == "reset" or not neuron.spiking
    is_direct = layer.shape.terminals == 1 and not layer.shape.longest_delay_steps
    return is_simple and resets and is_direct and neuron.leaks and not neuron.potential_bias


def files(vectors: Vectors, settings: Settings) -> Files:
    model = vectors.model
    network = as_trained(model.network, model.fixed) if model.fixed else model.network
    _require_within_nir(network)
    network = _as_nir_runs_it(network)
    run = run_compiled(network, vectors.inputs, potentials=True, peaks=True)
    contents = {
        "network.nir": _Writer(network, network.dt_ms).graph_bytes(),
        **host_files(vectors, run, sends_bias=True),
    }
    if network.dt_ms != _SNNTORCH_DT_MS:
        # snnTorch's importer takes every step to be 0.1 ms.
        contents["network_for_snntorch.nir"] = _Writer(network, _SNNTORCH_DT_MS).graph_bytes()
    if any(layer.neuron.spiking and layer.neuron.on_spike.startswith("subtract") for layer in network.layers):
        notices.warning(
            "NIR cannot say that a spike subtracts; neurosnn reads that from the metadata, but set it in other tools"
        )
    if all(map(_suits_the_importers, network.layers)) and not model.is_endless:
        contents |= {name: (TEMPLATES / "nir" / name).read_text("utf-8") for name in _LOADERS} | dict(check_script())
    return contents
