"""One layer's trainable weights and delays, and the updates that move them."""

import math

import numpy as np
from numpy.typing import NDArray

from neurosnn import kernels
from neurosnn.backends.runner import Runner
from neurosnn.learners.backward import Singles, Sweep
from neurosnn.learners.base import Job
from neurosnn.learners.neuron_values import NeuronValues
from neurosnn.learners.surrogate import SurrogateSweep

# The share of its range that a delay moves in one update, at most.
_DELAY_RATE = 0.01
_MODE_DAMPING = 0.85
_EPSILON = 1e-8


class Gradient:
    """∂E/∂w, padded as the kernels want it, and those of the delays by row and of the neurons' values, if learned."""

    def __init__(self, parameters: "Parameters") -> None:
        layer = parameters.layer
        self.weights: Singles = kernels.padded(np.zeros_like(layer.weights), np.float32)
        self.delays = np.zeros(layer.rows, np.float32) if parameters.job.settings.learned_delay_ms else None
        self.values = parameters.values.new_gradient() if parameters.values else None

    def absorb(self, other: "Gradient") -> None:
        for total, share in ((self.weights, other.weights), (self.delays, other.delays), (self.values, other.values)):
            if total is not None and share is not None:
                total += share
                share.fill(0)


class Parameters:
    """The real values. The runner and the sweep hold copies, rounded where the job runs on an integer engine."""

    def __init__(self, job: Job, index: int, runner: Runner, sweep: Sweep | SurrogateSweep) -> None:
        self.job, self.layer, self.runner, self.sweep = job, job.network.layers[index], runner, sweep
        self.is_hidden = index < len(job.network.layers) - 1
        has_copy = job.fixed is not None or job.settings.has_faults
        self.weights = kernels.padded(self.layer.weights, np.float64) if has_copy else runner.weights
        self.mean, self.square = (kernels.padded(np.zeros_like(self.layer.weights), np.float32) for _ in range(2))
        self.modes = np.zeros((2, self.layer.rows), np.float32)
        self.delays_ms = np.zeros((3, job.network.sizes[index]))
        """By source: its learned delay on top of the layer's own, and Adam's two moments."""
        self.values = None
        if isinstance(sweep, SurrogateSweep) and (values := NeuronValues(job, index, runner, sweep)).names:
            self.values = values
        # On a few patterns the gradient shrinks quickly, and a long memory of its size would stall the rest.
        self._betas = (0.9, job.task.choose(classes=0.999, spike_trains=0.95))
        self._lowest = np.where(self.layer.signs > 0, 0.0, -np.inf)
        self._highest = np.where(self.layer.signs < 0, 0.0, np.inf)
        self._steps = np.ones(self.weights.shape[1])
        """By column. The bounds are in these."""
        if job.fixed is not None:
            allowed = job.fixed.profile.weight_format
            self._steps[: self.layer.columns] = job.fixed.layers[index].column_steps
            # A weight far outside the format would take long to come back.
            self._lowest = np.maximum(self._lowest, allowed.lowest - 0.49)
            self._highest = np.minimum(self._highest, allowed.highest + 0.49)
        self.update_copies()

    def adam(self, gradient: Gradient, update: int, rate: float, share: float) -> None:
        """Update number `update`, at `share` of the full `rate`. It leaves the gradient zeroed."""
        first, second = (1 - beta**update for beta in self._betas)
        keep = max(0.0, 1 - share * (self.job.settings.weight_decay or 0))
        share *= math.sqrt(second) / first
        self.sweep.kernels.damp_modes(gradient=gradient.weights, modes=self.modes, share=_MODE_DAMPING)
        self.sweep.kernels.adam_step(
            weights=self.weights,
            gradient=gradient.weights,
            mean=self.mean,
            square=self.square,
            lowest=self._lowest,
            highest=self._highest,
            scales=self._steps,
            rate=share * rate,
            keep=keep,
            beta1=self._betas[0],
            beta2=self._betas[1],
            epsilon=_EPSILON,
        )
        if gradient.delays is not None:
            self._move_delays(gradient.delays, share)
        if self.values and gradient.values is not None:
            self.values.adam(gradient.values, self._betas, rate, share)
        self.update_copies()

    def descend(self, gradient: Gradient, rate: float) -> None:
        """w −= rate·∂E/∂w. It leaves the gradient zeroed."""
        lowest, highest = (np.outer(bound, self._steps) for bound in (self._lowest, self._highest))
        np.clip(self.weights - rate * gradient.weights, lowest, highest, out=self.weights)
        gradient.weights.fill(0)
        self.update_copies()

    def _move_delays(self, by_row: Singles, share: float) -> None:
        wired, (delays_ms, mean, square) = self.layer.is_input, self.delays_ms
        sources, longest_ms = self.layer.sources[wired], self.job.settings.learned_delay_ms
        gradient = np.bincount(sources, by_row[wired], len(delays_ms))
        by_row.fill(0)
        mean += (1 - self._betas[0]) * (gradient - mean)
        square += (1 - self._betas[1]) * (gradient**2 - square)
        delays_ms -= _DELAY_RATE * longest_ms * share * mean / (np.sqrt(square) + _EPSILON)
        given_ms = np.zeros(len(delays_ms))
        np.maximum.at(given_ms, sources, self.layer.delay_steps[wired] * self.job.network.dt_ms)
        np.clip(delays_ms, -given_ms, np.maximum(longest_ms - given_ms, 0), out=delays_ms)

    @property
    def delay_steps(self) -> NDArray[np.int32]:
        if not self.job.settings.learned_delay_ms:
            return self.layer.delay_steps
        by_source = np.rint(self.delays_ms[0] / self.job.network.dt_ms)
        moves = np.where(self.layer.is_bias, 0, by_source[self.layer.sources])
        return np.maximum(self.layer.delay_steps + moves, 0).astype(np.int32)

    def _copy(self, weights: NDArray[np.float64]) -> None:
        if self.job.fixed is None:
            if weights is not self.runner.weights:
                np.copyto(self.runner.weights, weights)
            np.copyto(self.sweep.weights, weights, casting="same_kind")
            return
        allowed = self.job.fixed.profile.weight_format
        self.sweep.kernels.round_weights(
            weights=weights,
            weight_steps=self._steps,
            lowest=allowed.lowest,
            highest=allowed.highest,
            integers=self.runner.weights,
            rounded=self.sweep.weights,
        )

    def update_copies(self) -> None:
        """Bring the runner's and the sweep's copies up to date."""
        self._copy(self.weights)
        if self.values:
            self.values.update_copies()
        if self.job.settings.learned_delay_ms:
            self.runner.set_delays(self.delay_steps)
            self.sweep.wiring = self.runner.wiring

    def spoil_copies(self, rng: np.random.Generator) -> None:
        """Give them one draw of the job's faults, until the next update. Bits flip only where there are any."""
        faults, columns = self.job.settings, self.layer.columns
        weights = self.weights.copy()
        weights[:, :columns] = faults.mismatched(weights[:, :columns], rng)
        if self.is_hidden:
            weights[:, :columns] *= faults.neuron_gains(columns, rng)
        self._copy(weights)
        if self.job.fixed and faults.flipped_bits:
            integers = self.runner.weights[:, :columns]
            integers[:] = faults.flipped(integers, self.job.fixed.profile.weight_format, rng)
            self.sweep.weights[:] = self.runner.weights * self._steps
