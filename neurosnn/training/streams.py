"""What training needs of a stream: its window, the limits of each class's movement, and windows to learn from."""

import warnings

import numpy as np
from numpy.typing import NDArray

from neurosnn.data import Dataset, Stream
from neurosnn.data.splits import Splitter
from neurosnn.data.streams.timing import data_at_period
from neurosnn.data.streams.windows import frames_since, label_starts, window_ends, window_statistics
from neurosnn.data.text import listed
from neurosnn.encoding.columns import HIGH, LOW
from neurosnn.encoding.features import Codes, Features
from neurosnn.encoding.movement import MovementLimits, fit_movement_limits
from neurosnn.errors import NeurosnnError, notices
from neurosnn.model.inputs import class_numbers
from neurosnn.support import limits

_WINDOW_CHOICES = (4, 8, 16, 32, 48, 64, 96, 120, 192, 250)
_FOLDS = 4
_WINDOWS_TO_CHOOSE_ON = 4000
# A longer window gives steadier answers, so its lateness may cost this much accuracy.
_ACCURACY_FOR_A_LONGER_WINDOW = 0.01
_WINDOWS_TO_FIT_LIMITS_ON = 50_000
_MOST_WINDOWS_PER_EPOCH, _FEWEST_WINDOWS_PER_CLASS = 1500, 24
_MOST_FRAMES_PER_EPOCH = 400_000
# Standard deviations, in units of the setting `noise`.
_SPEED, _GAIN, _TILT, _OFFSET = 0.45, 0.45, 0.5, 0.4


def _thinned(frames: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    return frames[:: 1 + len(frames) // most]


class TrainingStream:
    """The training rows at the model's rate, as int16 features."""

    def __init__(self, data: Dataset, features: Features, classes: tuple[str, ...]) -> None:
        self.data, self.features, self.classes = data_at_period(data, features.frame_period), features, classes
        assert isinstance(self.data.samples, Stream) and self.data.labels is not None
        self.codes = features.codes(self.data.samples).values[0]
        self.labels = class_numbers(self.data.labels, classes)
        """The count of classes stands for no label."""
        self.first_frames = np.arange(len(self.codes)) - frames_since(self.data.samples.starts)
        """By frame: the first of its unbroken stretch."""

    def _folds(self) -> list[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
        """By frame: (for fitting, for validation), split as `build` splits."""
        splitter = Splitter(self.data)
        return [splitter.masks(0, _FOLDS, fold)[:2] for fold in range(_FOLDS)]

    def _given_window(self, window_s: float) -> int:
        period = self.features.frame_period
        if period is None:
            notices.warning("the stream has no clock, so the window of %g counts rows", window_s)
        elif not self.features.period_is_in_seconds:
            unit, per_second = ("milliseconds", 1000) if window_s / period < 2 else ("seconds", 1)
            notices.warning("the clock is taken to be in %s; a name such as time_ms or time_s settles that", unit)
            period /= per_second
        frames = window_s / (period or 1)
        limits.require_at_most("window: frames", frames, limits.WINDOW_FRAMES)
        if round(frames) < 2:
            raise NeurosnnError(f"window: {window_s:g} is less than two frames")
        return round(frames)

    def _plain_accuracy(self, window: int, folds: list[tuple[NDArray[np.bool_], NDArray[np.bool_]]]) -> float:
        """Of logistic regression on all labelled frames, so that a long window pays for its late answers."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        whole = _thinned(window_ends(self.data, window), _WINDOWS_TO_CHOOSE_ON)
        every = _thinned(np.flatnonzero(self.labels < len(self.classes)), _WINDOWS_TO_CHOOSE_ON)
        learned, scored = (window_statistics(self.codes, ends, window) for ends in (whole, every))
        right = 0
        for fitted, held in folds:
            if len(np.unique(labels := self.labels[whole][fitted[whole]])) > 1 and held[every].any():
                regression = make_pipeline(StandardScaler(), LogisticRegression(max_iter=60))
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    regression.fit(learned[fitted[whole]], labels)
                right += (regression.predict(scored[held[every]]) == self.labels[every][held[every]]).sum()
        return right / len(every)

    def _chosen_window(self) -> int:
        ages = frames_since(label_starts(self.data))
        by_class = [ages[self.labels == label] for label in np.unique(self.labels) if label < len(self.classes)]
        # Each class must keep most of its windows, also in a stretch that is held out.
        longest = min(min(np.median(own) / 2, len(own) / 8) for own in by_class)
        choices = [window for window in _WINDOW_CHOICES if window <= longest] or [2]
        folds = self._folds()
        accuracies = np.array([self._plain_accuracy(window, folds) for window in choices])
        return choices[np.flatnonzero(accuracies >= accuracies.max() - _ACCURACY_FOR_A_LONGER_WINDOW)[-1]]

    def window_frames(self) -> int:
        return self._chosen_window() if self.data.window_s is None else self._given_window(self.data.window_s)

    def ends_by_class(self, window: int) -> list[NDArray[np.intp]]:
        ends = window_ends(self.data, window)
        if (self.labels[ends] == len(self.classes)).any():
            raise NeurosnnError(f"labels: some are not among the model's classes, {listed(self.classes)}")
        by_class = [ends[self.labels[ends] == label] for label in range(len(self.classes))]
        if missing := [name for name, own in zip(self.classes, by_class, strict=True) if not len(own)]:
            raise NeurosnnError(
                f"window: no stretch of {listed(missing)} lasts {window} frames without a gap; give a shorter "
                "--window, or classify single rows with --kind table"
            )
        return by_class

    def movement_limits(self, window: int) -> MovementLimits:
        most = _WINDOWS_TO_FIT_LIMITS_ON // len(self.classes)
        ends = np.concatenate([_thinned(own, most) for own in self.ends_by_class(window)])
        folds = [(fitting[ends], held[ends]) for fitting, held in self._folds()]
        return fit_movement_limits(self.codes, ends, self.labels[ends], window, folds)


class WindowDraws:
    """A fixed number of windows for each class, drawn anew in every epoch, each with the frames that led up to it."""

    def __init__(self, stream: TrainingStream, window: int) -> None:
        self._stream, self._frames = stream, stream.features.frames
        self._ends = stream.ends_by_class(window)
        available = np.array([len(ends) for ends in self._ends])
        wanted = min(_MOST_WINDOWS_PER_EPOCH, _MOST_FRAMES_PER_EPOCH // self._frames, 4 * available.sum() // window)
        self._counts = np.maximum(wanted * available // available.sum(), _FEWEST_WINDOWS_PER_CLASS)
        self.labels = np.repeat(np.arange(len(available)), self._counts)
        self._centre, self._spread = stream.codes.mean(axis=0), stream.codes.std(axis=0)

    def draw(self, rng: np.random.Generator, noise: float) -> Codes:
        """With noise, as another wearer or machine would give them: at another speed, gain, tilt and offset."""
        ends = np.concatenate([rng.choice(own, count) for own, count in zip(self._ends, self._counts, strict=True)])
        count, channels = len(ends), self._stream.codes.shape[1]
        speeds = np.exp(_SPEED * noise * rng.standard_normal((count, 1)))
        frames = ends[:, None] - np.rint(speeds * np.arange(self._frames)[::-1]).astype(np.intp)
        values = self._stream.codes[np.maximum(frames, self._stream.first_frames[ends, None])].astype(np.float32)
        mixing = _TILT * noise * rng.standard_normal((count, channels, channels)) / np.sqrt(channels)
        mixing *= self._spread / np.maximum(self._spread[:, None], 1)
        mixing += np.eye(channels) * np.exp(_GAIN * noise * rng.standard_normal((count, 1, 1)))
        offsets = self._centre + _OFFSET * noise * self._spread * rng.standard_normal((count, 1, channels))
        values = (values - self._centre.astype(np.float32)) @ mixing.astype(np.float32) + offsets.astype(np.float32)
        return Codes(values.clip(LOW, HIGH).astype(np.int16), np.full(count, self._frames, np.int32))
