"""Runs of any length, and runs that go on from a state."""

import functools
from itertools import pairwise

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from makers import (
    LEAKY_NETWORKS,
    TABLE_NETWORKS,
    any_float_network,
    arbitrary_leaky_network,
    general_network,
    one_layer,
    random_knot_network,
    random_network,
    random_spikes,
    rngs,
    spikes_of,
)

import neurosnn
from neurosnn import Network, Neuron, NeurosnnError, Spikes, SpikeTimes, emulate, quantize, simulate
from neurosnn.quantization.ranges import prove_ranges


def run(network, spikes, **options):
    if isinstance(network, Network):
        return simulate(network, spikes, "float", potentials=True, **options)
    return emulate(network, spikes, potentials=True, **options)


def assert_pieces_equal_the_whole(network, inputs, cuts):
    whole, pieces, state = run(network, inputs, steps=inputs.steps), [], None
    for start, stop in pairwise(sorted({0, *cuts, inputs.steps})):
        pieces.append(run(network, inputs.window(start, stop), state=state, keep_state=True))
        state = pieces[-1].state
    assert state.steps_run == inputs.steps
    for index, spikes in enumerate(whole.layers):
        assert functools.reduce(Spikes.followed_by, [piece.layers[index] for piece in pieces]) == spikes
        joined = np.concatenate([piece.potentials[index] for piece in pieces], axis=1)
        np.testing.assert_array_equal(joined, whole.potentials[index])
        assert sum(piece.overflows_by_layer[index] for piece in pieces) == whole.overflows_by_layer[index]


@settings(max_examples=40)
@given(rngs)
@pytest.mark.parametrize(
    "maker", [any_float_network, random_knot_network, general_network, *TABLE_NETWORKS, *LEAKY_NETWORKS]
)
def test_a_run_in_pieces_equals_the_whole_run(instruction_set, maker, rng):
    network = maker(rng)
    inputs = random_spikes(rng, network.replace(steps=int(rng.integers(1, 120))), samples=3, each=40)
    cuts = rng.integers(inputs.steps, size=rng.choice([1, 4, 60]))
    assert_pieces_equal_the_whole(network, inputs, cuts.tolist())


@pytest.mark.parametrize("hw", [None, "lut8", "leaky"])
def test_pieces_of_layers_wider_than_a_block(hw):
    rng = np.random.default_rng(0)
    network = random_network(rng, [Neuron(), Neuron()], [5, 300, 2], steps=40)
    if hw:
        network = quantize(network).fixed if hw == "lut8" else arbitrary_leaky_network(rng, sizes=[5, 300, 2])
    assert_pieces_equal_the_whole(network, random_spikes(rng, network), [7, 8, 25])


def test_going_on_leaves_the_state_as_it_was():
    network = one_layer([[0.7]], steps=10)
    piece = spikes_of(network, [(8, 0)])
    state = run(network, piece, keep_state=True).state
    first, second = (run(network, piece, state=state).potentials[0] for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert first[0, 0, 0] > 0


def test_a_state_serves_only_its_own_network_engine_and_samples():
    model = quantize(one_layer([[0.7]]))
    spikes = spikes_of(model.network, [(0, 0)])
    state = emulate(model, spikes, keep_state=True).state
    with pytest.raises(NeurosnnError, match="another engine"):
        simulate(model, spikes, "float", state=state)
    with pytest.raises(NeurosnnError, match="holds 1 samples, and the input has 2"):
        emulate(model, spikes[[0, 0]], state=state)
    with pytest.raises(NeurosnnError, match="Brian2 runs each batch from rest"):
        simulate(model, spikes, keep_state=True)


@pytest.mark.parametrize("backend", ["float", "brian2"])
def test_a_run_longer_than_the_network_follows_the_equations(backend):
    rng = np.random.default_rng(1)
    longer = random_network(rng, [Neuron(), Neuron()], steps=90)
    inputs = random_spikes(rng, longer)
    result = simulate(longer.replace(steps=20), inputs, backend, steps=90, potentials=True)
    reference.assert_kernel_sums(longer, inputs, result)


def test_a_longer_integer_run_is_exact_proved_and_told_when_it_outlasts_a_table(caplog):
    model = quantize(one_layer([[0.5]], steps=20, neuron=Neuron(spiking=False)))
    longer = model.fixed.replace(steps=200)
    inputs = spikes_of(longer, [(step, 0) for step in range(200)])
    result = emulate(model, inputs, steps=200, potentials=True)
    reference.assert_integer_run(longer, inputs, result)
    assert prove_ranges(model, steps=200)[0].highest == result.potentials[0].max()
    assert "end with the network's 20 steps" in caplog.text


@pytest.mark.parametrize("command", ["simulate", "emulate"])
def test_the_commands_take_a_duration(cli, tmp_path, command):
    neurosnn.save(quantize(one_layer([[20.0]], neuron=Neuron(on_spike="stop"))), "m.snn")
    (tmp_path / "in.csv").write_text("sample,neuron,time_ms\n0,0,25\n")
    cli(command, "m.snn", "in.csv", "--out", "out.csv", "--duration-ms", 30)
    assert neurosnn.read_spikes("out.csv").time_ms.tolist() == [25.1]
    cli(command, "m.snn", "in.csv", "--out", "out.csv", "--duration-ms", 0, fails="less than one step")


@pytest.mark.parametrize("steps", [0, -3, 2.5, 10**9])
def test_a_bad_length_is_refused(steps):
    with pytest.raises(NeurosnnError, match="steps: "):
        simulate(one_layer([[1.0]]), SpikeTimes([0], [0], [0]), "float", steps=steps)
