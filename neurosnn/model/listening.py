"""Running a model that never resets: frames go in, in pieces of any size, and each gets an answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.compiled import engine_of
from neurosnn.backends.runner import Runner
from neurosnn.backends.state import LayerState
from neurosnn.core.fixed import FixedNetwork
from neurosnn.core.network import Network
from neurosnn.data import Stream
from neurosnn.data.sounds import from_full_scale
from neurosnn.data.streams.timing import at_period
from neurosnn.encoding.encoders import TableEncoder
from neurosnn.encoding.filter_bank import Hearing
from neurosnn.encoding.movement import MovementMeter
from neurosnn.encoding.readouts import NO_ANSWER, EndlessReadout, WindowReadout
from neurosnn.errors import NeurosnnError, notices
from neurosnn.model.inputs import samples_for
from neurosnn.model.model import Model, as_model

_STEPS_AT_ONCE = 16384
_PREPARED_LENGTHS = 8


@dataclass(frozen=True)
class Answers:
    """By frame, or by (stream, frame)."""

    classes: NDArray[np.intp]
    """NO_ANSWER where there is none."""
    scores: NDArray[Any]
    """With a last axis for the class: the outputs' potentials, in the engine's units."""

    def __getitem__(self, where: Any) -> "Answers":
        return Answers(self.classes[where], self.scores[where])

    @classmethod
    def joined(cls, parts: list["Answers"], axis: int = 0) -> "Answers":
        classes = np.concatenate([part.classes for part in parts], axis)
        return cls(classes, np.concatenate([part.scores for part in parts], axis))


class EndlessRun:
    """From int16 features to answers, for several streams side by side. By default on the engine that ships."""

    def __init__(self, model: Model, streams: int = 1, network: Network | FixedNetwork | None = None) -> None:
        if not (isinstance(model.readout, EndlessReadout) and isinstance(model.encoder, TableEncoder)):
            raise NeurosnnError("model: it classifies whole samples; only one trained on a stream or audio listens")
        self.readout, self.encoder = model.readout, model.encoder
        self.network = network or model.fixed or model.network
        self.frames = self.overflows = 0
        self._runners: dict[int, list[Runner]] = {}
        runners = self._runners_for(self.encoder.steps_per_frame)
        self.unit = runners[-1].unit
        self._states: list[LayerState | None] = [runner.at_rest(streams) for runner in runners]
        self._references: NDArray[np.int16] | None = None
        self._limits = self.readout.limits if isinstance(self.readout, WindowReadout) else None
        self._meter = self._limits and MovementMeter(self._limits.shift)

    def _runners_for(self, steps: int) -> list[Runner]:
        if steps not in self._runners:
            if len(self._runners) == _PREPARED_LENGTHS:
                self._runners.clear()
            self._runners[steps] = engine_of(self.network, steps).runners()
        return self._runners[steps]

    def _potentials(self, codes: NDArray[np.int16]) -> NDArray[np.float64]:
        """Of the outputs, after each frame's last step."""
        spikes, self._references = self.encoder.encode_on(codes, self._references, self.network.dt_ms)
        runners = self._runners_for(spikes.steps)
        for index, runner in enumerate(runners):
            result = runner.run(spikes, potentials=runner is runners[-1], state=self._states[index])
            spikes, self._states[index] = result.spikes, result.state
            self.overflows += result.overflows
        assert result.potentials is not None
        return result.potentials[:, self.encoder.steps_per_frame - 1 :: self.encoder.steps_per_frame]

    def judge(self, scores: NDArray[Any], unit: float, codes: NDArray[np.int16]) -> NDArray[np.intp]:
        """The next frames' classes, from the outputs' potentials and the features."""
        classes = self.readout.decide(scores.reshape(-1, scores.shape[2]), unit).reshape(scores.shape[:2])
        if self._limits and self._meter:
            classes[~self._limits.admit(classes, *self._meter.measure(codes))] = NO_ANSWER
        classes[:, : max(0, self.readout.first_answer_frames - 1 - self.frames)] = NO_ANSWER
        self.frames += codes.shape[1]
        return classes

    def _answers(self, codes: NDArray[np.int16]) -> Answers:
        scores = self._potentials(codes)
        return Answers(self.judge(scores, self.unit, codes), scores)

    def tell_of_overflows(self) -> None:
        if self.overflows:
            notices.warning("%d overflows in %d frames", self.overflows, self.frames)

    def push(self, codes: NDArray[np.int16]) -> Answers:
        """`codes` is by (stream, frame, feature)."""
        streams, frames, _ = codes.shape
        if not frames:
            return Answers(np.zeros((streams, 0), np.intp), np.zeros((streams, 0, len(self.readout.classes))))
        at_once = max(1, _STEPS_AT_ONCE // (streams * self.encoder.steps_per_frame))
        return Answers.joined([self._answers(codes[:, at : at + at_once]) for at in range(0, frames, at_once)], axis=1)


class Listener:
    """A stream or audio model at work. It never resets, and the answers do not depend on how the input is cut up."""

    def __init__(self, model: Model) -> None:
        self.model = as_model(model)
        self.run = EndlessRun(model)
        assert model.features is not None
        self._features = model.features
        self._hearing = model.features.filter_bank and Hearing(model.features.filter_bank)
        self._latest = Answers(np.array([NO_ANSWER]), np.zeros((1, len(self.run.readout.classes))))

    def _sound_answers(self, hearing: Hearing, pcm: Any) -> Answers:
        samples = np.asarray(pcm)
        if samples.ndim == 1 and samples.dtype.kind == "f":
            samples = from_full_scale(samples)
        if samples.ndim != 1 or samples.dtype.kind not in "iu" or (samples != samples.astype(np.int16)).any():
            raise NeurosnnError("sound: one channel is needed, of 16-bit integers or of floats from -1 to 1")
        return self.run.push(hearing.features(samples.astype(np.int16))[None])[0]

    def _row_answers(self, rows: Any) -> Answers:
        stream = samples_for(self.model, rows)
        if not isinstance(stream, Stream):
            raise NeurosnnError("frames: an array of (frames, channels) or a DataFrame is needed")
        frames, completing_rows = at_period(stream, self._features.frame_period)
        by_frame = Answers.joined([self._latest, self.run.push(self._features.codes(frames).values)[0]])
        self._latest = by_frame[-1:]
        return by_frame[completing_rows.searchsorted(np.arange(len(stream)), side="right")]

    def answers(self, frames: Any) -> Answers:
        """As `push`, but with class numbers and scores."""
        return self._sound_answers(self._hearing, frames) if self._hearing else self._row_answers(frames)

    def push(self, frames: Any) -> list[str | None]:
        """The class after each frame, or None.

        A stream model takes an array of (frames, channels) at its own rate, or a DataFrame. An audio model takes
        samples at its own rate, and answers for each frame of 20 ms that they complete.
        """
        names = [*self.run.readout.classes, None]
        return [names[number] for number in self.answers(frames).classes.tolist()]
