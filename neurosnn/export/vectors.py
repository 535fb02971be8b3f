"""Test vectors: a few samples and what the emulator makes of them, for an export to be checked against."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.backends.compiled import run_compiled
from neurosnn.backends.results import Run
from neurosnn.core.spikes import Spikes
from neurosnn.data import Images, Sequences
from neurosnn.encoding.columns import TextColumn
from neurosnn.encoding.confidence import Confidence
from neurosnn.encoding.encoders import TableEncoder
from neurosnn.encoding.features import Codes
from neurosnn.encoding.readouts import NO_ANSWER
from neurosnn.errors import NeurosnnError, quiet
from neurosnn.export.made_up import made_up_samples
from neurosnn.model.batches import Inputs, Prepared, opening_spikes
from neurosnn.model.inference import decisions
from neurosnn.model.inputs import samples_for
from neurosnn.model.model import Model

_USUAL_VECTORS = 16
_MOST_POTENTIALS = 8_000_000
CHECKSUM_FACTOR = 16777619


def checksum(values: NDArray[np.integer]) -> int:
    """h = h·CHECKSUM_FACTOR + value in 32 bits, from 0. The factor is odd, so any one change shows."""
    powers = np.full(values.size, CHECKSUM_FACTOR, np.uint32)
    powers[:1] = 1
    return int((powers.cumprod(dtype=np.uint32)[::-1] * values.ravel().astype(np.uint32)).sum(dtype=np.uint32))


class Vectors:
    def __init__(self, model: Model, samples: Inputs | None = None) -> None:
        network, classes = model.network, len(model.readout.classes) if model.readout else 0
        wanted = _USUAL_VECTORS if samples is not None else max(_USUAL_VECTORS, classes + 4)
        count = int(np.clip(_MOST_POTENTIALS // (network.steps * sum(network.sizes[1:])), 1, wanted))
        if samples is None:
            samples = made_up_samples(model, count)
        if not isinstance(samples, Spikes):
            samples = samples_for(model, samples)
        if not len(samples):
            raise NeurosnnError("data: it holds no samples to make test vectors of")
        chosen = np.unique(np.linspace(0, len(samples) - 1, count).astype(np.intp))
        self.model = model
        self.samples: Inputs = samples.iloc[chosen] if isinstance(samples, pd.DataFrame) else samples[chosen]
        with quiet():
            prepared = Prepared(model, self.samples)
            lengths = set(prepared.steps().tolist())
            # The vectors of an export share one length, so longer samples are whole only if all are equally long.
            is_longer = model.runs_longer and len(lengths) == 1 and min(lengths) > network.steps
            self.inputs = prepared.spikes(min(lengths)) if is_longer else opening_spikes(model, self.samples)
        self.encoder = model.encoder if isinstance(model.encoder, TableEncoder) else None
        """The encoder to export. A Poisson encoder stays behind, and the export takes spikes."""
        if self.encoder and not isinstance(self.samples, pd.DataFrame | Sequences | Images):
            raise NeurosnnError("data: this model has an encoder, so its test vectors are rows of features, not spikes")

    def __len__(self) -> int:
        return len(self.inputs)

    @cached_property
    def codes(self) -> Codes:
        """As far as the vectors' runs go."""
        features = self.model.features
        assert features is not None
        with quiet():
            codes = features.codes(self.samples)
        frames = features.frames if self.inputs.steps == self.model.network.steps else codes.values.shape[1]
        return Codes(codes.values[:, :frames], np.minimum(codes.lengths, np.int32(frames)))

    @cached_property
    def rows(self) -> NDArray[np.float64]:
        """The raw values by (sample, frame, column). A category is its position, and NaN is a gap or an unseen one."""
        features = self.model.features
        assert features is not None
        rows = np.full((*self.codes.values.shape[:2], len(features.columns)), np.nan)
        with quiet():
            for at, (column, cells) in enumerate(
                zip(features.columns, features.raw_columns(self.samples)[0], strict=True)
            ):
                if isinstance(column, TextColumn):
                    positions = column.positions(cells[:, 0])
                    rows[:, 0, at] = np.where(positions < 0, np.nan, positions)
                else:
                    rows[:, : cells.shape[1], at] = cells[:, : rows.shape[1]]
        return rows

    @cached_property
    def texts(self) -> list[list[str]]:
        """By sample and column of categories: the text as it was written."""
        names = self.model.features.text_names if self.model.features else []
        columns = [["" if pd.isna(value) else str(value) for value in self.samples[name]] for name in names]
        return [[column[sample] for column in columns] for sample in range(len(self))]

    @cached_property
    def run(self) -> Run:
        return run_compiled(self.model.require_fixed(), self.inputs, potentials=True, peaks=True)

    @cached_property
    def answers(self) -> NDArray[np.intp]:
        return decisions(self.model, self.run) if self.model.readout else np.full(len(self), NO_ANSWER)

    def answers_of(self, run: Run) -> NDArray[np.intp]:
        """For a run of these inputs on another engine."""
        return decisions(self.model, run)

    @cached_property
    def confidences(self) -> NDArray[np.int64]:
        if (readout := self.model.readout) is None:
            return np.zeros(len(self), np.int64)
        scores = readout.scores(self.run.output, self.run.peaks)
        return Confidence.of(readout, self.run.units[-1]).percent(scores, self.answers, self.inputs.steps)

    @cached_property
    def spikes(self) -> NDArray[np.int64]:
        """Rows of (sample, step, layer, neuron) in that order, which is the order a stepper makes them in."""
        rows = np.concatenate(
            [
                np.stack([spikes.sample, spikes.step, np.full(spikes.total, layer), spikes.neuron], axis=1)
                for layer, spikes in enumerate(self.run.layers, 1)
            ]
        )
        return rows[np.lexsort(rows.T[::-1])]

    @cached_property
    def potential_checksums(self) -> list[int]:
        """By sample, over every step, layer and neuron."""
        return [checksum(trace) for trace in np.concatenate(self.run.potentials or (), axis=2)]

    @cached_property
    def overflows(self) -> list[int]:
        fixed = self.model.require_fixed()
        if not self.run.overflows:
            return [0] * len(self)
        return [run_compiled(fixed, one).overflows for one in self.inputs.split(len(self))]

    @cached_property
    def input_spikes_per_step(self) -> int:
        """The most of one input in one step."""
        inputs = self.inputs
        cells = np.ravel_multi_index(
            (inputs.sample, inputs.step, inputs.neuron), (len(inputs), inputs.steps, inputs.size)
        )
        return int(np.unique_counts(cells).counts.max(initial=1))
