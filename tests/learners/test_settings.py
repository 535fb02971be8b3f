"""What the settings under [training] do."""

import numpy as np
import pytest
from inputs import TEST, TRAINING, accuracy

import neurosnn
from neurosnn import (
    NeurosnnError,
    Spec,
    SpikeTimes,
    train,
    train_spikes,
)
from neurosnn.data import Dataset
from neurosnn.learners import learner_names
from neurosnn.model.initialize import poisson_spikes


def test_the_spike_penalty_saves_spikes():
    free, priced = (train(TRAINING, spec=Spec(training={"spike_penalty": price}), epochs=60) for price in (0, 0.5))
    assert (
        neurosnn.emulate(priced, TEST.samples).layers[0].total
        < 0.7 * neurosnn.emulate(free, TEST.samples).layers[0].total
    )
    assert accuracy(priced, TEST) > 0.85


def test_learned_delays_find_a_time_that_weights_cannot():
    """One input at 0 and a kernel that has faded long before the desired 12 ms."""
    spec = Spec(dt_ms=0.1, duration_ms=20, inputs=1, neuron={"tau_ms": 3, "on_spike": "stop"}, layers=[{"size": 1}])
    task = SpikeTimes([0], [0], [0]), SpikeTimes([0], [0], [12])
    assert train_spikes(*task, spec=spec).history.kept_score < 0.5
    model = train_spikes(*task, spec=spec.replace(training={"learned_delay_ms": 15}), hw="lut8")
    assert model.history.kept_score > 0.95
    assert 80 < model.fixed.layers[0].delay_steps[0] < 120


def test_class_weights_favour_the_rare_class():
    rng = np.random.default_rng(0)
    labels = np.array(["rare"] * 30 + ["usual"] * 570)
    data = Dataset(neurosnn.data.as_samples(rng.normal(size=(600, 2)) + (labels == "rare")[:, None]), labels)
    plain, balanced = (
        train(data, spec=Spec(training={"class_weight": weight}), epochs=10) for weight in (None, "balanced")
    )
    assert accuracy(balanced, data.take(np.arange(30))) > accuracy(plain, data.take(np.arange(30))) + 0.3


RULES = [*((name, "repaired") for name in learner_names()), ("ltm", "published"), ("least-squares", "published")]
SETTINGS = {
    "batch_size": 3,
    "learning_rate": 0.0123,
    "weight_decay": 0.05,
    "noise": 0.9,
    "jitter_ms": 3,
    "dropout": 0.3,
    "spike_penalty": 2,
    "learned_delay_ms": 20,
    "quantized_share": 0.7,
    "class_weight": {"setosa": 5},
    "gradient": "surrogate",
    "max_spikes": 8,
    "warp": 0.1,
    "weight_mismatch": 0.2,
    "threshold_mismatch": 0.2,
    "dead_neurons": 0.2,
    "flipped_bits": 0.05,
}


def trained(task, learner, recipe, **settings):
    options = {"learner": learner, "recipe": recipe, "epochs": 4}
    if task == "classes":
        model = train(TRAINING.take(np.arange(0, 100, 4)), spec=Spec(training=settings), **options)
    else:
        spec = Spec(dt_ms=0.5, duration_ms=40, inputs=12, layers=[{"size": 20}, {"size": 1}], training=settings)
        inputs = poisson_spikes(6, 12, 80, 0.5, 150, np.random.default_rng(0))
        hw = None if recipe == "published" else "lut8"
        model = train_spikes(inputs, SpikeTimes(range(6), [0] * 6, range(10, 34, 4)), spec=spec, hw=hw, **options)
    return model.network, model.history.score.tolist(), model.history.float_epochs


@pytest.mark.parametrize("task", ["classes", "spike trains"])
@pytest.mark.parametrize(("learner", "recipe"), RULES)
def test_every_setting_acts_or_is_refused(task, learner, recipe):
    usual, ignored = trained(task, learner, recipe), []
    for name, value in SETTINGS.items():
        try:
            if trained(task, learner, recipe, **{name: value}) == usual:
                ignored.append(name)
        except NeurosnnError as error:
            assert str(error).startswith(f"training {name}: ")
    assert ignored == []


def test_least_squares_learns_only_the_classes_that_have_weight():
    spec = Spec(training={"class_weight": {"setosa": 0}})
    answers = neurosnn.predict(train(TRAINING, learner="least-squares", spec=spec), TEST.samples)
    assert answers.count("setosa") < answers.count("virginica") / 4
