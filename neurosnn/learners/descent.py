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

from neurosnn import kernels
from neurosnn.backends.compiled import forward
from neurosnn.backends.runner import LayerResult
from neurosnn.initialize import arrivals_per_tau
from neurosnn.learners.base import Job, Learner
from neurosnn.learners.modes import common_modes
from neurosnn.learners.objectives import Objective
from neurosnn.learners.sweep import PotentialTerms, Singles, Sweep
from neurosnn.network import Network
from neurosnn.neuron import Neuron
from neurosnn.quantization import as_trained
from neurosnn.spikes import Spikes

# Neuron updates and synaptic events below which a thread's share of a batch is mostly Python overhead.
_WORK_PER_SHARD = 2_000_000
_MOST_SHARDS = 8
# The share of its range that a delay moves in one update, at most.
_DELAY_RATE = 0.01
_MODE_REFRESHES = 10
_REVIVAL = 0.2
_MODE_DAMPING = 0.85
_QUANTIZED_RATE = 0.6


class _Parameters:
    """One layer's real weights and delays, with their optimiser state."""

    def __init__(self, job: Job, index: int, weights: NDArray[np.float64]) -> None:
        layer = job.network.layers[index]
        self.weights = weights
        self.mean, self.square = (kernels.padded(0 * layer.weights, np.float32) for _ in range(2))
        self.lowest = np.where(layer.signs > 0, 0.0, -np.inf)
        self.highest = np.where(layer.signs < 0, 0.0, np.inf)
        if job.fixed is not None:
            # A weight far outside the format would take long to come back.
            allowed, step = job.fixed.profile.weight_format, job.fixed.layers[index].weight_step
            self.lowest = np.maximum(self.lowest, (allowed.lowest - 0.49) * step)
            self.highest = np.minimum(self.highest, (allowed.highest + 0.49) * step)
        self.modes = np.zeros((2, layer.rows), np.float32)
        self.delays_ms = np.zeros((3, job.network.sizes[index]))
        """By source: its learned delay on top of the layer's own, and Adam's two moments."""


class GradientLearner(Learner):
    """Subclasses choose the objective and the schedule."""

    trains_quantized: ClassVar[bool] = True

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        network = job.network
        self.sweeps = [
            Sweep(network, index, self.slope_floor_per_ms(layer.neuron)) for index, layer in enumerate(network.layers)
        ]
        self.parameters = [
            _Parameters(job, index, kernels.padded(layer.weights, np.float64) if job.fixed else runner.weights)
            for index, (layer, runner) in enumerate(zip(network.layers, self.runners, strict=True))
        ]
        self.weights = [own.weights[:, :size] for own, size in zip(self.parameters, network.sizes[1:], strict=True)]
        # On a few patterns the gradient shrinks quickly, and a long memory of its size would stall the rest.
        self._betas = (0.9, 0.999 if job.targets is None else 0.95)
        self.updates = np.zeros(1, np.int64)
        self.spike_counts = [np.zeros(size, np.int64) for size in network.sizes[1:]]
        self._gradients: list[list[tuple[Singles, Singles | None]]] = []
        self._pool = ThreadPoolExecutor(job.threads)
        self.publish()

    @cached_property
    def objective(self) -> Objective:
        return self.make_objective()

    def slope_floor_per_ms(self, neuron: Neuron) -> float:
        """About a seventh of the first slope of one input whose peak is the threshold."""
        return 0.15 * neuron.gain

    @abstractmethod
    def make_objective(self) -> Objective: ...

    @cached_property
    def weight_scales(self) -> list[float]:
        """By layer, a weight that matters: one threshold over the root of the arrivals that add up."""
        network, spikes, scales = self.job.network, self.job.inputs.total / len(self.job.inputs), []
        for layer in network.layers:
            scales.append(layer.neuron.threshold / math.sqrt(arrivals_per_tau(layer, spikes, network.duration_ms)))
            # Later layers are reckoned at a fixed activity, so their rate does not follow the luck of the start.
            spikes = layer.size * max(1.5, network.duration_ms / (3 * layer.neuron.tau_ms))
        return scales

    def batches(self, inputs: Spikes, size: int, rng: np.random.Generator) -> Iterator[tuple[Spikes, NDArray[np.intp]]]:
        """Shuffled batches of nearly equal size, each with its samples' numbers."""
        order = rng.permutation(len(inputs))
        shuffled = inputs[order] if len(inputs) > 1 else inputs
        for start, stop in pairwise(np.linspace(0, len(order), -(-len(order) // size) + 1).astype(int).tolist()):
            yield shuffled[start:stop], order[start:stop]

    def backpropagate(self, batch: Spikes, rows: NDArray[np.intp]) -> float:
        """Add the batch's gradient to `gradients`. Returns how many samples the objective counted as right.

        The batch is cut into shards by its work alone and they are summed in order, so threads change no bit.
        """
        network = self.job.network
        work = len(batch) * network.steps * sum(network.sizes[1:]) + batch.total * network.sizes[1]
        count = min(len(batch), _MOST_SHARDS, 1 << max(0, (work // _WORK_PER_SHARD).bit_length() - 1))
        while len(self._gradients) < count:
            self._gradients.append([self._blank_gradient(sweep) for sweep in self.sweeps])
        if count == 1:
            outcomes = [self._shard(batch, rows, self._gradients[0])]
        else:
            shards = batch.split(count)
            parts = np.split(rows, np.cumsum([len(shard) for shard in shards])[:-1])
            outcomes = list(
                (self._pool.map if self.job.threads > 1 else map)(self._shard, shards, parts, self._gradients)
            )
            for other in self._gradients[1:count]:
                for totals, shares in zip(self._gradients[0], other, strict=True):
                    for total, share in zip(totals, shares, strict=True):
                        if total is not None and share is not None:
                            total += share
                            share.fill(0)
        for _, results in outcomes:
            for counts, result in zip(self.spike_counts, results, strict=True):
                counts += np.bincount(result.spikes.neuron, minlength=len(counts))
        return sum(right for right, _ in outcomes)

    def _blank_gradient(self, sweep: Sweep) -> tuple[Singles, Singles | None]:
        delays = np.zeros(sweep.layer.rows, np.float32) if self.job.settings.learned_delay_ms else None
        return kernels.padded(0 * sweep.layer.weights, np.float32), delays

    @property
    def gradients(self) -> list[Singles]:
        """∂E/∂w by layer, summed since the last update."""
        return [
            weights[:, :size] for (weights, _), size in zip(self._gradients[0], self.job.network.sizes[1:], strict=True)
        ]

    def _shard(
        self, batch: Spikes, rows: NDArray[np.intp], gradients: list[tuple[Singles, Singles | None]]
    ) -> tuple[float, list[LayerResult]]:
        results = self.forward(batch, peaks=self.objective.needs_peaks, potentials=self.objective.needs_potentials)
        pull = self.objective(results[-1], rows)
        spike_gradient, terms = pull.spike_gradient, pull.terms
        for index in reversed(range(len(results))):
            inputs, outputs = results[index - 1].spikes if index else batch, results[index].spikes
            if index < len(results) - 1:
                terms = self._spike_cost(outputs, index)
            elif spike_gradient is None:
                # A loss on potentials alone takes the output's own spikes as given.
                outputs = outputs.moved(np.full(outputs.total, -1, np.int32)) if outputs.total else outputs
            spike_gradient = self.sweeps[index].run(
                inputs, outputs, spike_gradient, terms, *gradients[index], to_inputs=index > 0
            )
        return pull.right, results

    def _spike_cost(self, spikes: Spikes, index: int) -> PotentialTerms | None:
        """The count of spikes has no gradient, so the penalty presses on the potential at each spike."""
        if not self.job.settings.spike_penalty:
            return None
        price = self.job.settings.spike_penalty / (spikes.size * self.job.network.layers[index].neuron.threshold)
        return PotentialTerms(spikes, np.full(spikes.total, price, np.float32))

    def anneal(
        self, epoch: int, inputs: Spikes, rng: np.random.Generator, *,
        batch_size: int, rates: tuple[float, float],
    ) -> float:  # fmt: skip
        """One epoch of Adam on a cosine schedule. Returns the share of samples that the objective counted as right.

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
            self._adam(full, share)
        if epoch < 0.9 * job.epochs:
            self._revive_silent()
        return right / len(inputs)

    def _find_modes(self) -> None:
        probe = self.job.inputs[:: 1 + len(self.job.inputs) // 128]
        feeding = [probe, *(result.spikes for result in forward(self.runners[:-1], probe))]
        for own, layer, spikes in zip(self.parameters, self.job.network.layers, feeding, strict=True):
            own.modes[:] = common_modes(layer, spikes)

    def _adam(self, rates: list[float], share: float) -> None:
        """One update at `share` of the full `rates`, which are by layer."""
        self.updates += 1
        first, second = (1 - beta ** int(self.updates[0]) for beta in self._betas)
        keep = max(0.0, 1 - share * (self.job.settings.weight_decay or 0))
        share *= math.sqrt(second) / first
        for index, (own, rate) in enumerate(zip(self.parameters, rates, strict=True)):
            (gradient, delay_gradient), compiled = self._gradients[0][index], self.sweeps[index].kernels
            compiled.damp_modes(gradient, own.modes, _MODE_DAMPING)
            compiled.adam_step(
                own.weights,
                gradient,
                own.mean,
                own.square,
                own.lowest,
                own.highest,
                share * rate,
                keep,
                *self._betas,
                1e-8,
            )
            if delay_gradient is not None:
                self._move_delays(index, delay_gradient, share)
        self.publish()

    def descend(self, rate: float) -> None:
        """One plain update, w −= rate·∂E/∂w."""
        for own, (gradient, _) in zip(self.parameters, self._gradients[0], strict=True):
            np.clip(own.weights - rate * gradient, own.lowest[:, None], own.highest[:, None], out=own.weights)
            gradient.fill(0)
        self.publish()

    def _move_delays(self, index: int, by_row: Singles, share: float) -> None:
        layer, (delays_ms, mean, square) = self.job.network.layers[index], self.parameters[index].delays_ms
        sources, longest_ms = layer.sources[~layer.is_bias], self.job.settings.learned_delay_ms
        gradient = np.bincount(sources, by_row[~layer.is_bias], len(delays_ms))
        by_row.fill(0)
        mean += (1 - self._betas[0]) * (gradient - mean)
        square += (1 - self._betas[1]) * (gradient**2 - square)
        delays_ms -= _DELAY_RATE * longest_ms * share * mean / (np.sqrt(square) + 1e-8)
        own_ms = np.zeros(len(delays_ms))
        own_ms[sources] = layer.delay_steps[~layer.is_bias] * self.job.network.dt_ms
        np.clip(delays_ms, -own_ms, np.maximum(longest_ms - own_ms, 0), out=delays_ms)

    def _delay_steps(self, index: int) -> NDArray[np.int32]:
        layer, network = self.job.network.layers[index], self.job.network
        moves = np.rint(self.parameters[index].delays_ms[0] / network.dt_ms).astype(np.int32)
        return np.maximum(layer.delay_steps + np.where(layer.is_bias, 0, moves[layer.sources]), 0).astype(np.int32)

    def publish(self) -> None:
        """Bring the engines' copies of the weights and delays up to date."""
        for index, (own, runner, sweep) in enumerate(zip(self.parameters, self.runners, self.sweeps, strict=True)):
            if self.job.fixed is None:
                np.copyto(sweep.weights, own.weights, casting="same_kind")
            else:
                allowed, step = self.job.fixed.profile.weight_format, self.job.fixed.layers[index].weight_step
                sweep.kernels.round_weights(
                    own.weights, step, allowed.lowest, allowed.highest, runner.weights, sweep.weights
                )
            if self.job.settings.learned_delay_ms:
                runner.set_delays(self._delay_steps(index))
                sweep.wiring = runner.wiring

    def _revive_silent(self) -> None:
        """Raise the weights of hidden neurons that have not fired since the last call: they have no gradient."""
        for index, counts in enumerate(self.spike_counts[:-1]):
            if not counts.all():
                scale, threshold = self.weight_scales[index], self.job.network.layers[index].neuron.threshold
                self.weights[index][:, counts == 0] += _REVIVAL * scale**2 / threshold
                self.enforce_signs()
                self.publish()
            counts.fill(0)

    def network(self) -> Network:
        network, fixed = super().network(), self.job.fixed
        if fixed is None:
            layers = [layer.replace(delay_steps=self._delay_steps(i)) for i, layer in enumerate(network.layers)]
            return network.replace(layers=layers)
        rounded = [
            layer.replace(weights=runner.weights[:, : runner.size], delay_steps=self._delay_steps(index))
            for index, (layer, runner) in enumerate(zip(fixed.layers, self.runners, strict=True))
        ]
        return as_trained(network, fixed.replace(layers=rounded))

    def arrays(self) -> dict[str, NDArray[Any]]:
        state = {
            f"{name}{number}": getattr(own, name)
            for number, own in enumerate(self.parameters, 1)
            for name in ("mean", "square", "modes", "delays_ms")
        }
        counts = {f"spike_counts{number}": counts for number, counts in enumerate(self.spike_counts, 1)}
        return super().arrays() | state | counts | {"updates": self.updates}

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        super().restore(saved)
        self.publish()
