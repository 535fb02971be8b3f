"""One model on every backend: accuracies, agreement, and the first spike that differs."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.compiled import run_compiled
from neurosnn.backends.results import Run
from neurosnn.core.fixed import FixedNetwork
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.data import Dataset, Sounds, Stream, is_source
from neurosnn.data.dependence import dependence
from neurosnn.data.streams.timing import at_period
from neurosnn.data.streams.windows import label_starts, window_ends
from neurosnn.encoding.readouts import NO_ANSWER, EndlessReadout
from neurosnn.errors import NeurosnnError, notices
from neurosnn.evaluation.cost import cost_per_inference
from neurosnn.evaluation.scores import UNLABELLED, Scores
from neurosnn.evaluation.timeline import Timeline, sound_timeline
from neurosnn.hw_models.cost import Cost
from neurosnn.model.batches import Inputs, Prepared, excerpts
from neurosnn.model.inference import class_scores, decisions, run_as_shipped, simulate
from neurosnn.model.inputs import class_numbers, read_for, samples_for
from neurosnn.model.listening import EndlessRun
from neurosnn.model.model import Model, as_model

BRIAN2_SAMPLES = 32


@dataclass(frozen=True)
class Difference:
    sample: int
    layer: int
    neuron: int
    step: int
    time_ms: float
    float_spikes: int
    other_spikes: int
    margin: float
    """The float potential less the threshold there, in thresholds. Near zero, rounding explains the difference."""


@dataclass
class Agreement:
    """With the float engine, in every spike of every layer."""

    samples: int = 0
    identical: int = 0
    first_difference: Difference | None = None

    def add(self, network: Network, ours: Run, theirs: Run, numbers: NDArray[np.intp]) -> None:
        """`numbers` are the samples' places in the data."""
        differing = [_differing(*pair) for pair in zip(ours.layers, theirs.layers, strict=True)]
        if self.first_difference is None and any(len(found) for found in differing):
            sample, step, index, neuron = min(
                (*found[0, :2], index, found[0, 2]) for index, found in enumerate(differing) if len(found)
            )
            alone = run_compiled(network, ours.inputs[[sample]], potentials=True)
            assert alone.potentials is not None
            fired = (run.layers[index][[sample]] for run in (ours, theirs))
            counts = [int(((spikes.step == step) & (spikes.neuron == neuron)).sum()) for spikes in fired]
            self.first_difference = Difference(
                int(numbers[sample]),
                index + 1,
                int(neuron),
                int(step),
                round(int(step) * network.dt_ms, 9),
                float_spikes=counts[0],
                other_spikes=counts[1],
                margin=float(alone.potentials[index][0, step, neuron] / network.layers[index].neuron.threshold - 1),
            )
        self.samples += len(ours)
        self.identical += len(ours) - len(np.unique(np.concatenate(differing)[:, 0]))


def _differing(first: Spikes, second: Spikes) -> NDArray[np.int64]:
    """The sorted (sample, step, neuron) at which the two have different numbers of spikes."""
    shape = (len(first), first.steps, first.size)
    ours, theirs = (
        np.ravel_multi_index((spikes.sample, spikes.step, spikes.neuron), shape) for spikes in (first, second)
    )
    keys, place = np.unique(np.concatenate([ours, theirs]), return_inverse=True)
    surplus = np.bincount(place, np.repeat([1, -1], [len(ours), len(theirs)]), len(keys))
    return np.stack(np.unravel_index(keys[surplus != 0], shape), axis=1)


@dataclass(frozen=True)
class Comparison:
    model: Model
    answers_on: Callable[[FixedNetwork], NDArray[np.intp]]
    """Runs the same samples on other integers."""
    inputs: Spikes
    """Of every sample that was run, the part within the network's own length."""
    labels: NDArray[np.intp] | None
    """Class numbers. The count of classes stands for one that the model does not know."""
    units: NDArray[np.intp]
    """By sample: the independent unit that it belongs to."""
    answers: dict[str, NDArray[np.intp]]
    """By engine."""
    agreement: dict[str, Agreement]
    overflows: int | None
    cost: Cost | None
    timeline: Timeline | None = None
    """For a model that never resets."""

    @property
    def shipped(self) -> str:
        """The engine whose answers count."""
        return "fixed" if self.model.fixed else "float"

    def scores_of(self, answers: NDArray[np.intp]) -> Scores | None:
        if self.labels is None or not (given := self.labels != UNLABELLED).any():
            return None
        return Scores(self.labels[given], answers[given], self.units[given], len(self.model.require_readout().classes))

    def accuracy_of(self, answers: NDArray[np.intp]) -> float | None:
        scores = self.scores_of(answers)
        return None if scores is None else scores.accuracy

    def _by_class(self) -> dict[str, Any]:
        scores = self.scores_of(self.answers[self.shipped]) if self.answers else None
        if scores is None:
            return {"balanced_accuracy": None, "recall": {}, "beats_guessing": None}
        names = [*self.model.require_readout().classes, "(other)"]
        return {
            "balanced_accuracy": scores.balanced_accuracy,
            "recall": {names[label]: recall for label, recall in scores.recalls().items()},
            "beats_guessing": scores.beats_guessing,
        }

    def summary(self) -> dict[str, Any]:
        return {
            "samples": len(self.units),
            "accuracy": {"fixed": None} | {name: self.accuracy_of(answers) for name, answers in self.answers.items()},
            **self._by_class(),
            "unanswered": {name: int((answers == NO_ANSWER).sum()) for name, answers in self.answers.items()},
            "same_class_in_float_and_fixed": (
                int((self.answers["float"] == self.answers["fixed"]).sum()) if "fixed" in self.answers else None
            ),
            "overflows": self.overflows,
            **{name: asdict(agreement) for name, agreement in self.agreement.items()},
            "cost": self.cost and asdict(self.cost),
            "stream": self.timeline and self.timeline.summary(),
        }


def _labels(model: Model, data: Inputs) -> NDArray[np.intp] | None:
    if model.readout is None or not isinstance(data, Dataset) or data.labels is None:
        return None
    labels = np.where(data.labels == "", UNLABELLED, class_numbers(data.labels, model.readout.classes))
    if len(unknown := data.labels[labels == len(model.readout.classes)]):
        notices.warning(
            "%d rows are of classes that the model lacks, such as %r; they count as wrong",
            len(unknown),
            str(unknown[0]),
        )
    return labels


def _in_brian2(network: Network, inputs: Spikes, numbers: NDArray[np.intp]) -> Agreement:
    agreement = Agreement()
    agreement.add(network, run_compiled(network, inputs), simulate(network, inputs, "brian2"), numbers)
    return agreement


def _compare_stream(
    model: Model, data: Dataset, brian2_samples: int, threads: int | None, units: NDArray[np.intp] | None
) -> Comparison:
    """Answers come from one run without a reset, and count where one label covers their window.

    Spikes and costs are compared on some stretches, each from rest.
    """
    features, readout = model.features, model.readout
    assert features is not None and isinstance(readout, EndlessReadout) and isinstance(data.samples, Stream)
    stream, rows = at_period(data.samples, features.frame_period)
    frames, codes = replace(data.take(rows), samples=stream), features.codes(stream).values
    labels = _labels(model, frames)
    ends = np.arange(len(stream)) if labels is None else window_ends(frames, readout.window_frames)
    if not len(ends):
        raise NeurosnnError(
            f"data: no label lasts for a whole window of {readout.window_frames} frames in the rows to measure on; "
            "give a shorter --window, or a longer recording"
        )
    runs = {"float": EndlessRun(model, network=model.network)} | ({"fixed": EndlessRun(model)} if model.fixed else {})
    answers = {name: run.push(codes).classes[0] for name, run in runs.items()}
    pieces = compare(model, excerpts(stream, features.frames), brian2_samples=brian2_samples, threads=threads)
    return replace(
        pieces,
        answers_on=lambda fixed: EndlessRun(model, network=fixed).push(codes).classes[0, ends],
        labels=None if labels is None else labels[ends],
        units=(dependence(data).units if units is None else units)[rows[ends]],
        answers={name: by_frame[ends] for name, by_frame in answers.items()},
        overflows=runs["fixed"].overflows if model.fixed else None,
        timeline=None
        if labels is None
        else Timeline(labels, label_starts(frames), answers[pieces.shipped], readout, features.period_s),
    )


def compare(
    net: Model | Network, data: Dataset | Inputs, *,
    brian2_samples: int = BRIAN2_SAMPLES, threads: int | None = None, units: NDArray[np.intp] | None = None,
    also_in_brian2: tuple[Spikes, NDArray[np.intp]] | None = None,
) -> Comparison:  # fmt: skip
    """The float and the integer engine run every sample, and Brian2 a random draw of `brian2_samples`.

    `units` says which samples are not independent. By default the data shows that. `also_in_brian2` has
    further inputs for Brian2 alone, and a number for each.
    """
    model = as_model(net)
    network, data = model.network, read_for(model, data) if is_source(data) else data
    samples = data.samples if isinstance(data, Dataset) else data
    if model.input_schema.kind == "stream" and isinstance(stream := samples_for(model, samples), Stream):
        data = replace(data, samples=stream) if isinstance(data, Dataset) else Dataset(stream)
        return _compare_stream(model, data, brian2_samples, threads, units)
    prepared = Prepared(model, samples)
    if not (batches := list(prepared.batches())):
        raise NeurosnnError("data: it holds no samples that the model can run")
    names = ("float", "fixed") if model.fixed else ("float",)
    answers = {name: np.full(len(prepared), NO_ANSWER) for name in names if model.readout}
    agreement = {"fixed": Agreement()} if model.fixed else {}
    overflows, spikes = 0, [np.zeros(size) for size in network.sizes]
    for batch in batches:
        runs = {"float": run_compiled(network, batch.spikes, peaks=model.needs_peaks, threads=threads)}
        if model.fixed:
            run = runs["fixed"] = run_as_shipped(model, batch.spikes, threads)
            agreement["fixed"].add(network, runs["float"], run, batch.numbers)
            overflows += run.overflows
            for total, layer in zip(spikes, (batch.spikes, *run.layers), strict=True):
                total += layer.counts_by_neuron() / len(prepared)
        for name in answers:
            answers[name][batch.numbers] = decisions(model, runs[name])
    inputs = Spikes.concatenate([batch.spikes.window(0, network.steps) for batch in batches])
    if brian2_samples:
        drawn = np.sort(np.random.default_rng(0).permutation(len(inputs))[:brian2_samples])
        numbers = np.concatenate([batch.numbers for batch in batches])[drawn]
        checked = inputs[drawn]
        if also_in_brian2 is not None:
            checked = Spikes.concatenate([checked, also_in_brian2[0]])
            numbers = np.concatenate([numbers, also_in_brian2[1]])
        agreement["brian2"] = _in_brian2(network, checked, numbers)
    labels = _labels(model, data)
    if units is None:
        units = np.arange(len(prepared)) if labels is None else dependence(data).units

    def answers_on(fixed: FixedNetwork) -> NDArray[np.intp]:
        found = np.full(len(prepared), NO_ANSWER)
        for batch in batches:
            found[batch.numbers] = decisions(model, run_compiled(fixed, batch.spikes, peaks=model.needs_peaks))
        return found

    if model.input_schema.kind == "stream":
        # Its answer is the one after the last frame, and not that of the peaks.
        last = class_scores(model.replace(fixed=None), samples)[0], class_scores(model, samples)[0]
        answers = dict(zip(names, last, strict=False))
    return Comparison(
        model,
        answers_on,
        inputs,
        labels,
        units,
        answers,
        agreement,
        overflows if model.fixed else None,
        cost_per_inference(model, spikes) if model.fixed else None,
        sound_timeline(model, samples, labels) if isinstance(samples, Sounds) and labels is not None else None,
    )
