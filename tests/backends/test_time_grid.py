"""Every backend keeps the same rules about time."""

import pytest
from makers import one_layer, spikes_of

from neurosnn import (
    Layer,
    Network,
    Neuron,
    SpikeTimes,
    emulate,
    quantize,
    simulate,
)

BACKENDS = ["brian2", "float", "integer"]


def run_on(backend, network, spikes, **options):
    return (
        emulate(quantize(network, "lut16"), spikes, **options)
        if backend == "integer"
        else simulate(network, spikes, backend, **options)
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_spike_through_three_delays(backend):
    neuron = Neuron(on_spike="stop")
    layers = [Layer(neuron=neuron, weights=[[20.0]], delay_steps=[delay]) for delay in (0, 1, 4095)]
    network = Network(dt_ms=0.1, steps=4110, inputs=1, layers=layers)
    assert [layer.step.tolist() for layer in run_on(backend, network, SpikeTimes([0], [0], [0.5])).layers] == [
        [6],
        [8],
        [4104],
    ]


@pytest.mark.parametrize("backend", BACKENDS)
def test_times_round_alike_and_shift_exactly(backend):
    network = one_layer([[0.9], [0.8]], 10_100)
    assert SpikeTimes([0] * 4, [0] * 4, [0.25, 0.3, 0.34, 0.35]).on_grid(1, 9, 0.1).step.tolist() == [3, 3, 3, 4]
    output = run_on(backend, network, SpikeTimes([0, 0, 1, 1], [0, 1, 0, 1], [0.3, 0.35, 1000.3, 1000.35])).output
    assert output[[0]].total
    assert (output[[0]].step + 10_000).tolist() == output[[1]].step.tolist()


@pytest.mark.parametrize("backend", BACKENDS)
def test_repeats_within_a_step_all_count(backend):
    network = one_layer([[0.2], [0.3]], neuron=Neuron(spiking=False))
    run = run_on(backend, network, SpikeTimes([0] * 3, [0, 1, 0], [0.01, 0.02, 0.03]))
    assert run.peaks[0, 0] * run.units[0] == pytest.approx(0.7, abs=1e-3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_nothing_crosses_into_the_next_sample(backend):
    network = one_layer([[20.0], [20.0]], delay_steps=[0, 99])
    batch = [[(99, 1), (99, 0), (0, 0)], [], [(5, 0)]]
    forward, backward = (run_on(backend, network, spikes_of(network, *order)).output for order in (batch, batch[::-1]))
    assert forward[[1]].total == 0
    assert forward[[2, 1, 0]] == backward
