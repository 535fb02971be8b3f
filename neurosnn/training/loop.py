"""The loop around a learner: phases, scoring, the best epoch, Ctrl-C and checkpoints."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.runner import Runner, forward
from neurosnn.core.network import Network
from neurosnn.errors import NeurosnnError, notices
from neurosnn.hw_models.profile import Profile
from neurosnn.learners import Job, Learner
from neurosnn.quantization import to_fixed
from neurosnn.support import archive, files, progress

_CHECKPOINT_VERSION = 1
_NEURON_STEPS_PER_CHUNK = 20_000_000
_SECONDS_BETWEEN_CHECKPOINTS = 30.0
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class _Position:
    """All that is needed to go on from the end of an epoch. Replaced whole, so Ctrl-C never finds it half made."""

    scores: tuple[float, ...] = ()
    latest: Arrays = field(default_factory=dict)
    best: Arrays = field(default_factory=dict)
    best_epoch: int = -1
    float_result: Arrays = field(default_factory=dict)
    """The state that the float phase ended with, once it has."""


@dataclass(frozen=True)
class Outcome:
    network: Network
    scores: tuple[float, ...]
    float_epochs: int
    kept_epoch: int
    finished: bool


def score(job: Job, runners: Sequence[Runner]) -> float:
    """The task's mean score on the training samples, undisturbed."""
    total = 0.0
    chunk = max(1, _NEURON_STEPS_PER_CHUNK // (job.network.steps * sum(job.network.sizes[1:])))
    for start in range(0, len(job.inputs), chunk):
        rows = slice(start, start + chunk)
        results = forward(runners, job.inputs[rows], peaks=job.task.needs_peaks, potentials=job.task.needs_potentials)
        total += job.task.total_score(results[-1], rows)
    return total / len(job.inputs)


def is_checkpoint(path: Path) -> bool:
    return archive.holds("checkpoint", path)


def first_layer_shape(checkpoint: Path | None) -> tuple[int, ...] | None:
    """Of the network whose training that file holds, if it is there."""
    if checkpoint is None or not checkpoint.exists():
        return None
    return tuple(archive.unpack("checkpoint", _CHECKPOINT_VERSION, checkpoint)[1].get("first_layer_shape", ()))


def remove_checkpoint(path: Path | None) -> None:
    if path is not None and is_checkpoint(path):
        path.unlink()


class EpochLoop:
    """Trains in float, and then on the profile's integer engine if the learner can.

    Each epoch has its own seed, so a resumed run ends with the same bits as one that was never stopped.
    """

    def __init__(
        self, learner: type[Learner], job: Job, profile: Profile | None, seed: int, checkpoint: Path | None = None,
        *, quantized_only: bool = False, title: str = "training",
    ) -> None:  # fmt: skip
        self.learner, self.job, self.profile = learner, job, profile
        self.seed, self.checkpoint, self.title = seed, checkpoint, title
        share = job.settings.quantized_share if profile is not None and learner.trains_quantized else 0.0
        self.float_epochs = 0 if quantized_only else job.epochs - min(int(np.ceil(share * job.epochs)), job.epochs - 1)
        self.position = _Position()
        self._saved_at = time.monotonic()

    def _fingerprint(self) -> str:
        job = self.job
        profile = self.profile and self.profile.model_dump()
        run = [self.learner.__qualname__, self.seed, job.epochs, profile, job.settings.model_dump()]
        arrays = [*job.inputs.arrays, *job.task.arrays()]
        tree = {
            "run": [*run, job.network.model_dump()],
            "data": [hashlib.sha256(np.ascontiguousarray(array).data).hexdigest() for array in arrays],
        }
        return hashlib.sha256(archive.pack("fingerprint", 1, tree)).hexdigest()

    def resume(self) -> None:
        """Go on from the checkpoint, if there is one."""
        if self.checkpoint is None or not self.checkpoint.exists():
            notices.warning("no checkpoint to resume from; training from the start")
            return
        _, saved = archive.unpack("checkpoint", _CHECKPOINT_VERSION, self.checkpoint)
        if saved.pop("fingerprint", None) != self._fingerprint():
            raise NeurosnnError(
                f"{self.checkpoint}: it is of a run with other data or options; drop --resume to start again"
            )
        del saved["first_layer_shape"]
        self.position = _Position(**saved)
        notices.info("resuming after epoch %d of %d", len(self.position.scores), self.job.epochs)

    def _save(self) -> None:
        if self.checkpoint is not None:
            tree = vars(self.position) | {
                "fingerprint": self._fingerprint(),
                "first_layer_shape": self.job.network.layers[0].weights.shape,
            }
            with files.atomic_file(self.checkpoint, is_checkpoint) as stream:
                stream.write(archive.pack("checkpoint", _CHECKPOINT_VERSION, tree))
        self._saved_at = time.monotonic()

    def _float_learner(self, state: Arrays) -> Learner:
        learner = self.learner(replace(self.job, epochs=self.float_epochs))
        if state:
            learner.restore(state)
        return learner

    def _quantized_learner(self, state: Arrays) -> Learner:
        assert self.profile is not None
        network = self._float_learner(self.position.float_result).network() if self.float_epochs else self.job.network
        fixed = to_fixed(network, self.profile, self.job.inputs)
        learner = self.learner(
            replace(self.job, network=network, fixed=fixed, epochs=self.job.epochs - self.float_epochs)
        )
        if state:
            learner.restore(state)
        return learner

    def _run_phase(self, learner: Learner, first: int, bar: Any) -> None:
        for epoch in range(len(self.position.scores), first + learner.job.epochs):
            before = self.position
            if before.best and before.scores[before.best_epoch] >= 1 and self.job.task.ends_when_perfect:
                # The desired trains are met exactly, and nothing is left to improve.
                self.position = replace(before, scores=(*before.scores, *[1.0] * (first + learner.job.epochs - epoch)))
                return
            running = learner.run_epoch(epoch - first, np.random.default_rng([self.seed, 1, epoch]))
            if not all(np.abs(weights).max() < 1e12 for weights in learner.weights):
                raise NeurosnnError(f"training diverged in epoch {epoch + 1}; lower learning_rate")
            value = score(learner.job, learner.runners) if running is None else running
            latest = {name: array.copy() for name, array in learner.arrays().items()}
            is_last = epoch == first + learner.job.epochs - 1
            best_value = before.scores[before.best_epoch] if before.best else -1.0
            keeps = (
                value > best_value
                or (value == best_value and not self.job.task.ends_when_perfect)
                or (running is not None and is_last)
            )
            reached = replace(before, scores=(*before.scores, value), latest=latest)
            self.position = replace(reached, best=latest, best_epoch=epoch) if keeps else reached
            bar.set_postfix_str(f"score {value:.3f}", refresh=False)
            bar.update()
            if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
                self._save()

    def run(self) -> Outcome:
        """Ends by saving the checkpoint. After Ctrl-C it returns the best epoch so far, marked as not finished."""
        finished = True
        try:
            with progress.bar(self.title, self.job.epochs, "epoch") as bar:
                bar.update(len(self.position.scores))
                if len(self.position.scores) < self.float_epochs:
                    self._run_phase(self._float_learner(self.position.latest), 0, bar)
                if self.float_epochs < self.job.epochs:
                    if self.float_epochs and not self.position.float_result:
                        self.position = _Position(self.position.scores, float_result=self.position.best)
                    self._run_phase(self._quantized_learner(self.position.latest), self.float_epochs, bar)
        except KeyboardInterrupt:
            if not self.position.scores:
                raise
            finished = False
        self._save()
        position = self.position
        if position.best_epoch >= self.float_epochs:
            network = self._quantized_learner(position.best).network()
        else:
            network = self._float_learner(position.best or position.float_result).network()
        kept_epoch = position.best_epoch + 1 if position.best else self.float_epochs
        return Outcome(network, position.scores, self.float_epochs, kept_epoch, finished)
