"""Running the command, compilers and exported files."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

NEUROSNN = Path(sys.executable).with_name("neurosnn")


def require(*tools):
    for tool in tools:
        if shutil.which(tool) is None:
            pytest.skip(f"{tool} is not installed")


def shell(*command, cwd=None, succeeds=True):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True, timeout=600)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout + done.stderr


def make(folder, *arguments, succeeds=True):
    return shell("make", "-s", *arguments, cwd=folder, succeeds=succeeds)


def import_host(folder):
    spec = importlib.util.spec_from_file_location("host", folder / "host.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
