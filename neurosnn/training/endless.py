"""Where a model that never resets is prepared and trained otherwise than one for whole samples."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from neurosnn.core import grid
from neurosnn.core.spec import Spec
from neurosnn.core.spikes import Spikes
from neurosnn.data import Dataset, Sounds, kind_of
from neurosnn.encoding.features import Features
from neurosnn.encoding.readouts import SPOTTING_LOGIT, EndlessReadout, SpottingReadout, WindowReadout
from neurosnn.errors import NeurosnnError, quiet
from neurosnn.learners import Learner
from neurosnn.model.inference import class_scores
from neurosnn.model.inputs import class_numbers
from neurosnn.model.model import Model
from neurosnn.training.sounds import SoundDraws, sound_window_frames
from neurosnn.training.streams import TrainingStream, WindowDraws

_CLIPS_PER_VALIDATION_CLIP = 20
_MOST_CLIPS_REJECTED = 0.01
_LEAST_LOGIT_RANGE = SPOTTING_LOGIT - 2.5, SPOTTING_LOGIT - 1.5


def require_suitable(data: Dataset, learner: type[Learner], given: Spec) -> None:
    kind = kind_of(data.samples)
    advice = "; --kind table classifies single rows instead" if kind == "stream" else ""
    if not learner.learns_endless_runs:
        raise NeurosnnError(f"learner: only ltm learns from {kind} data{advice}")
    if given.readout.kind != "peak" or given.encoder.kind == "poisson":
        raise NeurosnnError(f"spec: {kind} data takes neither another readout nor a Poisson encoder{advice}")


def window_frames(data: Dataset, features: Features, classes: tuple[str, ...]) -> int:
    if isinstance(data.samples, Sounds) and features.filter_bank:
        return sound_window_frames(features.filter_bank, data.samples, data.window_s)
    return TrainingStream(data, features, classes).window_frames()


def filling_the_run(features: Features, spec: Spec) -> Features:
    """From features as long as the window. A clip leaves the end of the run free, to pass through the network."""
    dt_ms, steps = spec.grid()
    frames = steps // max(1, int(grid.to_steps(spec.encoder.frame_ms or dt_ms, dt_ms)))
    tail_frames = features.frames // 2 if features.kind == "audio" else 0
    return features.replace(frames=max(1, frames - tail_frames))


def readout_for(
    data: Dataset, features: Features, classes: tuple[str, ...], window: int, *, rejects: bool
) -> WindowReadout | SpottingReadout:
    if features.kind == "audio":
        return SpottingReadout(classes=classes, window_frames=window, least_logit=SPOTTING_LOGIT if rejects else 0)
    limits = TrainingStream(data, features, classes).movement_limits(window) if rejects else None
    return WindowReadout(classes=classes, window_frames=window, limits=limits)


def training_inputs(
    model: Model, data: Dataset, noise: float
) -> tuple[NDArray[np.intp], Spikes, Callable[[np.random.Generator], Spikes]]:
    """(each piece's class, a first draw of the pieces, a function that draws them anew)."""
    features, encoder, readout, network = model.features, model.encoder, model.readout, model.network
    assert features and encoder and isinstance(readout, EndlessReadout) and data.labels is not None
    draws: SoundDraws | WindowDraws
    if isinstance(data.samples, Sounds) and features.filter_bank:
        labels, frames = class_numbers(data.labels, readout.classes), network.steps // encoder.steps_per_frame
        draws = SoundDraws(features.filter_bank, data.samples, labels, len(readout.classes), frames)
    elif kind_of(data.samples) == features.kind:
        draws = WindowDraws(TrainingStream(data, features, readout.classes), readout.window_frames)
    else:
        raise NeurosnnError(f"data: the model takes {features.kind} data, not {kind_of(data.samples)}")

    def drawn(rng: np.random.Generator) -> Spikes:
        return encoder.encode(draws.draw(rng, noise), network.steps, network.dt_ms)

    return draws.labels, drawn(np.random.default_rng(0)), drawn


def without_validation_clips(model: Model, data: Dataset, seed: int) -> tuple[Dataset, Dataset | None]:
    """(what to train on, the clips on which `with_least_logit` is to be fitted)."""
    if not (isinstance(model.readout, SpottingReadout) and model.readout.least_logit):
        return data, None
    assert data.labels is not None
    order = np.random.default_rng([seed, 4]).permutation(len(data))
    order = order[np.argsort(data.labels[order], kind="stable")]
    held = order[_CLIPS_PER_VALIDATION_CLIP // 2 :: _CLIPS_PER_VALIDATION_CLIP]
    # A class's only clip is needed for training.
    held = held[np.isin(data.labels[held], np.delete(data.labels, held))]
    return data.take(np.setdiff1d(order, held)), data.take(held) if len(held) else None


def with_least_logit(model: Model, validation: Dataset) -> Model:
    """Training aims at one threshold. New sounds score lower than those, so it sinks until it admits nearly all."""
    with quiet():
        logits = class_scores(model, validation.samples)[1].max(axis=1)
    least = np.clip(np.quantile(logits, _MOST_CLIPS_REJECTED), *_LEAST_LOGIT_RANGE)
    return model.replace(readout=model.require_readout().replace(least_logit=float(least)))
