"""Series in long form: a row for each case and time, a column for each channel."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.data.dataset import Sequences
from neurosnn.data.files import guards
from neurosnn.data.roles.likeness import Codes
from neurosnn.data.tables.cells import Cells
from neurosnn.support.limits import require_at_most


def case_labels(cells: Cells, label: int, by_row: NDArray[np.str_], cases: Codes) -> NDArray[np.str_]:
    """One row of a case is enough to give its label."""
    given = by_row != ""
    labels = np.zeros(cases.max() + 1, by_row.dtype)
    labels[cases[given][::-1]] = by_row[given][::-1]
    if (differs := given & (labels[cases] != by_row)).any():
        raise cells.error(label, differs.argmax(), "differs from the label earlier in the same case")
    return labels


def require_ordered(cells: Cells, time: int, times: NDArray[np.float64], cases: Codes) -> None:
    if np.isnan(times).any():
        raise cells.error(time, np.isnan(times).argmax(), "is not a time: a number or a date")
    order = np.lexsort((times, cases))
    if (twice := (np.diff(cases[order]) == 0) & (np.diff(times[order]) == 0)).any():
        raise cells.error(time, order[twice.argmax() + 1], "occurs twice in one case; give each channel a column")


def to_sequences(channels: pd.DataFrame, cases: Codes, times: NDArray[np.float64] | None) -> Sequences:
    """Cases in the order of their numbers. Without times, frames are in the order of their rows."""
    order = np.argsort(cases, kind="stable") if times is None else np.lexsort((times, cases))
    lengths = np.bincount(cases)
    shape = (len(lengths), int(lengths.max()))
    require_at_most("cases × longest case × channels", shape[0] * shape[1] * channels.shape[1], guards.SERIES_VALUES)
    where = cases[order], np.arange(len(cases)) - np.repeat(lengths.cumsum() - lengths, lengths)
    values = np.full((*shape, channels.shape[1]), np.nan)
    values[where] = channels.to_numpy(np.float64)[order]
    if times is None:
        return Sequences(values, tuple(channels.columns))
    by_case = np.full(shape, np.nan)
    by_case[where] = times[order]
    return Sequences(values, tuple(channels.columns), by_case)
