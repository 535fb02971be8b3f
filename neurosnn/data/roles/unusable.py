"""Columns that hold nothing to learn from: empty and constant ones, IDs and free text."""

import re
from typing import Any

import numpy as np
import pandas as pd

from neurosnn.data.roles.names import is_id_name, is_person_name

_NOTE_NAME = re.compile(r"(comment|note|remark|description)s?", re.IGNORECASE)


def without_information(column: "pd.Series[Any]") -> str | None:
    distinct = column.nunique()
    # A mark in some rows and nothing in the others is a yes or no.
    is_flag = not pd.api.types.is_numeric_dtype(column) and column.count() <= 0.9 * len(column)
    if distinct == 0:
        return "empty"
    return "constant" if distinct == 1 and not is_flag else None


def _recurs_beyond_chance(frame: pd.DataFrame, name: str) -> bool:
    """Long unrounded numbers that recur, in rows that differ, name something that was seen twice."""
    present = frame[name].dropna()
    values = present.to_numpy(np.float64)
    if values.min() < 1e4 or np.median(values) < 1e5 or present.nunique() < 0.8 * len(values):
        return False
    if np.mean(values % 5 == 0) > 0.4 or present.value_counts().max() > 10:
        return False
    shared = frame[frame[name].duplicated(keep=False) & frame[name].notna()].astype(str).drop_duplicates()
    low, high = np.percentile(values, [25, 75])
    by_chance = len(values) ** 2 / (4 * max(high - low, 1))
    return bool(shared[name].duplicated().sum() >= 3 * by_chance + 3)


def _is_numeric_id(frame: pd.DataFrame, name: str) -> bool:
    """Measurements can all differ too, so that alone never makes an ID."""
    present = frame[name].dropna()
    values, distinct = present.to_numpy(np.float64), present.nunique()
    if distinct < max(3, 0.8 * len(values)) or (values % 1 != 0).any() or values.min() < 0:
        return False
    numbers_the_rows = distinct == len(values) >= 20 and np.ptp(values) == distinct - 1
    return numbers_the_rows or is_id_name(name) or is_person_name(name) or _recurs_beyond_chance(frame, name)


def names_each_row(frame: pd.DataFrame, name: str) -> str | None:
    """The reason, if the column is an ID or free text."""
    if pd.api.types.is_numeric_dtype(frame[name]):
        return "an ID" if _is_numeric_id(frame, name) else None
    present = frame[name].dropna().astype(str)
    distinct, some = present.nunique(), present.iloc[:: max(1, len(present) // 1_000)].tolist()
    words, share = np.mean([len(text.split()) for text in some]), distinct / len(present)
    if (_NOTE_NAME.fullmatch(name) and words > 2) or (words >= 5 and distinct >= 8 and share > 0.15):
        return "free text"
    if (distinct >= 10 and share > 0.5) or (is_id_name(name) and distinct >= 3 and share >= 0.8):
        return "free text" if words > 2 else "an ID"
    return None
