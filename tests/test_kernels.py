"""Choosing a build of the kernels."""

import shutil
import sys
from pathlib import Path

import pytest
from makers import one_layer
from tools import shell

import neurosnn
from neurosnn import kernels


def test_an_unknown_instruction_set_gets_a_message(monkeypatch):
    monkeypatch.setenv("NEUROSNN_SIMD", "sparc")
    with pytest.raises(neurosnn.NeurosnnError, match=r"NEUROSNN_SIMD: 'sparc'.*portable"):
        neurosnn.simulate(one_layer([[1.0]]), neurosnn.SpikeTimes([0], [0], [0]), "float")


def test_an_install_with_only_the_portable_build_runs_on_any_processor(tmp_path):
    package = tmp_path / "neurosnn"
    package.mkdir()
    shutil.copytree(Path(kernels.__file__).parent, package / "kernels", ignore=shutil.ignore_patterns("avx*"))
    for name in ("__init__.py", "errors.py"):
        shutil.copy(Path(neurosnn.__file__).with_name(name), package)
    # Without site, no installed copy can supply the missing builds.
    script = f"import sys; sys.path += {sys.path!r}; from neurosnn import kernels; print(kernels.active().__file__)"
    assert shell(sys.executable, "-S", "-c", script, cwd=tmp_path).startswith(str(package / "kernels" / "portable"))
