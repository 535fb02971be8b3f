"""`multi-resume` and `multi-stip`: rules that correlate each presynaptic train with the output's error."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.network import Layer, Network
from neurosnn.core.spec import Spec
from neurosnn.core.spikes import Spikes, joined_ranges
from neurosnn.encoding.readouts import TemplateReadout
from neurosnn.learners.augmentation import disturbed
from neurosnn.learners.base import DataSummary, Job, Learner
from neurosnn.learners.defaults import first_spike_spec
from neurosnn.learners.tasks import Classification, Task
from neurosnn.model.initialize import calibrated

_STARTING_TEMPLATE_SPIKES = 3


def _template(task: Task) -> TemplateReadout | None:
    return task.readout if isinstance(task, Classification) and isinstance(task.readout, TemplateReadout) else None


def _to_blame(template: TemplateReadout, label: int, spikes: list[Spikes]) -> list[Spikes] | None:
    """Only the class matters under a template: None if that is right, and else the spikes that had a say in it.

    Without this, the rules spend themselves on harmless surplus spikes, and silence the output.
    """
    if template.decide(template.scores(spikes[-1], None))[0] == label:
        return None
    # The overlap of two spikes ends at about six σ.
    end = max(map(max, template.trains)) + len(template.overlap) // 2
    *earlier, output = (one.moved(np.where(one.step < end, one.step, np.int32(-1))) for one in spikes)
    match = template.match[:, output.step]
    is_right = (match.argmax(axis=0) == label) & (match[label] > template.match.max() / 20)
    return [*earlier, output.moved(np.where(is_right, np.int32(-1), output.step))]


class _CorrelationRule(Learner):
    """For a row with train s and an output o:  R = Σ_desired Σ_s W(t − t_s) − Σ_actual Σ_s W(t − t_s) + a·Δn.

    An output weight moves by η·R. An earlier weight moves by η·Σ_o R·(its neuron's credit for o).
    """

    count_term: ClassVar[float] = 0.0
    rate_on_classes: ClassVar[float] = 1.0
    rate_on_spike_trains: ClassVar[float]
    hidden_rate_factor: ClassVar[float] = 1.0

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        steps = job.network.steps
        self._window = self.window(np.arange(-steps, steps) * job.network.dt_ms)

    @classmethod
    def classifier_spec(cls, data: DataSummary, given: Spec, rng: np.random.Generator) -> Spec:
        return first_spike_spec(data, given, tau_share=0.5)

    @classmethod
    def default_epochs(cls, job: Job) -> int:
        return job.task.choose(classes=int(np.clip(10_000 // len(job.inputs), 5, 100)), spike_trains=300)

    @classmethod
    def unused_settings(cls, job: Job) -> Collection[str]:
        return "batch_size", "weight_decay", "spike_penalty", "learned_delay_ms", "quantized_share"

    @classmethod
    def initial_network(cls, job: Job, keep: Sequence[bool], rng: np.random.Generator) -> Network:
        output_spikes = _STARTING_TEMPLATE_SPIKES if _template(job.task) else None
        return calibrated(job.network, job.inputs, rng, keep, cls.starting_spikes, output_spikes=output_spikes)

    @abstractmethod
    def window(self, lag_ms: NDArray[np.float64]) -> NDArray[np.float64]:
        """W, by the time from the presynaptic spike to the output's."""

    @abstractmethod
    def passed_back(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """What a weight passes on of its target's credit."""

    def _correlations(self, layer: Layer, inputs: Spikes, error_by_step: NDArray[np.float64]) -> NDArray[np.float64]:
        """By (row, output)."""
        first, links = layer.fan_out(inputs.size)
        source, step = np.pad(inputs.neuron, (0, 1), constant_values=inputs.size), np.pad(inputs.step, (0, 1))
        count = first[source + 1] - first[source]
        rows = links[joined_ranges(first[source], count)]
        due = np.minimum(np.repeat(step, count) + layer.delay_steps[rows], inputs.steps)
        return np.stack([np.bincount(rows, errors[due], layer.rows) for errors in error_by_step], axis=1)

    def _learn(self, spikes: list[Spikes], desired: Spikes, rate: float) -> None:
        """From one sample's spikes: the input's, and then each layer's."""
        steps = desired.steps
        # The last entry is for spikes that are delayed past the end, and stays zero.
        error_by_step, missing = np.zeros((desired.size, steps + 1)), np.zeros(desired.size)
        for sign, train in ((1, desired), (-1, spikes[-1])):
            for step, neuron in zip(train.step.tolist(), train.neuron.tolist(), strict=True):
                error_by_step[neuron, :steps] += sign * self._window[steps + step : step : -1]
                missing[neuron] += sign
        credit = rate * np.eye(len(missing))
        for index, layer in reversed(list(enumerate(self.job.network.layers))):
            response = self._correlations(layer, spikes[index], error_by_step) + self.count_term * missing
            credit = credit / spikes[index].size
            change = np.einsum("ro,no->rn", response, credit) * layer.neuron.threshold
            if index:
                by_row = np.einsum("rn,no->ro", self.passed_back(self.weights[index]), credit)[~layer.is_bias]
                credit = np.zeros((spikes[index].size, len(missing)))
                np.add.at(
                    credit, layer.sources[~layer.is_bias], self.hidden_rate_factor * by_row / layer.neuron.threshold
                )
            self.weights[index] += change
        self.enforce_signs()

    def run_epoch(self, epoch: int, rng: np.random.Generator) -> None:
        job, task, template = self.job, self.job.task, _template(self.job.task)
        usual_rate = task.choose(classes=self.rate_on_classes, spike_trains=self.rate_on_spike_trains)
        rate = (job.settings.learning_rate or usual_rate) * (1 - epoch / job.epochs)
        inputs = disturbed(job, rng)
        silent = [np.ones(size, bool) for size in job.network.sizes[1:-1]]
        for sample in rng.permutation(len(job.inputs)).tolist():
            given = inputs[sample : sample + 1]
            spikes = [given, *(result.spikes for result in self.forward(given))]
            for neurons, fired in zip(silent, spikes[1:], strict=False):
                neurons[fired.neuron] = False
            blamed = _to_blame(template, job.labels[sample], spikes) if template and job.labels is not None else spikes
            if blamed is not None:
                weight = 1 if task.sample_weight is None else task.sample_weight[sample]
                self._learn(blamed, task.desired[sample : sample + 1], rate * weight)
        self.after_epoch(silent)

    def after_epoch(self, silent: list[NDArray[np.bool_]]) -> None:
        """`silent` is by hidden layer: the neurons that never fired."""


class MultiReSuMe(_CorrelationRule):
    """Sporea and Grüning (2013)."""

    count_term: ClassVar[float] = 0.05
    rate_on_spike_trains: ClassVar[float] = 10.0

    def window(self, lag_ms: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.where(lag_ms > 0, 1.2, -0.5) * np.exp(-np.abs(lag_ms) / 5.0)

    def passed_back(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.abs(weights)

    def after_epoch(self, silent: list[NDArray[np.bool_]]) -> None:
        """Synaptic scaling by 0.5%, toward firing."""
        for weights, neurons in zip(self.weights, silent, strict=False):
            weights[:, neurons] *= np.where(weights[:, neurons] > 0, 1.005, 1 / 1.005)


class MultiStip(_CorrelationRule):
    """Lin, Wang and Hao (2017): inner products of spike trains under a Gaussian kernel."""

    rate_on_spike_trains: ClassVar[float] = 2.0

    def window(self, lag_ms: NDArray[np.float64]) -> NDArray[np.float64]:
        """σ is two thirds of the output's time constant, or one third to tell a template's close times apart."""
        sigma_ms = (1 if _template(self.job.task) else 2) / 3 * self.job.network.layers[-1].neuron.rise_ms
        return np.exp(-0.5 * (lag_ms / sigma_ms) ** 2)

    def passed_back(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return weights
