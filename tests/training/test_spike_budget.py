"""A budget of spikes is met, by training where it can be and by weaker weights where it is not."""

import json

import generated
import pytest
from inputs import TEST, TRAINING, accuracy, logged_stream

import neurosnn


def spikes(model, data):
    return neurosnn.compare(model, data, brian2_samples=0).cost.spikes


@pytest.mark.parametrize("hw", ["lut8", "lif8"])
def test_a_quarter_of_the_spikes_keeps_the_accuracy(hw, caplog):
    options = {"spec": {"layers": [{"size": 32}, {}]}, "hw": hw, "epochs": 150}
    budget = spikes(neurosnn.train(TRAINING, **options), TRAINING) / 4
    model = neurosnn.train(TRAINING, max_spikes=budget, **options)
    assert budget / 3 < spikes(model, TRAINING) <= budget
    assert accuracy(model, TEST) > 0.88
    assert "scaled" not in caplog.text


def test_training_that_is_too_short_still_ends_within_the_budget(cli):
    assert "weights were scaled" in cli("train", "iris", "--max-spikes", 5, "--epochs", 2, "--out", "m.snn").stderr
    assert (
        4 < json.loads(cli("compare", "m.snn", "iris", "--brian2-samples", 0, "--json").stdout)["cost"]["spikes"] <= 5
    )


def test_the_budget_of_a_stream_is_for_each_frame():
    data = logged_stream(generated.logger(0), window=1)
    assert 0.03 < spikes(neurosnn.train(data, max_spikes=0.2, epochs=30), data) < 0.22
