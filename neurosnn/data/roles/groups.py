"""Telling a subject, a recording or the like from a category that is worth learning from."""

import re
from typing import Any

import numpy as np
import pandas as pd

from neurosnn.data.roles import names
from neurosnn.data.roles.likeness import Codes, Likeness, change_share, codes_of, pure_share, runs_of

# Distances within a value, as a share of those within a class, below which its rows count as alike.
_ALIKE_IF_NAMED, _ALIKE_IN_RUNS, _ALIKE = 0.8, 0.6, 0.5
_FEWEST_UNNAMED = 4
_FEWEST_UNNAMED_SHUFFLED = 6
_ADJACENT_VALUES = 3


def could_name_things(column: "pd.Series[Any]") -> bool:
    """Text or whole numbers, of which each value has two rows on average."""
    if pd.api.types.is_numeric_dtype(column) and (column.dropna() % 1 != 0).any():
        return False
    return 2 <= column.nunique() <= len(column) / 2


def _fingerprint(name: str, column: "pd.Series[Any]", codes: Codes, likeness: Likeness) -> float:
    """Small if rows of one value are alike. A measurement's rows are as alike to those of the next values."""
    pairs = likeness.pairs_within(codes)
    ratio = likeness.ratio(pairs, without=name)
    if pd.api.types.is_numeric_dtype(column) and ratio < _ALIKE_IF_NAMED:
        bands = codes_of(column.rank(method="dense").fillna(0).to_numpy() // (2 * _ADJACENT_VALUES))
        return max(ratio, likeness.ratio(pairs, against=bands, without=name))
    return ratio


def _looks_like_codes(column: "pd.Series[Any]") -> bool:
    return all(re.search(r"\d", str(value)) for value in column.dropna().unique()[:100])


def _decides_the_label_freely(column: "pd.Series[Any]", codes: Codes, labels: Codes) -> bool:
    """Each of many values has one label, and not as a threshold on a sorted measurement would give it."""
    values, classes = codes.max() + 1, len(np.unique(labels))
    if values < max(6, 2 * classes) or pure_share(codes, labels) < 0.9:
        return False
    rows = np.bincount(codes)
    is_measurement = pd.api.types.is_numeric_dtype(column) and runs_of(labels).max() < values / 4
    return not is_measurement or rows.std() < 0.1 * rows.mean()


def group_reason(name: str, column: "pd.Series[Any]", likeness: Likeness, stretches: Codes | None) -> str | None:
    """Why this column is a group, if it is. `stretches` counts the times that the clock has started again."""
    codes, labels = codes_of(column), likeness.labels
    values, is_specific = codes.max() + 1, names.is_person_name(name) or names.is_recording_name(name)
    if is_specific or names.is_source_name(name):
        if change_share(codes) < 0.5 and (is_specific or values >= 3):
            return "its rows come in runs"
        if is_specific and _looks_like_codes(column):
            return "its values are codes that recur"
        if is_specific and values > len(np.unique(labels)) and pure_share(codes, labels) >= 0.9:
            return "each of its values has one label"
        if values >= 3 and _fingerprint(name, column, codes, likeness) < _ALIKE_IF_NAMED:
            return "the rows of one value are alike"
        return None
    runs = runs_of(codes).max() + 1
    if stretches is not None and stretches[-1] and runs == values and pure_share(stretches, codes) == 1:
        return "the clock starts again wherever it changes"
    if runs == values and values >= _FEWEST_UNNAMED:
        if _decides_the_label_freely(column, codes, labels):
            return "its rows come in runs, each with one label"
        if _fingerprint(name, column, codes, likeness) < _ALIKE_IN_RUNS:
            return "its rows come in runs of rows that are alike"
    if values >= _FEWEST_UNNAMED_SHUFFLED and _fingerprint(name, column, codes, likeness) < _ALIKE:
        return "the rows of one value are far more alike than others of their class"
    return None
