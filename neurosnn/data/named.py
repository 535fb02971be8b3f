"""Data sets that have a name instead of a file."""

import numpy as np
import pandas as pd

from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.typed import frame_cells

_SCIKIT_LEARN = {
    "iris": "load_iris",
    "wdbc": "load_breast_cancer",
    "wine": "load_wine",
    "digits": "load_digits",
}
NAMES = (*_SCIKIT_LEARN, "xor", "yinyang")


def named_cells(name: str) -> Cells:
    """As cells, so that a name behaves exactly as a file does."""
    return frame_cells(_xor() if name == "xor" else _yinyang() if name == "yinyang" else _bundled(name))


def _bundled(name: str) -> pd.DataFrame:
    from sklearn import datasets

    bunch = getattr(datasets, _SCIKIT_LEARN[name])()
    frame = pd.DataFrame(bunch.data, columns=[str(column) for column in bunch.feature_names])
    return frame.assign(**{"class": bunch.target_names[bunch.target]})


def _xor(rows: int = 400) -> pd.DataFrame:
    """The four corners with a little noise, so that held-out rows are not copies of training rows."""
    a, b = np.arange(rows) % 2, np.arange(rows) // 2 % 2
    noise = np.random.default_rng(0).normal(0, 0.05, (2, rows))
    return pd.DataFrame({"a": a + noise[0], "b": b + noise[1], "class": a ^ b})


def _yinyang(per_class: int = 2_000, big: float = 0.5, small: float = 0.1) -> pd.DataFrame:
    """Kriener, Göltz and Petrovici's figure, with balanced classes: 0 is yin, 1 yang and 2 the dots."""
    x, y = np.random.default_rng(0).uniform(0, 2 * big, (2, 30 * per_class))
    left, right = np.hypot(x - 0.5 * big, y - big), np.hypot(x - 1.5 * big, y - big)
    yin = (right <= small) | ((left > small) & (left <= 0.5 * big)) | ((y > big) & (right > 0.5 * big))
    label = np.where((left < small) | (right < small), 2, yin.astype(int))
    inside = np.hypot(x - big, y - big) <= big
    rows = np.stack([np.flatnonzero(inside & (label == k))[:per_class] for k in range(3)], axis=1).ravel()
    x, y = x[rows], y[rows]
    return pd.DataFrame({"x": x, "y": y, "x_mirror": 1 - x, "y_mirror": 1 - y, "class": label[rows]})
