"""A classifier's size follows what its training rows show."""

import numpy as np
import pytest
from inputs import TEST, TRAINING, accuracy

import neurosnn
from neurosnn.data import Dataset, as_samples
from neurosnn.learners.ltm import LongTermMemory
from neurosnn.training.options import Interrupted


def chessboard():
    """Too fine for a small layer."""
    points = np.random.default_rng(0).uniform(0, 5, (3000, 2))
    return Dataset(as_samples(points), (points.astype(int).sum(axis=1) % 2).astype(str))


def far_apart():
    labels = np.arange(400) % 2
    return Dataset(
        as_samples(np.random.default_rng(0).normal(size=(400, 10)) + 6 * labels[:, None]), labels.astype(str)
    )


def test_hard_data_gets_a_larger_layer_and_easy_data_a_smaller_one():
    assert neurosnn.train(chessboard()).network.sizes[1] > 32
    assert neurosnn.train(far_apart()).network.sizes[1] == 16


def test_a_size_in_the_spec_is_kept():
    assert neurosnn.train(far_apart(), spec={"layers": [{"size": 40}, {}]}, epochs=4).network.sizes[1] == 40


def stopped_at(monkeypatch, stops):
    run_epoch = LongTermMemory.run_epoch

    def run_or_stop(learner, epoch, rng):
        if stops(learner, epoch):
            raise KeyboardInterrupt
        return run_epoch(learner, epoch, rng)

    monkeypatch.setattr(LongTermMemory, "run_epoch", run_or_stop)


def test_ctrl_c_during_the_trials_keeps_a_model(monkeypatch):
    stopped_at(monkeypatch, lambda learner, _: learner.job.network.sizes[1] == 32)
    with pytest.raises(Interrupted) as stop:
        neurosnn.train(TRAINING)
    assert not stop.value.model.history.finished
    assert accuracy(stop.value.model, TEST) > 0.8


def test_resuming_goes_on_with_the_size_that_was_chosen(monkeypatch, tmp_path):
    options = {"epochs": 60, "checkpoint": tmp_path / "state"}
    whole = neurosnn.train(far_apart(), **options)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        stopped_at(patch, lambda _, epoch: epoch == 30)
        neurosnn.train(far_apart(), **options)
    assert whole.network.sizes[1] == 16
    assert neurosnn.train(far_apart(), resume=True, **options) == whole
