"""The compiled loops. They take arrays and check nothing: their callers in neurosnn validate first."""

import functools
import importlib
import os
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

SpikeArrays = tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int32]]
"""(offsets by sample, step, neuron)."""

try:
    portable = importlib.import_module("neurosnn.kernels.portable")
except ImportError as error:
    raise ImportError(
        "neurosnn's compiled kernels are missing. Python started inside a checkout finds the unbuilt source "
        "before the installed package: change to another folder, or build in place with `pip install -e .`"
    ) from error

# The widest vector holds 32 int16 values, and a row is read in whole vectors.
_ROW_MULTIPLE = 32
_CACHE_LINE = 64


@functools.cache
def _build(wanted: str | None) -> Any:
    available = portable.instruction_sets()
    if wanted and wanted not in available:
        raise ValueError(f"NEUROSNN_SIMD: {wanted!r} is not one of this processor's: {', '.join(available)}")
    return importlib.import_module(f"neurosnn.kernels.{wanted or available[0]}")


def active() -> Any:
    """The fastest build that this processor runs, or the one that NEUROSNN_SIMD names."""
    return _build(os.environ.get("NEUROSNN_SIMD"))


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
