"""What is particular to the Brian2 backend."""

import signal
import sys

import numpy as np
import pytest
from makers import one_layer, random_network, random_spikes, spikes_of
from reference import assert_kernel_sums
from tools import require, shell

import neurosnn
from neurosnn import Layer, Network, Neuron, simulate
from neurosnn.backends import brian_targets
from neurosnn.backends.brian import Brian2Model
from neurosnn.backends.brian_setup import import_brian2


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


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("core.network.default_schedule", ["start", "synapses", "groups", "resets", "thresholds", "end"]),
        ("core.default_float_dtype", np.float32),
        ("legacy.refractory_timing", True),
    ],
)
def test_the_users_preferences_change_no_spike(name, value):
    rng, prefs = np.random.default_rng(4), import_brian2().prefs
    network = random_network(rng, [Neuron(absolute_refractory_ms=2), Neuron()])
    inputs, before = random_spikes(rng, network), prefs[name]
    prefs[name] = value
    try:
        run = simulate(network, inputs, potentials=True)
        assert prefs[name] == value
    finally:
        prefs[name] = before
    assert_kernel_sums(network, inputs, run)


RUN_ONE_SPIKE = """
import neurosnn
network = neurosnn.Network(dt_ms=1, steps=5, inputs=1, layers=[neurosnn.Layer(weights=[[9.0]], neuron=NEURON)])
assert neurosnn.simulate(network, neurosnn.SpikeTimes([0], [0], [0])).output.step[0] == 1
"""


def run_in_new_process(folder, before="", after="", neuron="{}"):
    return shell(sys.executable, "-c", before + RUN_ONE_SPIKE.replace("NEURON", neuron) + after, cwd=folder)


def test_the_users_standalone_project_is_left_alone(tmp_path):
    before = """
import brian2
brian2.set_device("cpp_standalone", build_on_run=False)
device = brian2.get_device()
contents = lambda: (len(device.main_queue), len(device.arrays), len(device.code_objects))
earlier = contents()
"""
    run_in_new_process(tmp_path, before, "assert brian2.get_device() is device and contents() == earlier")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("first", ["logging.captureWarnings(True)", "import brian2", "pass"])
def test_warnings_go_where_they_went_before(tmp_path, first):
    where = "(warnings.showwarning, list(logging.getLogger('py.warnings').handlers))"
    run_in_new_process(tmp_path, f"import logging, warnings\n{first}\nearlier = {where}", f"assert {where} == earlier")


def test_several_spikes_in_a_step_run_without_a_warning(tmp_path):
    assert run_in_new_process(tmp_path, neuron="{'max_spikes_per_step': 31, 'absolute_refractory_ms': 0}") == ""


def test_brian2_model_takes_spike_times_and_names_anything_else():
    network, spikes = one_layer([[3.0]]), neurosnn.SpikeTimes([0], [0], [1])
    assert Brian2Model(network, spikes).run().output == simulate(network, spikes, "float").output
    with pytest.raises(neurosnn.NeurosnnError, match="not list"):
        Brian2Model(network, [1])
