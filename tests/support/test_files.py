"""Writing results: whole or not at all, and never over what we did not write."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from inputs import FIXTURES, SPEC
from tools import shell

import neurosnn
from neurosnn.support import files


def test_what_we_did_not_write_is_never_replaced(cli, tmp_path):
    (tmp_path / "net.toml").write_text(SPEC)
    (tmp_path / "in.csv").write_text("sample,neuron,time_ms,layer\n0,0,1,1\n")
    (tmp_path / "out" / "c").mkdir(parents=True)
    precious = [tmp_path / name for name in ("thesis.txt", "photo.png", "out/c/Makefile", "out/xor.csv")]
    for path in precious:
        path.write_text("mine")
    cli("quantize", "net.toml", "--out", "thesis.txt", fails="exists")
    cli("simulate", "net.toml", "in.csv", "--out", "thesis.txt", fails="exists")
    cli("simulate", "net.toml", "in.csv", "--out", "in.csv", fails="the input file")
    cli("simulate", "net.toml", "in.csv", "--out", "new.csv", "--plot", "photo.png", fails="exists")
    cli("build", "iris", "--out", "out", fails="Makefile: was not written by neurosnn")
    cli("build", "iris", "--out", "thesis.txt", fails="not a folder")
    cli("reproduce", "xor", "--out", "out", fails="xor.csv: was not written")
    assert all(path.read_text() == "mine" for path in precious)

    cli("quantize", "net.toml", "--out", "m.snn")
    for _ in range(2):
        cli("export", "m.snn", "--format", "c", "--out", "c")
    (tmp_path / "c" / "snn.c").write_text("edited")
    cli("export", "m.snn", "--format", "c", "--out", "c", fails="snn.c: was edited")


def test_an_unwritable_folder(cli, monkeypatch):
    """Root may write anywhere, so the refusal is the system's own answer, stood in for."""
    monkeypatch.setattr(os, "access", lambda *_: False)
    cli("build", "iris", "--out", "out", fails="no permission to write")


def test_a_full_disk_leaves_earlier_files_whole(tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))

    model, command = FIXTURES / "format1" / "table.snn", Path(sys.executable).with_name("neurosnn")
    neurosnn.export_model(neurosnn.load(model), "weights", tmp_path / "out")
    (tmp_path / "m.snn").write_bytes(model.read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for arguments in (
        ["quantize", model, "--out", "m.snn", "--weight-bits", "3"],
        ["export", model, "--format", "c", "--out", "out"],
    ):
        done = subprocess.run(
            [command, *arguments], cwd=tmp_path, capture_output=True, text=True, preexec_fn=small_disk
        )
        assert done.returncode == 1
        assert done.stderr.count("\n") == 1
        assert "cannot write" in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("moves", range(4))
def test_a_kill_between_any_two_moves_leaves_whole_files_that_are_still_ours(tmp_path, moves):
    files.write_folder(tmp_path, {"a": "old", "b": "old"})
    script = (
        "import os, pathlib, sys\nfrom neurosnn.support import files\n"
        "move, left = pathlib.Path.replace, [None] * int(sys.argv[2])\n"
        "pathlib.Path.replace = lambda *paths: move(*paths) if left and not left.pop() else os.kill(os.getpid(), 9)\n"
        "files.write_folder(pathlib.Path(sys.argv[1]), {'a': 'new', 'b': 'new'})"
    )
    shell(sys.executable, "-c", script, tmp_path, moves, succeeds=False)
    assert {(tmp_path / name).read_text() for name in "ab"} <= {"old", "new"}
    files.write_folder(tmp_path, {"a": "newer", "b": "newer"})
    assert (tmp_path / "b").read_text() == "newer"
    assert {path.name for path in tmp_path.iterdir()} == {"a", "b", files.LEDGER}


def test_a_write_in_progress_is_not_taken_for_an_abandoned_one(tmp_path):
    with files.atomic_file(tmp_path / "slow", lambda _: False) as stream:
        stream.write(b"whole")
        files.write_folder(tmp_path, {"quick": "done"})
    assert (tmp_path / "slow").read_text() == "whole"
