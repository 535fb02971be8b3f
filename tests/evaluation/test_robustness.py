"""Faults: what each does to a chip, the sweep over them, and training against them."""

import json

import numpy as np
import pytest
from inputs import TEST, TRAINING

import neurosnn
from neurosnn.core.faults import Faults
from neurosnn.evaluation.robustness import faulty_chip


@pytest.fixture(scope="module")
def comparison():
    model = neurosnn.train(TRAINING, spec={"layers": [{"size": 200}, {}]}, weight_bits=4, epochs=20)
    return neurosnn.compare(model, TEST, brian2_samples=0)


def before_and_after(comparison, **faults):
    chips = comparison.model.fixed, faulty_chip(comparison, Faults(**faults), np.random.default_rng(0))
    return [chip.layers[0] for chip in chips]


def test_a_mismatch_is_a_share_of_each_weight_however_narrow(comparison):
    before, after = before_and_after(comparison, weight_mismatch=0.1)
    present = before.weights != 0
    ratios = (after.weights * after.weight_step)[present] / (before.weights * before.weight_step)[present]
    assert (ratios.mean(), ratios.std()) == pytest.approx((1, 0.1), abs=0.01)


def test_a_threshold_mismatch_is_one_share_for_each_neuron(comparison):
    before, after = before_and_after(comparison, threshold_mismatch=0.1)
    thresholds = (np.abs(layer.weights).sum(axis=0) * layer.weight_step for layer in (before, after))
    ratios = np.divide(*thresholds)
    assert (ratios.mean(), ratios.std()) == pytest.approx((1, 0.1), abs=0.02)


def test_dead_neurons_have_no_weights(comparison):
    before, after = before_and_after(comparison, dead_neurons=0.3)
    assert before.weights.any(axis=0).all()
    assert after.weights.any(axis=0).mean() == pytest.approx(0.7, abs=0.08)


def test_each_bit_of_the_twos_complement_flips_as_often(comparison):
    before, after = before_and_after(comparison, flipped_bits=0.1)
    shares = [((before.weights ^ after.weights) >> bit & 1).mean() for bit in range(4)]
    assert shares == pytest.approx([0.1] * 4, abs=0.02)


def test_the_command_sweeps_prints_and_plots(cli, tmp_path):
    cli("train", "iris", "--out", "m.snn", "--epochs", 30)
    printed = cli("compare", "m.snn", "iris", "--faults", "--brian2-samples", 0, "--out", "c").stdout
    summary = json.loads((tmp_path / "c" / "comparison.json").read_text())
    for fault in Faults.model_fields:
        sound, *_, worst = (row for row in summary["faults"] if row["fault"] == fault)
        assert sound["accuracy"] == summary["accuracy"]["fixed"] > worst["accuracy"] > worst["lowest"]
        assert f"{worst['accuracy']:.1%} at" in printed
    assert (tmp_path / "c" / "faults.png").read_bytes().startswith(b"\x89PNG")
    assert "Accuracy under faults" in (tmp_path / "c" / "report.html").read_text()
    (tmp_path / "bare.csv").write_text(TEST.samples.to_csv(index=False))
    cli("compare", "m.snn", "bare.csv", "--faults", "--brian2-samples", 0, fails="data with labels")


@pytest.mark.parametrize(
    "fault", [{"weight_mismatch": 0.4}, {"threshold_mismatch": 0.4}, {"dead_neurons": 0.4}, {"flipped_bits": 0.05}]
)
def test_training_hardens(fault):
    means = []
    for training in ({}, fault):
        spec = {"layers": [{"size": 16}, {}], "training": training | {"quantized_share": 0.5}}
        found = neurosnn.compare(neurosnn.train(TRAINING, spec=spec, epochs=150), TEST, brian2_samples=0)
        chips = (faulty_chip(found, Faults(**fault), np.random.default_rng(seed)) for seed in range(40))
        means.append(np.mean([found.accuracy_of(found.answers_on(chip)) for chip in chips]))
    assert means[1] > means[0] + 0.02
