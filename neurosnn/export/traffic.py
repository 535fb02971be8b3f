"""The work that a run's spikes make for an export, by step. The figures for a device are counted from this."""

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.compiled import run_compiled
from neurosnn.backends.results import Run
from neurosnn.core.network import WiredLayer
from neurosnn.core.spikes import Spikes
from neurosnn.errors import quiet
from neurosnn.model.batches import Inputs, Prepared
from neurosnn.model.model import Model

_MOST_SAMPLES = 128

Counts = NDArray[np.float64]
"""By (sample, step)."""


def _by_step(spikes: Spikes, each: NDArray[np.integer] | None = None) -> Counts:
    cells = spikes.sample.astype(np.int64) * spikes.steps + spikes.step
    return np.bincount(cells, each, len(spikes) * spikes.steps).reshape(len(spikes), spikes.steps).astype(np.float64)


def later(counts: Counts, steps: int) -> Counts:
    """What is moved past the end of the run is lost."""
    return np.pad(counts, ((0, 0), (min(steps, counts.shape[1]), 0)))[:, : counts.shape[1]]


def _due_rows(layer: WiredLayer, spikes: Spikes) -> Counts:
    lags, due = layer.delay_steps + layer.neuron.input_latency_steps, np.zeros((len(spikes), spikes.steps))
    for lag_steps in np.unique(lags[lags < spikes.steps]).tolist():
        rows = np.bincount(layer.sources[(lags == lag_steps) & ~layer.is_bias], minlength=spikes.size)
        due += later(_by_step(spikes, rows[spikes.neuron]), lag_steps)
        due[:, lag_steps] += np.count_nonzero((lags == lag_steps) & layer.is_bias)
    return due


class Traffic:
    def __init__(self, model: Model, run: Run, mean_frames: float | None = None) -> None:
        """By default a sample has as many frames as the model takes."""
        self.mean_frames = mean_frames or (model.encoder.frames if model.encoder else 0)
        levels = [run.inputs, *run.layers]
        self.steps = run.inputs.steps
        self.spikes = [_by_step(spikes) for spikes in levels]
        """For the inputs and then each layer."""
        self.due_rows = [_due_rows(*pair) for pair in zip(model.require_fixed().layers, levels, strict=False)]
        """For each layer: the rows that first act in a step."""

    @classmethod
    def of(cls, model: Model, samples: Inputs) -> "Traffic":
        """Of a few of these samples, spread evenly, within the network's own length."""
        with quiet():
            prepared = Prepared(model, samples)
            numbers, steps = np.arange(0, len(prepared), 1 + len(prepared) // _MOST_SAMPLES), model.network.steps
            inputs = prepared.spikes(prepared.longest_steps(), numbers).window(0, steps)
        frames = prepared.frames()[numbers].clip(max=model.encoder.frames if model.encoder else 0)
        return cls(model, run_compiled(model.require_fixed(), inputs, threads=1), float(frames.mean()))

    def mean_spikes(self, level: int) -> float:
        return float(self.spikes[level].sum(axis=1).mean())


def reaching(counts: Counts, ages_steps: NDArray[np.integer]) -> float:
    """Summed over these ages: how many reach the age before the run ends, in the mean sample."""
    so_far = np.concatenate([[0], counts.mean(axis=0).cumsum()])
    return float(so_far[(counts.shape[1] - ages_steps).clip(0)].sum())
