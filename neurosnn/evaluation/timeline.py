"""A model that never resets, followed through time: how soon it is right, and how often it raises a false event."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.data import Sounds
from neurosnn.data.sounds import as_pcm
from neurosnn.data.streams.timing import stretches
from neurosnn.encoding.filter_bank import FilterBank
from neurosnn.encoding.readouts import NO_ANSWER, EndlessReadout
from neurosnn.evaluation.scores import UNLABELLED
from neurosnn.model.events import EventFinder
from neurosnn.model.listening import Listener
from neurosnn.model.model import Model

_MOST_CLIPS = 600
_MOST_SOUND_SAMPLES = 20_000_000
_PAUSE_S = 0.5, 1.5
# The noise in the pauses is this share of the peak of a quiet clip: 40 dB below it.
_NOISE_SHARE = 0.01


@dataclass(frozen=True)
class Timeline:
    truth: NDArray[np.intp]
    """By frame: a class, NO_ANSWER where it is known that there is none, or UNLABELLED."""
    starts: NDArray[np.bool_]
    """By frame: whether a new stretch of truth starts there."""
    answers: NDArray[np.intp]
    readout: EndlessReadout
    period_s: float | None

    def _delays(self) -> list[int | None]:
        """For each stretch of a class: frames until the first right answer, if one comes while it is in the window."""
        delays: list[int | None] = []
        for part in stretches(self.starts):
            if (label := self.truth[part.start]) >= 0:
                right = self.answers[part.start : part.stop + self.readout.window_frames] == label
                delays.append(int(right.argmax()) + 1 if right.any() else None)
        return delays

    def _judged_events(self) -> tuple[int, int]:
        """(the stretches of a class that have an event of it, the events of a class that was not there)."""
        finder, stretch = EventFinder(self.readout), self.starts.cumsum()
        found: set[int] = set()
        false = 0
        for event in [*finder.push(self.answers), *finder.finish()]:
            heard = slice(max(0, event.start - self.readout.window_frames), event.stop)
            is_right = self.truth[heard] == event.answer
            found.update(np.unique(stretch[heard][is_right]).tolist())
            false += not is_right.any() and (self.truth[heard] != UNLABELLED).all()
        return len(found), int(false)

    def summary(self) -> dict[str, Any]:
        delays, (found, false) = self._delays(), self._judged_events()
        known = [delay for delay in delays if delay is not None]
        delay_frames = float(np.median(known)) if known else None
        hours = self.period_s and self.period_s * np.count_nonzero(self.truth != UNLABELLED) / 3600
        return {
            "window_frames": self.readout.window_frames,
            "window_s": self.period_s and round(self.period_s * self.readout.window_frames, 6),
            "true_events": len(delays),
            "found_events": found,
            "false_events": false,
            "false_events_per_hour": false / hours if hours else None,
            "delay_frames": delay_frames,
            "delay_s": self.period_s and delay_frames and round(self.period_s * delay_frames, 6),
        }


def joined_sounds(bank: FilterBank, sounds: Sounds) -> tuple[NDArray[np.int16], NDArray[np.intp]]:
    """Clips in random order, with pauses between them and quiet noise throughout: (it, by frame its clip or −1)."""
    rng = np.random.default_rng(0)
    parts: list[NDArray[np.int16]] = []
    clips: list[int] = []
    for number in rng.permutation(len(sounds))[:_MOST_CLIPS].tolist():
        pause = np.zeros(
            round(rng.uniform(*_PAUSE_S) * bank.rate_hz / bank.frame_samples) * bank.frame_samples, np.int16
        )
        clip = bank.whole_frames(sounds.clips[number], sounds.rates_hz[number])[:_MOST_SOUND_SAMPLES]
        parts += [clip, pause]
        clips += [number] * (len(clip) // bank.frame_samples) + [-1] * (len(pause) // bank.frame_samples)
        if len(clips) * bank.frame_samples > _MOST_SOUND_SAMPLES:
            break
    quiet_peak = np.quantile([np.abs(clip, dtype=np.float32).max(initial=0) for clip in parts[::2]], 0.1)
    pcm = np.concatenate(parts)
    noise = np.float32(_NOISE_SHARE * quiet_peak) * rng.standard_normal(len(pcm), np.float32)
    return as_pcm(pcm + noise), np.array(clips)


def sound_timeline(model: Model, sounds: Sounds, labels: NDArray[np.intp]) -> Timeline:
    listener = Listener(model)
    assert model.features is not None and model.features.filter_bank is not None
    pcm, clips = joined_sounds(model.features.filter_bank, sounds)
    truth, starts = np.where(clips < 0, NO_ANSWER, labels[clips]), np.diff(clips, prepend=-2) != 0
    return Timeline(truth, starts, listener.answers(pcm).classes, listener.run.readout, model.features.period_s)
