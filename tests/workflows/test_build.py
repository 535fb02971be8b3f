"""`build`, as a user runs it."""

import json

import numpy as np
import pytest
from inputs import accuracy
from tools import make

import neurosnn
from neurosnn.data import Dataset, as_samples
from neurosnn.data.splits import hold_out
from neurosnn.workflows import build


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


def test_the_model_never_sees_the_test_rows(tmp_path):
    training, test = hold_out(neurosnn.read_data("iris"), 0)
    neurosnn.build("iris", tmp_path, epochs=2)
    assert neurosnn.load(tmp_path / "model.snn") == neurosnn.train(training, epochs=2)
    assert not set(training.samples.index) & set(test.samples.index)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, RuntimeError])
def test_a_fault_during_the_checks_loses_no_training(tmp_path, monkeypatch, fault):
    def fail(*_, **__):
        raise fault

    with monkeypatch.context() as patch, pytest.raises(fault):
        patch.setattr(build, "compare", fail)
        neurosnn.build("iris", tmp_path, epochs=8)
    kept = neurosnn.load(tmp_path / "interrupted.snn")
    assert kept.history.finished
    monkeypatch.setattr("neurosnn.learners.ltm.LongTermMemory.run_epoch", fail)
    neurosnn.build("iris", tmp_path, epochs=8, resume=True)
    assert neurosnn.load(tmp_path / "model.snn") == kept
    assert [path.name for path in tmp_path.glob("*.snn*")] == ["model.snn"]


def test_a_model_that_memorises_random_labels_is_measured_at_chance(tmp_path):
    rng = np.random.default_rng(0)
    data = Dataset(as_samples(rng.normal(size=(200, 40))), np.array(["a", "b"] * 100))
    summary = neurosnn.build(data, tmp_path, spec={"training": {"noise": 0, "weight_decay": 0}}, epochs=100)
    assert accuracy(neurosnn.load(tmp_path / "model.snn"), hold_out(data, 0)[0]) > 0.95
    assert summary["accuracy"]["fixed"] < 0.7
