"""Laying series out as (cases, time, channels)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.dataset import Sequences
from neurosnn.data.files import guards
from neurosnn.support.limits import require_at_most

_CASES_TO_LOOK_AT = 200
_CLEARLY_SMOOTHER = 0.3
_FEW_CHANNELS = 8


def numbered_channels(count: int) -> tuple[str, ...]:
    """The names of channels that have none. Such channels match by position."""
    return tuple(f"channel {index + 1}" for index in range(count))


def padded_series(cases: Sequence[Sequence[NDArray[np.float64]]]) -> Sequences:
    """From each case's channels, which may differ in length."""
    shape = len(cases), max(len(channel) for case in cases for channel in case), len(cases[0])
    require_at_most("cases × longest case × channels", shape[0] * shape[1] * shape[2], guards.SERIES_VALUES)
    values = np.full(shape, np.nan)
    for number, case in enumerate(cases):
        for index, channel in enumerate(case):
            values[number, : len(channel), index] = channel
    return Sequences(values, numbered_channels(shape[2]))


def _smoothness(values: NDArray[np.float64]) -> float:
    """Along the last axis: the correlation of neighbours, which is near 0 for noise and near 1 for a slow signal."""
    spread = np.nansum(np.square(values - np.nanmean(values, axis=-1, keepdims=True)))
    steps = np.nansum(np.square(np.diff(values, axis=-1)))
    return float(1 - steps / (2 * spread)) if spread > 0 else 0.0


def has_channels_first(array: NDArray[Any]) -> bool:
    """Whether a 3-D array is (cases, channels, time), as aeon and sktime have it."""
    values = array[:: 1 + len(array) // _CASES_TO_LOOK_AT].astype(np.float64)
    gaps = np.isnan(values)
    # A shorter case ends in gaps across all of its channels.
    ends_in_gaps = gaps[:, -1, :].all(axis=1).any(), gaps[:, :, -1].all(axis=1).any()
    if ends_in_gaps[0] != ends_in_gaps[1]:
        return bool(ends_in_gaps[1])
    _, middle, last = values.shape
    if min(middle, last) <= 3:
        return middle < last and middle <= 3
    values = np.where(gaps, 0, values)
    lead = _smoothness(values) - _smoothness(values.transpose(0, 2, 1))
    if abs(lead) > _CLEARLY_SMOOTHER and (lead < 0 or middle < last or lead > 2 * _CLEARLY_SMOOTHER):
        return lead > 0
    return middle < _FEW_CHANNELS and 4 * middle <= last
