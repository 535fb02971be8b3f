"""The commands, as a user runs them."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from makers import make, require, shell

import neurosnn
from neurosnn.cli.main import main
from neurosnn.splits import hold_out

NEUROSNN = Path(sys.executable).with_name("neurosnn")
HOSTILE = ["<script>alert(1)</script>", "=1+1", "$\\oops{$"]


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def write_table(path, classes=HOSTILE):
    iris = neurosnn.read_data("iris")
    frame = iris.samples.rename(columns={iris.samples.columns[0]: "<b>x</b>"}).assign(kind=np.repeat(classes, 50))
    frame.to_csv(path, index=False)
    return frame


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    write_table(folder / "data.csv")
    shell(NEUROSNN, "build", "data.csv", "--out", "out", "--epochs", 60, cwd=folder)
    return folder


def test_build_writes_everything(built):
    summary = json.loads((built / "out" / "summary.json").read_text())
    assert (
        min(summary["accuracy"]["fixed"], summary["accuracy"]["float"], summary["baselines"]["logistic_regression"])
        > 0.85
    )
    assert (summary["overflows"], summary["brian2"]["samples"], summary["brian2"]["identical"]) == (0, 32, 32)
    assert summary["rows"] == {"training": 120, "test": 30}
    assert summary["quantization"]["cannot_overflow"]
    assert {path.name for path in (built / "out").glob("[!.]*")} == {
        "model.snn",
        "summary.json",
        "report.html",
        "weights",
        "c",
        "verilog",
    }
    assert "PASS" in make(built / "out" / "c", "check")


def test_predict_matches_by_name_and_keeps_formulas_as_text(built, cli):
    write_table("all.csv").iloc[[0, 60, 149], 3::-1].to_csv("new.csv", index=False)
    rows = rows_of(cli("predict", built / "out" / "model.snn", "new.csv").stdout)
    assert [row[0] for row in rows] == ["class", HOSTILE[0], "'=1+1", HOSTILE[2]]


def test_signs_and_numbers_as_classes_stay_as_they_are(cli):
    write_table("data.csv", ["+", "-", "-1"])
    cli("train", "data.csv", "--out", "m.snn", "--epochs", 20)
    assert {row[0] for row in rows_of(cli("predict", "m.snn", "data.csv").stdout)[1:]} == {"+", "-", "-1"}


@pytest.mark.parametrize("width", [1280, 360])
def test_the_report_in_a_browser(built, tmp_path, width):
    require("chromium")
    page = (built / "out" / "report.html").read_text()
    assert not re.search(r"""(src|href)=["'](?!data:)|url\(|<script""", page)
    (tmp_path / "report.html").write_text(page)
    (tmp_path / "probe.html").write_text(
        f"""<iframe src="report.html" style="width:{width}px;height:800px;border:0"></iframe><pre></pre><script>
        onload = () => {{
            const page = frames[0].document;
            document.querySelector("pre").textContent = encodeURIComponent(JSON.stringify({{
                scrolls: page.documentElement.scrollWidth > frames[0].innerWidth,
                drawn: [...page.images].filter(image => image.naturalWidth).length,
                injected: page.scripts.length + page.querySelectorAll("li b, p b").length,
                classes: [...page.querySelectorAll("#classes td:first-child")].map(cell => cell.textContent),
                verdict: page.querySelector("#verdict").offsetTop < page.images[0].offsetTop,
            }}));
        }};</script>"""
    )
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    dom = shell(
        "chromium",
        "--headless",
        *quiet,
        *sandbox,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--allow-file-access-from-files",
        "--dump-dom",
        (tmp_path / "probe.html").as_uri(),
    )
    found = json.loads(unquote(re.search("<pre>(.+)</pre>", dom)[1]))
    assert found == {"scrolls": False, "drawn": 7, "injected": 0, "classes": sorted(HOSTILE), "verdict": True}


@pytest.mark.parametrize(("hw", "folder"), [("xylo-imu", "xylo"), ("loihi", "netx")])
def test_build_for_a_chip_replaces_an_earlier_result(cli, tmp_path, hw, folder):
    cli("build", "iris", "--out", "out", "--epochs", 2)
    (tmp_path / "out" / "notes.txt").write_text("mine")
    summary = json.loads(cli("build", "iris", "--out", "out", "--hw", hw, "--epochs", 20, "--json").stdout)
    assert summary["brian2"]["identical"] == 32
    assert (summary["cost"]["energy_estimate_nj"] is None) == (hw != "loihi")
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {
        "model.snn",
        "summary.json",
        "report.html",
        "weights",
        "c",
        folder,
        "notes.txt",
    }
    assert "PASS" in make(tmp_path / "out" / "c", "check")


def test_labelled_spikes_whose_rare_inputs_are_held_out(cli, tmp_path):
    rows = [f"{k},{neuron},{10 + k % 7},{'ab'[k % 2]}" for k in range(40) for neuron in (k % 2, 2 + k)]
    (tmp_path / "spikes.csv").write_text("sample,neuron,time_ms,class\n" + "\n".join(rows))
    held = [seed for seed in range(40) if 41 in hold_out(neurosnn.read_data("spikes.csv"), seed)[1].samples.neuron]
    summary = json.loads(cli("build", "spikes.csv", "--out", "out", "--epochs", 10, "--seed", held[0], "--json").stdout)
    assert summary["model"]["sizes"][0] == 42
    assert len(cli("predict", "out/model.snn", "spikes.csv").stdout.splitlines()) == 41
    assert "PASS" in make(tmp_path / "out" / "c", "check")


def test_cost_is_counted():
    layers = [
        neurosnn.Layer(weights=[[20.0, 0.0]], neuron={"on_spike": "stop"}),
        neurosnn.Layer(weights=[[0.1, 0.1, 0.1], [0.1] * 3]),
    ]
    profile = neurosnn.load_profile("lut8", energy={"synaptic_event_pj": 10, "neuron_update_pj": 1, "source": "a test"})
    model = neurosnn.quantize(neurosnn.Network(dt_ms=1, steps=20, inputs=1, layers=layers), profile)
    cost = neurosnn.compare(model, neurosnn.SpikeTimes([0, 0], [0, 0], [1, 2]), brian2_samples=0).cost
    assert (cost.input_spikes, cost.spikes, cost.synaptic_events, cost.neuron_updates, cost.weight_bytes) == (
        2,
        1,
        5,
        100,
        8,
    )
    assert cost.energy_estimate_nj == pytest.approx(0.15)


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
    assert (described["sizes"][1], described["weight_bits"]) == ((64, 8) if kind == "classifier" else (40, 6))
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
