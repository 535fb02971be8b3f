"""NumPy and MATLAB files of named arrays: X and y, or X_train, y_train, X_test and y_test."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.files import guards
from neurosnn.data.files.opening import Source
from neurosnn.data.text import listed
from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most

Arrays = dict[str, NDArray[Any]]
"""By the keys x, y, x_train, y_train, x_test, y_test, groups, kind and axes."""

_SYNONYMS = {"data": "x", "features": "x", "label": "y", "labels": "y", "target": "y", "targets": "y"}
_KEY = re.compile(r"[xy](_train|_test)?|groups|kind|axes")


def _usual_keys(names: Iterable[str]) -> dict[str, str]:
    """From the file's names to ours. trainX and train_labels are x_train and y_train."""
    names, keys = list(names), {}
    for name in names:
        split = re.search("train|test", name.lower())
        stem = re.sub("train|test|_", "", name.lower())
        key = _SYNONYMS.get(stem, stem) + (f"_{split[0]}" if split else "")
        if _KEY.fullmatch(key) and (key not in keys or key == name.lower()):
            keys[key] = name
    if not any(key.startswith("x") for key in keys):
        raise NeurosnnError(f"needs the keys X and y, or X_train and y_train, but has {listed(names)}")
    return {name: key for key, name in keys.items()}


def read_npz(source: Source) -> Arrays:
    with guards.parsing("an .npz file of plain arrays"), source.open() as stream, np.load(stream) as archive:
        return {key: np.asarray(archive[name]) for name, key in _usual_keys(archive).items()}


def _require_small(shapes: Iterable[tuple[int, ...]]) -> None:
    require_at_most("values", sum(map(math.prod, shapes)), guards.SERIES_VALUES)


def _without_matlab_padding(key: str, array: NDArray[Any]) -> NDArray[Any]:
    """MATLAB has no array of fewer than two dimensions, and holds a list of texts in cells."""
    if key.startswith("x"):
        return array
    if array.dtype == object:
        return np.array(["".join(map(str, np.ravel(cell))) for cell in array.flat])
    return array.ravel() if array.size == max(array.shape) else array


def read_mat(source: Source) -> Arrays:
    with guards.parsing("a MATLAB file"), source.open() as stream:
        if stream.read(10) == b"MATLAB 7.3":
            import h5py

            with h5py.File(stream, "r") as file:
                keys = _usual_keys(file)
                _require_small(file[name].shape for name in keys)
                if any(file[name].dtype.kind not in "biuf" for name in keys):
                    raise NeurosnnError("a file of version 7.3 must hold only numbers; save it with -v7")
                # MATLAB lays arrays out with the first index fastest.
                arrays = {name: file[name][()].T for name in keys}
        else:
            import scipy.io

            stream.seek(0)
            shapes = {name: shape for name, shape, _ in scipy.io.whosmat(stream)}
            keys = _usual_keys(shapes)
            _require_small(shapes[name] for name in keys)
            stream.seek(0)
            arrays = scipy.io.loadmat(stream, variable_names=list(keys))
        return {key: _without_matlab_padding(key, np.asarray(arrays[name])) for name, key in keys.items()}
