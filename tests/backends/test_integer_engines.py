"""The compiled integer engines against Python's integers."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from makers import (
    LEAKY_NETWORKS,
    TABLE_NETWORKS,
    arbitrary_leaky_network,
    quantized_table_network,
    random_network,
    random_spikes,
    rngs,
    spikes_of,
)

from neurosnn import Neuron, NeurosnnError, emulate, emulate_batches, quantize
from neurosnn.backends.compiled import engine_of
from neurosnn.model.initialize import poisson_spikes
from neurosnn.support import limits


@settings(max_examples=60)
@given(rngs)
@pytest.mark.parametrize("maker", TABLE_NETWORKS + LEAKY_NETWORKS)
def test_engine_equals_python_integers(instruction_set, maker, rng):
    fixed = maker(rng)
    inputs = random_spikes(rng, fixed)
    recorded, plain = emulate(fixed, inputs, potentials=True), emulate(fixed, inputs)
    reference.assert_integer_run(fixed, inputs, recorded)
    assert (plain.layers, plain.overflows_by_layer) == (recorded.layers, recorded.overflows_by_layer)


def test_the_property_tests_reach_the_screen_and_overflow():
    networks = [quantized_table_network(np.random.default_rng(seed)) for seed in range(40)]
    screened = [fixed for fixed in networks if engine_of(fixed).runners()[0].screen]
    overflowing = [
        fixed for fixed in screened if emulate(fixed, random_spikes(np.random.default_rng(0), fixed)).overflows
    ]
    assert len(screened) > 15
    assert len(overflowing) > 1


@pytest.mark.parametrize("hw", ["lut8", "lut16"])
@pytest.mark.parametrize(("dt_ms", "steps", "rate_hz"), [(1, 1000, 30), (0.1, 3000, 30), (0.06, 5000, 60)])
def test_screened_equals_direct_on_long_wide_runs(instruction_set, hw, dt_ms, steps, rate_hz):
    rng = np.random.default_rng(steps)
    network = random_network(rng, [Neuron(tau_ms=5), Neuron()], [200, 300, 7], steps=steps, dt_ms=dt_ms)
    inputs = poisson_spikes(1, 200, steps, dt_ms, rate_hz, rng)
    weights = (
        rng.normal(0.002, 0.1, network.layers[0].weights.shape),
        rng.normal(0.01, 0.1, network.layers[1].weights.shape),
    )
    fixed = quantize(network.with_weights(weights), hw).fixed
    assert all(runner.screen for runner in engine_of(fixed).runners())
    screened = emulate(fixed, inputs)
    assert screened.output.total > 5
    assert screened.layers == emulate(fixed, inputs, potentials=True).layers


def test_screen_decides_exact_ties():
    """Thresholds placed on potentials that occur: float32 cannot tell these apart, and the exact sum must."""
    rng = np.random.default_rng(0)
    fixed = quantize(random_network(rng, [Neuron()], [20, 1]), "lut16").fixed
    inputs, layer = random_spikes(rng, fixed, 1), fixed.layers[0]
    silent = fixed.replace(layers=[layer.replace(threshold=1 << 45)])
    peak = int(emulate(silent, inputs, potentials=True).potentials[0].max())
    assert peak > 1 << 26
    for threshold, fires in ((peak - 1, 1), (peak, 1), (peak + 1, 0)):
        tied = fixed.replace(layers=[layer.replace(threshold=threshold)])
        assert engine_of(tied).runners()[0].screen
        assert emulate(tied, inputs).output.total == fires


def test_leaky_layers_wider_than_a_block(instruction_set):
    rng = np.random.default_rng(5)
    fixed = arbitrary_leaky_network(rng, sizes=[4, 270], steps=12)
    inputs = random_spikes(rng, fixed, 1)
    reference.assert_integer_run(fixed, inputs, emulate(fixed, inputs, potentials=True))


@pytest.mark.parametrize("kernel", ["triangle", "box"])
def test_knots_equal_the_direct_sum_on_long_wide_runs(instruction_set, kernel):
    rng = np.random.default_rng(0)
    network = random_network(rng, [Neuron(kernel=kernel, tau_ms=20)] * 2, [30, 300, 7], steps=600)
    inputs, fixed = random_spikes(rng, network, each=200), quantize(network, weight_bits=4).fixed
    by_knots, direct = emulate(fixed, inputs, potentials=True), emulate(fixed, inputs, potentials=True, keep_state=True)
    assert by_knots.output.total > 5
    assert by_knots.layers == direct.layers
    assert np.array_equal(by_knots.potentials[0], direct.potentials[0])


@pytest.mark.parametrize("chunk_work", [60_000_000, 500_000, 1])
def test_threads_and_batches_change_nothing(monkeypatch, chunk_work):
    """With one chunk for each thread, with several, and with more wanted than there are samples."""
    monkeypatch.setattr("neurosnn.backends.engine._NEURON_STEPS_PER_CHUNK", chunk_work)
    rng = np.random.default_rng(0)
    model = quantize(random_network(rng, [Neuron(), Neuron()], [20, 100, 5], steps=400))
    inputs = random_spikes(rng, model.network, 200)
    alone = emulate(model, inputs, threads=1)
    assert alone.output.total
    assert emulate(model, inputs, threads=3).layers == alone.layers
    assert [run.output for run in emulate_batches(model, inputs.split(4))] == alone.output.split(4)


def test_the_limit_on_arrivals_is_for_each_sample_and_not_for_the_batch(monkeypatch):
    model = quantize(random_network(np.random.default_rng(0), [Neuron()], [1, 1], plain=True))
    monkeypatch.setattr(limits, "ARRIVALS_PER_SAMPLE", 10)
    ten = [(step, 0) for step in range(10)]
    assert len(emulate(model, spikes_of(model.network, ten, ten, ten), threads=1).output) == 3
    with pytest.raises(NeurosnnError, match="in one sample: 11 is more"):
        emulate(model, spikes_of(model.network, ten, [*ten, (20, 0)]), threads=1)


def test_a_sum_that_cannot_be_exact_is_refused():
    model = quantize(random_network(np.random.default_rng(0), [Neuron()], [1, 1], plain=True), "lut16")
    with pytest.raises(NeurosnnError, match="can arrive in one step"):
        emulate(model, spikes_of(model.network, [(0, 0)] * 70_000))
