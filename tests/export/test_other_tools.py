"""Out to NIR and back, and the Brian2 script."""

import sys

import numpy as np
import pytest
from makers import any_float_network, general_network, random_knot_network, random_spikes
from nir_graphs import spikes_from
from tools import shell

import neurosnn
from neurosnn import NeurosnnError, export_model, simulate


def within_nir(rng):
    """A random network, changed until NIR can hold it."""
    network, layers = general_network(rng), []
    for layer in network.layers:
        on_spike = layer.neuron.on_spike if layer.neuron.on_spike.startswith("subtract") else "reset"
        neuron = layer.neuron.replace(
            on_spike=on_spike, absolute_refractory_ms=0, max_spikes_per_step=1, input_latency_steps=0
        )
        layers.append(layer.replace(neuron=neuron))
    return network.replace(layers=layers)


def test_out_to_nir_and_in_again_gives_the_same_spikes(tmp_path):
    pytest.importorskip("nir")
    extras = []
    for seed in range(90):
        rng = np.random.default_rng(seed)
        network = within_nir(rng)
        inputs, folder = random_spikes(rng, network, each=40), tmp_path / str(seed)
        try:
            export_model(network, "nir", folder, samples=inputs)
        except NeurosnnError as error:
            assert "NIR" in str(error)
            continue
        # The host sends bias spikes as further inputs, so the vectors' inputs are the ones to give.
        again = simulate(
            neurosnn.load(folder / "network.nir"), spikes_from(np.load(folder / "vectors.npz")["inputs"], 0.5), "float"
        )
        before = simulate(network, inputs, "float")
        assert again.layers == before.layers
        extras += [
            extra
            for layer, spikes in zip(network.layers, before.layers, strict=True)
            for extra in layer.extras
            if spikes.total
        ]
    assert len(set(extras)) == 6


def test_a_latency_before_a_bias_becomes_a_delay(tmp_path):
    pytest.importorskip("nir")
    spec = {
        "dt_ms": 1,
        "duration_ms": 40,
        "inputs": 6,
        "neuron": {"kernel": "lif", "bias": 0.1},
        "layers": [{"size": 5}, {"size": 3}],
    }
    network = neurosnn.network_from_spec(neurosnn.Spec(**spec))
    inputs = random_spikes(np.random.default_rng(0), network)
    export_model(network, "nir", tmp_path)
    before = simulate(network, inputs, "float")
    assert before.output.total
    assert simulate(neurosnn.load(tmp_path / "network.nir"), inputs, "float").layers == before.layers


@pytest.mark.parametrize(
    ("maker", "seed"),
    [
        (general_network, 3),
        (general_network, 5),
        (general_network, 11),
        (any_float_network, 3),
        (random_knot_network, 0),
    ],
)
def test_the_brian2_script_runs_without_neurosnn(tmp_path, maker, seed):
    rng = np.random.default_rng(seed)
    network = maker(rng)
    inputs = random_spikes(rng, network, each=40)
    assert simulate(network, inputs, "float").output.total
    export_model(network, "brian2", tmp_path, samples=inputs)
    script = "import runpy, sys; sys.modules['neurosnn'] = None; runpy.run_path('network.py', run_name='__main__')"
    assert "PASS" in shell(sys.executable, "-c", script, cwd=tmp_path)
