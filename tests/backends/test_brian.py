"""What is particular to the Brian2 backend."""

import signal
import sys

import numpy as np
from makers import random_network, random_spikes, spikes_of
from reference import assert_kernel_sums
from tools import require

import neurosnn
from neurosnn import Layer, Network, Neuron, simulate
from neurosnn.backends import brian_targets
from neurosnn.backends.brian import Brian2Model, import_brian2


def test_brian2_in_chunks_and_with_no_spikes(monkeypatch):
    rng = np.random.default_rng(2)
    network = random_network(rng, [Neuron(), Neuron(spiking=False)], [4, 6, 3], plain=True)
    inputs = neurosnn.Spikes.concatenate([random_spikes(rng, network), spikes_of(network, [], [])])
    monkeypatch.setattr(brian_targets, "_SYNAPSES_PER_CHUNK", 2 * network.weight_count)
    ours, theirs = simulate(network, inputs, "float"), simulate(network, inputs)
    assert theirs.layers == ours.layers
    np.testing.assert_allclose(theirs.peaks, ours.peaks, atol=1e-9)


def test_brian2_standalone():
    require("g++", "make")
    rng = np.random.default_rng(3)
    network = random_network(rng, [Neuron(input_latency_steps=0)], [4, 6])
    inputs = random_spikes(rng, network)
    assert_kernel_sums(network, inputs, simulate(network, inputs, "brian2-standalone", potentials=True))
    assert type(import_brian2().get_device()).__name__ == "RuntimeDevice"


def test_brian2_objects_can_be_extended():
    network = Network(dt_ms=0.5, steps=40, inputs=1, layers=[Layer(weights=[[0.5]])])
    model = Brian2Model(network, spikes_of(network, [(0, 0)]))
    model.groups[0].run_regularly("v += 0.2")
    assert model.run().output.total > 0 == simulate(network, spikes_of(network, [(0, 0)])).output.total


def test_brian2_leaves_the_process_as_it_was():
    network = Network(dt_ms=0.5, steps=10, inputs=1, layers=[Layer(weights=[[2.0]])])
    before = sys.excepthook, signal.getsignal(signal.SIGINT), import_brian2().prefs.codegen.target
    simulate(network, spikes_of(network, [(0, 0)]))
    assert (sys.excepthook, signal.getsignal(signal.SIGINT), import_brian2().prefs.codegen.target) == before
    assert "brian" not in sys.excepthook.__module__


def test_150_samples_are_one_brian2_build(monkeypatch):
    rng, builds, build = np.random.default_rng(0), [], Brian2Model._build
    network = random_network(rng, [Neuron(), Neuron()])
    inputs = random_spikes(rng, network, 150)
    monkeypatch.setattr(Brian2Model, "_build", lambda *arguments: builds.append(build(*arguments)))
    batch = simulate(network, inputs)
    assert len(builds) == 1
    for sample in (0, 77, 149):
        assert simulate(network, inputs[[sample]]).output == batch.output[[sample]]
