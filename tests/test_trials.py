"""The trial runner, and the experiments and the search that use it."""

import json
import subprocess
import sys
import time
from types import SimpleNamespace

import pandas as pd
import pytest

import neurosnn
from neurosnn import NeurosnnError
from neurosnn.experiments import EXPERIMENTS, datasets, lin_trains
from neurosnn.trials import TrialRunner

TASKS = [lin_trains.BASE | {"method": "ltm", "epochs": 10, "seed": seed} for seed in range(4)]


@pytest.fixture
def scheduler(tmp_path):
    """A real scheduler and two worker processes, on loopback."""
    pytest.importorskip("distributed")
    file, local = (
        tmp_path / "scheduler.json",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *command, *local, "--scheduler-file", file],
            cwd=tmp_path,
            stderr=subprocess.DEVNULL,
        )
        for command in commands
    ]
    try:
        for _ in range(600):
            if file.exists() and file.stat().st_size:
                break
            time.sleep(0.1)
        with sys.modules["distributed"].Client(scheduler_file=str(file)) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads(file.read_text())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_results_do_not_depend_on_where_they_ran(scheduler, cli):
    runners = TrialRunner(jobs=1), TrialRunner(jobs=2), TrialRunner(scheduler=scheduler)
    alone, local, remote = (runner.run(lin_trains.spike_train, TASKS, "") for runner in runners)
    assert alone == local == remote
    assert len({result["C"] for result in alone}) > 1
    small = [
        "search",
        "iris",
        "--hidden",
        8,
        "--weight-bits",
        4,
        "--table-entries",
        64,
        "--step-factors",
        1,
        "--epochs",
        4,
        "--json",
    ]
    assert (
        cli(*small, "--out", "far", "--scheduler", scheduler).stdout == cli(*small, "--out", "near", "--jobs", 1).stdout
    )


CALLS = []


def flaky(number):
    CALLS.append(number)
    if len(CALLS) == 3:
        raise KeyboardInterrupt
    return {"square": number**2}


def test_an_interrupted_run_resumes(tmp_path):
    runner, tasks = TrialRunner(tmp_path, jobs=1), [{"number": number} for number in range(4)]
    with pytest.raises(KeyboardInterrupt):
        runner.run(flaky, tasks, "")
    assert runner.run(flaky, tasks, "") == [{"square": number**2} for number in range(4)]
    assert CALLS == [0, 1, 2, 2, 3]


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
        assert name in ("xor", "memory") or any(column.startswith("paper") for column in table)
    if "memory" in results:
        adapting, steady = results["memory"][0], results["memory"][-1]
        assert adapting["last_interval_ms"] > 2 * adapting["first_interval_ms"]
        assert steady["last_interval_ms"] < 1.5 * steady["first_interval_ms"]


def test_the_leak_reads_shuffled_labels_and_honest_inputs_do_not():
    leaky, honest = (
        neurosnn.experiments.leak.leak(leaks, True, 20, 0, neurosnn.read_data("iris")) for leaks in (True, False)
    )
    assert leaky["forced"] > 75 > 50 > honest["forced"]


def test_pima_is_never_fetched(cli):
    cli("reproduce", "lin-figure-6", fails="--pima")


def test_downloads_are_checked(monkeypatch):
    frame = pd.DataFrame({"a": range(346), "b": [None] + [1.0, 2.0, 3.0] * 115})
    fetched = SimpleNamespace(data=frame, target=pd.Series(["1", "2"] * 173))
    monkeypatch.setattr("sklearn.datasets.fetch_openml", lambda **_: fetched)
    assert len(datasets.paper_data("bupa", None, None)) == 345
    with pytest.raises(NeurosnnError, match="345 complete rows, and the papers' has 683"):
        datasets.paper_data("wbc", None, None)


def test_search_respects_its_limits_and_selects_without_the_test_rows(cli, tmp_path):
    small = [
        "search",
        "iris",
        "--hidden",
        "8,32",
        "--weight-bits",
        "2,8",
        "--table-entries",
        64,
        "--step-factors",
        2,
        "--epochs",
        30,
        "--jobs",
        1,
    ]
    summary = json.loads(cli(*small, "--max-bytes", 256, "--json").stdout)
    table, model = pd.read_csv(tmp_path / "search" / "pareto.csv"), neurosnn.load(tmp_path / "search" / "model.snn")
    assert (len(table), table["weight_bytes"].max() <= 256) == (3, True)
    assert model.fixed.weight_bytes == summary["chosen"]["weight_bytes"]
    assert summary["chosen"]["validation_accuracy"] == pytest.approx(table["validation_accuracy"].max())
    assert summary["accuracy"]["fixed"] > 0.8
    assert table["pareto"].iloc[0]
    cli(*small, "--max-bytes", 256, "--min-accuracy", 100, fails="the best candidate reached")
    cli(*small, "--max-bytes", 10, fails="smallest candidate has 41 bytes")
