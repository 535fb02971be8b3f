"""The work that a run's spikes make for an export, by step. The figures for a device are counted from this."""

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.compiled import run_compiled
from neurosnn.backends.results import Run
from neurosnn.core.network import WiredLayer
from neurosnn.core.spikes import Spikes
from neurosnn.data import Stream
from neurosnn.encoding.encoders import TableEncoder
from neurosnn.errors import quiet
from neurosnn.model.batches import Inputs, Prepared, excerpts
from neurosnn.model.inputs import samples_for
from neurosnn.model.model import Model

_MOST_SAMPLES = 128
_LONG_RUNS, _RUNS_IN_A_LONG_ONE = 8, 20
_MOST_FRAMES = 100_000

Counts = NDArray[np.float64]
"""By (sample, step)."""


def _by_step(spikes: Spikes, each: NDArray[np.integer] | None = None) -> Counts:
    cells = spikes.sample.astype(np.int64) * spikes.steps + spikes.step
    return np.bincount(cells, each, len(spikes) * spikes.steps).reshape(len(spikes), spikes.steps).astype(np.float64)


def later(counts: Counts, steps: int) -> Counts:
    """What is moved past the end of the run is lost."""
    return np.pad(counts, ((0, 0), (min(steps, counts.shape[1]), 0)))[:, : counts.shape[1]]


def _due_rows(layer: WiredLayer, inputs: Spikes, own: Spikes) -> Counts:
    links, due = layer.source_links(inputs.size), np.zeros((len(inputs), inputs.steps))
    sender, lags = np.repeat(np.arange(len(links.first) - 1), np.diff(links.first)), layer.lag_steps[links.rows]
    for lag_steps in np.unique(lags[lags < inputs.steps]).tolist():
        rows = np.bincount(sender[lags == lag_steps], minlength=len(links.first) - 1)
        due += later(_by_step(inputs, rows[inputs.neuron]), lag_steps)
        due[:, lag_steps] += rows[inputs.size]
        if layer.recurrent:
            due += later(_by_step(own, rows[inputs.size + 1 + own.neuron]), lag_steps)
    return due


class Traffic:
    def __init__(self, model: Model, run: Run, mean_frames: float | None = None) -> None:
        """By default a sample has as many frames as the model takes."""
        self.mean_frames = mean_frames or (model.encoder.frames if model.encoder else 0)
        self.inferences = self.mean_frames if model.is_endless else 1
        """In the mean sample."""
        levels = [run.inputs, *run.layers]
        self.steps = run.inputs.steps
        self.spikes = [_by_step(spikes) for spikes in levels]
        """For the inputs and then each layer."""
        self.due_rows = [
            _due_rows(*each) for each in zip(model.require_fixed().layers, levels, run.layers, strict=False)
        ]
        """For each layer: the rows that first act in a step."""

    @classmethod
    def of(cls, model: Model, samples: Inputs) -> "Traffic":
        """Of a few of these samples, spread evenly, within the network's own length."""
        if model.is_endless:
            with quiet():
                return cls._endless(
                    model, samples_for(model, samples) if model.input_schema.kind == "stream" else samples
                )
        with quiet():
            prepared = Prepared(model, samples)
            numbers, steps = np.arange(0, len(prepared), 1 + len(prepared) // _MOST_SAMPLES), model.network.steps
            inputs = prepared.spikes(prepared.longest_steps(), numbers).window(0, steps)
        frames = prepared.frames()[numbers].clip(max=model.encoder.frames if model.encoder else 0)
        return cls(model, run_compiled(model.require_fixed(), inputs, threads=1), float(frames.mean()))

    @classmethod
    def _endless(cls, model: Model, samples: Inputs) -> "Traffic":
        """Of runs so long that their start hardly counts. Clips follow one another with no pause, which costs most."""
        features, encoder = model.features, model.encoder
        assert features is not None and isinstance(encoder, TableEncoder)
        if isinstance(samples, Stream):
            codes = features.codes(excerpts(samples, _RUNS_IN_A_LONG_ONE * features.frames, _LONG_RUNS)).values
        else:
            clips = features.codes(samples[np.arange(0, len(samples), 1 + len(samples) // _MOST_SAMPLES)])
            codes = clips.values[np.arange(clips.values.shape[1]) < clips.lengths.clip(1)[:, None]][None, :_MOST_FRAMES]
        inputs = encoder.encode_on(codes, None, model.network.dt_ms)[0]
        return cls(model, run_compiled(model.require_fixed(), inputs, threads=1), codes.shape[1])

    def mean_spikes(self, level: int) -> float:
        return float(self.spikes[level].sum(axis=1).mean())


def reaching(counts: Counts, ages_steps: NDArray[np.integer]) -> float:
    """Summed over these ages: how many reach the age before the run ends, in the mean sample."""
    so_far = np.concatenate([[0], counts.mean(axis=0).cumsum()])
    return float(so_far[(counts.shape[1] - ages_steps).clip(0)].sum())
