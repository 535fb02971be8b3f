"""The second stage of encoding: int16 features to input spikes, by table lookup.

Every code but Poisson is the same small machine with other tables, so the exports hold one encoder.
"""

import zlib
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from neurosnn import kernels, limits
from neurosnn.errors import NeurosnnError
from neurosnn.features import HIGH, LOW, Codes
from neurosnn.records import IntCube, Ints, Record
from neurosnn.spikes import Spikes

SILENT = -1


class _Encoder(Record):
    features: PositiveInt
    frames: PositiveInt = 1
    steps_per_frame: int = Field(ge=1, le=limits.STEPS)

    def _check(self, codes: Codes, steps: int) -> None:
        shape = (len(codes.lengths), self.frames, self.features)
        if (
            codes.values.shape != shape
            or not 0 <= codes.lengths.min(initial=0) <= codes.lengths.max(initial=0) <= self.frames
        ):
            raise NeurosnnError(f"features: shape {codes.values.shape}, but the encoder takes {shape}")
        if not self.frames * self.steps_per_frame <= steps <= limits.STEPS:
            raise NeurosnnError(f"steps: {steps}, but the encoder needs {self.frames * self.steps_per_frame}")


class TableEncoder(_Encoder):
    """In each frame, table channel c fires at the steps `tables[table[c], bin]` of its feature's bin.

    After those channels come an up and a down channel for each delta feature. They track the feature from its
    first value in moves of `delta_size`, with one spike for each move and at most one move per step.
    """

    kind: Literal["table"] = "table"
    feature: Ints
    table: Ints
    tables: IntCube
    """(table, bin, spike): a step within the frame, or SILENT. The bins divide the int16 range evenly."""
    delta_feature: Ints
    delta_size: Ints

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        count, bins, _ = self.tables.shape
        ranges = {
            "feature": (0, self.features - 1),
            "delta_feature": (0, self.features - 1),
            "table": (0, count - 1),
            "tables": (SILENT, self.steps_per_frame - 1),
            "delta_size": (1, HIGH),
        }
        for name, (lowest, highest) in ranges.items():
            values = getattr(self, name)
            if values.size and not lowest <= values.min() <= values.max() <= highest:
                raise NeurosnnError(f"{name}: values must lie from {lowest} to {highest}")
        if bins.bit_count() != 1 or not 2 <= bins <= 1 << 16 or not self.tables.size:
            raise NeurosnnError(f"tables: shape {self.tables.shape} needs a power of two of bins, from 2 to 65536")
        if len(self.feature) != len(self.table) or len(self.delta_feature) != len(self.delta_size):
            raise NeurosnnError("feature and table, or delta_feature and delta_size, differ in length")
        return self

    @property
    def channels(self) -> int:
        return len(self.feature) + 2 * len(self.delta_feature)

    @property
    def bin_shift(self) -> int:
        return 17 - self.tables.shape[1].bit_length()

    def spike_limits(self) -> tuple[NDArray[np.int64], int]:
        """The most spikes of each channel in one frame, and the most of any channel in one step."""
        by_table = (self.tables >= 0).sum(axis=2).max(axis=1)
        same_step = (self.tables[..., None] == self.tables[..., None, :]).sum(axis=3) * (self.tables >= 0)
        deltas = np.full(2 * len(self.delta_feature), self.steps_per_frame)
        return np.concatenate([by_table[self.table], deltas]), max(1, int(same_step.max()))

    def encode(self, codes: Codes, steps: int, dt_ms: float) -> Spikes:
        self._check(codes, steps)
        arrays = kernels.active().encode(
            np.ascontiguousarray(codes.values), np.ascontiguousarray(codes.lengths), steps, self.steps_per_frame,
            self.feature, self.table, self.tables, self.bin_shift, self.delta_feature, self.delta_size,
        )  # fmt: skip
        return Spikes._unchecked(arrays, self.channels, steps, dt_ms)


class PoissonEncoder(_Encoder):
    """One channel for each feature, at a rate that rises with it. Not exportable: it needs random numbers."""

    kind: Literal["poisson"] = "poisson"
    rate_hz: tuple[NonNegativeFloat, NonNegativeFloat]
    seed: NonNegativeInt

    @property
    def channels(self) -> int:
        return self.features

    def encode(self, codes: Codes, steps: int, dt_ms: float) -> Spikes:
        self._check(codes, steps)
        rates_hz = np.interp(codes.values, (LOW, HIGH), self.rate_hz)
        expected = rates_hz * self.steps_per_frame * dt_ms / 1000
        limits.require_at_most("Poisson spikes", expected.sum(), limits.SPIKES_IN_MEMORY)
        columns = [np.zeros((3, 0), np.int64)]
        for sample, length in enumerate(codes.lengths):
            # Seeded by the sample's own values, so its spikes do not depend on the rest of the batch.
            rng = np.random.default_rng([self.seed, zlib.crc32(codes.values[sample].tobytes())])
            counts = rng.poisson(expected[sample, :length]).ravel()
            frame, channel = np.divmod(np.repeat(np.arange(len(counts)), counts), self.features)
            step = frame * self.steps_per_frame + rng.integers(self.steps_per_frame, size=len(frame))
            columns.append(np.array([0 * step + sample, step, channel]))
        return Spikes(*np.hstack(columns), samples=len(codes), size=self.channels, steps=steps, dt_ms=dt_ms)


Encoder = TableEncoder | PoissonEncoder
