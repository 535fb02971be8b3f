"""Which samples are not independent of one another: those of one group, of one stretch of time, or copies."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.core.spikes import SpikeTimes
from neurosnn.data.dataset import Dataset, Samples, Sequences, Sounds, Stream
from neurosnn.data.roles.likeness import Codes, Likeness, change_share, codes_of, runs_of

# Distances between neighbours, as a share of those within a class. Logs had 0.01 to 0.21, and tables 0.43 or more.
_ALIKE = 0.33
# This much is enough where the label also comes in several long runs, which sorting a table would not give it.
_ALIKE_IN_LONG_RUNS = 0.7
_FEWEST_ROWS = 12
_FRAMES_IN_A_FINGERPRINT = 8


@dataclass(frozen=True)
class Dependence:
    by: Literal["rows", "group", "time"]
    units: Codes
    """By sample: the independent unit that it belongs to."""
    unit_name: str
    """In the plural."""
    order: Codes | None = None
    """By time: the samples from the earliest to the latest."""


def summaries(samples: Samples) -> pd.DataFrame:
    """A few numbers for each sample, by which to judge likeness."""
    if isinstance(samples, pd.DataFrame):
        return samples.select_dtypes("number")
    if isinstance(samples, SpikeTimes):
        bands = samples.neuron.astype(np.int64) * 16 // (int(samples.neuron.max(initial=0)) + 1)
        return pd.DataFrame(np.bincount(samples.sample * 16 + bands, minlength=16 * len(samples)).reshape(-1, 16))
    if isinstance(samples, Sequences):
        values = np.ma.masked_invalid(samples.values)
        return pd.DataFrame(np.ma.hstack([values.mean(axis=1), values.std(axis=1)]).filled(np.nan))
    if isinstance(samples, Sounds):
        return pd.DataFrame(
            [(len(clip), np.abs(clip, dtype=np.float32).sum() / max(len(clip), 1)) for clip in samples.clips]
        )
    pixels = samples.values.reshape(len(samples), -1)
    return pd.DataFrame(pixels[:, :: 1 + pixels.shape[1] // 64])


def _hashed(values: NDArray[np.generic]) -> NDArray[np.uint64]:
    return pd.util.hash_array(values.ravel()).reshape(values.shape)


def fingerprints(samples: Samples) -> NDArray[np.uint64]:
    """Equal for equal samples."""
    if isinstance(samples, pd.DataFrame):
        return np.asarray(pd.util.hash_pandas_object(samples, index=False), np.uint64)
    if isinstance(samples, SpikeTimes):
        spikes = pd.DataFrame({"neuron": samples.neuron, "time_ms": samples.time_ms})
        sums = np.zeros(len(samples), np.uint64)
        np.add.at(sums, samples.sample, pd.util.hash_pandas_object(spikes, index=False).to_numpy())
        return sums
    if isinstance(samples, Stream):
        # A coarse sensor repeats single frames by chance, so each is known together with those before it.
        frames = fingerprints(pd.DataFrame(samples.values))
        factors = _hashed(np.arange(1, _FRAMES_IN_A_FINGERPRINT + 1))
        return np.sum([np.roll(frames, age) * factor for age, factor in enumerate(factors)], axis=0)
    cases = samples.clips if isinstance(samples, Sounds) else samples.values
    return pd.util.hash_array(np.array([case.tobytes() for case in cases], object))


def _copies(samples: Samples) -> Codes:
    """Equal for equal rows, unless a table has so few possible rows that independent ones must often be equal."""
    codes = codes_of(fingerprints(samples))
    if isinstance(samples, pd.DataFrame) and codes.max() + 1 < len(codes) / 2:
        by_chance = np.prod(
            [np.square(np.bincount(codes_of(column)) / len(codes)).sum() for _, column in samples.items()]
        )
        is_discrete = all(
            not pd.api.types.is_numeric_dtype(column) or (column.dropna() % 1 == 0).all()
            for _, column in samples.items()
        )
        if is_discrete and np.square(np.bincount(codes) / len(codes)).sum() < 3 * by_chance:
            return np.arange(len(codes))
    return codes


def _overlaps(samples: Sequences) -> tuple[Codes, Codes]:
    """Pairs of cases of which the second holds the frames that end the first, as windows cut from one recording do."""
    cases, frames, channels = samples.values.shape
    length = max(4, frames // 8)
    if frames <= length:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    by_frame = (_hashed(samples.values) * _hashed(np.arange(1, channels + 1))).sum(axis=2)
    places = frames - length + 1
    by_stretch = np.zeros((cases, places), np.uint64)
    for offset, factor in enumerate(_hashed(np.arange(1, length + 1))):
        by_stretch += by_frame[:, offset : offset + places] * factor
    # Frames that repeat within the stretch are a sensor at rest or a coarse count, and would match by chance.
    is_varied = (np.diff(np.sort(by_frame[:, -length:], axis=1), axis=1) != 0).mean(axis=1) >= 0.9
    is_varied &= (samples.values[:, -length:] % 1 != 0).any(axis=(1, 2)) | (length * channels >= 12)
    ends = pd.DataFrame({"key": by_stretch[is_varied, -1], "first": np.flatnonzero(is_varied)}).drop_duplicates("key")
    earlier = pd.DataFrame({"key": by_stretch[:, :-1].ravel(), "second": np.repeat(np.arange(cases), places - 1)})
    pairs = ends.merge(earlier, on="key").query("first != second")
    return pairs["first"].to_numpy(), pairs["second"].to_numpy()


def _linked(codes: Codes, pairs: tuple[Codes, Codes]) -> Codes:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = codes.max() + 1
    links = coo_array((np.ones(len(pairs[0])), (codes[pairs[0]], codes[pairs[1]])), (count, count))
    return codes_of(connected_components(links, directed=False)[1][codes])


def _drifts(likeness: Likeness) -> bool:
    """Whether one column wanders slowly among others that are noise. A column that a table is sorted by does not."""
    first, second = likeness.neighbours()
    steps = likeness.ranks[second] - likeness.ranks[first]
    goes_both_ways = np.minimum((steps > 0).mean(axis=0), (steps < 0).mean(axis=0)) > 0.2
    near, usual = likeness.differences((first, second)), likeness.differences(likeness.pairs_within(likeness.labels))
    return bool(len(near) >= 50 and (goes_both_ways & (near.mean(axis=0) < _ALIKE * usual.mean(axis=0))).any())


def is_in_time_order(samples: Samples, labels: Codes) -> bool:
    """By two signs together: the label comes in runs, and neighbours are far more alike than other rows."""
    changes = change_share(labels)
    if len(labels) < _FEWEST_ROWS or changes > 0.75:
        return False
    numbers = summaries(samples)
    numbers = numbers.loc[
        :, [not (column.is_monotonic_increasing or column.is_monotonic_decreasing) for _, column in numbers.items()]
    ]
    likeness = Likeness(numbers, labels)
    ratio = likeness.ratio(likeness.neighbours())
    has_long_runs = changes < 0.2 and runs_of(labels).max() + 1 >= 2 * (labels.max() + 1)
    return ratio < _ALIKE or (has_long_runs and ratio < _ALIKE_IN_LONG_RUNS) or (changes < 0.2 and _drifts(likeness))


def with_gaps_filled(labels: NDArray[np.str_]) -> NDArray[np.str_]:
    """An unlabelled stretch goes with the labelled one after it."""
    given = np.flatnonzero(labels != "")
    return labels[given[given.searchsorted(np.arange(len(labels))).clip(max=len(given) - 1)]] if len(given) else labels


def in_time(labels: Codes, order: Codes) -> Dependence:
    units = np.empty(len(labels), np.intp)
    units[order] = runs_of(labels[order])
    return Dependence("time", units, "runs of one label", order)


def dependence(data: Dataset, *, heeds_groups: bool = True) -> Dependence:
    labels = np.zeros(len(data), np.intp) if data.labels is None else codes_of(with_gaps_filled(data.labels))
    if heeds_groups and data.groups is not None and (groups := codes_of(data.groups)).any():
        name = next(iter(data.schema.named("group")), None) if data.schema else None
        return Dependence("group", groups, f"values of {name!r}" if name else "groups")
    if data.moments is not None:
        return in_time(labels, np.argsort(data.moments, kind="stable"))
    if isinstance(data.samples, Stream):
        return in_time(labels, np.arange(len(data)))
    copies = _copies(data.samples)
    if isinstance(data.samples, Sequences) and len((pairs := _overlaps(data.samples))[0]) >= len(data) / 4:
        recordings = _linked(copies, pairs)
        if recordings.max() + 1 > labels.max() + 1:
            return Dependence("group", recordings, "sets of overlapping cases")
        if np.mean(np.abs(pairs[0] - pairs[1]) == 1) > 0.05:
            return in_time(labels, np.arange(len(data)))
    if is_in_time_order(data.samples, labels):
        return in_time(labels, np.arange(len(data)))
    return Dependence("rows", copies, "rows" if copies.max() + 1 == len(data) else "distinct rows")
