"""A thread takes several shards through the network in one pass. That must change no bit."""

import numpy as np
import pytest
from hypothesis import given
from inputs import TRAINING, whistles
from makers import pick, random_knot_neuron, random_network, random_neuron, random_spikes, rngs

from neurosnn import NeurosnnError, Spec, Spikes, simulate, train, train_spikes
from neurosnn.learners import shards
from neurosnn.learners.backward import ShardGradient, Sweep
from neurosnn.learners.teacher_forcing import TeacherForced
from neurosnn.model.initialize import poisson_spikes


def new_shard(sweep, samples):
    return ShardGradient(samples, np.zeros_like(sweep.weights), np.zeros(sweep.layer.rows, np.float32))


@given(rngs)
def test_each_shard_of_a_sweep_gets_the_gradient_of_its_own_samples(rng):
    network = random_network(rng, [pick(rng, random_neuron, random_knot_neuron)(rng)], [5, pick(rng, 3, 20, 40)])
    sizes = rng.integers(1, 4, size=3).tolist()
    inputs, sweep = random_spikes(rng, network, sum(sizes)), Sweep(network, 0, 0.1)
    outputs = simulate(network, inputs, "float").output
    joined = [new_shard(sweep, size) for size in sizes]
    input_gradient = sweep.run(inputs, outputs, np.ones(outputs.total, np.float32), None, joined)
    for shard, stop in zip(joined, np.cumsum(sizes), strict=True):
        start, alone = stop - shard.samples, new_shard(sweep, shard.samples)
        fired = outputs[start:stop]
        own = sweep.run(inputs[start:stop], fired, np.ones(fired.total, np.float32), None, [alone])
        assert np.array_equal(shard.weights, alone.weights)
        assert np.array_equal(shard.delays, alone.delays)
        assert np.array_equal(input_gradient[inputs.offsets[start] : inputs.offsets[stop]], own)


@pytest.mark.parametrize("sizes", [[], [1], [2, 1], [3, -1]])
def test_shards_that_do_not_make_up_the_batch_are_refused(sizes):
    rng = np.random.default_rng(0)
    network = random_network(rng, [random_neuron(rng)], [5, 3])
    inputs, sweep = random_spikes(rng, network, 2), Sweep(network, 0, 0.1)
    with pytest.raises(NeurosnnError, match="do not make up 2"):
        sweep.run(inputs, simulate(network, inputs, "float").output, None, None, [new_shard(sweep, n) for n in sizes])


@pytest.mark.parametrize(
    ("learner", "spec"),
    [
        ("ltm", {"neuron": {"kernel": "alpha"}}),
        ("ltm", {"training": {"learned_delay_ms": 2}}),
        ("ltm", {"readout": {"kind": "first-spike"}}),
        ("ltm", {"readout": {"kind": "count"}}),
        ("spikeprop", {"training": {"batch_size": 25}}),
    ],
)
def test_joining_shards_changes_no_bit(sharded, monkeypatch, learner, spec):
    options = {"learner": learner, "spec": Spec(**spec), "epochs": 4}
    joined = [train(TRAINING, threads=threads, **options) for threads in (1, 3)]
    monkeypatch.setattr(shards, "_MOST_WORK_JOINED", 0)
    assert joined == [train(TRAINING, threads=1, **options)] * 2


def test_joining_shards_changes_no_bit_of_a_spotter(sharded, monkeypatch):
    sounds = whistles(0, 24)
    joined = train(sounds, epochs=2, threads=1)
    monkeypatch.setattr(shards, "_MOST_WORK_JOINED", 0)
    assert joined == train(sounds, epochs=2, threads=1)


def test_a_loss_that_holds_all_potentials_gets_one_shard_at_a_time(sharded, monkeypatch):
    """Its memory grows with the samples that it gets."""
    sizes, loss = [], TeacherForced.__call__

    def watched(self, output, rows):
        sizes.append(len(rows))
        return loss(self, output, rows)

    monkeypatch.setattr(TeacherForced, "__call__", watched)
    inputs = poisson_spikes(16, 10, 60, 1, 100, np.random.default_rng(0))
    targets = Spikes(range(16), [30] * 16, [0] * 16, samples=16, size=1, steps=60, dt_ms=1)
    spec = Spec(dt_ms=1, duration_ms=60, inputs=10, layers=[{"size": 20}, {"size": 1}])
    train_spikes(inputs, targets, spec=spec, epochs=1, threads=1)
    assert set(sizes) == {2}
