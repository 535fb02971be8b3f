"""The surrogate gradient of one layer, which can make and remove spikes where the exact one only moves them."""

from dataclasses import dataclass

import numpy as np

from neurosnn import kernels
from neurosnn.backends.floating import float_values
from neurosnn.backends.runner import PreparedLayer
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.kernels.interface import SurrogateArguments, SurrogateRun
from neurosnn.learners.backward import PotentialTerms, Singles
from neurosnn.support import limits

WIDTH = 0.6
"""A potential within this many thresholds of the threshold is a near miss."""
RECOVERY_SHARE = 0.5
"""How much of the gradient through a neuron's own recovery counts."""
OWN_SHARE = 0.3
"""The same through a recurrent layer's own weights. In full it grows from step to step, and drowns the rest."""
# Dot products have sixteen partial sums at every vector width.
_MULTIPLE = 16
_LOOKS_PER_RISE, _FEWEST_LOOKS = 4, 128


@dataclass(frozen=True)
class NearMisses:
    where: Spikes
    slope: Singles
    """∂spike/∂u."""


class SurrogateSweep(PreparedLayer):
    """Threads may share a sweep, each with its own gradient arrays."""

    def __init__(self, network: Network, index: int) -> None:
        super().__init__(network, index)
        layer = network.layers[index]
        self.weights: Singles = kernels.padded(layer.weights, np.float32)
        self.values = {} if layer.neuron.is_piecewise_linear else float_values(layer, self.dt_ms)
        self.values.pop("fires_at", None)
        self.threshold = layer.each("threshold").copy()
        rise_steps = layer.neuron.rise_ms / self.dt_ms
        self.stride = max(1, int(min(rise_steps / _LOOKS_PER_RISE, self.steps / _FEWEST_LOOKS)))
        """A slow neuron in a long run changes little from step to step, so one step in this many is looked at."""
        self._plan = self.make_plan(multiple=_MULTIPLE)

    def _kernel(self, inputs: Spikes, outputs: Spikes, value_gradient: Singles | None = None) -> SurrogateRun:
        self._require_own(inputs, outputs)
        neuron = self.layer.neuron
        common: SurrogateArguments = {
            "schedule": self.schedule(inputs),
            "plan": self._plan,
            "weights": self.weights,
            "outputs": outputs.arrays,
            "threshold": self.threshold,
            "width": WIDTH,
            "on_spike": self.on_spike,
            "refractory_steps": self.refractory_steps,
            "bursts": neuron.max_spikes_per_step > 1,
            "recovery_share": RECOVERY_SHARE,
        }
        if not neuron.is_piecewise_linear:
            return self.kernels.ExponentialSurrogate(**self.values, value_gradient=value_gradient, **common)
        kernel, recovery = neuron.kernel_knots(self.dt_ms), neuron.recovery_knots(self.dt_ms)
        return self.kernels.KnotSurrogate(kernel=kernel, recovery=recovery, **common)

    def _require_own(self, inputs: Spikes, entries: Spikes, *values: Singles) -> None:
        fits = (len(entries), entries.size, entries.steps) == (len(inputs), self.size, self.steps)
        if not fits or any(len(each) != entries.total for each in values):
            raise NeurosnnError(f"gradient: {entries!r} and its values do not suit layer {self.number}")

    def near_misses(self, inputs: Spikes, outputs: Spikes) -> NearMisses:
        if not self.layer.neuron.spiking:
            return NearMisses(outputs.emptied(), np.zeros(0, np.float32))
        feedback = 0 if self.on_spike in ("reset", "clear") else RECOVERY_SHARE * self.layer.neuron.drop_in_thresholds
        arrays, slope = self._kernel(inputs, outputs).near_misses(stride=self.stride, feedback=feedback)
        return NearMisses(Spikes._unchecked(arrays, self.size, self.steps, self.dt_ms), slope)

    def run(
        self, inputs: Spikes, outputs: Spikes, misses: NearMisses, miss_gradient: Singles, terms: PotentialTerms | None,
        weight_gradient: Singles, value_gradient: Singles | None = None, input_misses: NearMisses | None = None,
    ) -> Singles:  # fmt: skip
        """Add ∂E/∂w, and by neuron ∂E/∂(bias, decay, synapse's decay) or the first alone, to the arrays given.

        `miss_gradient` is ∂E/∂spike at this layer's near misses. Returns the same for those of the layer before.
        """
        terms = terms or PotentialTerms(outputs.emptied(), miss_gradient[:0])
        self._require_own(inputs, misses.where, misses.slope, miss_gradient)
        self._require_own(inputs, terms.where, terms.gradient)
        has_values = value_gradient is None or value_gradient.shape in ((1, self.size), (3, self.size))
        has_samples = input_misses is None or len(input_misses.where) == len(inputs)
        if weight_gradient.shape != self.weights.shape or not (has_values and has_samples):
            raise NeurosnnError(f"gradient: the arrays to add to do not suit layer {self.number}")
        if value_gradient is not None and len(value_gradient) > 1:
            limits.require_at_most(
                "neurons × steps, to learn time constants", self.size * self.steps, limits.RECORDED_POTENTIALS
            )
        input_gradient = np.zeros(input_misses.where.total if input_misses else 0, np.float32)
        self._kernel(inputs, outputs, value_gradient).run(
            misses=misses.where.arrays,
            slope=misses.slope,
            miss_gradient=miss_gradient,
            terms=terms.where.arrays,
            term_gradient=terms.gradient,
            weight_gradient=weight_gradient,
            input_misses=self.schedule(input_misses.where) if input_misses else None,
            input_gradient=input_gradient,
            own_share=OWN_SHARE,
        )
        return input_gradient
