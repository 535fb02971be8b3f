"""The workloads of speed.py."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import neurosnn
from neurosnn import Layer, Model, Network, Neuron, Spikes
from neurosnn.model.initialize import poisson_spikes
from neurosnn.quantization.suitability import shaped_for


def _recurrent_network(steps: int) -> Network:
    """LIF neurons with a synaptic current. Hidden neurons fire at about 10 Hz."""
    rng = np.random.default_rng(0)
    neuron = Neuron(kernel="lif", tau_ms=20, tau_synapse_ms=5, comparison=">", input_latency_steps=0)
    hidden = np.vstack([rng.normal(0.0006, 0.012, (700, 256)), rng.normal(0, 0.008, (256, 256))])
    hidden[:700] += 0.0006 - hidden[:700].mean(axis=0)
    output = Layer(neuron=neuron, weights=rng.normal(0.002, 0.02, (256, 20)))
    layers = Layer(neuron=neuron, weights=hidden, recurrent=True), output
    return Network(dt_ms=1, steps=steps, inputs=700, layers=layers)


def network(name: str, steps: int = 1000, hidden: int | None = None) -> Network:
    rng = np.random.default_rng(0)
    if name == "W4":
        return _recurrent_network(steps)
    if name == "W1":
        neuron, dt_ms, size = Neuron(tau_ms=3, tau_refractory_ms=35), 0.1, hidden or 130
        weights = [rng.uniform(0, 0.2, (50, size)), rng.uniform(0, 0.2, (size, 1))]
    elif name == "W2":
        neuron, dt_ms, size = Neuron(tau_ms=10, tau_refractory_ms=20), 1.0, hidden or 256
        weights = [rng.normal(0, 0.04, (700, size)), rng.normal(0, 0.06, (size, 20))]
        weights = [matrix - matrix.mean(axis=0) + mean for matrix, mean in zip(weights, (0.0031, 0.009), strict=True)]
    else:
        neuron, dt_ms = Neuron(kernel="double-exponential", tau_ms=16, tau_synapse_ms=4), 1.0
        weights = [rng.normal(0.03, 0.3, (16, 100)), rng.normal(0.01, 0.1, (100, 8))]
    layers = tuple(Layer(neuron=neuron, weights=matrix) for matrix in weights)
    return Network(dt_ms=dt_ms, steps=steps, inputs=len(weights[0]), layers=layers)


def inputs(name: str, samples: int, steps: int = 1000, rate_factor: float = 1, seed: int = 1) -> Spikes:
    """Poisson, less the few repeats within a step, which a Brian2 generator cannot fire."""
    size, dt_ms, rate_hz = {"W1": (50, 0.1, 30), "W2": (700, 1.0, 8050 / 700), "W3": (16, 1.0, 20)}[
        name.replace("W4", "W2")
    ]
    spikes = poisson_spikes(samples, size, steps, dt_ms, rate_hz * rate_factor, np.random.default_rng(seed))
    repeats = np.pad((np.diff(spikes.step) == 0) & (np.diff(spikes.neuron) == 0), (1, 0))
    return spikes.moved(np.where(repeats, -1, spikes.step))


def _firing_like(net: Network, model: Network, spikes: Spikes) -> Network:
    """With each layer's weights scaled until it fires as often as the model's does."""
    wanted = [layer.total for layer in neurosnn.simulate(model, spikes[:16], "float").layers]
    for index, total in enumerate(wanted):
        weights, low, high = [layer.weights for layer in net.layers], 0.01, 10.0
        for _ in range(16):
            factor = (low * high) ** 0.5
            net = net.with_weights([matrix * (factor if at == index else 1) for at, matrix in enumerate(weights)])
            fired = neurosnn.simulate(net, spikes[:16], "float").layers[index].total
            low, high = (factor, high) if fired < total else (low, factor)
    return net


def on_loihi(net: Network, spikes: Spikes) -> Model:
    return neurosnn.quantize(_firing_like(shaped_for(net, neurosnn.load_profile("loihi")), net, spikes), "loihi")


def with_triangles(net: Network, spikes: Spikes) -> Model:
    layers = [layer.replace(neuron=layer.neuron.replace(kernel="triangle")) for layer in net.layers]
    return neurosnn.quantize(_firing_like(net.replace(layers=layers), net, spikes))


def with_user_table(net: Network) -> Model:
    """Tables as long as lut8's, but with a fifth of noise on every entry, so that no recursion follows them."""
    layer, rng = neurosnn.quantize(net).require_fixed().layers[0], np.random.default_rng(0)
    tables = {
        f"{name}_table": np.rint(entries * rng.uniform(0.8, 1.2, len(entries))).clip(-2047, 2047).astype(int).tolist()
        for name in ("kernel", "refractory")
        for entries in [getattr(layer, name).entries]
    }
    return neurosnn.quantize(net, neurosnn.load_profile("lut8", **tables))


def stream_model() -> tuple[Model, NDArray[np.float64]]:
    """What the defaults make of three motions on three axes at 50 Hz, and 200,000 frames for it to listen to."""
    rng, frames_each = np.random.default_rng(0), 500
    motions = np.tile([0, 1, 2], 8)
    phases = 2 * np.pi * np.array([1.0, 2.5, 6.0])[motions, None, None] * np.arange(frames_each)[:, None] / 50
    values = np.sin(phases + rng.uniform(0, 6, (len(motions), 1, 3))).reshape(-1, 3)
    table = pd.DataFrame(values + rng.normal(0, 0.05, values.shape), columns=["x", "y", "z"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        table.assign(time_ms=20 * table.index, label=motions.repeat(frames_each)).to_csv(path, index=False)
        model = neurosnn.train(path)
    return model, np.resize(table.to_numpy(), (200_000, 3))
