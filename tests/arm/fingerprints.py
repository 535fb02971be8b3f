"""Prints a hash of what every kernel gives on seeded cases. Two machines that agree bit for bit print the same.

The integer engines are also checked against Python's integers on the spot.
"""

import hashlib
import logging
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

import makers
import reference

import neurosnn
from neurosnn import Layer, Network, Neuron, Spikes
from neurosnn.backends.compiled import run_compiled
from neurosnn.data import Sounds
from neurosnn.learners.backward import ShardGradient, Sweep
from neurosnn.model.listening import EndlessRun


def show(name, *arrays):
    digest = hashlib.sha256(b"".join(np.ascontiguousarray(array).tobytes() for array in arrays))
    print(name, digest.hexdigest()[:16])


def show_runs(name, network, inputs):
    recorded, plain = run_compiled(network, inputs, potentials=True), run_compiled(network, inputs)
    assert plain.layers == recorded.layers
    show(name, *recorded.potentials, *(array for layer in plain.layers for array in layer.arrays), plain.overflows)
    return recorded


def integer_engines():
    for maker in makers.TABLE_NETWORKS + makers.LEAKY_NETWORKS:
        for seed in range(12):
            rng = np.random.default_rng(seed)
            fixed = maker(rng)
            inputs = makers.random_spikes(rng, fixed)
            reference.assert_integer_run(fixed, inputs, show_runs(f"{maker.__name__} {seed}", fixed, inputs))


def float_engines():
    for maker in (makers.any_float_network, makers.random_knot_network, makers.general_network):
        for seed in range(8):
            rng = np.random.default_rng(seed)
            network = maker(rng)
            show_runs(f"{maker.__name__} {seed}", network, makers.random_spikes(rng, network))


def wide_layers():
    for kernel, profiles in (("alpha", ["lut8", "lut16", "lif8", "lif16"]), ("triangle", ["lut8"])):
        rng = np.random.default_rng(0)
        network = makers.random_network(rng, [Neuron(kernel=kernel)] * 2, [30, 133, 7], steps=300)
        inputs = makers.random_spikes(rng, network, each=200)
        show_runs(f"wide {kernel}", network, inputs)
        if (sweep := Sweep(network, 0, 0.1)).runs_forward:
            result, slopes = sweep.forward(inputs, peaks=True)
            show("wide float32", *result.spikes.arrays, result.peaks, result.peak_steps, slopes)
        for profile in profiles:
            show_runs(f"wide {kernel} {profile}", neurosnn.quantize(network, profile).fixed, inputs)


def subnormals():
    """A potential in float64 and a gradient in float32 that fade through the subnormal numbers."""
    layer = Layer(neuron=Neuron(tau_ms=1, tau_refractory_ms=1), weights=[[1.5], [0.0]])
    network = Network(dt_ms=1, steps=900, inputs=2, layers=[layer])
    potentials = show_runs("subnormal potentials", network, makers.spikes_of(network, [(0, 0)])).potentials[0]
    assert 0 < np.abs(potentials[potentials != 0]).min() < 1e-300
    assert potentials[0, -1, 0] == 0
    gradients = []
    for gap_steps in range(80, 110):
        inputs = makers.spikes_of(network, [(0, 1), (gap_steps, 0)])
        outputs, sweep = run_compiled(network, inputs).output, Sweep(network, 0, 0.1)
        gradient = np.zeros_like(sweep.weights)
        sweep.run(inputs, outputs, np.ones(outputs.total, np.float32), None, [ShardGradient(1, gradient)])
        gradients.append(gradient[1, 0])
    sizes = np.abs(gradients)
    assert np.finfo(np.float32).smallest_normal <= sizes[sizes > 0].min() < 1e-36
    show("subnormal gradients", gradients)


def training():
    rng = np.random.default_rng(0)
    sample, step, neuron = (rng.integers(limit, size=400) for limit in (8, 60, 10))
    inputs = Spikes(sample, step, neuron, samples=8, size=10, steps=60, dt_ms=1)
    targets = Spikes(np.arange(8), rng.integers(20, 50, 8), np.zeros(8, int), samples=8, size=1, steps=60, dt_ms=1)
    for gradient in ("exact", "surrogate"):
        for kernel in ("alpha", "triangle"):
            spec = neurosnn.Spec(
                dt_ms=1, duration_ms=60, inputs=10, layers=[{"size": 20}, {"size": 1}],
                neuron={"kernel": kernel}, training={"gradient": gradient},
            )  # fmt: skip
            model = neurosnn.train_spikes(inputs, targets, spec=spec, epochs=5)
            show(f"training {gradient} {kernel}", *(layer.weights for layer in model.network.layers))


def sound():
    """This takes in the filter bank and the encoder too."""
    model = neurosnn.load(Path(__file__).parents[1] / "fixtures/format2/audio.snn")
    rate_hz = model.features.filter_bank.rate_hz
    pcm = np.random.default_rng(0).integers(-9000, 9000, rate_hz, np.int16)
    codes = model.features.codes(Sounds((pcm,), (rate_hz,))).values
    show("sound", codes, EndlessRun(model, 1).push(codes).scores)


if __name__ == "__main__":
    logging.disable()
    for part in (integer_engines, float_engines, wide_layers, subnormals, training, sound):
        part()
