import os
import re

# scikit-learn skips its array API check without this, and SciPy reads it once, on import.
os.environ["SCIPY_ARRAY_API"] = "1"

import generated
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from inputs import logged_stream, whistles, write_table
from tools import NEUROSNN, shell

import neurosnn
from neurosnn import kernels
from neurosnn.cli.main import main
from neurosnn.learners import shards

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=kernels.instruction_sets())
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("NEUROSNN_SIMD", request.param)
    assert kernels.active().__name__.endswith(request.param)


@pytest.fixture
def sharded(monkeypatch):
    """Cuts even a small batch into shards. A test's batches are otherwise too little work to share among threads."""
    counts, shard_count = [], shards._shard_count

    def counted(work):
        counts.append(shard_count(1_000_000 * work))
        return counts[-1]

    monkeypatch.setattr(shards, "_shard_count", counted)
    yield
    assert set(counts) == {8}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """On a user's machine a test may skip for want of a tool. In CI nothing may."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[-1]}"
    return report


@pytest.fixture
def saved(tmp_path):
    """Writes bytes, text or a DataFrame to a file, and gives its path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder. A failure must be one message: any other exception fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=None):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        if fails is None:
            assert result.exit_code == 0, result.stderr
        else:
            assert result.exit_code != 0
            assert re.search(fails, result.stderr), result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder with a table whose names are hostile, and what `build` made of it."""
    folder = tmp_path_factory.mktemp("built")
    write_table(folder / "data.csv")
    shell(NEUROSNN, "build", "data.csv", "--out", "out", "--epochs", 60, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def stream_model():
    return neurosnn.train(logged_stream(generated.logger(0), window=1), epochs=30, threads=1)


@pytest.fixture(scope="session")
def audio_model():
    return neurosnn.train(whistles(0, 60), epochs=40, threads=1)
