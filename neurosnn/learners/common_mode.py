"""The directions in weight space that move all of a neuron's potentials alike.

Postsynaptic potentials are all positive, so every sample's gradient has a large part along their mean. Adam then
moves every weight the same way, and the rate must stay small. Damping that part does for a spiking layer what
centring the inputs does for an ordinary one.
"""

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.network import Layer
from neurosnn.core.spikes import Spikes

_MOMENTS = np.linspace(0.3, 1, 8)


def common_modes(layer: Layer, inputs: Spikes) -> NDArray[np.float64]:
    """Two orthonormal vectors by row: the mean potential over samples and time, and its trend in time."""
    kernel = layer.neuron.kernel_by_step(inputs.steps + 1, inputs.dt_ms)
    traces = []
    for step in (_MOMENTS * inputs.steps).astype(int):
        by_source = np.bincount(inputs.neuron, kernel[(step - inputs.step).clip(0)], inputs.size) / len(inputs)
        traces.append(np.where(layer.is_bias, kernel[(step - layer.delay_steps).clip(0)], by_source[layer.sources]))
    # Sums and not matrix products, whose bits may depend on the number of BLAS threads.
    mean, trend = (
        np.sum(share[:, None] * traces, axis=0) for share in (np.ones_like(_MOMENTS), _MOMENTS - _MOMENTS.mean())
    )
    mean /= np.sqrt(np.square(mean).sum()) + 1e-30
    length = np.sqrt(np.square(trend).sum())
    trend -= mean * (mean * trend).sum()
    return np.array([mean, trend / (np.sqrt(np.square(trend).sum()) + 1e-6 * length + 1e-30)])
