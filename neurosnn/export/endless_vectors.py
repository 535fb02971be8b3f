"""The test vector of a model that never resets: one stream, with an answer for each frame."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.results import Run
from neurosnn.data import Sequences, Sounds, Stream
from neurosnn.data.sounds import as_pcm
from neurosnn.encoding.confidence import Confidence
from neurosnn.encoding.encoders import TableEncoder
from neurosnn.encoding.features import Codes
from neurosnn.encoding.filter_bank import FilterBank
from neurosnn.errors import NeurosnnError, quiet
from neurosnn.export.made_up import made_up_samples
from neurosnn.export.vectors import Vectors, checksum
from neurosnn.model.batches import Inputs
from neurosnn.model.inference import class_scores
from neurosnn.model.inputs import samples_for
from neurosnn.model.listening import Answers, EndlessRun, Listener
from neurosnn.model.model import Model

_MOST_FRAMES = 10_000
_EDGE_CASES = 5
_SOUND_FRAMES = 60


def _made_up_sound(bank: FilterBank) -> NDArray[np.int16]:
    """A sweep that swells, a square wave at full scale, quiet noise and silence. Its last frame is not whole."""
    share = np.linspace(0, 1, _SOUND_FRAMES // 4 * bank.frame_samples)
    sweep = 30000 * share**3 * np.sin(np.pi / 2 * len(share) * share**2)
    square = np.where(np.arange(len(share)) % 20 < 10, 32767, -32768)
    return as_pcm(np.concatenate([sweep, square, np.random.default_rng(0).normal(0, 20, len(share)), 0 * share[7:]]))


class EndlessVectors(Vectors):
    """`answers` has the class of the whole stream as one sample."""

    def __init__(self, model: Model, samples: Inputs | None = None) -> None:
        features, encoder = model.features, model.encoder
        assert features is not None and isinstance(encoder, TableEncoder)
        self.model, self.encoder, self._given = model, encoder, samples
        with quiet():
            if samples is None:
                samples = made_up_samples(model, len(model.require_readout().classes) + _EDGE_CASES)
            samples = samples_for(model, samples)
        if not isinstance(samples, Stream | Sequences) or not samples.values.size:
            raise NeurosnnError("data: it holds no frames to make a test vector of")
        frames = samples.values.reshape(-1, samples.values.shape[-1])
        if features.kind == "audio":
            frames = frames[~np.isnan(frames).all(axis=1)]
        self.samples = Sequences(frames[None, :_MOST_FRAMES], samples.channels)
        self.inputs = encoder.encode_on(self.codes.values, None, model.network.dt_ms)[0]

    @cached_property
    def codes(self) -> Codes:
        assert self.model.features is not None
        codes = self.model.features.codes(self.samples)
        return Codes(codes.values[:, : codes.lengths[0]], codes.lengths)

    @cached_property
    def answers(self) -> NDArray[np.intp]:
        with quiet():
            return class_scores(self.model, self.samples)[0]

    @cached_property
    def by_frame(self) -> Answers:
        return EndlessRun(self.model).push(self.codes.values)[0]

    def answers_of(self, run: Run) -> NDArray[np.intp]:
        """By (sample, frame)."""
        assert run.potentials is not None and self.encoder is not None
        each = self.encoder.steps_per_frame
        return EndlessRun(self.model).judge(run.potentials[-1][:, each - 1 :: each], run.units[-1], self.codes.values)

    @cached_property
    def confidences(self) -> NDArray[np.int64]:
        """By frame."""
        confidence = Confidence.of(self.model.require_readout(), self.run.units[-1])
        return confidence.percent(self.by_frame.scores.astype(np.int64), self.by_frame.classes, 0)

    @cached_property
    def sound(self) -> dict[str, NDArray[np.integer]]:
        """For the filter bank: samples, each whole frame's answer, and the class of it all as one clip."""
        bank = self.model.filter_bank
        if bank is None:
            return {}
        pcm = _made_up_sound(bank)
        if isinstance(self._given, Sounds) and len(self._given.clips[0]):
            pcm = bank.whole_frames(self._given.clips[0], self._given.rates_hz[0])[: _MOST_FRAMES * bank.frame_samples]
        with quiet():
            clip = class_scores(self.model, Sounds((pcm,), (bank.rate_hz,)))[0]
        answers = Listener(self.model).answers(pcm).classes
        return {"pcm": pcm, "sound_answers": answers, "clip_class": clip}

    @property
    def sound_checksum(self) -> int:
        return checksum(Listener(self.model).answers(self.sound["pcm"]).scores.astype(np.int64))


def vectors_for(model: Model, samples: Inputs | None = None) -> Vectors:
    return (EndlessVectors if model.is_endless else Vectors)(model, samples)
