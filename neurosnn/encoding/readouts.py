"""From the last layer to a class. Spike readouts use integers only, so every backend and export agrees."""

import math
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from neurosnn import metrics
from neurosnn.core import grid
from neurosnn.core.spec import ReadoutKind, ReadoutSpec
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits
from neurosnn.support.records import IntMatrix, Ints, Record

NO_ANSWER = -1
UNIT_BITS = 12
"""A correlation of 1 is 2^12."""
LOGITS_PER_PEAK = 2.0


class Readout(Record):
    """Each class gets a score, and the highest wins. Silence, a tie and a reject give no answer.

    - peak: the highest potential of the class's output neuron.
    - first-spike: steps − the step of its first spike.
    - count: its spikes × (steps + 1), plus the first-spike score to break ties.
    - template (Lin et al.): Σ match[class, step] over the spikes of the one output, which ranks as C does.
    - correlation (Baagyere et al.): C between the class's output and its desired train. The winner must lead
      both the runner-up and `floor`, the mean C between the classes' trains, by `margin`.
    """

    kind: ReadoutKind
    classes: tuple[str, ...] = Field(min_length=2, max_length=limits.CLASSES)
    trains: tuple[tuple[int, ...], ...] = ()
    """Desired spike steps by class."""
    match: IntMatrix | None = None
    overlap: Ints | None = None
    """By steps apart: the inner product of two filtered spikes, zero past the end."""
    floor: int = Field(0, ge=0, le=1 << UNIT_BITS)
    margin: int = Field(0, ge=0, le=1 << UNIT_BITS)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.kind in ("template", "correlation") and not (
            self.match is not None
            and self.overlap is not None
            and len(self.match) == len(self.trains) == len(self.classes)
            and all(table.size and 0 <= table.min() <= table.max() < 1 << 20 for table in (self.match, self.overlap))
        ):
            raise NeurosnnError(f"a {self.kind} readout needs a train and a row of match for each class, and overlap")
        return self

    @property
    def outputs(self) -> int:
        return 1 if self.kind == "template" else len(self.classes)

    def scores(self, spikes: Spikes, peaks: NDArray[Any] | None) -> NDArray[Any]:
        """By (sample, class)."""
        if self.kind == "peak":
            if peaks is None:
                raise NeurosnnError("readout: this run did not keep peak potentials")
            return peaks
        scores = np.zeros((len(spikes), len(self.classes)), np.int64)
        where = spikes.sample, spikes.neuron
        if self.match is None or self.overlap is None:
            np.maximum.at(scores, where, spikes.steps - spikes.step)
            return scores + spikes.counts() * (spikes.steps + 1) * (self.kind == "count")
        if self.kind == "template":
            np.add.at(scores, spikes.sample, self.match.T[spikes.step])
            return scores
        np.add.at(scores, where, self.match[spikes.neuron, spikes.step])
        roots = [math.isqrt(int(total) << 8) for total in _self_overlap(spikes, self.overlap).flat]
        return (scores << 10) // np.maximum(roots, 1).reshape(scores.shape).astype(np.int64)

    def decide(self, scores: NDArray[Any]) -> NDArray[np.intp]:
        """The class of each sample, or NO_ANSWER."""
        second, best = np.sort(scores, axis=1)[:, -2:].T
        leads = (best > np.maximum(second, 0)) & (best >= np.maximum(second, self.floor) + self.margin)
        return np.where(leads, scores.argmax(axis=1), NO_ANSWER)

    def logits(self, scores: NDArray[Any], unit: float, steps: int) -> NDArray[np.float64]:
        """The scores on the scale of log-probabilities. Only those of peak and count are trained to be."""
        scale = {"peak": LOGITS_PER_PEAK * unit, "count": 1 / (steps + 1), "first-spike": 40 / steps}
        return scores * scale.get(self.kind, 8 / (1 << UNIT_BITS))

    def desired(self, labels: NDArray[np.intp], steps: int, dt_ms: float) -> Spikes:
        """The output spikes that these classes should give. Under first-spike the other outputs fire too, but late."""
        if self.kind == "first-spike":
            early = np.array([train[0] for train in self.trains])
            rows, outputs = np.indices((len(labels), self.outputs))
            times = np.where(outputs == labels[:, None], early, (early.max() + steps) // 2)
            return Spikes(rows, times, outputs, samples=len(labels), size=self.outputs, steps=steps, dt_ms=dt_ms)
        step = np.concatenate([np.zeros(0, int), *(self.trains[label] for label in labels)])
        sample = np.repeat(np.arange(len(labels)), [len(self.trains[label]) for label in labels])
        neuron = labels[sample] * (self.outputs > 1)
        return Spikes(sample, step, neuron, samples=len(labels), size=self.outputs, steps=steps, dt_ms=dt_ms)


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


def make_readout(spec: ReadoutSpec, classes: tuple[str, ...], dt_ms: float, steps: int, seed: int) -> Readout:
    if spec.kind == "peak" or (spec.trains_ms is None and spec.kind in ("first-spike", "count")):
        return Readout(kind=spec.kind, classes=classes)
    trains_ms = spec.trains_ms or dealt_trains_ms(len(classes), steps * dt_ms, np.random.default_rng(seed))
    trains = tuple(tuple(sorted(grid.to_steps(train, dt_ms).tolist())) for train in trains_ms)
    if len(trains) != len(classes) or not all(train and train[-1] < steps for train in trains):
        raise NeurosnnError(
            f"readout trains_ms: each of the {len(classes)} classes needs one or more times below {steps * dt_ms:g} ms"
        )
    if spec.kind in ("first-spike", "count"):
        return Readout(kind=spec.kind, classes=classes, trains=trains)

    def overlap(first: Any, second: Any) -> NDArray[np.float64]:
        return metrics.overlap(np.subtract.outer(first, second) * dt_ms, spec.sigma_ms)

    unit, rejects = 1 << UNIT_BITS, spec.kind == "correlation"
    limits.require_at_most("readout: classes × steps", len(classes) * steps, limits.WEIGHTS)
    match = [overlap(np.arange(steps), train).sum(axis=1) / np.sqrt(overlap(train, train).sum()) for train in trains]
    between = [metrics.correlation(*pair, spec.sigma_ms / dt_ms) for pair in combinations(trains, 2)]
    return Readout(
        kind=spec.kind,
        classes=classes,
        trains=trains,
        match=np.rint(unit * np.array(match)),
        overlap=np.trim_zeros(np.rint(unit * overlap(np.arange(steps), 0)), "b"),
        floor=round(unit * np.mean(between)) * rejects,
        margin=round(unit * spec.margin) * rejects,
    )
