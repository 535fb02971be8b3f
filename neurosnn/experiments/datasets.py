"""The papers' UCI data sets: from a folder, from scikit-learn, or from OpenML with scikit-learn's cache."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.data import Dataset, as_samples, read_data
from neurosnn.data.labels import sorted_classes
from neurosnn.data.schema import only_a_label
from neurosnn.errors import NeurosnnError

# name: (OpenML id, label column, complete rows)
_OPENML = {
    "wbc": (15, "Class", 683),
    "bupa": (8, "selector", 345),
    "ionosphere": (59, "class", 351),
    "vehicle": (54, "Class", 846),
    "page_blocks": (30, "class", 5473),
}
TITLES = {
    "iris": "Iris", "pima": "Pima", "wbc": "WBC", "wdbc": "WDBC", "bupa": "Liver (BUPA)", "ionosphere": "Ionosphere",
    "vehicle": "Vehicle", "page_blocks": "Page blocks",
}  # fmt: skip
# What UCI's files mean by their codes. BUPA's column only marks a split, so its two values have no names.
_CLASS_NAMES = {
    "wbc": {"2": "benign", "4": "malignant"},
    "wdbc": {"B": "benign", "M": "malignant"},
    "bupa": {"1": "selector 1", "2": "selector 2"},
    "ionosphere": {"b": "bad", "g": "good"},
    "page_blocks": {"1": "text", "2": "horizontal line", "3": "picture", "4": "vertical line", "5": "graphic"},
}


def class_names(name: str, labels: NDArray[np.str_]) -> list[str]:
    """In the order of the class numbers."""
    return [_CLASS_NAMES.get(name, {}).get(label, label) for label in sorted_classes(labels)]


def commonest_percent(data: Dataset) -> float:
    assert data.labels is not None
    return 100 * float(np.unique(data.labels, return_counts=True)[1].max()) / len(data)


def _download(name: str) -> Dataset:
    from sklearn.datasets import fetch_openml

    number, label, rows = _OPENML[name]
    try:
        fetched = fetch_openml(data_id=number, target_column=label, as_frame=True, n_retries=1)
    except (OSError, ValueError, KeyError) as error:
        raise NeurosnnError(
            f"{name}: cannot fetch OpenML data set {number} ({error}); put {name}.csv in a folder and give --data-dir"
        ) from None
    complete = fetched.data.notna().all(axis=1)
    frame: pd.DataFrame = fetched.data[complete].astype(float)
    if len(frame) != rows:
        raise NeurosnnError(
            f"{name}: OpenML data set {number} has {len(frame)} complete rows, and the papers' has {rows}"
        )
    return Dataset(
        as_samples(frame.loc[:, frame.nunique() > 1]),
        np.asarray(fetched.target[complete], str),
        only_a_label("table", label),
    )


def paper_data(name: str, folder: Path | None, pima: Path | None) -> Dataset:
    """With a folder, nothing is downloaded. Pima, which its source has withdrawn, comes only from the user's file."""
    if name == "pima":
        if pima is None:
            raise NeurosnnError("pima: give your own copy with --pima")
        return read_data(pima)
    if folder is not None and ((folder / f"{name}.csv").exists() or name in _OPENML):
        return read_data(folder / f"{name}.csv")
    return _download(name) if name in _OPENML else read_data(name)


def halves(data: Dataset, rng: np.random.Generator, most_per_class: int | None = None) -> tuple[Dataset, Dataset]:
    """(training, test): half of each class, or `most_per_class` rows of a class with 150 or more."""
    assert data.labels is not None
    training = np.zeros(len(data), bool)
    for name in np.unique(data.labels):
        rows = rng.permutation(np.flatnonzero(data.labels == name))
        training[rows[: most_per_class if most_per_class and len(rows) >= 150 else (len(rows) + 1) // 2]] = True
    return data.take(np.flatnonzero(training)), data.take(np.flatnonzero(~training))
