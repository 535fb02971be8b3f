"""What `compare` measures."""

import json

import pytest
import reference

import neurosnn
from neurosnn import (
    emulate,
    quantize,
    simulate,
)


def test_cost_is_counted():
    layers = [
        neurosnn.Layer(weights=[[20.0, 0.0]], neuron={"on_spike": "stop"}),
        neurosnn.Layer(weights=[[0.1, 0.1, 0.1], [0.1] * 3]),
    ]
    energy = {"synaptic_event_pj": 10, "neuron_update_pj": 1, "spike_pj": 200, "message_pj": 1000, "source": "a test"}
    profile = neurosnn.load_profile("lut8", energy=energy)
    model = neurosnn.quantize(neurosnn.Network(dt_ms=1, steps=20, inputs=1, layers=layers), profile)
    cost = neurosnn.compare(model, neurosnn.SpikeTimes([0, 0], [0, 0], [1, 2]), brian2_samples=0).cost
    assert (cost.input_spikes, cost.spikes, cost.synaptic_events, cost.neuron_updates, cost.weight_bytes) == (
        2,
        1,
        5,
        100,
        8,
    )
    assert cost.energy_estimate_nj == pytest.approx(0.05 + 0.1 + 0.2 + 3)


def test_one_command_gives_each_accuracy_and_the_first_difference(cli):
    cli("train", "iris", "--out", "m.snn", "--epochs", 6)
    found = json.loads(cli("compare", "m.snn", "iris", "--weight-bits", 2, "--brian2-samples", 4, "--json").stdout)
    assert all(found["accuracy"][name] is not None for name in ("float", "fixed"))
    assert found["brian2"] == {"samples": 4, "identical": 4, "first_difference": None}
    first, model, rows = (
        found["fixed"]["first_difference"],
        quantize(neurosnn.load("m.snn"), weight_bits=2),
        neurosnn.read_data("iris").samples,
    )
    real, whole = (
        reference.events(run.layers[0], first["sample"])
        for run in (simulate(model, rows, "float"), emulate(model, rows))
    )
    assert min(set(real) ^ set(whole)) == (first["step"], first["neuron"])
