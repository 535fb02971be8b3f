"""NumPy archives: X and y, or X_train, y_train, X_test and y_test."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.data import guards
from neurosnn.data.arrays import as_samples, from_array
from neurosnn.data.dataset import Dataset, Images, Samples
from neurosnn.data.labels import array_labels
from neurosnn.data.text import listed
from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most

_KEYS = ("x", "y", "x_train", "y_train", "x_test", "y_test", "kind")


def read_npz(path: Path) -> Dataset:
    with guards.parsing("an .npz file of plain arrays"), np.load(path, allow_pickle=False) as archive:
        keys = list(archive)
        arrays = {key.lower(): np.asarray(archive[key]) for key in keys if key.lower() in _KEYS}
    splits = [split for split in ("_train", "", "_test") if f"x{split}" in arrays]
    if not splits:
        raise NeurosnnError(f"needs the keys X and y, or X_train and y_train, but has {listed(keys)}")
    kind = None
    if "kind" in arrays:
        kind = " ".join(arrays["kind"].ravel()[:2].astype(str)).lower()
        if kind not in ("series", "images"):
            raise NeurosnnError(f"kind: {kind!r} is neither 'series' nor 'images'")
    data = _split(arrays, splits[0], kind)
    if splits[0] == "_test" or "_test" not in splits:
        return data
    first, second = arrays[f"x{splits[0]}"], arrays["x_test"]
    kind = "images" if isinstance(data.samples, Images) else kind or ("series" if first.ndim > 2 else None)
    # Series may be padded to another length in each split.
    fixed = slice(2 if kind == "series" and first.ndim == 3 else 1, None)
    if first.ndim != second.ndim or first.shape[fixed] != second.shape[fixed]:
        raise NeurosnnError(f"X_test has shape {second.shape}, which does not fit {first.shape} in training")
    return replace(data, test=_split(arrays, "_test", kind))


def _split(arrays: dict[str, NDArray[Any]], split: str, kind: str | None) -> Dataset:
    X, y = arrays[f"x{split}"], arrays.get(f"y{split}")
    if X.size == 0:
        raise NeurosnnError(f"X{split} is empty")
    if y is not None and y.shape[:1] != X.shape[:1]:
        raise NeurosnnError(f"X{split} has shape {X.shape} but y{split} has {y.shape}: one label per case is needed")
    if X.dtype.kind not in "biufSU":
        raise NeurosnnError(f"X{split} must hold numbers, not {X.dtype}")
    samples: Samples
    if X.ndim == 2 and kind is None:
        require_at_most("columns", X.shape[1], guards.COLUMNS)
        require_at_most("cells", X.size, guards.TABLE_CELLS)
        samples = as_samples(X)
    else:
        if X.dtype.kind != "f" and X.dtype != np.uint8:
            require_at_most("values", X.size, guards.SERIES_VALUES)
        samples = from_array(X[:, :, None] if X.ndim == 2 and kind == "series" else X, kind)
    return Dataset(samples) if y is None else Dataset(samples, array_labels(y), "y")
