"""What one file holds: the choice of its reader."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.arrays import from_array
from neurosnn.data.dataset import Dataset, kind_of
from neurosnn.data.files import guards
from neurosnn.data.files.array_files import Arrays, read_mat, read_npz
from neurosnn.data.files.opening import Source
from neurosnn.data.labels import array_labels
from neurosnn.data.named import NAMES, named_cells
from neurosnn.data.schema import Hints, only_a_label
from neurosnn.data.series import ts
from neurosnn.data.series.layout import has_channels_first
from neurosnn.data.sounds import read_sound
from neurosnn.data.spikes.heidelberg import read_heidelberg
from neurosnn.data.spikes.nmnist import read_nmnist
from neurosnn.data.spikes.rows import USUAL_NAMES, find_spike_columns
from neurosnn.data.spikes.table import SpikeTable
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.reading import TextTable, first_directive, open_table
from neurosnn.data.tables.typed import array_cells
from neurosnn.errors import NeurosnnError, nearest, notices
from neurosnn.support.limits import require_at_most

Content = Dataset | Cells | SpikeTable
_AXES = {"time,channels": False, "channels,time": True}


def open_file(source: str | Path, hints: Hints, known: Collection[str] = ()) -> tuple[Content, Content | None]:
    """(its data, its own test split). `known` are names that a table's header is expected to hold."""
    path = Path(source)
    if not path.is_file() and str(source).lower() in NAMES:
        return named_cells(str(source).lower()), None
    if not path.exists():
        is_bare = str(source) == path.stem
        raise NeurosnnError("no such file" + (f" or built-in data set; {nearest(path.name, NAMES)}" if is_bare else ""))
    file = Source.of(path)
    match file.format:
        case "npz" | "mat":
            return _from_arrays(read_npz(file) if file.format == "npz" else read_mat(file), hints)
        case "hdf5":
            return read_heidelberg(file), None
        case "sound":
            return read_sound(file), None
        case "nmnist":
            return read_nmnist(file), None
        case "text" if first_directive(file) in ts.DIRECTIVES:
            require_at_most("bytes in a table", file.size, guards.TABLE_BYTES)
            return ts.read_ts(file.lines()), None
    table = open_table(file, known or (USUAL_NAMES if hints.kind == "spikes" else ()))
    head = table if isinstance(table, Cells) else next(table.parts(needed=0))
    if columns := find_spike_columns(head, hints, file.suffix):
        return SpikeTable(table, columns), None
    return table if isinstance(table, Cells) else table.whole(), None


def _setting(arrays: Arrays, key: str, choices: Collection[str]) -> str | None:
    if key not in arrays:
        return None
    value = ",".join(arrays[key].ravel()[:3].astype(str)).lower().replace(" ", "")
    if value not in choices:
        raise NeurosnnError(f"{key}: {value!r} is not {' or '.join(map(repr, choices))}")
    return value


def _from_arrays(arrays: Arrays, hints: Hints) -> tuple[Content, Content | None]:
    splits = [split for split in ("_train", "", "_test") if f"x{split}" in arrays]
    kind, axes = hints.kind or _setting(arrays, "kind", ("series", "images")), _setting(arrays, "axes", _AXES)
    first = arrays[f"x{splits[0]}"]
    for split in splits:
        _require_usable(arrays[f"x{split}"], arrays.get(f"y{split}"), split, kind)
    if first.ndim > 2:
        if kind not in (None, "series", "images"):
            raise NeurosnnError(f"kind: X has shape {first.shape}, so it holds series or images, not {kind}")
        kind = kind_of(from_array(first, kind))
    swaps = first.ndim == 3 and kind == "series" and (_AXES[axes] if axes else has_channels_first(first))
    if swaps and not axes:
        notices.warning('X is read as (cases, channels, time); if it is not, add the key axes="time,channels"')

    def content(split: str) -> Content:
        X, y = arrays[f"x{split}"], arrays.get(f"y{split}")
        labels = None if y is None else array_labels(y)
        groups = arrays["groups"].astype(object) if np.shape(arrays.get("groups", 0)) == X.shape[:1] else None
        if X.ndim == 2 and kind in (None, "table", "stream"):
            return _table(X, labels, groups)
        samples = from_array(
            X[:, :, None] if X.ndim == 2 and kind == "series" else X.swapaxes(1, 2) if swaps else X, kind
        )
        return Dataset(samples, labels, only_a_label(kind_of(samples), None if y is None else "y"), groups=groups)

    if splits[0] == "_test" or "_test" not in splits:
        return content(splits[0]), None
    second = arrays["x_test"]
    # Series may be padded to another length in each split.
    fixed = [1 if swaps else 2] if kind == "series" and first.ndim == 3 else range(1 + (kind == "series"), first.ndim)
    if first.ndim != second.ndim or any(first.shape[axis] != second.shape[axis] for axis in fixed):
        raise NeurosnnError(f"X_test has shape {second.shape}, which does not fit {first.shape} in training")
    return content(splits[0]), content("_test")


def _require_usable(X: NDArray[Any], y: NDArray[Any] | None, split: str, kind: str | None) -> None:
    if X.size == 0:
        raise NeurosnnError(f"X{split} is empty")
    if y is not None and y.shape[:1] != X.shape[:1]:
        raise NeurosnnError(f"X{split} has shape {X.shape} but y{split} has {y.shape}: one label per case is needed")
    if X.dtype.kind not in "biufSU":
        raise NeurosnnError(f"X{split} must hold numbers, not {X.dtype}")
    if X.ndim == 2 and kind in (None, "table", "stream"):
        require_at_most("columns", X.shape[1], guards.COLUMNS)
        require_at_most("cells", X.size, guards.TABLE_CELLS)
    elif X.dtype.kind != "f" and X.dtype != np.uint8:
        require_at_most("values", X.size, guards.SERIES_VALUES)


def _table(X: NDArray[Any], labels: NDArray[np.str_] | None, groups: NDArray[np.object_] | None) -> Cells:
    cells = replace(array_cells(X), from_array=True)
    if groups is not None:
        cells = cells.with_column("group", groups.astype(str).tolist())
    return cells if labels is None else replace(cells.with_column("y", labels.tolist()), label=len(cells.names))


def starts_with_spikes(file: Source) -> bool:
    """Whether a text file is a table of spikes, without reading all of it."""
    if first_directive(file):
        return False
    return find_spike_columns(next(TextTable.of(file).parts(needed=0)), Hints(), file.suffix) is not None
