"""The compiled loops. They take arrays and check nothing: their callers in neurosnn validate first."""

import functools
import importlib
import importlib.util
import os
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from neurosnn.errors import NeurosnnError
from neurosnn.kernels.interface import Build

# The widest vector holds 32 int16 values, and a row is read in whole vectors.
_ROW_MULTIPLE = 32
_CACHE_LINE = 64


def _load(instruction_set: str) -> Build:
    return cast(Build, importlib.import_module(f"{__name__}.{instruction_set}"))


try:
    _portable = _load("portable")
except ImportError as error:
    raise ImportError(
        "neurosnn's compiled kernels are missing. Python started inside a checkout finds the unbuilt source "
        "before the installed package: change to another folder, or build in place with `pip install -e .`"
    ) from error


def instruction_sets() -> list[str]:
    """The builds that are installed and that this processor runs, fastest first."""
    return [
        name
        for name, supported in _portable.processor_supports().items()
        if supported and importlib.util.find_spec(f"{__name__}.{name}")
    ]


@functools.cache
def _chosen(wanted: str) -> Build:
    available = instruction_sets()
    if wanted and wanted not in available:
        raise NeurosnnError(f"NEUROSNN_SIMD: {wanted!r} is not available here; choose from {', '.join(available)}")
    return _load(wanted or available[0])


def active() -> Build:
    """The fastest build that this processor runs, or the one that NEUROSNN_SIMD names."""
    return _chosen(os.environ.get("NEUROSNN_SIMD", "").strip().lower())


def padded(matrix: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """A copy whose rows start on cache lines and are filled with zeros to whole vectors."""
    rows, columns = matrix.shape
    width = -(-columns // _ROW_MULTIPLE) * _ROW_MULTIPLE
    # Rows a multiple of a kilobyte apart would share few cache sets.
    width += _ROW_MULTIPLE * (width % 128 == 0 and rows > 256)
    size = rows * width * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    result = memory[start : start + size].view(dtype).reshape(rows, width)
    result[:, :columns] = matrix
    return result
