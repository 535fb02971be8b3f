"""The time base of labelled spike samples: where each starts, and how long they usually last."""

from typing import Any

import numpy as np
import pandas as pd

from neurosnn.core.spikes import SpikeTimes

# A spike this many times later than nine in ten of the others is a stray.
_STRAY_FACTOR = 3.0


def usual_span_ms(spikes: SpikeTimes) -> float:
    """The time of the last spike that is no stray."""
    limit_ms = _STRAY_FACTOR * np.quantile(spikes.time_ms, 0.9)
    return float(spikes.time_ms[spikes.time_ms <= limit_ms].max() if limit_ms else spikes.time_ms.max())


def _by_sample(spikes: SpikeTimes) -> Any:
    return pd.Series(spikes.time_ms).groupby(spikes.sample)


def on_a_running_clock(spikes: SpikeTimes) -> bool:
    """Whether samples start where the clock happened to stand, long after the time that each of them lasts.

    Samples that start late because lateness is their signal fall into a few times, or within a few lengths of 0.
    """
    times = _by_sample(spikes)
    starts_ms, ends_ms = times.quantile(0.1).to_numpy(), times.quantile(0.9).to_numpy()
    length_ms = float(np.median(ends_ms - starts_ms))
    if not length_ms > 0 or np.median(starts_ms) < 5 * length_ms:
        return False
    order = np.argsort(starts_ms)
    follow_in_turn = np.mean(starts_ms[order][1:] >= ends_ms[order][:-1]) > 0.7
    return bool(follow_in_turn or starts_ms.min() > 100 * length_ms)


def from_first_spikes(spikes: SpikeTimes) -> SpikeTimes:
    """Each sample with its first spike at 0. A stray long before the others is left out."""
    if not len(spikes.time_ms):
        return spikes
    times = _by_sample(spikes)
    early_ms, late_ms = (times.transform("quantile", share).to_numpy() for share in (0.25, 0.75))
    kept = (spikes.time_ms >= early_ms - 4 * _STRAY_FACTOR * (late_ms - early_ms)) | (late_ms == early_ms)
    sample, time_ms = spikes.sample[kept], spikes.time_ms[kept]
    first_ms = pd.Series(time_ms).groupby(sample).transform("min").to_numpy()
    # Rounded, so that a sample's steps do not depend on the last bits of a clock that stood at 10^12.
    return SpikeTimes(sample, spikes.neuron[kept], np.round(time_ms - first_ms, 3), len(spikes))
