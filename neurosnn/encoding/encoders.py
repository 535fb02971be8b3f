"""The second stage of encoding: int16 features to input spikes, by table lookup.

Every code but Poisson is the same small machine with other tables, so the exports hold one encoder.
"""

import zlib
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from neurosnn import kernels
from neurosnn.core import grid
from neurosnn.core.spec import EncoderSpec
from neurosnn.core.spikes import Spikes
from neurosnn.encoding.columns import HIGH, LOW
from neurosnn.encoding.features import Codes, Features
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits
from neurosnn.support.records import IntCube, Ints, Record

SILENT = -1


class _Encoder(Record):
    features: PositiveInt
    frames: PositiveInt = 1
    steps_per_frame: int = Field(ge=1, le=limits.STEPS)

    def _check(self, codes: Codes, steps: int) -> None:
        samples, frames, features = codes.values.shape
        longest = int(codes.lengths.max(initial=0))
        if (
            (samples, features) != (len(codes.lengths), self.features)
            or codes.lengths.min(initial=0) < 0
            or longest > frames
        ):
            raise NeurosnnError(f"features: shape {codes.values.shape}, but the encoder takes {self.features} a frame")
        if not longest * self.steps_per_frame <= steps <= limits.STEPS:
            raise NeurosnnError(f"steps: {steps}, but the encoder needs {longest * self.steps_per_frame}")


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
        if len(set(self.delta_feature.tolist())) < len(self.delta_feature):
            raise NeurosnnError("delta_feature: a feature is followed twice")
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
            codes=np.ascontiguousarray(codes.values),
            lengths=np.ascontiguousarray(codes.lengths),
            steps=steps,
            steps_per_frame=self.steps_per_frame,
            feature=self.feature,
            table=self.table,
            tables=self.tables,
            bin_shift=self.bin_shift,
            delta_feature=self.delta_feature,
            delta_size=self.delta_size,
        )
        return Spikes._unchecked(arrays, self.channels, steps, dt_ms)

    def encode_on(
        self, values: NDArray[np.int16], references: NDArray[np.int16] | None, dt_ms: float
    ) -> tuple[Spikes, NDArray[np.int16]]:
        """For the next frames of some streams: (their spikes, where the delta channels then stand)."""
        # A delta channel starts at its first frame, so one more frame in front puts it back where it was.
        values = np.concatenate([values[:, :1], values], axis=1)
        if references is not None:
            values[:, 0, self.delta_feature] = references
        steps = values.shape[1] * self.steps_per_frame
        codes = Codes(values, np.full(len(values), values.shape[1], np.int32))
        spikes = self.encode(codes, steps, dt_ms).window(self.steps_per_frame, steps)
        moves = spikes.counts()[:, len(self.feature) :]
        moved = values[:, 0, self.delta_feature] + self.delta_size * (moves[:, ::2] - moves[:, 1::2])
        return spikes, moved.astype(np.int16)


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
            rng = np.random.default_rng(
                [self.seed, zlib.crc32(codes.values[sample, : max(length, self.frames)].tobytes())]
            )
            counts = rng.poisson(expected[sample, :length]).ravel()
            frame, channel = np.divmod(np.repeat(np.arange(len(counts)), counts), self.features)
            step = frame * self.steps_per_frame + rng.integers(self.steps_per_frame, size=len(frame))
            columns.append(np.array([np.full_like(step, sample), step, channel]))
        return Spikes(*np.hstack(columns), samples=len(codes), size=self.channels, steps=steps, dt_ms=dt_ms)


Encoder = TableEncoder | PoissonEncoder


_BINS = 256
_POSITION = (np.arange(_BINS) + 0.5) / _BINS
"""The middle of each bin, on a scale of 0 to 1."""
_SERIES_CODES = ("delta", "level", "delta-level", "rate", "delta-rate")
_MOST_SPIKES_PER_FRAME = 256
# By default, at the top of a feature's range. A random count needs many more spikes to be as exact as a regular one.
_MOST_SPIKES_IN_WINDOW = {"linear-rate": 8, "poisson": 256}


def _by_response(response: NDArray[np.float64], least: float, last_step: int) -> NDArray[np.int32]:
    """One spike, at once for a response of 1 and at the end of the window for 0."""
    return np.where(response >= least, grid.to_steps((1 - response) * last_step, 1), SILENT)[:, None]


def _fields(spec: EncoderSpec, last_step: int) -> list[NDArray[np.int32]]:
    """Gaussian receptive fields. On the range scale they lie as Bohte's do, with one beyond each end."""
    count = spec.fields
    if spec.scaling == "range" and count > 2:
        centres, width = (np.arange(count) - 0.5) / (count - 2), 1 / (1.5 * (count - 2))
    else:
        centres, width = (
            (np.linspace(0, 1, count) if count > 1 else np.array([0.5])),
            1.25 / max(count - 1, 4),
        )
    responses = np.exp(-0.5 * ((_POSITION - centres[:, None]) / (spec.field_width or width)) ** 2)
    return [_by_response(response, spec.least_response, last_step) for response in responses]


def _rates_hz(spec: EncoderSpec, window_steps: int, dt_ms: float) -> tuple[float, float]:
    if spec.rate_hz is not None:
        return spec.rate_hz
    most_spikes = min(_MOST_SPIKES_IN_WINDOW[spec.kind], window_steps)
    return 0.0, 1000 * most_spikes / (window_steps * dt_ms)


def _linear_rate(spec: EncoderSpec, last_step: int, dt_ms: float) -> NDArray[np.int32]:
    """Evenly spaced spikes, one period apart, the first one period into the window."""
    rate_hz = np.maximum(np.interp(_POSITION, (0, 1), _rates_hz(spec, last_step + 1, dt_ms)), 1e-9)
    most = rate_hz.max() * (last_step + 1) * dt_ms / 1000 + 1
    limits.require_at_most("encoder rate_hz: spikes per channel", most, _MOST_SPIKES_PER_FRAME)
    steps = grid.to_steps(np.arange(1, int(most) + 1) * 1000 / rate_hz[:, None], dt_ms)
    return np.where(steps <= last_step, steps, SILENT)


def _levels(count: int) -> list[NDArray[np.int32]]:
    """One spike at the start of each frame, from the channel whose band holds the value."""
    return [np.where((_POSITION * count).astype(int) == band, 0, SILENT)[:, None] for band in range(count)]


def _rate(most: int, last_step: int) -> NDArray[np.int32]:
    """From none to `most` spikes in each frame, spread over its steps. Several may share a step."""
    counts, spike = (_POSITION * (most + 1)).astype(np.int32)[:, None], np.arange(most, dtype=np.int32)
    return np.where(spike < counts, spike * (last_step + 1) // np.maximum(counts, 1), SILENT)


def _number_tables(spec: EncoderSpec, features: Features, last_step: int, dt_ms: float) -> list[NDArray[np.int32]]:
    match spec.kind:
        case "latency":
            # Dark pixels stay silent, which is most of the saving on images. A table column always fires.
            least = spec.least_response if features.kind == "images" else 0.0
            return [_by_response(_POSITION, least, last_step)]
        case "mixed":
            rising, falling = (_by_response(response, 0.0, last_step) for response in (_POSITION, 1 - _POSITION))
            bumps = (
                _fields(spec.replace(field_width=spec.field_width or 1.2 / spec.fields), last_step)[1:-1]
                if spec.fields > 2
                else []
            )
            return [rising, *bumps, falling][: spec.fields]
        case "fields":
            return _fields(spec, last_step)
        case "linear-rate":
            return [_linear_rate(spec, last_step, dt_ms)]
        case "rate" | "delta-rate":
            return [_rate(spec.fields, last_step)]
        case "level" if features.kind == "audio":
            # A quiet band stays silent, so that silence costs nothing.
            return _levels(spec.fields + 1)[1:]
        case _:
            return [] if spec.kind == "delta" else _levels(spec.fields)


def make_encoder(spec: EncoderSpec, features: Features, dt_ms: float, steps: int, seed: int) -> Encoder:
    """A series has one window of `frame_ms` for each frame. Anything else has one of `window_ms`."""
    is_series = features.kind in ("series", "stream", "audio")
    if spec.kind in _SERIES_CODES and not is_series:
        raise NeurosnnError(f"encoder kind: {spec.kind!r} is for series, and the data is {features.kind}")
    if is_series:
        steps_per_frame = max(1, int(grid.to_steps(spec.frame_ms or dt_ms, dt_ms)))
        if spec.kind == "latency" and steps_per_frame == 1:
            raise NeurosnnError(
                'encoder kind: in frames of one step, "latency" gives the same spikes for every value; use "mixed" '
                'or "delta-level", or set a longer frame_ms and a tau_ms shorter than that'
            )
    else:
        steps_per_frame = min(steps, int(grid.to_steps(spec.window_ms or 0.4 * steps * dt_ms, dt_ms)) + 1)
    if (needed := features.frames * steps_per_frame) > steps or (spec.window_ms or 0) > (steps + 0.5) * dt_ms:
        needed_ms = needed * dt_ms if is_series else spec.window_ms
        raise NeurosnnError(f"duration_ms: {steps * dt_ms:g} is less than the {needed_ms:g} that the encoder needs")
    binary = features.binary
    common = {"features": len(binary), "frames": features.frames, "steps_per_frame": steps_per_frame}
    if spec.kind == "poisson":
        return PoissonEncoder(**common, rate_hz=_rates_hz(spec, steps_per_frame, dt_ms), seed=seed)
    tables = _number_tables(spec, features, steps_per_frame - 1, dt_ms)
    channels = [
        (feature, table)
        for feature, is_binary in enumerate(binary)
        for table in ([len(tables)] if is_binary else range(len(tables)))
    ]
    if binary.any() or not tables:
        tables.append(_levels(2)[1])
    depth = max(table.shape[1] for table in tables)
    deltas = np.flatnonzero(~binary) if spec.kind.startswith("delta") else np.zeros(0, int)
    feature, table = np.array(channels, int).reshape(-1, 2).T
    return TableEncoder(
        **common,
        feature=feature,
        table=table,
        tables=np.array([np.pad(one, ((0, 0), (0, depth - one.shape[1])), constant_values=SILENT) for one in tables]),
        delta_feature=deltas,
        delta_size=np.full(len(deltas), np.clip(round((HIGH - LOW) / spec.deltas_per_range), 1, HIGH)),
    )
