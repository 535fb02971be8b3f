"""A logger's clock: its unit, its gaps, and bringing a stream to another rate."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.dataset import Dataset, Stream
from neurosnn.data.roles.names import units_per_second
from neurosnn.data.series.timing import MOST_RESAMPLING, other_unit
from neurosnn.errors import notices

# Loggers often stamp several rows at once, so a step is measured over this many.
_ROWS_PER_MEASURE = 16
_STEPS_IN_A_GAP = 4
# Training varies the speed by as much, so a smaller difference needs no resampling.
_SAME_PERIOD = 0.15


def usual_step(times: NDArray[np.float64]) -> float:
    """Between rows. It is NaN where the clock does not show one."""
    rows = max(1, min(_ROWS_PER_MEASURE, len(times) // 4))
    spans = times[rows:] - times[:-rows]
    spans = spans[np.abs(spans) > 0]
    return float(np.median(spans)) / rows if len(spans) else np.nan


def clock_units_per_second(name: str, times: NDArray[np.float64]) -> float | None:
    """By the column's name, or as Unix times, or seconds if it moves by fractions. Otherwise it is not known."""
    if stated := units_per_second(name):
        return stated
    if np.isnan(times).all():
        return None
    unix = (unit for unit in (1, 1e3, 1e6, 1e9) if 1e9 * unit < np.nanmedian(times) < 3e9 * unit)
    return next(unix, 1.0 if abs(usual_step(times)) < 0.9 else None)


def stretches(starts: NDArray[np.bool_]) -> list[slice]:
    return [slice(*ends) for ends in pairwise([*np.flatnonzero(starts).tolist(), len(starts)])]


def after_gaps(times: NDArray[np.float64]) -> NDArray[np.bool_]:
    """By row of one recording: whether the clock has jumped, either way, by far more than its jitter."""
    steps = np.abs(np.diff(times, prepend=times[:1]))
    if not (steps > 0).any():
        return np.zeros(len(times), bool)
    return np.asarray(steps > _STEPS_IN_A_GAP * max(np.median(steps[steps > 0]), abs(usual_step(times))))


def frame_period(stream: Stream) -> float | None:
    period = np.nan if stream.times is None else usual_step(stream.times)
    return float(f"{period:.4g}") if period > 0 else None


def _places(times: NDArray[np.float64], period: float) -> NDArray[np.float64]:
    """For one stretch: where each frame of that period lies, in rows. The rows are taken to be evenly spaced."""
    ratio = usual_step(times) / period if len(times) >= _ROWS_PER_MEASURE else np.nan
    if not ratio > 0 or abs(ratio - 1) < _SAME_PERIOD:
        return np.arange(len(times), dtype=np.float64)
    if not 1 / MOST_RESAMPLING < ratio < MOST_RESAMPLING:
        raise other_unit(ratio * period, period)
    return np.arange(int((len(times) - 1) * ratio) + 1) / ratio


def at_period(stream: Stream, period: float | None) -> tuple[Stream, NDArray[np.intp]]:
    """(the stream at that period, by frame: the row with which it is complete). Gaps are not filled."""
    if period is None or stream.times is None or not len(stream):
        return stream, np.arange(len(stream))
    parts = [part.start + _places(stream.times[part], period) for part in stretches(stream.starts)]
    if np.array_equal(places := np.concatenate(parts).clip(max=len(stream) - 1), np.arange(len(stream))):
        return stream, np.arange(len(stream))
    notices.info("the stream is resampled to the model's rate of one frame in %g", period)
    before, rows = places.astype(np.intp), np.ceil(places).astype(np.intp)
    values = stream.values[before] + (places - before)[:, None] * (stream.values[rows] - stream.values[before])
    return Stream(values, stream.channels, stream.starts[before] & (places == before)), rows


def data_at_period(data: Dataset, period: float | None) -> Dataset:
    assert isinstance(data.samples, Stream)
    frames, rows = at_period(data.samples, period)
    return data if frames is data.samples else replace(data.take(rows), samples=frames)
