"""`search`, as a user runs it."""

import json

import pandas as pd
import pytest

import neurosnn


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
