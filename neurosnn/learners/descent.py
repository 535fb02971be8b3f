"""Gradient descent around the backward sweep: what `ltm` and the SpikeProp family share."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.runner import LayerResult, forward
from neurosnn.core.network import Network
from neurosnn.core.neuron import Neuron
from neurosnn.core.spikes import Spikes
from neurosnn.learners.backward import PotentialTerms, Sweep
from neurosnn.learners.base import Job, Learner
from neurosnn.learners.common_mode import common_modes
from neurosnn.learners.counting import amount_terms
from neurosnn.learners.losses import Loss
from neurosnn.learners.parameters import Gradient, Parameters
from neurosnn.model.initialize import arrivals_per_tau
from neurosnn.quantization import as_trained

# Neuron updates and synaptic events below which a thread's share of a batch is mostly Python overhead.
_WORK_PER_SHARD = 2_000_000
_MOST_SHARDS = 8
_MODE_REFRESHES = 10
_REVIVAL = 0.2
_QUANTIZED_RATE = 0.6


class GradientLearner(Learner):
    """Subclasses choose the loss and the schedule."""

    trains_quantized: ClassVar[bool] = True

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        network = job.network
        self.parameters = [
            Parameters(job, index, runner, Sweep(network, index, self.slope_floor_per_ms(runner.layer.neuron)))
            for index, runner in enumerate(self.runners)
        ]
        self.weights = [
            parameters.weights[:, :size] for parameters, size in zip(self.parameters, network.sizes[1:], strict=True)
        ]
        self.updates = np.zeros(1, np.int64)
        self.spike_counts = [np.zeros(size, np.int64) for size in network.sizes[1:]]
        self._gradients: list[list[Gradient]] = []
        self._pool = ThreadPoolExecutor(job.threads)

    @cached_property
    def loss(self) -> Loss:
        return self.make_loss()

    @cached_property
    def counts_spikes(self) -> bool:
        """Whether the last layer leaks in place of a window's box, with one row for each hidden neuron."""
        last = self.job.network.layers[-1]
        is_plain = np.array_equal(last.sources, np.arange(len(last.sources))) and not last.delay_steps.any()
        return self.job.task.is_endless and is_plain and not last.neuron.is_piecewise_linear

    def slope_floor_per_ms(self, neuron: Neuron) -> float:
        """About a seventh of the first slope of one input whose peak is the threshold."""
        return 0.15 * neuron.gain

    @abstractmethod
    def make_loss(self) -> Loss: ...

    @cached_property
    def weight_scales(self) -> list[float]:
        """By layer, a weight that matters: one threshold over the root of the arrivals that add up."""
        network, spikes, scales = self.job.network, self.job.inputs.total / len(self.job.inputs), []
        for layer in network.layers:
            scales.append(layer.neuron.threshold / math.sqrt(arrivals_per_tau(layer, spikes, network.duration_ms)))
            # Later layers are reckoned at a fixed activity, so their rate does not follow the luck of the start.
            spikes = layer.size * max(1.5, network.duration_ms / (3 * layer.neuron.rise_ms))
        return scales

    def batches(self, inputs: Spikes, size: int, rng: np.random.Generator) -> Iterator[tuple[Spikes, NDArray[np.intp]]]:
        """Shuffled batches of nearly equal size, each with its samples' numbers."""
        order = rng.permutation(len(inputs))
        shuffled = inputs[order] if len(inputs) > 1 else inputs
        for start, stop in pairwise(np.linspace(0, len(order), -(-len(order) // size) + 1).astype(int).tolist()):
            yield shuffled[start:stop], order[start:stop]

    def backpropagate(self, batch: Spikes, rows: NDArray[np.intp]) -> float:
        """Gather the batch's gradient. Returns how many samples the loss counted as right.

        The batch is cut into shards by its work alone and they are summed in order, so threads change no bit.
        """
        network = self.job.network
        work = len(batch) * network.steps * sum(network.sizes[1:]) + batch.total * network.sizes[1]
        count = min(len(batch), _MOST_SHARDS, 1 << max(0, (work // _WORK_PER_SHARD).bit_length() - 1))
        while len(self._gradients) < count:
            self._gradients.append([Gradient(self.job, index) for index in range(len(network.layers))])
        if count == 1:
            outcomes = [self._shard(batch, rows, self._gradients[0])]
        else:
            shards = batch.split(count)
            parts = np.split(rows, np.cumsum([len(shard) for shard in shards])[:-1])
            run_all = self._pool.map if self.job.threads > 1 else map
            outcomes = list(run_all(self._shard, shards, parts, self._gradients))
            for other in self._gradients[1:count]:
                for total, share in zip(self._gradients[0], other, strict=True):
                    total.absorb(share)
        for _, results in outcomes:
            for counts, result in zip(self.spike_counts, results, strict=True):
                counts += np.bincount(result.spikes.neuron, minlength=len(counts))
        return sum(right for right, _ in outcomes)

    def _shard(
        self, batch: Spikes, rows: NDArray[np.intp], gradients: list[Gradient]
    ) -> tuple[float, list[LayerResult]]:
        results = self.forward(batch, peaks=self.loss.needs_peaks, potentials=self.loss.needs_potentials)
        of_loss = self.loss(results[-1], rows)
        spike_gradient, terms = of_loss.spike_gradient, of_loss.terms
        for index in reversed(range(len(results))):
            inputs, outputs = results[index - 1].spikes if index else batch, results[index].spikes
            if index == len(results) - 2 and self.counts_spikes and terms is not None:
                terms = amount_terms(self.job.network.layers[-1], self.weights[-1], outputs, terms)
                if cost := self._spike_cost(outputs, index):
                    terms = PotentialTerms(outputs, terms.gradient + cost.gradient)
                spike_gradient, outputs = None, outputs.emptied()
            elif index < len(results) - 1:
                terms = self._spike_cost(outputs, index)
            elif spike_gradient is None:
                # A loss on potentials alone takes the output's own spikes as given.
                outputs = outputs.emptied()
            spike_gradient = self.parameters[index].sweep.run(
                inputs,
                outputs,
                spike_gradient,
                terms,
                gradients[index].weights,
                gradients[index].delays,
                to_inputs=index > 0,
            )
        return of_loss.right, results

    def _spike_cost(self, spikes: Spikes, index: int) -> PotentialTerms | None:
        """The count of spikes has no gradient, so the penalty lowers the potential at each spike instead."""
        if not self.job.settings.spike_penalty:
            return None
        price = self.job.settings.spike_penalty / (spikes.size * self.job.network.layers[index].neuron.threshold)
        return PotentialTerms(spikes, np.full(spikes.total, price, np.float32))

    def anneal(
        self, epoch: int, inputs: Spikes, rng: np.random.Generator, *,
        batch_size: int, rates: tuple[float, float],
    ) -> float:  # fmt: skip
        """One epoch of Adam on a cosine schedule. Returns the share of samples that the loss counted as right.

        `rates` are for the hidden layers and the last, in units of `weight_scales`. The job's settings come first.
        """
        job, settings, right = self.job, self.job.settings, 0.0
        if epoch % max(1, job.epochs // _MODE_REFRESHES) == 0:
            self._find_modes()
        size = settings.batch_size or batch_size
        factor = (settings.learning_rate or rates[0]) / rates[0] * (_QUANTIZED_RATE if job.fixed else 1)
        full = [rates[0] * scale for scale in self.weight_scales[:-1]] + [rates[1] * self.weight_scales[-1]]
        for number, (batch, rows) in enumerate(self.batches(inputs, size, rng)):
            right += self.backpropagate(batch, rows)
            share = factor * (1 + math.cos(math.pi * (epoch + number * size / len(inputs)) / job.epochs)) / 2
            self.updates += 1
            for parameters, gradient, rate in zip(self.parameters, self._gradients[0], full, strict=True):
                parameters.adam(gradient, int(self.updates[0]), rate, share)
        if epoch < 0.9 * job.epochs:
            self._revive_silent()
        return right / len(inputs)

    def _find_modes(self) -> None:
        probe = self.job.inputs[:: 1 + len(self.job.inputs) // 128]
        feeding = [probe, *(result.spikes for result in forward(self.runners[:-1], probe))]
        for parameters, layer, spikes in zip(self.parameters, self.job.network.layers, feeding, strict=True):
            parameters.modes[:] = common_modes(layer, spikes)

    def descend(self, rate: float) -> None:
        """One plain update from what `backpropagate` has gathered."""
        for parameters, gradient in zip(self.parameters, self._gradients[0], strict=True):
            parameters.descend(gradient, rate)

    def _revive_silent(self) -> None:
        """Raise the weights of hidden neurons that have not fired since the last call: they have no gradient."""
        for index, counts in enumerate(self.spike_counts[:-1]):
            if not counts.all():
                scale, threshold = self.weight_scales[index], self.job.network.layers[index].neuron.threshold
                self.weights[index][:, counts == 0] += _REVIVAL * scale**2 / threshold
                self.enforce_signs()
                self.parameters[index].update_copies()
            counts.fill(0)

    def network(self) -> Network:
        network, fixed = super().network(), self.job.fixed
        if fixed is None:
            pairs = zip(network.layers, self.parameters, strict=True)
            return network.replace(
                layers=[layer.replace(delay_steps=parameters.delay_steps) for layer, parameters in pairs]
            )
        rounded = [
            layer.replace(weights=parameters.runner.weights[:, : layer.size], delay_steps=parameters.delay_steps)
            for layer, parameters in zip(fixed.layers, self.parameters, strict=True)
        ]
        return as_trained(network, fixed.replace(layers=rounded))

    def arrays(self) -> dict[str, NDArray[Any]]:
        state = {
            f"{name}{number}": getattr(parameters, name)
            for number, parameters in enumerate(self.parameters, 1)
            for name in ("mean", "square", "modes", "delays_ms")
        }
        counts = {f"spike_counts{number}": counts for number, counts in enumerate(self.spike_counts, 1)}
        return super().arrays() | state | counts | {"updates": self.updates}

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        super().restore(saved)
        for parameters in self.parameters:
            parameters.update_copies()
