"""Series in long form: a row for each case and time, a column for each channel."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.data import guards
from neurosnn.data.dataset import Dataset, Sequences
from neurosnn.data.labels import to_labels
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.columns import is_id_name
from neurosnn.data.text import one_spelling
from neurosnn.errors import NeurosnnError, notices
from neurosnn.support.limits import require_at_most

# In order of preference: a recording is a case sooner than the subject that it came from.
_CASES = [
    re.compile(r"(case|series|sequence|seq|recording|trial|segment|window|instance|episode)[ _.-]?(id|no)?"),
    re.compile(r"sample([ _.-]?id)?|id"),
]
_TIME = re.compile(r"(t|time|timestamp|step|time[ _]?(step|point|index)|frame)([ _]?[(\[]?(s|ms|us|sec)[)\]]?)?")
_SHORTEST_TYPICAL = 4


def find_keys(cells: Cells, label: int | None) -> tuple[int, int] | None:
    """The case column and the time column, by their names."""

    def named(pattern: re.Pattern[str]) -> list[int]:
        return [at for at, name in enumerate(cells.names) if at != label and pattern.fullmatch(name.lower())]

    cases, times = [at for pattern in _CASES for at in named(pattern)], named(_TIME)
    return (cases[0], times[0]) if cases and times else None


def holds_series(cells: Cells, case: int, label: int) -> bool:
    """Whether cases span several rows and keep their label. A table can have an ID and a time too."""
    cases, labels = _codes(cells, case), _codes(cells, label)
    if np.median(np.bincount(cases)) < _SHORTEST_TYPICAL:
        return False
    filled = cells.filled(label)
    mixed = pd.Series(labels[filled]).groupby(cases[filled]).nunique() > 1
    # A few mixed cases are slips in a file of series, which `read_series` then names.
    return bool(mixed.mean() <= 0.1)


def _codes(cells: Cells, column: int) -> NDArray[np.intp]:
    return pd.factorize(one_spelling(cells.columns[column]))[0]


def _times(cells: Cells, column: int) -> NDArray[Any]:
    if cells.is_numeric(column):
        times: NDArray[Any] = cells.numbers(column)
    else:
        text = pd.Series(cells.columns[column].to_pylist())
        dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        times = (dates - dates.min()).dt.total_seconds().to_numpy()
    if np.isnan(times).any():
        raise cells.error(column, np.isnan(times).argmax(), "is not a time: a number or an ISO 8601 date")
    return times


def _case_labels(cells: Cells, label: int, cases: NDArray[np.intp]) -> NDArray[np.str_]:
    by_row = to_labels(cells.columns[label])
    given = by_row != ""
    labels = np.zeros(cases.max() + 1, by_row.dtype)
    labels[cases[given][::-1]] = by_row[given][::-1]
    if (differs := given & (labels[cases] != by_row)).any():
        raise cells.error(label, differs.argmax(), "differs from the label earlier in the same case")
    return labels


def read_series(cells: Cells, case: int, time: int, label: int | None) -> Dataset:
    """Cases in order of first appearance, each sorted by time."""
    if not cells.filled(case).all():
        raise cells.error(case, cells.filled(case).argmin(), "is empty; every row needs its case")
    cases, times = _codes(cells, case), _times(cells, time)
    order = np.lexsort((times, cases))
    if (twice := (np.diff(cases[order]) == 0) & (np.diff(times[order]) == 0)).any():
        raise cells.error(time, order[twice.argmax() + 1], "occurs twice in one case; give each channel a column")
    left_out = {cells.names[case]: "the case", cells.names[time]: "the time"}
    channels = []
    for index, name in enumerate(cells.names):
        if index in (case, time, label):
            continue
        if is_id_name(name) or _TIME.fullmatch(name.lower()) or (index == 0 and name == "column 1"):
            left_out[name] = "an ID or a time"
        elif not cells.is_numeric(index):
            left_out[name] = "text, not a channel"
        else:
            channels.append(index)
    if not channels:
        raise NeurosnnError("has a case and a time column but no channel of numbers")
    lengths = np.bincount(cases)
    shape = (len(lengths), int(lengths.max()), len(channels))
    require_at_most("cases x longest case x channels", shape[0] * shape[1] * shape[2], guards.SERIES_VALUES)
    steps = np.arange(len(cells)) - np.repeat(lengths.cumsum() - lengths, lengths)
    values = np.full(shape, np.nan)
    for channel, index in enumerate(channels):
        values[cases[order], steps, channel] = cells.numbers(index)[order]
    notices.info("read as %d series, by %r and %r", shape[0], cells.names[case], cells.names[time])
    samples = Sequences(values, tuple(cells.names[index] for index in channels))
    if label is None:
        return Dataset(samples, left_out=left_out)
    return Dataset(samples, _case_labels(cells, label, cases), cells.names[label], left_out)
