"""Every learner, on classes and on spike trains."""

from dataclasses import replace

import numpy as np
import pytest
from inputs import IRIS, TEST, TRAINING, accuracy
from makers import spikes_of
from tools import make

import neurosnn
from neurosnn import (
    Layer,
    Network,
    Neuron,
    NeurosnnError,
    Spec,
    SpikeTimes,
    quantize,
    simulate,
    train,
    train_spikes,
)
from neurosnn.core.spec import TrainingSpec
from neurosnn.data import Dataset, Sequences, as_samples
from neurosnn.data.splits import hold_out
from neurosnn.experiments import lin_trains, xor
from neurosnn.learners import Job, Learner, learner_names
from neurosnn.learners.least_squares import LeastSquares, PublishedLeastSquares
from neurosnn.learners.pairing import PublishedPairing
from neurosnn.learners.tasks import SpikeTrains
from neurosnn.metrics import correlations
from neurosnn.model.initialize import poisson_spikes

EPOCHS = {"ltm": 40, "least-squares": 20, "multi-resume": 25, "multi-stip": 25}


@pytest.mark.parametrize("learner", learner_names())
def test_each_learner_classifies_runs_in_brian2_and_exports(tmp_path, learner):
    model = train(TRAINING, learner=learner, epochs=EPOCHS.get(learner, 40))
    assert accuracy(model, TEST) > (0.7 if learner == "multi-resume" else 0.8)
    assert neurosnn.compare(model, TEST, brian2_samples=4).agreement["brian2"].identical == 4
    neurosnn.export_model(model, "c", tmp_path, samples=TEST.samples)
    assert "PASS" in make(tmp_path, "check")


@pytest.mark.parametrize(
    ("learner", "recipe"),
    [*((name, "repaired") for name in learner_names()), ("ltm", "published"), ("least-squares", "published")],
)
def test_shuffled_labels_give_chance(learner, recipe):
    """The rows and labels of one shuffled table, so that a label which leaks into a prediction would score.

    The 100 test rows are of three equal classes: 0.5 is three and a half standard deviations above a third.
    """
    shuffled = replace(IRIS, labels=np.random.default_rng(0).permutation(IRIS.labels))
    test, training = hold_out(shuffled, 0, folds=3)
    model = train(training, learner=learner, recipe=recipe, epochs=5)
    with_labels = neurosnn.compare(model, test, brian2_samples=0)
    other_labels = neurosnn.compare(model, replace(test, labels=test.labels[::-1]), brian2_samples=0)
    assert with_labels.accuracy_of(with_labels.answers["float"]) < 0.5
    np.testing.assert_array_equal(with_labels.answers["float"], other_labels.answers["float"])


def test_published_least_squares_runs_and_is_refused_by_a_table_profile():
    model = train(TRAINING, learner="least-squares", recipe="published", epochs=2)
    assert model.fixed is None
    assert neurosnn.compare(model, TEST, brian2_samples=3).agreement["brian2"].identical == 3
    with pytest.raises(NeurosnnError, match="non-leaky"):
        quantize(model, "lut8")


def test_the_published_update_solves_equation_7():
    times, weights = np.array([1, 2, 4]), np.array([0.2, 0.3, 0.4])
    layer = Layer(neuron=Neuron(kernel="non-leaky", tau_ms=1, on_spike="clear"), weights=weights[:, None])
    network = Network(dt_ms=1, steps=8, inputs=3, layers=[layer])
    desired = SpikeTimes([0], [0], [5]).on_grid(1, 8, 1)
    learner = PublishedLeastSquares(
        Job(
            network,
            spikes_of(network, list(zip(times, range(3), strict=True))),
            TrainingSpec(learning_rate=1),
            SpikeTrains(desired),
        )
    )
    learner.run_epoch(0, np.random.default_rng(0))
    z = np.exp(5 - times)
    solved = np.linalg.pinv(np.tile(z[:, None], 3) - np.eye(3)) @ (weights - z * (weights.sum() - 1))
    np.testing.assert_allclose(learner.weights[0][:, 0] - weights, solved)


def test_the_repaired_update_is_the_minimum_norm_step():
    network = Network(dt_ms=1, steps=12, inputs=2, layers=[Layer(weights=[[0.1], [0.2]])])
    desired = SpikeTimes([0], [0], [6]).on_grid(1, 12, 1)
    learner = LeastSquares(
        Job(network, spikes_of(network, [(1, 0), (4, 1)]), TrainingSpec(learning_rate=1), SpikeTrains(desired))
    )
    learner.run_epoch(0, np.random.default_rng(0))
    phi = np.array([5, 2]) / 3 * np.exp(1 - np.array([5, 2]) / 3)
    np.testing.assert_allclose(learner.weights[0][:, 0], [0.1, 0.2] + (1.1 - phi @ [0.1, 0.2]) * phi / (1 + phi @ phi))


def test_least_squares_keeps_excitatory_and_inhibitory_neurons_and_the_5_ms_limit():
    model = train(TRAINING, learner="least-squares", epochs=3)
    outgoing = model.network.layers[1].weights
    assert outgoing[:96].min() >= 0 >= outgoing[96:120].max()
    # Some were stopped at zero.
    assert not outgoing[:120].all()
    hidden = simulate(model, TEST.samples, "float").layers[0]
    assert min(np.diff(hidden.train_ms(0, j)).min(initial=99) for j in range(120)) >= 5


def test_least_squares_tells_apart_the_bulk_of_a_skewed_feature():
    """On the scale from least to most, a few huge values would leave all the others in one receptive field."""
    values = np.random.default_rng(0).lognormal(0, 3, (400, 1))
    labels = np.where(values[:, 0] > 1, "high", "low")
    model = train(Dataset(as_samples(values[:200]), labels[:200]), learner="least-squares")
    assert np.mean(neurosnn.predict(model, values[200:]) == labels[200:]) > 0.85


def test_the_published_pairing_is_equation_4():
    pair = PublishedPairing.pair
    assert pair(None, np.array([1.0, 5.0, 9.0]), np.array([2.0]))[0].tolist() == [-1, 3, 7]
    assert pair(None, np.array([1.0, 5.0]), np.array([2.0, 6.0, 8.0]))[0].tolist() == [-1, -4]


@pytest.mark.parametrize(
    ("learner", "least"), [("ltm", 0.99), ("multi-resume", 0.9), ("multi-stip", 0.9), ("least-squares", 0.7)]
)
def test_the_papers_task_and_the_best_epoch_is_kept(learner, least):
    scores = []
    for seed in range(100, 104):
        given, desired, spec = lin_trains.task(seed, **lin_trains.BASE)
        model = train_spikes(given, desired, spec=spec, learner=learner, seed=seed)
        scores.append(correlations(simulate(model, given, "float").output, desired).mean())
        assert scores[-1] == pytest.approx(model.history.score.max())
    assert np.mean(scores) > least


@pytest.mark.parametrize("hw", [None, "lut8", "loihi"])
def test_many_patterns_and_several_outputs(hw):
    rng = np.random.default_rng(0)
    given = poisson_spikes(4, 40, 200, 0.25, 60, rng)
    desired = SpikeTimes(np.repeat(range(4), 2), [0, 1] * 4, rng.uniform(10, 45, 8))
    spec = Spec(dt_ms=0.25, duration_ms=50, inputs=40, layers=[{"size": 100}, {"size": 2}])
    model = train_spikes(given, desired, spec=spec, hw=hw)
    output = (neurosnn.emulate(model, given) if hw else simulate(model, given, "float")).output
    assert correlations(output, desired.on_grid(2, 200, 0.25)).mean() == pytest.approx(model.history.kept_score)
    assert model.history.kept_score > 0.9


@pytest.mark.parametrize("learner", ["spikeprop", "booij", "multi-spikeprop"])
def test_xor(learner):
    assert sum(xor.xor(learner, 300, seed)["learned"] for seed in range(100, 108)) >= 6


@pytest.mark.parametrize("kind", ["first-spike", "count", "template", "correlation"])
def test_ltm_with_each_readout(kind):
    assert accuracy(train(TRAINING, spec=Spec(readout={"kind": kind}), epochs=40), TEST) > 0.75


@pytest.mark.parametrize("kind", ["fields", "latency", "linear-rate", "poisson"])
def test_ltm_with_each_encoder_and_its_defaults(kind):
    assert accuracy(train(TRAINING, spec=Spec(encoder={"kind": kind}), epochs=60), TEST) > 0.85


def test_a_series_is_given_time_for_a_rate_code_and_refused_a_latency_code_without_any():
    labels = np.array(["low", "high"] * 20)
    values = np.random.default_rng(0).normal(size=(40, 10, 1)) + 3 * (labels == "high")[:, None, None]
    training, test = hold_out(Dataset(Sequences(values, ("x",)), labels), 0)
    for kind in ("linear-rate", "poisson"):
        assert accuracy(train(training, spec=Spec(encoder={"kind": kind}), epochs=40), test) > 0.85
    with pytest.raises(NeurosnnError, match="the same spikes for every value"):
        train(training, spec=Spec(encoder={"kind": "latency"}))


def test_a_deeper_network():
    assert accuracy(train(TRAINING, spec=Spec(layers=[{"size": 24}, {"size": 24}, {}]), epochs=60), TEST) > 0.85


def test_series_of_unequal_length_and_spike_data():
    rng = np.random.default_rng(0)
    labels, time = np.array(["slow", "quick"] * 30), np.arange(40)
    values = np.sin(time * np.where(labels == "slow", 0.2, 0.7)[:, None] + rng.uniform(0, 6, (60, 1)))
    values[time >= rng.integers(25, 41, (60, 1))] = np.nan
    order = SpikeTimes(
        np.repeat(range(60), 2), np.ravel([[0, 1], [1, 0]] * 30), np.tile([10, 25], 60) + rng.uniform(0, 5, 120)
    )
    for samples in (Sequences(values[:, :, None], ("x",)), order):
        training, test = hold_out(Dataset(samples, labels), 0)
        assert accuracy(train(training, epochs=60), test) > 0.9


class Perceptron(Learner):
    def run_epoch(self, epoch, rng):
        hidden, output = self.forward(self.job.inputs, peaks=True)
        error = np.eye(3)[self.job.labels] - np.eye(3)[output.peaks.argmax(axis=1)]
        self.weights[1][:-1] += 0.002 * hidden.spikes.counts().T @ error


def test_a_users_own_learner(cli):
    cli("train", "iris", "--out", "m.snn", "--learner", "test_rules:Perceptron", "--epochs", 60)
    assert accuracy(neurosnn.load("m.snn"), IRIS) > 0.7
    cli("train", "iris", "--out", "m.snn", "--learner", "spikeporp", fails="did you mean 'spikeprop'")
    cli("train", "iris", "--out", "m.snn", "--learner", "booij", "--recipe", "published", fails="no 'published' recipe")


def test_a_layer_of_zeros_gets_initial_weights():
    iris = neurosnn.read_data("iris")
    layers = [{"weights": np.zeros((16, 32))}, {"weights": np.zeros((32, 3))}]
    model = neurosnn.train(iris, spec=Spec(layers=layers), epochs=100)
    assert np.mean(np.array(neurosnn.predict(model, iris.samples)) == iris.labels) > 0.9


def test_training_revives_a_hidden_neuron_that_never_fires():
    """Its weights are small and not zero, so they are kept. With no spike it has no gradient."""
    weights = np.random.default_rng(0).normal(0.2, 0.3, (16, 8))
    weights[:, 0] = 1e-3
    spec = Spec(layers=[{"weights": weights}, {}], training={"weight_decay": 0})
    silent, revived = (train(TRAINING, spec=spec, hw=None, epochs=epochs) for epochs in (1, 30))
    assert simulate(silent, TRAINING.samples, "float").layers[0].counts()[:, 0].sum() == 0
    assert simulate(revived, TRAINING.samples, "float").layers[0].counts()[:, 0].sum() > 0
