"""Disturbing the training input anew in each epoch, which is most of the regularisation."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from neurosnn import kernels
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.encoding.columns import HIGH, LOW
from neurosnn.encoding.encoders import Encoder
from neurosnn.encoding.features import Codes
from neurosnn.learners.base import Job

_TURN_PER_SHIFT = 2.5


def noisy_encoding(
    encoder: Encoder, network: Network, codes: Codes, labels: NDArray[np.intp], noise: float
) -> Callable[[np.random.Generator], Spikes]:
    """Encodes the training rows, each moved along another row's offset from the mean of that row's class.

    Such noise has the correlations of the data. Independent noise would drown the directions of low variance, and
    those often carry the class.
    """
    offsets = codes.values.astype(np.float32)
    for label in np.unique(labels):
        offsets[labels == label] -= offsets[labels == label].mean(axis=0)

    def encode(rng: np.random.Generator) -> Spikes:
        values = offsets[rng.permutation(len(codes))]
        values *= noise * rng.standard_normal((len(codes), 1, 1), np.float32)
        values += codes.values
        return encoder.encode(
            Codes(values.clip(LOW, HIGH).astype(np.int16), codes.lengths), network.steps, network.dt_ms
        )

    return encode


def _warps(samples: int, plane: tuple[int, int], warp: float, rng: np.random.Generator) -> NDArray[np.int64]:
    """For each sample, an affine map of (y, x, 1) that is near the identity, in units of 2^−16."""
    linear = np.eye(2) + _TURN_PER_SHIFT * warp * rng.standard_normal((samples, 2, 2))
    centre = (np.array(plane) - 1) / 2
    # The half makes the kernel's rounding down a rounding to the nearest pixel.
    shifts = centre - (linear * centre).sum(axis=2) + warp * rng.standard_normal((samples, 2)) * plane + 0.5
    return np.rint(np.dstack([linear, shifts]) * (1 << 16)).astype(np.int64)


def disturbed(job: Job, rng: np.random.Generator) -> Spikes:
    """The job's inputs with its noise, jitter, dropout and warp."""
    inputs = job.noisy_inputs(rng) if job.noisy_inputs else job.inputs
    settings = job.settings
    if not (settings.jitter_ms or settings.dropout or settings.warp):
        return inputs
    step = inputs.step.copy()
    if settings.jitter_ms:
        moves = rng.standard_normal(inputs.total, np.float32) * min(settings.jitter_ms / inputs.dt_ms, inputs.steps)
        # Reflected at the start, so that the earliest spikes, which matter most, are not lost.
        step = np.abs(step + np.rint(moves).astype(np.int32))
    if settings.dropout:
        step[rng.random(inputs.total, np.float32) < settings.dropout] = -1
    if not (settings.warp and job.input_plane):
        return inputs.moved(step)
    neuron, (height, width) = inputs.neuron.copy(), job.input_plane
    maps = _warps(len(inputs), job.input_plane, settings.warp, rng)
    kernels.active().warp_spikes(
        offsets=inputs.offsets, step=step, neuron=neuron, maps=maps, height=height, width=width
    )
    return inputs.moved(step, neuron)
