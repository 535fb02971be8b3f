"""`multi-resume` and `multi-stip`: rules that correlate each presynaptic train with the output's error."""

from abc import abstractmethod
from collections.abc import Collection
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.network import Layer
from neurosnn.core.spec import Spec
from neurosnn.core.spikes import Spikes, joined_ranges
from neurosnn.learners.augmentation import disturbed
from neurosnn.learners.base import DataSummary, Job, Learner
from neurosnn.learners.defaults import first_spike_spec


class _CorrelationRule(Learner):
    """For a row with train s and an output o:  R = Σ_desired Σ_s W(t − t_s) − Σ_actual Σ_s W(t − t_s) + a·Δn.

    An output weight moves by η·R. An earlier weight moves by η·Σ_o R·(its neuron's credit for o).
    """

    count_term: ClassVar[float] = 0.0
    rate_on_classes: ClassVar[float] = 1.0
    rate_on_spike_trains: ClassVar[float]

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

    def run_epoch(self, epoch: int, rng: np.random.Generator) -> None:
        job, task, steps = self.job, self.job.task, self.job.network.steps
        usual_rate = task.choose(classes=self.rate_on_classes, spike_trains=self.rate_on_spike_trains)
        rate = (job.settings.learning_rate or usual_rate) * (1 - epoch / job.epochs)
        inputs = disturbed(job, rng)
        silent = [np.ones(size, bool) for size in job.network.sizes[1:-1]]
        for sample in rng.permutation(len(job.inputs)).tolist():
            spikes = [inputs[sample : sample + 1]]
            spikes += [result.spikes for result in self.forward(spikes[0])]
            # The last entry is for spikes that are delayed past the end, and stays zero.
            error_by_step, missing = np.zeros((spikes[-1].size, steps + 1)), np.zeros(spikes[-1].size)
            for sign, train in ((1, task.desired[sample : sample + 1]), (-1, spikes[-1])):
                for step, neuron in zip(train.step.tolist(), train.neuron.tolist(), strict=True):
                    error_by_step[neuron, :steps] += sign * self._window[steps + step : step : -1]
                    missing[neuron] += sign
            credit = rate * np.eye(len(missing)) * (1 if task.sample_weight is None else task.sample_weight[sample])
            for index, layer in reversed(list(enumerate(job.network.layers))):
                response = self._correlations(layer, spikes[index], error_by_step) + self.count_term * missing
                credit = credit / spikes[index].size
                change = np.einsum("ro,no->rn", response, credit) * layer.neuron.threshold
                if index:
                    by_row = np.einsum("rn,no->ro", self.passed_back(self.weights[index]), credit)[~layer.is_bias]
                    credit = np.zeros((spikes[index].size, len(missing)))
                    np.add.at(credit, layer.sources[~layer.is_bias], by_row / layer.neuron.threshold)
                    silent[index - 1][spikes[index].neuron] = False
                self.weights[index] += change
            self.enforce_signs()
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
        """σ is two thirds of the output's time constant: 2 ms on the task of Lin et al."""
        return np.exp(-0.5 * (1.5 * lag_ms / self.job.network.layers[-1].neuron.rise_ms) ** 2)

    def passed_back(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return weights
