"""Training's forward pass in float32, against the float engine's spikes and the slopes that the sweep works out."""

import numpy as np
import pytest
from hypothesis import given, settings
from inputs import TRAINING
from makers import one_layer, pick, random_network, random_neuron, rngs, spikes_of

import neurosnn
from neurosnn import Neuron, NeurosnnError, kernels, simulate
from neurosnn.learners.backward import ShardGradient, Sweep
from neurosnn.model.initialize import calibrated, poisson_spikes


def random_layer(rng):
    """With sizes on both sides of the ends of vectors, groups and blocks, and one sample without a spike."""
    neuron = random_neuron(rng, ("add", "replace", "reset", "stop"), ("alpha", "double-exponential", "non-leaky"))
    sizes = [pick(rng, 3, 40), pick(rng, 1, 5, 9, 17, 33, 65, 105, 130, 257)]
    network = random_network(rng, [neuron], sizes, steps=pick(rng, 31, 32, 33, 100), plain=rng.random() < 0.5)
    inputs = poisson_spikes(3, sizes[0], network.steps, network.dt_ms, pick(rng, 200, 1000), rng)
    network = calibrated(network, inputs, rng, [False], pick(rng, 1, 8))
    return network, neurosnn.Spikes.concatenate([inputs[:1], inputs[:1].emptied(), inputs[1:]])


@settings(max_examples=40)
@given(rngs)
def test_it_gives_the_engines_spikes_and_the_same_gradient(instruction_set, rng):
    """No crossing in these cases is within rounding of a step."""
    network, inputs = random_layer(rng)
    sweep = Sweep(network, 0, 0.05)
    result, slopes = sweep.forward(inputs)
    spikes = result.spikes
    assert spikes == simulate(network, inputs, "float").output
    spike_gradient = rng.normal(size=spikes.total).astype(np.float32)
    from_slopes, replayed = (kernels.padded(0 * network.layers[0].weights, np.float32) for _ in range(2))
    sweep.run(inputs, spikes, spike_gradient, None, [ShardGradient(len(inputs), from_slopes)], slopes=slopes)
    sweep.run(inputs, spikes, spike_gradient, None, [ShardGradient(len(inputs), replayed)])
    assert np.abs(from_slopes - replayed).max() <= 1e-3 * np.abs(replayed).max()


@settings(max_examples=40)
@given(rngs)
def test_its_peaks_are_the_highest_potentials(instruction_set, rng):
    network, inputs = random_layer(rng)
    result, _ = Sweep(network, 0, 0.05).forward(inputs, peaks=True)
    run = simulate(network, inputs, "float", potentials=True)
    potentials = run.potentials[0]
    close_to_highest = pytest.approx(potentials.max(axis=1), abs=1e-4 * np.abs(potentials).max())
    assert result.spikes == run.output
    assert result.peaks == close_to_highest
    assert np.take_along_axis(potentials, result.peak_steps[:, None], axis=1)[:, 0] == close_to_highest
    assert not result.peak_steps[~potentials.any(axis=1)].any(), "of equal potentials, the first counts"


def test_instruction_sets_give_the_same_bits(monkeypatch):
    rng, results = np.random.default_rng(0), set()
    network = random_network(rng, [Neuron()], [30, 300], steps=200)
    inputs = poisson_spikes(4, 30, 200, network.dt_ms, 100, rng)
    for name in kernels.instruction_sets():
        monkeypatch.setenv("NEUROSNN_SIMD", name)
        result, slopes = Sweep(network, 0, 0.05).forward(inputs, peaks=True)
        assert result.spikes.total > 1000
        results.add((result.spikes, result.peaks.tobytes(), slopes.tobytes()))
    assert len(results) == 1


def test_slopes_of_other_spikes_are_refused():
    network, inputs = random_layer(np.random.default_rng(0))
    sweep = Sweep(network, 0, 0.05)
    result, slopes = sweep.forward(inputs)
    shards = [ShardGradient(len(inputs), np.zeros_like(sweep.weights))]
    with pytest.raises(NeurosnnError, match="do not suit layer 1"):
        sweep.run(inputs, result.spikes, None, None, shards, slopes=slopes[1:])


@pytest.mark.parametrize("neuron", [Neuron(kernel="triangle"), Neuron(max_spikes_per_step=2, absolute_refractory_ms=0)])
def test_a_layer_that_it_cannot_run_is_refused(neuron):
    network = one_layer([[1.5]], neuron=neuron)
    with pytest.raises(NeurosnnError, match="layer 1: float32 takes only"):
        Sweep(network, 0, 0.05).forward(spikes_of(network, [(0, 0)]))


def test_only_a_classifier_in_float_trains_with_it(monkeypatch):
    calls, forward = [], Sweep.forward

    def watched(sweep, inputs, **options):
        calls.append(sweep.number)
        return forward(sweep, inputs, **options)

    monkeypatch.setattr(Sweep, "forward", watched)
    model = neurosnn.train(TRAINING, spec={"neuron": {"kernel": "alpha"}}, hw=None, epochs=2)
    assert set(calls) == {1, 2}
    calls.clear()
    neurosnn.quantize(model, data=TRAINING)
    inputs = poisson_spikes(2, 10, 60, 1, 100, np.random.default_rng(0))
    targets = neurosnn.Spikes([0, 1], [30, 40], [0, 0], samples=2, size=1, steps=60, dt_ms=1)
    spec = neurosnn.Spec(dt_ms=1, duration_ms=60, inputs=10, layers=[{"size": 20}, {"size": 1}])
    neurosnn.train_spikes(inputs, targets, spec=spec, epochs=2)
    assert not calls
