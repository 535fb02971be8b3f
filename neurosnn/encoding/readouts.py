"""From the last layer to a class. Spike readouts use integers only, so every backend and export agrees."""

import math
from abc import abstractmethod
from itertools import combinations
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from neurosnn import metrics
from neurosnn.core import grid
from neurosnn.core.spec import ReadoutKind, ReadoutSpec
from neurosnn.core.spikes import Spikes
from neurosnn.encoding.movement import MovementLimits
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits
from neurosnn.support.records import IntMatrix, Ints, Record

NO_ANSWER = -1
UNIT_BITS = 12
"""A correlation of 1 is 2^12."""
LOGITS_PER_PEAK = 2.0
SPOTTING_LOGIT = 6.0
"""Training lifts a sound's own output above this, and keeps every other below it."""
_LOGITS_PER_RUN = 40
_LOGITS_PER_CORRELATION = 8


Classes = Annotated[tuple[str, ...], Field(min_length=2, max_length=limits.CLASSES)]
Trains = tuple[tuple[int, ...], ...]
"""Desired spike steps by class."""


class _Readout(Record):
    """Each class gets a score, and the highest wins. Silence, a tie and a reject give no answer."""

    kind: ReadoutKind | Literal["window", "spotting"]
    classes: Classes
    needs_peaks: ClassVar[bool] = False
    """Whether it reads potentials. Otherwise it reads spikes, and the last layer must fire."""
    takes_any_length: ClassVar[bool] = True

    @property
    def outputs(self) -> int:
        return len(self.classes)

    @property
    def desired_trains(self) -> Trains:
        """Empty where a class has no train of its own."""
        return ()

    def require_steps(self, steps: int) -> None:
        """Refuse a length of run that it cannot score."""

    @abstractmethod
    def scores(self, spikes: Spikes, peaks: NDArray[Any] | None) -> NDArray[Any]:
        """By (sample, class)."""

    @abstractmethod
    def logits(self, scores: NDArray[Any], unit: float, steps: int) -> NDArray[np.float64]:
        """The scores on the scale of log-probabilities. Only those of peak and count are trained to be."""

    def decide(self, scores: NDArray[Any], unit: float = 1.0) -> NDArray[np.intp]:
        """The class of each sample, or NO_ANSWER. `unit` is the real value of a potential of 1."""
        second, best = np.sort(scores, axis=1)[:, -2:].T
        return np.where(best > np.maximum(second, 0), scores.argmax(axis=1), NO_ANSWER)

    def desired(self, labels: NDArray[np.intp], steps: int, dt_ms: float) -> Spikes:
        """The output spikes that these classes should give."""
        trains = [self.desired_trains[label] for label in labels]
        sample = np.repeat(np.arange(len(labels)), [len(train) for train in trains])
        step = np.concatenate([np.zeros(0, int), *trains])
        neuron = labels[sample] if self.outputs > 1 else np.zeros_like(sample)
        return Spikes(sample, step, neuron, samples=len(labels), size=self.outputs, steps=steps, dt_ms=dt_ms)

    def exported(self) -> dict[str, Any]:
        """With the keys of every kind, as one piece of exported code serves them all."""
        absent = {"trains": (), "match": None, "overlap": None, "floor": 0, "margin": 0}
        return {"kind": self.kind, "classes": self.classes} | absent | self.model_dump()


class _PotentialReadout(_Readout):
    needs_peaks: ClassVar[bool] = True

    def scores(self, spikes: Spikes, peaks: NDArray[Any] | None) -> NDArray[Any]:
        if peaks is None:
            raise NeurosnnError("readout: this run did not keep peak potentials")
        return peaks

    def logits(self, scores: NDArray[Any], unit: float, steps: int) -> NDArray[np.float64]:
        return scores * (LOGITS_PER_PEAK * unit)


class PeakReadout(_PotentialReadout):
    """The highest potential of the class's output neuron."""

    kind: Literal["peak"] = "peak"


class EndlessReadout(_PotentialReadout):
    """The present potential of the class's output neuron, which sums up the latest window."""

    window_frames: int = Field(ge=2, le=limits.WINDOW_FRAMES)

    @property
    def first_answer_frames(self) -> int:
        return 1

    @property
    def hold_frames(self) -> int:
        """For how long an answer must hold to start or end an event."""
        return max(2, round(0.45 * self.window_frames))

    def least_score(self, unit: float) -> float:
        """That is an answer, where a potential of 1 has the real value `unit`."""
        return 0.0


class WindowReadout(EndlessReadout):
    """For a stream. The winner is the answer only while the input moves as that class did in training."""

    kind: Literal["window"] = "window"
    limits: MovementLimits | None = None

    @property
    def first_answer_frames(self) -> int:
        return self.window_frames


class SpottingReadout(EndlessReadout):
    """For sound. The winner is the answer only if it scores high enough. A whole clip is scored by its peaks."""

    kind: Literal["spotting"] = "spotting"
    least_logit: float = Field(ge=0, le=1000)

    def least_score(self, unit: float) -> float:
        return self.least_logit / (LOGITS_PER_PEAK * unit)

    def decide(self, scores: NDArray[Any], unit: float = 1.0) -> NDArray[np.intp]:
        is_high = scores.max(axis=1) >= self.least_score(unit)
        return np.where(is_high, super().decide(scores), NO_ANSWER)


class _SpikeReadout(_Readout):
    trains: Trains = ()

    @property
    def desired_trains(self) -> Trains:
        return self.trains


def _earliness(spikes: Spikes) -> NDArray[np.int64]:
    """steps − the step of each neuron's first spike, and 0 for a silent one."""
    scores = np.zeros((len(spikes), spikes.size), np.int64)
    np.maximum.at(scores, (spikes.sample, spikes.neuron), spikes.steps - spikes.step)
    return scores


class FirstSpikeReadout(_SpikeReadout):
    """steps − the step of the first spike of the class's output."""

    kind: Literal["first-spike"] = "first-spike"

    def scores(self, spikes: Spikes, peaks: NDArray[Any] | None) -> NDArray[Any]:
        return _earliness(spikes)

    def logits(self, scores: NDArray[Any], unit: float, steps: int) -> NDArray[np.float64]:
        return scores * (_LOGITS_PER_RUN / steps)

    def desired(self, labels: NDArray[np.intp], steps: int, dt_ms: float) -> Spikes:
        """The other classes' outputs fire too, but late."""
        early = np.array([train[0] for train in self.trains])
        rows, outputs = np.indices((len(labels), self.outputs))
        times = np.where(outputs == labels[:, None], early, (early.max() + steps) // 2)
        return Spikes(rows, times, outputs, samples=len(labels), size=self.outputs, steps=steps, dt_ms=dt_ms)


class CountReadout(_SpikeReadout):
    """The spikes of the class's output × (steps + 1), plus the first-spike score to break ties."""

    kind: Literal["count"] = "count"

    def scores(self, spikes: Spikes, peaks: NDArray[Any] | None) -> NDArray[Any]:
        return spikes.counts() * (spikes.steps + 1) + _earliness(spikes)

    def logits(self, scores: NDArray[Any], unit: float, steps: int) -> NDArray[np.float64]:
        return scores * (1 / (steps + 1))


class TrainReadout(_SpikeReadout):
    """Compares output spikes with each class's desired train, by the correlation C in integers."""

    takes_any_length: ClassVar[bool] = False
    match: IntMatrix
    """By (class, step): what a spike at that step adds to the inner product with the class's train."""
    overlap: Ints
    """By steps apart: the inner product of two filtered spikes, zero past the end."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        in_range = all(table.size and 0 <= table.min() <= table.max() < 1 << 20 for table in (self.match, self.overlap))
        if not (in_range and len(self.match) == len(self.trains) == len(self.classes)):
            raise NeurosnnError(f"a {self.kind} readout needs a train and a row of match for each class, and overlap")
        return self

    def require_steps(self, steps: int) -> None:
        if self.match.shape[1] != steps:
            raise NeurosnnError(
                f"readout: a {self.kind} readout times spikes within {self.match.shape[1]} steps, not {steps}"
            )

    def logits(self, scores: NDArray[Any], unit: float, steps: int) -> NDArray[np.float64]:
        return scores * (_LOGITS_PER_CORRELATION / (1 << UNIT_BITS))


class TemplateReadout(TrainReadout):
    """Lin et al.: Σ match[class, step] over the spikes of the one output, which ranks the classes as C does."""

    kind: Literal["template"] = "template"

    @property
    def outputs(self) -> int:
        return 1

    def scores(self, spikes: Spikes, peaks: NDArray[Any] | None) -> NDArray[Any]:
        self.require_steps(spikes.steps)
        scores = np.zeros((len(spikes), len(self.classes)), np.int64)
        np.add.at(scores, spikes.sample, self.match.T[spikes.step])
        return scores


class CorrelationReadout(TrainReadout):
    """Baagyere et al.: C between the class's output and its desired train.

    The winner must lead both the runner-up and `floor`, the mean C between the classes' trains, by `margin`.
    """

    kind: Literal["correlation"] = "correlation"
    floor: int = Field(ge=0, le=1 << UNIT_BITS)
    margin: int = Field(ge=0, le=1 << UNIT_BITS)

    def scores(self, spikes: Spikes, peaks: NDArray[Any] | None) -> NDArray[Any]:
        self.require_steps(spikes.steps)
        matched = np.zeros((len(spikes), len(self.classes)), np.int64)
        np.add.at(matched, (spikes.sample, spikes.neuron), self.match[spikes.neuron, spikes.step])
        roots = [math.isqrt(int(total) << 8) for total in _self_overlap(spikes, self.overlap).flat]
        return (matched << 10) // np.maximum(roots, 1).reshape(matched.shape).astype(np.int64)

    def decide(self, scores: NDArray[Any], unit: float = 1.0) -> NDArray[np.intp]:
        second, best = np.sort(scores, axis=1)[:, -2:].T
        leads = best >= np.maximum(second, self.floor) + self.margin
        return np.where(leads, super().decide(scores), NO_ANSWER)


Readout = (
    PeakReadout
    | WindowReadout
    | SpottingReadout
    | FirstSpikeReadout
    | CountReadout
    | TemplateReadout
    | CorrelationReadout
)


def _self_overlap(spikes: Spikes, overlap: NDArray[np.int32]) -> NDArray[np.int64]:
    """K(x, x) of each sample and neuron, flat."""
    key = spikes.sample.astype(np.int64) * spikes.size + spikes.neuron
    order = np.argsort(key, kind="stable")
    key, step = key[order], spikes.step[order]
    total = np.bincount(key, minlength=len(spikes) * spikes.size) * int(overlap[0])
    for apart in range(1, len(key)):
        gap = step[apart:] - step[:-apart]
        near = (key[apart:] == key[:-apart]) & (gap < len(overlap))
        if not near.any():
            break
        np.add.at(total, key[apart:][near], 2 * overlap[gap[near]])
    return total


def softmax(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def dealt_trains_ms(
    classes: int, duration_ms: float, rng: np.random.Generator, each: int | None = None
) -> list[list[float]]:
    """Evenly spaced times, shuffled and dealt out: three to a class where twenty times allow it."""
    slots = max(20, classes * (each or 1))
    each = each or min(3, slots // classes)
    times = rng.permutation(np.arange(1, slots + 1) * duration_ms / (slots + 1))
    return np.sort(times[: classes * each].reshape(classes, each)).tolist()


def _desired_trains(spec: ReadoutSpec, classes: int, dt_ms: float, steps: int, seed: int) -> Trains:
    trains_ms = spec.trains_ms or dealt_trains_ms(classes, steps * dt_ms, np.random.default_rng(seed))
    trains = tuple(tuple(sorted(grid.to_steps(train, dt_ms).tolist())) for train in trains_ms)
    if len(trains) != classes or not all(train and train[-1] < steps for train in trains):
        raise NeurosnnError(
            f"readout trains_ms: each of the {classes} classes needs one or more times below {steps * dt_ms:g} ms"
        )
    return trains


def make_readout(spec: ReadoutSpec, classes: tuple[str, ...], dt_ms: float, steps: int, seed: int) -> Readout:
    if spec.kind == "peak":
        return PeakReadout(classes=classes)
    if spec.kind in ("first-spike", "count"):
        kind = CountReadout if spec.kind == "count" else FirstSpikeReadout
        trains = () if spec.trains_ms is None else _desired_trains(spec, len(classes), dt_ms, steps, seed)
        return kind(classes=classes, trains=trains)

    def overlap(first: Any, second: Any) -> NDArray[np.float64]:
        return metrics.overlap(np.subtract.outer(first, second) * dt_ms, spec.sigma_ms)

    unit, trains = 1 << UNIT_BITS, _desired_trains(spec, len(classes), dt_ms, steps, seed)
    limits.require_at_most("readout: classes × steps", len(classes) * steps, limits.WEIGHTS)
    match = [overlap(np.arange(steps), train).sum(axis=1) / np.sqrt(overlap(train, train).sum()) for train in trains]
    fields: dict[str, Any] = {
        "classes": classes,
        "trains": trains,
        "match": np.rint(unit * np.array(match)),
        "overlap": np.trim_zeros(np.rint(unit * overlap(np.arange(steps), 0)), "b"),
    }
    if spec.kind == "template":
        return TemplateReadout(**fields)
    between = [metrics.correlation(*pair, spec.sigma_ms / dt_ms) for pair in combinations(trains, 2)]
    return CorrelationReadout(**fields, floor=round(unit * np.mean(between)), margin=round(unit * spec.margin))
