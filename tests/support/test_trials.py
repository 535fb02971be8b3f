"""The trial runner, on local cores and on a cluster."""

import json
import subprocess
import sys
import time

import pytest

from neurosnn.experiments import lin_trains
from neurosnn.support.trials import TrialRunner

TASKS = [lin_trains.BASE | {"method": "ltm", "epochs": 10, "seed": seed} for seed in range(4)]

CALLS = []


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
