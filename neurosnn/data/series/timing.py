"""A series' sample rate: finding it, and bringing other series to it."""

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.dataset import Sequences
from neurosnn.data.series.layout import padded_series
from neurosnn.errors import NeurosnnError, notices

_SAME_PERIOD = 0.05
# A longer pause is a break in the recording, and is not filled with made-up frames.
_LONGEST_GAP_PERIODS = 10
MOST_RESAMPLING = 50
_VALUES_TO_CORRELATE = 1_000_000
_LEAST_SIGNAL_SHARE = 0.1


def lengths_of(values: NDArray[np.floating]) -> NDArray[np.int32]:
    """By case: its frames, up to the last one that holds a value."""
    present = ~np.isnan(values).all(axis=2)
    return (present * np.arange(1, present.shape[1] + 1)).max(axis=1, initial=0).astype(np.int32)


def frame_period(samples: Sequences) -> float | None:
    """The usual time between frames. None if there are no times, or if frames come at no steady rate."""
    if samples.times is None:
        return None
    periods = np.diff(samples.times, axis=1)
    known = ~np.isnan(periods).all(axis=1)
    if not known.any():
        return None
    by_case = np.nanmedian(periods[known], axis=1)
    low, high = np.nanpercentile(periods[known] / by_case[:, None], [25, 75])
    return float(f"{np.quantile(by_case, 0.5, method='lower'):.6g}") if high - low < 0.6 else None


def _resampled(values: NDArray[np.floating], times: NDArray[np.float64], period: float) -> NDArray[np.floating]:
    """One case, by (frame, channel). A case that keeps the period, but for some jitter, stays exactly as it is."""
    if len(times) < 2:
        return values
    gaps = np.diff(times)
    usual = float(np.median(gaps))
    if abs(gaps.mean() / period - 1) < _SAME_PERIOD and gaps.max() < 1.9 * period:
        return values
    if not 1 / MOST_RESAMPLING < usual / period < MOST_RESAMPLING:
        raise other_unit(usual, period)
    elapsed = np.concatenate([[0], np.minimum(gaps, _LONGEST_GAP_PERIODS * usual).cumsum()])
    wanted = np.arange(0, elapsed[-1] + usual - period / 2, period)
    resampled = np.full((len(wanted), values.shape[1]), np.nan)
    for index, channel in enumerate(values.T):
        if (present := ~np.isnan(channel)).any():
            resampled[:, index] = np.interp(wanted, elapsed[present], channel[present])
    return resampled


def other_unit(found: float, period: float) -> NeurosnnError:
    return NeurosnnError(
        f"time: frames are {found:g} apart, and the model's were {period:g}; if that is another unit, give the "
        "times in the unit of the training data, or put the unit into the column's name (time_ms, time_s)"
    )


def at_period(samples: Sequences, period: float, usual_frames: int) -> Sequences:
    """With every case at that period, by linear interpolation."""
    if samples.times is None or not len(samples):
        return samples
    frames = (~np.isnan(samples.times)).sum(axis=1)
    given = [values[:count] for values, count in zip(samples.values, frames, strict=True)]
    cases = [
        _resampled(values, times[: len(values)], period) for values, times in zip(given, samples.times, strict=True)
    ]
    if all(case is values for case, values in zip(cases, given, strict=True)):
        return samples
    before, after = np.median(frames) / usual_frames, np.median([len(case) for case in cases]) / usual_frames
    if 0.5 < before < 2 and not 0.2 < after < 5:
        # As many frames as ever, but a far other duration: the times are frame numbers, or in another unit.
        raise other_unit(period * after / before, period)
    notices.info("series are resampled to the model's rate of one frame in %g", period)
    return Sequences(padded_series([list(case.T) for case in cases]).values, samples.channels)


def correlation_frames(series: Sequences) -> float:
    """After how many frames the usual channel is only half like itself. White noise does not count."""
    values = series.values[:: 1 + series.values.size // _VALUES_TO_CORRELATE].astype(np.float64)
    has_value = np.isfinite(values)
    values = np.where(has_value, values, 0)
    values /= np.abs(values).max(axis=(0, 1), initial=1e-300)
    values -= has_value * values.sum(axis=1, keepdims=True) / has_value.sum(axis=1, keepdims=True).clip(1)
    power = np.square(np.abs(np.fft.rfft(values, 2 * values.shape[1], axis=1))).sum(axis=0)
    by_channel = np.fft.irfft(power, axis=0)[: values.shape[1]].T
    lags = [
        int(np.argmax(by_lag < by_lag[1] / 2))
        for by_lag in by_channel
        if len(by_lag) > 2 and by_lag[1] > _LEAST_SIGNAL_SHARE * by_lag[0]
    ]
    return float(np.median(lags)) if lags else np.inf
