"""The long-term-memory gradient of one layer, by the backward sweep."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosnn import kernels
from neurosnn.backends.runner import LayerResult, PreparedLayer
from neurosnn.core.network import Network
from neurosnn.core.neuron import Neuron
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.kernels.interface import BackwardRun, SlopedRun

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class PotentialTerms:
    """∂E/∂u at chosen steps of chosen neurons: how a loss on potentials enters the sweep."""

    where: Spikes
    gradient: Singles

    @classmethod
    def at(
        cls, like: Spikes, sample: ArrayLike, step: ArrayLike, neuron: ArrayLike, gradient: ArrayLike
    ) -> "PotentialTerms":
        """On the grid and batch of `like`, from entries in any order."""
        shape = (max(len(like), 1), like.steps, like.size)
        # This also refuses any entry outside the batch.
        key = np.ravel_multi_index((np.asarray(sample), np.asarray(step), np.asarray(neuron)), shape).ravel()
        order = key.argsort(kind="stable")
        samples, steps, neurons = np.unravel_index(key[order], shape)
        arrays = (
            samples.searchsorted(np.arange(len(like) + 1)),
            steps.astype(np.int32),
            neurons.astype(np.int32),
        )
        where = Spikes._unchecked(arrays, like.size, like.steps, like.dt_ms)
        return cls(where, np.asarray(gradient, np.float32).ravel()[order])

    @classmethod
    def for_each_neuron(
        cls, like: Spikes, step: NDArray[np.integer], gradient: NDArray[np.float64]
    ) -> "PotentialTerms":
        """One term for each (sample, neuron) of `like`."""
        if not step.shape == gradient.shape == (len(like), like.size):
            raise NeurosnnError(f"terms: {step.shape} steps and {gradient.shape} values do not suit {like!r}")
        if step.size and not 0 <= step.min() <= step.max() < like.steps:
            raise NeurosnnError(f"terms: their steps must be from 0 to {like.steps - 1}")
        arrays, values = kernels.active().sort_terms(
            step=np.ascontiguousarray(step, np.int32), gradient=np.ascontiguousarray(gradient, np.float32)
        )
        return cls(Spikes._unchecked(arrays, like.size, like.steps, like.dt_ms), values)

    def joined(self, other: "PotentialTerms") -> "PotentialTerms":
        sample, step, neuron = (
            np.concatenate([getattr(self.where, name), getattr(other.where, name)])
            for name in ("sample", "step", "neuron")
        )
        return self.at(self.where, sample, step, neuron, np.concatenate([self.gradient, other.gradient]))


class ShardGradient(NamedTuple):
    """The arrays that a number of consecutive samples add to: ∂E/∂w, and if wanted ∂E/∂delay per ms by row."""

    samples: int
    weights: Singles
    delays: Singles | None = None


def _without_reset(neuron: Neuron) -> Neuron:
    """Taking the threshold off the potential, which then leaks, is a refractory kernel of the membrane's τ."""
    if neuron.on_spike != "reset":
        return neuron
    return neuron.replace(refractory_gain=1.0, tau_refractory_ms=1 / max(neuron.leak_rate, 1e-9))


class Sweep(PreparedLayer):
    """Threads may share a sweep, each with its own gradient arrays."""

    def __init__(self, network: Network, index: int, slope_floor_per_ms: float) -> None:
        """The floor on u′ is in thresholds per ms. Without one, a grazing crossing has an unbounded gradient."""
        super().__init__(network, index)
        neuron = self.layer.neuron
        if not network.layers[index].is_plain:
            raise NeurosnnError(
                f"layers {self.number}: the exact gradient takes only plain Spike Response Model layers; "
                'use gradient = "surrogate"'
            )
        if neuron.on_spike == "clear":
            raise NeurosnnError(f'layers {self.number}: on_spike: the gradient does not cover "clear"; use "reset"')
        self.weights: Singles = kernels.padded(self.layer.weights, np.float32)
        self._slope_floor = slope_floor_per_ms * neuron.threshold
        self.runs_forward = not neuron.is_piecewise_linear and neuron.max_spikes_per_step == 1
        if neuron.is_piecewise_linear:
            self._kernel = self._knot_sweep(neuron)
        else:
            neuron = _without_reset(neuron)
            self._kernel, self._forward_kernel = self._exponential_sweep(neuron), self._float32_run(neuron)

    def _float32_run(self, neuron: Neuron) -> Callable[..., SlopedRun]:
        return partial(
            self.kernels.Float32Run,
            **neuron.propagator(self.dt_ms)._asdict(),
            threshold=neuron.threshold,
            drop=neuron.drop,
            leak_rate=neuron.leak_rate,
            refractory_rate=1 / neuron.tau_refractory_ms,
            gain=neuron.gain,
            size=self.size,
            spiking=neuron.spiking,
            on_spike=self.on_spike,
            refractory_steps=self.refractory_steps,
        )

    def _exponential_sweep(self, neuron: Neuron) -> Callable[..., BackwardRun]:
        by_age = neuron.propagator(np.arange(self.steps + 2) * self.dt_ms)
        return partial(
            self.kernels.ExponentialSweep,
            decay=by_age.decay.astype(np.float32),
            synapse_decay=by_age.synapse_decay.astype(np.float32),
            coupling=by_age.coupling.astype(np.float32),
            refractory_decay=by_age.refractory_decay.astype(np.float32),
            leak_rate=neuron.leak_rate,
            synapse_rate=neuron.synapse_rate,
            refractory_rate=1 / neuron.tau_refractory_ms,
            gain=neuron.gain,
            drop=neuron.drop,
        )

    def _knot_sweep(self, neuron: Neuron) -> Callable[..., BackwardRun]:
        kernel, recovery = neuron.kernel_knots(self.dt_ms), neuron.recovery_knots(self.dt_ms)
        # A jump has no slope to learn spike times from. As a stand-in, it is spread over the rest of the kernel.
        spread = kernel.jump[:-1] / (kernel.last_age_steps - kernel.age_steps[:-1])
        derivative_change = (kernel.slope_change + np.append(spread, -spread.sum())) / self.dt_ms
        return partial(
            self.kernels.KnotSweep,
            kernel=kernel,
            derivative_change=derivative_change.astype(np.float32),
            recovery_slope=recovery.slope_change[:1].sum() / self.dt_ms,
            recovery_steps=recovery.last_age_steps,
        )

    def forward(self, inputs: Spikes, *, peaks: bool = False) -> tuple[LayerResult, Singles]:
        """The layer's result and u′ at each of its spikes, worked out in float32.

        That is faster than the float engine, but a crossing that is within rounding of a step may come a step apart.
        """
        if not self.runs_forward:
            raise NeurosnnError(f"layer {self.number}: float32 takes only exponential kernels and one spike in a step")
        kernel = self._forward_kernel(schedule=self.schedule(inputs), weights=self.weights)
        return self._run_kernel(kernel, len(inputs), potentials=False, peaks=peaks), kernel.slopes()

    def _require_shape(self, samples: int, spikes: Spikes, gradient: Singles) -> None:
        if (len(spikes), spikes.size, spikes.steps, spikes.total) != (samples, self.size, self.steps, len(gradient)):
            raise NeurosnnError(f"gradient: {len(gradient)} values for {spikes!r} do not suit layer {self.number}")

    def _require_shards(self, samples: int, shards: Sequence[ShardGradient]) -> None:
        sizes = [shard.samples for shard in shards]
        if sum(sizes) != samples or min(sizes, default=0) < 0:
            raise NeurosnnError(f"gradient: shards of {sizes} samples do not make up {samples}")
        for _, weights, delays in shards:
            if weights.shape != self.weights.shape or (delays is not None and len(delays) != self.layer.rows):
                raise NeurosnnError(f"gradient: the arrays to add to do not suit layer {self.number}")

    def run(
        self,
        inputs: Spikes,
        outputs: Spikes,
        spike_gradient: Singles | None,
        terms: PotentialTerms | None,
        shards: Sequence[ShardGradient],
        *,
        slopes: Singles | None = None,
        to_inputs: bool = True,
    ) -> Singles | None:
        """Add each sample's gradient to that of its shard. Returns ∂E/∂t per ms by input spike.

        The `slopes` that `forward` gave with `outputs` spare it working them out again.
        """
        if spike_gradient is None:
            spike_gradient = np.zeros(outputs.total, np.float32)
        if terms is None:
            terms = PotentialTerms(outputs.emptied(), spike_gradient[:0])
        self._require_shape(len(inputs), outputs, spike_gradient)
        self._require_shape(len(inputs), terms.where, terms.gradient)
        if slopes is not None:
            self._require_shape(len(inputs), outputs, slopes)
        self._require_shards(len(inputs), shards)
        input_gradient = np.empty(inputs.total, np.float32) if to_inputs else None
        self._kernel(
            schedule=self.schedule(inputs),
            weights=self.weights,
            size=self.size,
            on_spike=self.on_spike,
            refractory_steps=self.refractory_steps,
            slope_floor=self._slope_floor,
        ).run(
            outputs=outputs.arrays,
            slopes=slopes,
            spike_gradient=spike_gradient,
            terms=terms.where.arrays,
            term_gradient=terms.gradient,
            shards=list(shards),
            input_gradient=input_gradient,
        )
        return input_gradient
