"""The scikit-learn estimator."""

import generated
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import neurosnn
from neurosnn import NeurosnnError, SpikingClassifier


@parametrize_with_checks([SpikingClassifier(epochs=15)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), SpikingClassifier(epochs=30, random_state=0))
    search = GridSearchCV(pipeline, {"spikingclassifier__weight_bits": [2, 8]}, cv=2).fit(*load_iris(return_X_y=True))
    assert search.best_score_ > 0.9


def test_it_and_the_command_are_one_code_path(cli):
    iris = neurosnn.read_data("iris")
    cli("train", "iris", "--out", "m.snn", "--epochs", 5, "--seed", 3)
    classifier = SpikingClassifier(epochs=5, random_state=3).fit(iris.samples, iris.labels)
    assert classifier.model_.fixed == neurosnn.load("m.snn").fixed
    assert classifier.predict(iris.samples).tolist() == neurosnn.predict(classifier.model_, iris.samples)
    assert SpikingClassifier(hw=None, epochs=1).fit(iris.samples, iris.labels).model_.fixed is None


def test_dataframes_by_name_with_gaps_and_unseen_categories():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"id": range(90), "colour": pd.Categorical(rng.choice(["red", "blue"], 90)), "size": rng.normal(size=90)}
    )
    y = np.where(frame["colour"] == "red", 10, 9)
    classifier = SpikingClassifier(epochs=20, random_state=0).fit(frame, y)
    assert list(classifier.left_out_) == ["id"]
    new = pd.DataFrame({"size": [np.nan, 0.1, 0.2], "colour": [" RED", "blue", "green"], "other": 1})
    assert classifier.predict(new).tolist()[:2] == [10, 9]
    np.testing.assert_allclose(classifier.predict_proba(new).sum(axis=1), 1)
    with pytest.raises(NeurosnnError, match="colour"):
        classifier.predict(new[["size"]])


def test_images_and_series():
    digits = load_digits()
    assert (
        SpikingClassifier(epochs=8, random_state=0)
        .fit(digits.images[:600], digits.target[:600])
        .score(digits.images[600:900], digits.target[600:900])
        > 0.8
    )
    y = np.arange(40) % 2
    X = np.linspace(0, 1, 20)[None, :, None] * (2 * y - 1)[:, None, None] + np.random.default_rng(0).normal(
        0, 0.1, (40, 20, 2)
    )
    assert SpikingClassifier(epochs=20, random_state=0).fit(X, y).score(X[:, :17], y) == 1


def test_events_keep_their_neuron_numbers_in_a_smaller_batch():
    def recording(corner):
        return np.array([(1000 * t, corner, corner, 1) for t in range(1, 20)], [(name, int) for name in "txyp"])

    X, y = [recording(corner) for corner in (1, 3)] * 15, ["near", "far"] * 15
    classifier = SpikingClassifier(epochs=20, random_state=0).fit(X, y)
    assert classifier.predict([recording(1)]).tolist() == ["near"]
    assert classifier.predict([recording(3)]).tolist() == ["far"]


def test_every_column_that_is_left_out_is_named(caplog):
    frame = generated.logged_in_turn(0)
    y = frame.pop("gesture")
    assert list(SpikingClassifier(epochs=1).fit(frame, y).left_out_) == ["millis"]
    assert "'millis' is no feature" in caplog.text
    assert not SpikingClassifier(epochs=1, use=["millis"]).fit(frame, y).left_out_
