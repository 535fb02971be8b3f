"""What the settings under [training] do."""

import numpy as np
from inputs import TEST, TRAINING, accuracy

import neurosnn
from neurosnn import (
    Spec,
    SpikeTimes,
    train,
    train_spikes,
)
from neurosnn.data import Dataset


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
