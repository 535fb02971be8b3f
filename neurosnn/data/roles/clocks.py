"""Telling clocks and counters from measurements, by how they move from row to row."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m|z|utc|[+-]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d\d?\.?[ -]{_MONTH}[ -]\d{{2,4}}"
    rf"|{_MONTH}\.? \d\d?,? \d{{4}})(?:,?[ t]{_CLOCK})?|\d\d?:\d\d:\d\d(?:\.\d+)?(?: ?[ap]m)?",
    re.IGNORECASE,
)
_FEWEST_ROWS = 8
# The quartiles of a clock's steps, as shares of their median. Those of a sorted measurement are near 0.4 and 2.
_EVEN_STEPS = 0.55, 1.6
_EVEN_STEPS_IN_FEW_ROWS = 0.8, 1.25


def holds_dates(column: "pd.Series[Any]") -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return False
    present = column.dropna()
    some = present.iloc[:: max(1, len(present) // 200)].tolist()
    return sum(_DATE.fullmatch(str(text)) is not None for text in some) >= max(1, 0.8 * len(some))


def _date_readings(text: "pd.Series[str]") -> list[NDArray[np.float64]]:
    readings: list[NDArray[np.float64]] = []
    for options in ({"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}):
        # pandas warns of each guess that it makes.
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(text, errors="coerce", utc=True, **options)
        readings.append(np.asarray((dates - dates.min()).dt.total_seconds(), np.float64))
        if "format" in options and dates.notna().sum() == text.notna().sum():
            break
    return readings


def as_times(column: "pd.Series[Any]") -> NDArray[np.float64]:
    """Numbers as they are, and dates in seconds. Of day-first and month-first, the reading that runs most evenly."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64)
    text = column.astype(object)
    if text.dropna().str.fullmatch(r"\d\d?:\d\d:\d\d(\.\d+)?").all():
        return np.asarray(pd.to_timedelta(text, errors="coerce").dt.total_seconds(), np.float64)
    return min(_date_readings(text), key=lambda times: (np.isnan(times).sum(), np.nansum(np.abs(np.diff(times)))))


def is_unix_time(values: NDArray[np.float64]) -> bool:
    """In seconds or a thousandth, millionth or billionth of one, and between the years 2001 and 2065."""
    lowest, highest = np.nanmin(values), np.nanmax(values)
    return any(1e9 * unit < lowest and highest < 3e9 * unit for unit in (1, 1e3, 1e6, 1e9))


@dataclass(frozen=True)
class Rhythm:
    """How a column moves. A file may run backward, so forward is the way that most of its steps go."""

    forward_share: float
    step: float
    """The median step forward."""
    is_even: bool
    restarts: NDArray[np.bool_]
    """By row: whether the value has gone back since the row before."""

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> "Rhythm":
        steps = np.diff(pd.Series(values).ffill().bfill().to_numpy())
        if (steps < 0).sum() > (steps > 0).sum():
            steps = -steps
        forward, restarts = steps[steps > 0], np.concatenate([[False], steps < 0])
        if not len(forward):
            return cls(0.0, 0.0, False, restarts)
        low, step, high = np.percentile(forward, [25, 50, 75])
        least, most = _EVEN_STEPS if len(forward) >= 30 else _EVEN_STEPS_IN_FEW_ROWS
        # A clock that starts again goes a long way back. A noisy trend goes back a little.
        goes_far_back = not restarts.any() or np.median(-steps[steps < 0]) > 2.5 * step or restarts.mean() < 0.01
        is_even = len(values) >= _FEWEST_ROWS and least * step <= low and high <= most * step and goes_far_back
        return cls(len(forward) / len(steps), float(step), bool(is_even), restarts)

    @property
    def rises(self) -> bool:
        """Nearly always, or in stretches of at least four rows."""
        return self.forward_share >= 0.7 or (self.restarts.mean() <= 0.02 and self.forward_share > 0)

    @property
    def ticks(self) -> bool:
        return self.is_even and self.forward_share >= 0.7

    @property
    def stretches(self) -> NDArray[np.intp]:
        """By row: how often it has started again."""
        return self.restarts.cumsum()

    @property
    def stretch_rows(self) -> float:
        return float(np.median(np.bincount(self.stretches)))
