"""The loop around a learner, and training on after quantizing."""

import numpy as np
import pandas as pd
import pytest
from inputs import TEST, TRAINING, accuracy

import neurosnn
from neurosnn import (
    NeurosnnError,
    Spec,
    quantize,
    train,
)
from neurosnn.data import Dataset
from neurosnn.experiments.protocol import watched
from neurosnn.learners import find_learner
from neurosnn.training.options import Interrupted


def test_quantize_with_data_beats_rounding_afterwards():
    data = neurosnn.read_data("digits").take(np.arange(600))
    model = train(data, hw=None, epochs=15)
    assert (
        accuracy(quantize(model, weight_bits=2, data=data), data)
        > accuracy(quantize(model, weight_bits=2), data) + 0.01
    )


def test_threads_change_no_bit(sharded):
    data = neurosnn.read_data("digits").take(np.arange(200))
    options = {"spec": Spec(training={"batch_size": 100}), "epochs": 3}
    assert train(data, threads=1, **options) == train(data, threads=3, **options) != train(data, seed=1, **options)


def test_shards_add_up_to_the_whole_batch(request):
    """One update, as later ones would magnify the differences in rounding."""
    options = {"spec": Spec(training={"batch_size": len(TRAINING)}), "epochs": 1, "hw": None}
    whole = train(TRAINING, **options)
    request.getfixturevalue("sharded")
    for in_shards, at_once in zip(train(TRAINING, **options).network.layers, whole.network.layers, strict=True):
        assert in_shards.weights == pytest.approx(at_once.weights, abs=1e-4)


@pytest.mark.parametrize(("name", "stop_after"), [("ltm", 3), ("ltm", 9), ("ltm", 11), ("least-squares", 4)])
def test_ctrl_c_keeps_the_best_model_and_resuming_changes_no_bit(tmp_path, name, stop_after):
    looks = []

    def interrupt(learner):
        looks.append(None)
        if len(looks) == stop_after + 2:
            raise KeyboardInterrupt

    options = {"learner": watched(find_learner(name), interrupt), "epochs": 12, "checkpoint": tmp_path / "state"}
    options["spec"] = {"layers": [{}, {}]}
    with pytest.raises(Interrupted) as stop:
        train(TRAINING, **options)
    assert not stop.value.model.history.finished
    assert accuracy(stop.value.model, TEST) > 0.5
    with pytest.raises(NeurosnnError, match="other data or options"):
        train(TEST, resume=True, **options)
    assert train(TRAINING, resume=True, **options) == train(TRAINING, **options)
    assert not (tmp_path / "state").exists()


def test_training_that_cannot_start_says_why():
    data = Dataset(pd.DataFrame({"x": [0.0, 1.0, 2.0, 3.0]}), np.array(list("abab")))
    spec = Spec(layers=[{"weights": np.full((4, 2), -9.0)}, {"weights": np.zeros((2, 2))}])
    with pytest.raises(NeurosnnError, match="layer 1 never fires"):
        neurosnn.train(data, spec=spec, epochs=3)


@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        ("least-squares", {}),
        ("least-squares", {"learning_rate": 0.3, "weight_decay": 0.5}),
        ("multi-stip", {"learning_rate": 2}),
        ("spikeprop", {}),
    ],
)
def test_quantize_with_data_does_not_spoil_another_learners_model(learner, settings):
    model = train(TRAINING, learner=learner, spec=Spec(training=settings), epochs=20)
    assert accuracy(quantize(model, data=TRAINING), TRAINING) >= accuracy(model, TRAINING) - 0.02 > 0.7


def test_options_are_checked_and_a_checkpoint_may_be_named_by_text(tmp_path):
    assert train(TRAINING, epochs=2, checkpoint=str(tmp_path / "state")) == train(TRAINING, epochs=2)
    assert not list(tmp_path.iterdir())
    with pytest.raises(NeurosnnError, match="did you mean 'epochs'"):
        train(TRAINING, epoch=2)
    with pytest.raises(NeurosnnError, match="seed: should be a valid integer"):
        train(TRAINING, seed="first")


def test_further_training_that_does_harm_is_undone(caplog):
    model = train(TRAINING, epochs=30)
    reckless = model.replace(history=model.history.replace(settings={"weight_decay": 10}))
    assert quantize(reckless, data=TRAINING).fixed == model.fixed
    assert "only rounded" in caplog.text
