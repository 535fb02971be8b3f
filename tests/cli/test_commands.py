"""The commands, as a user runs them."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from inputs import HOSTILE, write_table
from tools import NEUROSNN, make, shell

import neurosnn
from neurosnn.cli.main import main


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def test_predict_matches_by_name_and_keeps_formulas_as_text(built, cli):
    write_table("all.csv").iloc[[0, 60, 149], 3::-1].to_csv("new.csv", index=False)
    rows = rows_of(cli("predict", built / "out" / "model.snn", "new.csv").stdout)
    assert [row[0] for row in rows] == ["class", HOSTILE[0], "'=1+1", HOSTILE[2]]


def test_signs_and_numbers_as_classes_stay_as_they_are(cli):
    write_table("data.csv", ["+", "-", "-1"])
    cli("train", "data.csv", "--out", "m.snn", "--epochs", 20)
    assert {row[0] for row in rows_of(cli("predict", "m.snn", "data.csv").stdout)[1:]} == {"+", "-", "-1"}


def test_from_a_spec_to_spikes_on_every_backend(cli, tmp_path):
    cli("init")
    rng = np.random.default_rng(0)
    rows = "".join(f"{rng.integers(2)},{rng.integers(50)},{rng.uniform(0, 99):.2f}\n" for _ in range(300))
    (tmp_path / "in.csv").write_text(f"sample,neuron,time_ms\n{rows}2\n")
    cli("simulate", "net.toml", "in.csv", "--out", "brian2.csv")
    cli("simulate", "net.toml", "in.csv", "--out", "float.csv", "--backend", "float", "--plot", "float.svg")
    assert (tmp_path / "brian2.csv").read_text() == (tmp_path / "float.csv").read_text()
    cli("emulate", "net.toml", "in.csv", "--out", "fixed.csv", fails="quantize it first")
    assert "cannot overflow" in cli("quantize", "net.toml", "--out", "m.snn", "--hw", "lut16").stdout
    for _ in range(2):
        totals = json.loads(
            cli("emulate", "m.snn", "in.csv", "--out", "fixed.csv", "--plot", "fixed.png", "--json").stdout
        )
    run = neurosnn.emulate(neurosnn.load("m.snn"), neurosnn.read_spikes("in.csv"))
    assert totals == {"samples": 3, "spikes": [layer.total for layer in run.layers], "overflows": 0}
    assert neurosnn.read_spikes("fixed.csv").on_grid(1, 1000, 0.1) == run.output
    assert "on 3 of 3 samples" in cli("compare", "net.toml", "in.csv", "--out", "both").stdout
    assert "Brian2 agrees" in (tmp_path / "both" / "report.html").read_text()


def test_a_table_through_simulate_emulate_and_export(built, cli, tmp_path):
    model, data = built / "out" / "model.snn", built / "data.csv"
    assert cli("emulate", model, data, "--out", "fixed.csv").stdout.startswith("150 samples")
    assert cli("simulate", model, data, "--out", "float.csv", "--backend", "float").stdout.startswith("150 samples")
    cli("export", model, "--format", "c", "--out", "c", "--data", data, "--prefix", "flower")
    assert "PASS" in make(tmp_path / "c", "check")
    cli("export", model, "--format", "verlog", "--out", "v", fails="did you mean 'verilog'")


@pytest.mark.parametrize("kind", ["classifier", "profile"])
def test_what_init_writes_works(cli, kind):
    cli("init", "own.toml", "--kind", kind)
    cli("init", "own.toml", fails="exists")
    cli("train", "iris", "--out", "m.snn", "--epochs", 2, "--spec" if kind == "classifier" else "--hw", "own.toml")
    described = json.loads(cli("inspect", "m.snn", "--json").stdout)
    assert (described["sizes"][1], described["weight_bits"]) == ((64, 8) if kind == "classifier" else (16, 6))
    assert cli("inspect", "own.toml").stdout


def test_inspect_and_hw(cli):
    write_table("data.csv")
    described = json.loads(cli("inspect", "data.csv", "--label", 5, "--json").stdout)
    assert (described["rows"], len(described["features"]), described["classes"]) == (150, 4, sorted(HOSTILE))
    for name in json.loads(cli("hw", "--json").stdout):
        assert "arithmetic:" in cli("hw", name).stdout
    assert "inputs: 16" in cli("hw", "XYLO-IMU").stdout
    cli("hw", "lut9", fails="did you mean 'lut8'")


@pytest.mark.parametrize("command", main.commands)
def test_each_help_has_an_example(cli, command):
    assert re.search(rf"Example:\n +neurosnn {command}", cli(command, "--help").stdout)


def test_help_imports_nothing_heavy():
    loaded = shell(sys.executable, "-c", "import sys, neurosnn.cli.main; print(*sys.modules)").split()
    assert not {"numpy", "pandas", "pydantic", "brian2", "sklearn"} & set(loaded)


def test_a_real_ctrl_c_and_resume(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import os, signal\n"
        "from neurosnn.learners.ltm import LongTermMemory\n"
        "class Stopping(LongTermMemory):\n"
        "    def run_epoch(self, epoch, rng):\n"
        "        if epoch == 5 and os.environ.get('STOP'):\n"
        "            os.kill(os.getpid(), signal.SIGINT)\n"
        "        return super().run_epoch(epoch, rng)\n"
    )
    command = [NEUROSNN, "train", "iris", "--out", "m.snn", "--epochs", "20", "--learner", "slow:Stopping"]
    options = {
        "cwd": tmp_path,
        "capture_output": True,
        "text": True,
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    stopped = subprocess.run(command, env=os.environ | {"PYTHONPATH": ".", "STOP": "1"}, **options)
    assert (stopped.returncode, "Traceback" in stopped.stderr, "--resume" in stopped.stderr) == (130, False, True)
    assert len(neurosnn.load(tmp_path / "m.snn").history.score) == 5
    resumed = subprocess.run([*command, "--resume"], env=os.environ | {"PYTHONPATH": "."}, **options)
    assert "resuming after epoch 5" in resumed.stderr
    assert neurosnn.load(tmp_path / "m.snn").history.finished
