"""From an answer in every frame to a few events, by leaving out flickers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.streams.timing import stretches
from neurosnn.encoding.readouts import NO_ANSWER, EndlessReadout


@dataclass(frozen=True)
class Event:
    answer: int
    start: int
    stop: int
    """The first frame of that answer, and the one after its last."""
    first_stamp: Any = None
    last_stamp: Any = None


class EventFinder:
    """An answer must hold for some frames to start an event, and any other answer as long to end it."""

    def __init__(self, readout: EndlessReadout) -> None:
        self.hold_frames = readout.hold_frames
        self._open: Event | None = None
        self._run = Event(NO_ANSWER, 0, 0)
        """The latest frames with one answer, which may yet go on."""

    def _end_run(self) -> list[Event]:
        run, event = self._run, self._open
        if event and run.answer == event.answer and run.start - event.stop < self.hold_frames:
            self._open = replace(event, stop=run.stop, last_stamp=run.last_stamp)
            return []
        if run.stop - run.start < self.hold_frames:
            return []
        self._open = None if run.answer == NO_ANSWER else run
        return [event] if event else []

    def push(self, answers: NDArray[np.intp], stamps: Any = None) -> list[Event]:
        """The events that are now complete. `stamps` has something for each frame, such as its time."""
        events, before = [], self._run.stop
        for part in stretches(np.diff(answers, prepend=NO_ANSWER - 1) != 0):
            first, last = (None, None) if stamps is None else (stamps[part.start], stamps[part.stop - 1])
            if (answer := int(answers[part.start])) == self._run.answer:
                self._run = replace(self._run, stop=before + part.stop, last_stamp=last)
            else:
                events += self._end_run()
                self._run = Event(answer, before + part.start, before + part.stop, first, last)
        return events

    def finish(self) -> list[Event]:
        return [*self._end_run(), *filter(None, [self._open])]
