"""Which columns of a table are not features. The labels play no part in this."""

import re

import numpy as np
import pandas as pd

from neurosnn.data.text import name_position

_THING = "sample|row|case|record|patient|subject|serial|customer|hospital|participant|passenger|user|item"
_ID_NAME = re.compile(
    rf"(.* )?(id|uuid|guid|identifier)|id .*|index|idx|key|no|nr|#|unnamed 0|rownames"
    rf"|({_THING})( ?(id|code|code number|number|num|no|nr|#|index))?"
)
_NOTE_NAME = re.compile(r"(comment|note|remark|description)s?", re.IGNORECASE)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m|z|utc|[+-]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d\d?\.?[ -]{_MONTH}[ -]\d{{2,4}}"
    rf"|{_MONTH}\.? \d\d?,? \d{{4}})(?:,?[ t]{_CLOCK})?|\d\d?:\d\d:\d\d(?:\.\d+)?",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(.*[ _.-])?(date|datetime|timestamp)", re.IGNORECASE)
# Spreadsheets count days from 1900. Dates as 20240131 or as Unix time are larger still.
_EARLIEST_SERIAL_DATE = 10_000
_MOST_CATEGORIES = 1_000


def is_id_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.:-]+", " ", name).strip().lower()
    return _ID_NAME.fullmatch(words) is not None


def unusable_columns(frame: pd.DataFrame) -> dict[str, str]:
    """The ID, free-text, date, constant and empty columns, each with the reason."""
    reasons = {}
    for index, (key, column) in enumerate(frame.items()):
        name, present = str(key), column.dropna()
        numeric = pd.api.types.is_numeric_dtype(column)
        if not numeric:
            present = present.astype(str)
        distinct = present.nunique()
        # A mark in some rows and nothing in the others is a yes or no.
        flag = not numeric and len(present) <= 0.9 * len(column)
        if distinct == 0:
            reasons[name] = "empty"
        elif distinct == 1 and not flag:
            reasons[name] = "constant"
        elif numeric and _DATE_NAME.fullmatch(name) and present.min() > _EARLIEST_SERIAL_DATE:
            reasons[name] = "a date"
        elif numeric and _is_numeric_id(frame, index, present, distinct):
            reasons[name] = "an ID"
        elif not numeric and (reason := _unusable_text(name, present, distinct)):
            reasons[name] = reason
    return reasons


def _is_numeric_id(frame: pd.DataFrame, index: int, present: "pd.Series[float]", distinct: int) -> bool:
    """Measurements can be sorted or all different too, so that alone never makes an ID."""
    name, values = str(frame.columns[index]), present.to_numpy(np.float64)
    if distinct < max(3, 0.3 * len(values)) or (values != np.floor(values)).any() or values.min() < 0:
        return False
    if is_id_name(name):
        return True
    counts_rows = distinct == len(frame) >= 8 and np.ptp(values) == distinct - 1
    if counts_rows and index == 0 and name_position(name) is not None and frame.shape[1] > 1:
        return True
    if values.min() < 1e4 or np.median(values) < 1e5 or distinct < 0.8 * len(values):
        return False
    if np.mean(values % 5 == 0) > 0.4 or present.value_counts().max() > 10:
        return False
    # Long unrounded numbers that recur, in rows that differ, far more often than chance allows
    # name something that was seen twice.
    shared = frame[frame.iloc[:, index].duplicated(keep=False).to_numpy()].astype(str).drop_duplicates()
    repeats = shared.iloc[:, index].duplicated().sum() - max(len(frame) - len(values) - 1, 0)
    low, high = np.percentile(values, [25, 75])
    by_chance = len(values) ** 2 / (4 * max(high - low, 1))
    return bool(repeats >= 3 * by_chance + 3)


def _unusable_text(name: str, present: "pd.Series[str]", distinct: int) -> str | None:
    some = present.iloc[:: max(1, len(present) // 1_000)].tolist()
    if np.mean([_DATE.fullmatch(text) is not None for text in some]) >= 0.8:
        return "a date"
    words, share = np.mean([len(text.split()) for text in some]), distinct / len(present)
    if (_NOTE_NAME.fullmatch(name) and words > 2) or (words >= 5 and distinct >= 8 and share > 0.15):
        return "free text"
    if (distinct >= 10 and share > 0.5) or (is_id_name(name) and distinct >= 3 and share >= 0.3):
        return "free text" if words > 2 else "an ID"
    return f"free text ({distinct:,} different values)" if distinct > _MOST_CATEGORIES else None
