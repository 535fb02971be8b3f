"""A gradient for outputs that count hidden spikes, where it matters whether a spike comes and hardly when.

Under a leaking output, a later spike weighs more. The exact gradient then delays the spikes that it wants more of,
by lowering their potentials, until they are lost. Here each hidden spike is taken as an amount instead, which
grows with the potential that caused it.
"""

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.network import Layer
from neurosnn.core.spikes import Spikes
from neurosnn.learners.backward import PotentialTerms


def amount_terms(layer: Layer, weights: NDArray[np.float64], hidden: Spikes, terms: PotentialTerms) -> PotentialTerms:
    """From ∂E/∂u at one step of each of the layer's outputs, to ∂E/∂u at each hidden spike."""
    where = terms.where
    gradient, step = np.zeros((len(hidden), layer.size)), np.zeros((len(hidden), layer.size), np.int32)
    gradient[where.sample, where.neuron], step[where.sample, where.neuron] = terms.gradient, where.step
    kernel = layer.neuron.kernel_by_step(hidden.steps + 1, hidden.dt_ms)
    ages = step[hidden.sample] - hidden.step[:, None] + (1 - layer.neuron.input_latency_steps)
    effects = kernel[ages.clip(0)] * weights[hidden.neuron] * gradient[hidden.sample]
    return PotentialTerms(hidden, effects.sum(axis=1).astype(np.float32))
