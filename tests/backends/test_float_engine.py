"""The float engine and Brian2, against a plain sum of kernels."""

import numpy as np
import pytest
from hypothesis import given, settings
from makers import (
    any_float_network,
    general_network,
    random_knot_network,
    random_network,
    random_spikes,
    rngs,
    spikes_of,
)
from reference import assert_kernel_sums, float_layer

import neurosnn
from neurosnn import Layer, Network, Neuron, simulate


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("maker", [any_float_network, random_knot_network])
def test_three_ways_agree(maker, seed):
    rng = np.random.default_rng(seed)
    network = maker(rng, 3 - seed % 3)
    inputs = random_spikes(rng, network, 3)
    for backend in ("float", "brian2"):
        run = simulate(network, inputs, backend, potentials=True)
        assert all(layer.total for layer in run.layers)
        assert_kernel_sums(network, inputs, run)


@settings(max_examples=25)
@given(rngs)
@pytest.mark.parametrize("maker", [any_float_network, random_knot_network])
def test_float_engine_is_the_kernel_sum(instruction_set, maker, rng):
    network = maker(rng, 2)
    inputs = random_spikes(rng, network)
    assert_kernel_sums(network, inputs, simulate(network, inputs, "float", potentials=True))


@settings(max_examples=60)
@given(rngs)
def test_any_layer_follows_its_recursion(instruction_set, rng):
    network = general_network(rng)
    inputs = random_spikes(rng, network, each=40)
    assert_kernel_sums(network, inputs, simulate(network, inputs, "float", potentials=True), float_layer)


@pytest.mark.parametrize("seed", range(16))
def test_brian2_follows_the_recursion_of_any_layer(seed):
    rng = np.random.default_rng(seed)
    network = general_network(rng)
    inputs = random_spikes(rng, network, each=40)
    assert_kernel_sums(network, inputs, simulate(network, inputs, "brian2", potentials=True), float_layer)


def test_the_general_networks_fire_and_have_everything():
    networks = [general_network(np.random.default_rng(seed)) for seed in range(40)]
    firing = [
        layer
        for network in networks
        for layer, spikes in zip(
            network.layers,
            simulate(network, random_spikes(np.random.default_rng(0), network), "float").layers,
            strict=True,
        )
        if spikes.total > 5
    ]
    assert len({extra for layer in firing for extra in layer.extras}) == 6
    assert len({layer.neuron.on_spike for layer in firing}) == 7


@pytest.mark.parametrize("kernel", ["alpha", "triangle"])
def test_layers_wider_than_a_block(instruction_set, kernel):
    rng = np.random.default_rng(0)
    network = random_network(rng, [Neuron(kernel=kernel)] * 2, [5, 300, 2], steps=30)
    inputs = random_spikes(rng, network, 1)
    assert_kernel_sums(network, inputs, simulate(network, inputs, "float", potentials=True))


def test_instruction_sets_give_the_same_float_bits(monkeypatch):
    rng = np.random.default_rng(1)
    network = random_network(rng, [Neuron(), Neuron()], [9, 70, 5])
    inputs, traces = random_spikes(rng, network, each=300), set()
    for name in neurosnn.kernels.instruction_sets():
        monkeypatch.setenv("NEUROSNN_SIMD", name)
        traces.add(simulate(network, inputs, "float", potentials=True).potentials[0].tobytes())
    assert len(traces) == 1


@pytest.mark.parametrize("backend", ["float", "brian2"])
@pytest.mark.parametrize("gap", [0, 1e-13, 1e-9, 1e-6])
def test_nearly_equal_time_constants(backend, gap):
    neuron = Neuron(kernel="double-exponential", tau_ms=3, tau_synapse_ms=3 * (1 + gap), spiking=False)
    network = Network(dt_ms=0.5, steps=40, inputs=1, layers=[Layer(neuron=neuron, weights=[[1.0]])])
    run = simulate(network, spikes_of(network, [(0, 0)]), backend, potentials=True)
    time_ms = np.arange(40) * 0.5
    np.testing.assert_allclose(run.potentials[0][0, :, 0], time_ms / 3 * np.exp(1 - time_ms / 3), atol=2e-6)
    np.testing.assert_allclose(run.peaks, 1, atol=2e-6)
