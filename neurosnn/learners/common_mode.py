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


def common_modes(layer: Layer, inputs: Spikes, outputs: Spikes) -> NDArray[np.float64]:
    """Two orthonormal vectors by row: the mean potential over samples and time, and its trend in time."""
    kernel = layer.neuron.kernel_by_step(inputs.steps + 1, inputs.dt_ms)
    links, traces = layer.source_links(inputs.size), []

    def mean_potentials(spikes: Spikes, step: int) -> NDArray[np.float64]:
        return np.bincount(spikes.neuron, kernel[(step - spikes.step).clip(0)], spikes.size) / len(spikes)

    for step in (_MOMENTS * inputs.steps).astype(int):
        own = mean_potentials(outputs, step) if layer.recurrent else np.zeros(0)
        by_sender = np.concatenate([mean_potentials(inputs, step), [0], own])
        by_row = np.bincount(links.rows, np.repeat(by_sender, np.diff(links.first)), layer.rows)
        traces.append(np.where(layer.is_bias, kernel[(step - layer.delay_steps).clip(0)], by_row))
    # Sums and not matrix products, whose bits may depend on the number of BLAS threads.
    mean, trend = (
        np.sum(share[:, None] * traces, axis=0) for share in (np.ones_like(_MOMENTS), _MOMENTS - _MOMENTS.mean())
    )
    mean /= np.sqrt(np.square(mean).sum()) + 1e-30
    length = np.sqrt(np.square(trend).sum())
    trend -= mean * (mean * trend).sum()
    return np.array([mean, trend / (np.sqrt(np.square(trend).sum()) + 1e-6 * length + 1e-30)])
