"""The figure that `build` prints cannot flatter."""

import json

import generated
import numpy as np
import pandas as pd
import pytest

import neurosnn
from neurosnn.evaluation.comparison import compare
from neurosnn.workflows.build import split_for
from neurosnn.workflows.search import Space, search

RANDOM_LABELS = {
    "grouped": (generated.by_subject, 1 / 2),
    "in time order": (generated.drifting, 1 / 2),
    "repeated": (generated.repeated, 1 / 2),
    "with a clock": (generated.logged_in_turn, 1 / 3),
}


@pytest.mark.parametrize("kind", RANDOM_LABELS)
def test_the_interval_holds_chance_for_random_labels(saved, kind):
    generate, chance = RANDOM_LABELS[kind]
    holds = 0
    for seed in range(10):
        split = split_for(neurosnn.read_data(saved(generate(seed))), None, seed)
        model = neurosnn.train(split.training, epochs=12, seed=seed)
        comparison = compare(model, split.test, brian2_samples=0, units=split.units)
        low, high = comparison.scores_of(comparison.answers["fixed"]).interval
        holds += low <= chance <= high
    assert holds >= 8


def test_a_model_no_better_than_guessing_is_written_and_called_that(cli, saved, tmp_path):
    result = cli("build", saved(generated.logged_in_turn(0)), "--out", "out", "--epochs", 8, fails="guessing")
    assert result.exit_code == 3
    assert "no better than guessing" in result.stderr.splitlines()[-1]
    assert "split by time" in result.stdout
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["split"]["by"] == "time"
    assert "<title>No better than guessing" in (tmp_path / "out" / "report.html").read_text()
    assert neurosnn.load(tmp_path / "out" / "model.snn").input_schema.named("time") == ["millis"]


def rare_faults():
    rng = np.random.default_rng(0)
    is_fault = np.arange(1000) % 30 == 0
    frame = pd.DataFrame(rng.normal(size=(1000, 3)) + 1.5 * is_fault[:, None], columns=list("abc"))
    return frame.assign(label=np.where(is_fault, "fault", "ok"))


def test_a_rare_class_shows_in_the_figures_and_brian2_only_agrees(cli, saved):
    summary = json.loads(cli("build", saved(rare_faults()), "--out", "out", "--epochs", 30, "--json").stdout)
    held = split_for(neurosnn.read_data("data.csv"), None, 0).test
    answers = np.array(neurosnn.predict(neurosnn.load("out/model.snn"), held.samples))
    recall = {name: np.mean(answers[held.labels == name] == name) for name in ("fault", "ok")}
    assert summary["recall"] == pytest.approx(recall)
    assert summary["balanced_accuracy"] == pytest.approx(np.mean(list(recall.values())))
    assert set(summary["accuracy"]) == {"fixed", "float"}


def test_search_selects_on_balanced_accuracy(saved, tmp_path):
    """After one epoch every answer is "ok", which is right on 97% of the rows."""
    space = Space(hidden=(8,), weight_bits=(8,), table_entries=(64,), step_factors=(1,))
    summary = search(neurosnn.read_data(saved(rare_faults())), tmp_path / "out", space=space, epochs=1, jobs=1)
    assert summary["chosen"]["validation_accuracy"] < 0.7


def test_brian2_runs_a_random_draw_of_an_ordered_file(monkeypatch):
    drawn = []
    monkeypatch.setattr("neurosnn.evaluation.comparison._in_brian2", lambda *given: drawn.extend(given[2]))
    data = neurosnn.read_data("iris")
    compare(neurosnn.train(data, epochs=2), data)
    assert len(set(data.labels[drawn])) == 3
