"""Gradient descent around the backward sweep: what `ltm` and the SpikeProp family share."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.runner import LayerResult, forward
from neurosnn.core.network import Network
from neurosnn.core.neuron import Neuron
from neurosnn.core.spikes import Spikes
from neurosnn.learners.backpropagation import add_exact_gradients, add_surrogate_gradients
from neurosnn.learners.backward import Singles, Sweep
from neurosnn.learners.base import Job, Learner
from neurosnn.learners.budget import SpikePrice
from neurosnn.learners.common_mode import common_modes
from neurosnn.learners.losses import Loss
from neurosnn.learners.parameters import Parameters
from neurosnn.learners.shards import Shard, ShardPool
from neurosnn.learners.surrogate import SurrogateSweep
from neurosnn.model.initialize import arrivals_per_tau
from neurosnn.quantization import as_trained

_MODE_REFRESHES = 10
_REVIVAL = 0.2
_QUANTIZED_RATE = 0.6


class _Outcome(NamedTuple):
    """Of a pass. All are counts, which add up exactly however the batch is cut."""

    right: float
    spikes: int
    """The sum of `by_neuron`. Taken after the passes, it would keep the other threads waiting."""
    by_neuron: list[NDArray[np.int64]]
    """The spikes of each layer."""


class GradientLearner(Learner):
    """Subclasses choose the loss and the schedule."""

    trains_quantized: ClassVar[bool] = True

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        network = job.network
        self.parameters = [
            Parameters(job, index, runner, self._sweep(index)) for index, runner in enumerate(self.runners)
        ]
        self.weights = [parameters.weights[:, : parameters.layer.columns] for parameters in self.parameters]
        self.price = SpikePrice(job)
        self.updates = np.zeros(1, np.int64)
        self.spike_counts = [np.zeros(size, np.int64) for size in network.sizes[1:]]
        self._shards = ShardPool(self.parameters, job.threads)

    @cached_property
    def loss(self) -> Loss:
        return self.make_loss()

    def _sweep(self, index: int) -> Sweep | SurrogateSweep:
        network = self.job.network
        if self.job.settings.gradient == "surrogate":
            return SurrogateSweep(network, index)
        return Sweep(network, index, self.slope_floor_per_ms(network.layers[index].neuron))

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
            firing_weight = layer.neuron.threshold / layer.neuron.usual_response(network.steps, network.dt_ms)
            scales.append(firing_weight / math.sqrt(arrivals_per_tau(layer, spikes, network.duration_ms)))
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
        """Gather the batch's gradient. Returns how many samples the loss counted as right."""
        network = self.job.network
        work = len(batch) * network.steps * sum(network.sizes[1:]) + batch.total * network.layers[0].columns
        # The surrogate sweep adds to one gradient only, and potentials take much memory for each sample of a pass.
        may_join = self.job.settings.gradient != "surrogate" and not self.loss.needs_potentials
        outcomes = self._shards.gather(len(batch), work, partial(self._run_pass, batch, rows), may_join=may_join)
        for outcome in outcomes:
            for total_counts, counts in zip(self.spike_counts, outcome.by_neuron, strict=True):
                total_counts += counts
        self.price.observe(sum(outcome.spikes for outcome in outcomes) / len(batch))
        return sum(outcome.right for outcome in outcomes)

    def _forward_with_slopes(self, batch: Spikes) -> tuple[list[LayerResult], dict[int, Singles]]:
        """Every layer's result, and the slopes of those that ran in float32, by index.

        Desired spike times need the engine's very spikes, and so does training on its integers. The losses that
        need peaks are for classes, which a spike moved by rounding does not upset.
        """
        loss, inputs, results, slopes = self.loss, batch, [], {}
        may_round = loss.needs_peaks and not loss.needs_potentials and self.job.fixed is None
        for index, parameters in enumerate(self.parameters):
            sweep, is_last = parameters.sweep, not parameters.is_hidden
            peaks, potentials = is_last and loss.needs_peaks, is_last and loss.needs_potentials
            if may_round and isinstance(sweep, Sweep) and sweep.runs_forward:
                result, slopes[index] = sweep.forward(inputs, peaks=peaks)
            else:
                result = parameters.runner.run(inputs, peaks=peaks, potentials=potentials)
            results.append(result)
            inputs = result.spikes
        return results, slopes

    def _run_pass(self, batch: Spikes, rows: NDArray[np.intp], shards: list[Shard]) -> _Outcome:
        """Take the samples of consecutive shards forward and back."""
        start, stop = shards[0].samples.start, shards[-1].samples.stop
        if stop - start < len(rows):
            batch, rows = batch[start:stop], rows[start:stop]
        results, slopes = self._forward_with_slopes(batch)
        of_loss = self.loss(results[-1], rows)
        levels = [batch, *(result.spikes for result in results)]
        sweeps: list[Any] = [parameters.sweep for parameters in self.parameters]
        if self.job.settings.gradient == "surrogate":
            [shard] = shards
            add_surrogate_gradients(sweeps, levels, of_loss, self.price.per_spike, shard.gradients)
        else:
            add_exact_gradients(sweeps, levels, of_loss, self.price.per_spike, shards, slopes)
        total = sum(spikes.total for spikes in levels[1:])
        return _Outcome(of_loss.right, total, [spikes.counts_by_neuron() for spikes in levels[1:]])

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
            for parameters in self.parameters if settings.has_faults else ():
                parameters.spoil_copies(rng)
            right += self.backpropagate(batch, rows)
            share = factor * (1 + math.cos(math.pi * (epoch + number * size / len(inputs)) / job.epochs)) / 2
            self.updates += 1
            for parameters, gradient, rate in zip(self.parameters, self._shards.gradients, full, strict=True):
                parameters.adam(gradient, int(self.updates[0]), rate, share)
        # Under a price on spikes, a neuron falls silent on purpose.
        if epoch < 0.9 * job.epochs and not self.price.per_spike:
            self._revive_silent()
        return right / len(inputs)

    def _find_modes(self) -> None:
        probe = self.job.inputs[:: 1 + len(self.job.inputs) // 128]
        feeding = [probe, *(result.spikes for result in forward(self.runners, probe))]
        for parameters, pair in zip(self.parameters, pairwise(feeding), strict=True):
            parameters.modes[:] = common_modes(parameters.layer, *pair)

    def descend(self, rate: float) -> None:
        """One plain update from what `backpropagate` has gathered."""
        for parameters, gradient in zip(self.parameters, self._shards.gradients, strict=True):
            parameters.descend(gradient, rate)

    def _revive_silent(self) -> None:
        """Raise the weights of hidden neurons that have not fired since the last call: they have no gradient."""
        for index, counts in enumerate(self.spike_counts[:-1]):
            if not counts.all():
                network, scale = self.job.network, self.weight_scales[index]
                neuron = network.layers[index].neuron
                threshold = neuron.threshold / neuron.usual_response(network.steps, network.dt_ms)
                is_silent = ~counts.reshape(self.weights[index].shape[1], -1).any(axis=1)
                self.weights[index][:, is_silent] += _REVIVAL * scale**2 / threshold
                self.enforce_signs()
                self.parameters[index].update_copies()
            counts.fill(0)

    def network(self) -> Network:
        network, fixed = super().network(), self.job.fixed
        layers = [
            layer.replace(
                delay_steps=one.delay_steps, by_neuron=layer.by_neuron | (one.values.by_neuron() if one.values else {})
            )
            for layer, one in zip(network.layers, self.parameters, strict=True)
        ]
        network = network.replace(layers=layers)
        if fixed is None:
            return network
        rounded = [
            layer.replace(weights=parameters.runner.weights[:, : layer.columns], delay_steps=parameters.delay_steps)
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
        values = {f"values{number}": one.values.state for number, one in enumerate(self.parameters, 1) if one.values}
        return super().arrays() | state | counts | values | {"updates": self.updates, "price": self.price.state}

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        super().restore(saved)
        for parameters in self.parameters:
            parameters.update_copies()
