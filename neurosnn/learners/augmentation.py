"""Disturbing the training input anew in each epoch, which is most of the regularisation."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.encoding.columns import HIGH, LOW
from neurosnn.encoding.encoders import Encoder
from neurosnn.encoding.features import Codes
from neurosnn.learners.base import Job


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


def disturbed(job: Job, rng: np.random.Generator) -> Spikes:
    """The job's inputs with its noise, jitter and dropout."""
    inputs = job.noisy_inputs(rng) if job.noisy_inputs else job.inputs
    settings = job.settings
    if not (settings.jitter_ms or settings.dropout):
        return inputs
    step = inputs.step.copy()
    if settings.jitter_ms:
        moves = rng.standard_normal(inputs.total, np.float32) * min(settings.jitter_ms / inputs.dt_ms, inputs.steps)
        # Reflected at the start, so that the earliest spikes, which matter most, are not lost.
        step = np.abs(step + np.rint(moves).astype(np.int32))
    if settings.dropout:
        step[rng.random(inputs.total, np.float32) < settings.dropout] = -1
    return inputs.moved(step)
