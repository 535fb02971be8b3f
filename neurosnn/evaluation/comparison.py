"""One model on every backend: accuracies, agreement, and the first spike that differs."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.results import Run
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.data import Dataset
from neurosnn.encoding.readouts import NO_ANSWER
from neurosnn.errors import NeurosnnError, notices
from neurosnn.evaluation.cost import cost_per_inference
from neurosnn.hw_models.cost import Cost
from neurosnn.model.inference import Inputs, chunks_of, decisions, emulate, input_spikes, simulate
from neurosnn.model.inputs import class_numbers
from neurosnn.model.model import Model, as_model

BRIAN2_SAMPLES = 32
_UNLABELLED = -2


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

    def add(self, network: Network, ours: Run, theirs: Run) -> None:
        differing = [_differing(*pair) for pair in zip(ours.layers, theirs.layers, strict=True)]
        if self.first_difference is None and any(len(found) for found in differing):
            sample, step, index, neuron = min(
                (*found[0, :2], index, found[0, 2]) for index, found in enumerate(differing) if len(found)
            )
            alone = simulate(network, ours.inputs[[sample]], "float", potentials=True)
            assert alone.potentials is not None
            fired = (run.layers[index][[sample]] for run in (ours, theirs))
            counts = [int(((spikes.step == step) & (spikes.neuron == neuron)).sum()) for spikes in fired]
            self.first_difference = Difference(
                self.samples + int(sample),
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
    inputs: Spikes
    labels: NDArray[np.intp] | None
    """Class numbers. The count of classes stands for one that the model does not know."""
    answers: dict[str, NDArray[np.intp]]
    """By backend. Brian2's are for the first samples only."""
    agreement: dict[str, Agreement]
    overflows: int | None
    cost: Cost | None

    def accuracy_of(self, answers: NDArray[np.intp]) -> float | None:
        """No answer counts as wrong. Rows without a label do not count."""
        if self.labels is None or not (labelled := self.labels[: len(answers)] != _UNLABELLED).any():
            return None
        return float((answers == self.labels[: len(answers)])[labelled].mean())

    @property
    def labelled_rows(self) -> int:
        return 0 if self.labels is None else int((self.labels != _UNLABELLED).sum())

    def summary(self) -> dict[str, Any]:
        return {
            "samples": len(self.inputs),
            "accuracy": {"fixed": None} | {name: self.accuracy_of(answers) for name, answers in self.answers.items()},
            "unanswered": {name: int((answers == NO_ANSWER).sum()) for name, answers in self.answers.items()},
            "same_class_in_float_and_fixed": (
                int((self.answers["float"] == self.answers["fixed"]).sum()) if "fixed" in self.answers else None
            ),
            "overflows": self.overflows,
            **{name: asdict(agreement) for name, agreement in self.agreement.items()},
            "cost": self.cost and asdict(self.cost),
        }


def _labels(model: Model, data: Inputs) -> NDArray[np.intp] | None:
    if model.readout is None or not isinstance(data, Dataset) or data.labels is None:
        return None
    labels = np.where(data.labels == "", _UNLABELLED, class_numbers(data.labels, model.readout.classes))
    if len(unknown := data.labels[labels == len(model.readout.classes)]):
        notices.warning(
            "%d rows are of classes that the model lacks, such as %r; they count as wrong",
            len(unknown),
            str(unknown[0]),
        )
    return labels


def compare(
    net: Model | Network,
    data: Dataset | Inputs,
    *,
    brian2_samples: int = BRIAN2_SAMPLES,
    threads: int | None = None,
) -> Comparison:
    """The float and the integer engine run every sample, and Brian2 the first `brian2_samples`."""
    model = as_model(net)
    inputs = input_spikes(model, data.samples if isinstance(data, Dataset) else data)
    if not len(inputs):
        raise NeurosnnError("data: it holds no samples")
    answers: dict[str, list[NDArray[np.intp]]] = {}
    agreement: dict[str, Agreement] = {}
    overflows, spikes = 0, [np.zeros(size) for size in model.network.sizes]

    def note(name: str, run: Run, reference: Run | None = None) -> None:
        if model.readout:
            answers.setdefault(name, []).append(decisions(model, run))
        if reference is not None:
            agreement.setdefault(name, Agreement()).add(model.network, reference, run)

    for chunk in chunks_of(model, inputs):
        in_float = simulate(model, chunk, "float", threads=threads)
        note("float", in_float)
        if model.fixed:
            in_integers = emulate(model, chunk, threads)
            note("fixed", in_integers, in_float)
            overflows += in_integers.overflows
            for total, layer in zip(spikes, (chunk, *in_integers.layers), strict=True):
                total += np.bincount(layer.neuron, minlength=layer.size) / len(inputs)
    if brian2_samples:
        first = inputs[:brian2_samples]
        note("brian2", simulate(model, first, "brian2"), simulate(model, first, "float", threads=threads))
    return Comparison(
        model,
        inputs,
        _labels(model, data),
        {name: np.concatenate(parts) for name, parts in answers.items()},
        agreement,
        overflows if model.fixed else None,
        cost_per_inference(model.fixed, spikes) if model.fixed else None,
    )
