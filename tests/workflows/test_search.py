"""`search`, as a user runs it."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from inputs import IRIS

import neurosnn
from neurosnn.data.splits import hold_out
from neurosnn.workflows.search import Space, search


def test_search_respects_its_limits(cli, tmp_path):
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


def test_search_selects_and_trains_without_the_test_rows(tmp_path):
    """Other values in the held-out rows change the final score, and nothing else."""
    held_out = hold_out(IRIS, 0)[1].samples.index
    spoiled = IRIS.samples.copy()
    spoiled.loc[held_out] = np.roll(spoiled.loc[held_out].to_numpy(), 10, axis=0)
    space = Space(hidden=(8, 16), weight_bits=(4,), table_entries=(64,), step_factors=(2,))
    usual = search(IRIS, tmp_path / "usual", space=space, epochs=20, jobs=1)
    other = search(replace(IRIS, samples=spoiled), tmp_path / "other", space=space, epochs=20, jobs=1)
    for name in ("pareto.csv", "model.snn"):
        assert (tmp_path / "usual" / name).read_bytes() == (tmp_path / "other" / name).read_bytes()
    assert usual["accuracy"]["fixed"] > other["accuracy"]["fixed"] + 0.4
