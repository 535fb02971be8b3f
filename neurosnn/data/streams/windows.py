"""Windows of a stream. A window is known by its last frame, so none is ever copied out."""

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.dataset import Dataset, Stream
from neurosnn.data.roles.likeness import codes_of


def frames_since(starts: NDArray[np.bool_]) -> NDArray[np.intp]:
    """By frame: how many lie before it, back to the latest start."""
    frames = np.arange(len(starts))
    return frames - np.maximum.accumulate(frames * starts)


def label_starts(data: Dataset) -> NDArray[np.bool_]:
    """By frame: whether the label changes there, or the stream has broken off."""
    assert isinstance(data.samples, Stream) and data.labels is not None
    return data.samples.starts | (np.diff(codes_of(data.labels), prepend=-1) != 0)


def window_ends(data: Dataset, window_frames: int) -> NDArray[np.intp]:
    """Of the windows that one label covers whole, with no gap and within one group."""
    return np.flatnonzero((frames_since(label_starts(data)) >= window_frames - 1) & (data.labels != ""))


def window_statistics(codes: NDArray[np.int16], ends: NDArray[np.intp], window_frames: int) -> NDArray[np.float32]:
    """By window: each channel's mean, its standard deviation and its mean step, which plain models learn from."""

    def means(values: NDArray[np.float64]) -> NDArray[np.float64]:
        sums = np.concatenate([[0], values.cumsum()])
        return (sums[ends + 1] - sums[np.maximum(ends + 1 - window_frames, 0)]) / window_frames

    columns = []
    for channel in codes.T:
        values = channel.astype(np.float64)
        deviation = np.sqrt(np.maximum(means(values**2) - means(values) ** 2, 0))
        columns += [means(values), deviation, means(np.abs(np.diff(values, prepend=values[0])))]
    return np.array(columns, np.float32).T
