"""The papers' experiments, on small stand-in data."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import neurosnn
from neurosnn import NeurosnnError
from neurosnn.experiments import EXPERIMENTS, datasets, lin_classes
from neurosnn.experiments.protocol import Output, Protocol
from neurosnn.report import plots


@pytest.fixture
def stand_ins(tmp_path):
    """Small tables under the papers' names, with as many classes as theirs."""
    iris = neurosnn.read_data("iris")
    frame = iris.samples.assign(label=iris.labels)
    (tmp_path / "data").mkdir()
    for name in ("iris", "wbc", "wdbc", "bupa", "ionosphere", "vehicle", "page_blocks", "own"):
        frame[: 150 if name in ("iris", "vehicle", "page_blocks") else 100 : 10].to_csv(
            tmp_path / "data" / f"{name}.csv", index=False
        )
    return ["--data-dir", "data", "--quick", "--trials", 1, "--jobs", 1]


@pytest.mark.parametrize("group", ["lin", "baagyere", "xor memory label-leak"])
def test_every_experiment_writes_its_table_and_plot(cli, tmp_path, stand_ins, group):
    results = json.loads(cli("reproduce", *group.split(), *stand_ins, "--pima", "data/own.csv", "--json").stdout)
    assert list(results) == [name for name in EXPERIMENTS if name.partition("-")[0] == group or name in group.split()]
    for name, rows in results.items():
        table = pd.read_csv(tmp_path / "results" / f"{name}.csv")
        assert len(table) == len(rows) > 0
        assert (tmp_path / "results" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / "results" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert name in ("xor", "memory") or any(column.startswith("paper") for column in table)
    if "memory" in results:
        adapting, steady = results["memory"][0], results["memory"][-1]
        assert adapting["last_interval_ms"] > 2 * adapting["first_interval_ms"]
        assert steady["last_interval_ms"] < 1.5 * steady["first_interval_ms"]


@pytest.mark.parametrize(("protocol", "mark"), [({"quick": True}, "QUICK"), ({"trials": 3}, "3 trial"), ({}, "")])
def test_a_figure_says_when_it_is_not_of_the_full_protocol(protocol, mark):
    output = Output([], plots.figure()[0])
    output.images(Protocol(**protocol).shortcut)
    assert output.plot.get_supxlabel()[: len(mark) or None] == mark


@pytest.mark.parametrize("method", ["multi-resume", "multi-stip"])
def test_the_correlation_rules_classify_in_the_papers_set_up(method):
    assert lin_classes.rate_code("iris", method, 40, 100, neurosnn.read_data("iris"))["test"] > 80


def test_the_leak_reads_shuffled_labels_and_honest_inputs_do_not():
    iris = neurosnn.read_data("iris")
    leaky, honest = (
        np.mean([neurosnn.experiments.leak.leak(leaks, True, 20, seed, iris)["forced"] for seed in range(4)])
        for leaks in (True, False)
    )
    assert leaky > 75 > 50 > honest


def test_pima_is_never_fetched(cli):
    cli("reproduce", "lin-figure-6", fails="--pima")


def test_downloads_are_checked(monkeypatch):
    frame = pd.DataFrame({"a": range(346), "b": [None] + [1.0, 2.0, 3.0] * 115})
    fetched = SimpleNamespace(data=frame, target=pd.Series(["1", "2"] * 173))
    monkeypatch.setattr("sklearn.datasets.fetch_openml", lambda **_: fetched)
    assert len(datasets.paper_data("bupa", None, None)) == 345
    with pytest.raises(NeurosnnError, match="345 complete rows, and the papers' has 683"):
        datasets.paper_data("wbc", None, None)
