"""The spike codes, each as the tables of an encoder."""

import numpy as np
from numpy.typing import NDArray

from neurosnn import grid, limits
from neurosnn.encoders import SILENT, Encoder, PoissonEncoder, TableEncoder
from neurosnn.errors import NeurosnnError
from neurosnn.features import HIGH, LOW, Features
from neurosnn.spec import EncoderSpec

_BINS = 256
_POSITION = (np.arange(_BINS) + 0.5) / _BINS
"""The middle of each bin, on a scale of 0 to 1."""
_SERIES_CODES = ("delta", "level", "delta-level")
_MOST_SPIKES_PER_FRAME = 256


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


def _linear_rate(spec: EncoderSpec, last_step: int, dt_ms: float) -> NDArray[np.int32]:
    """Evenly spaced spikes, one period apart, the first one period into the window."""
    rate_hz = np.maximum(np.interp(_POSITION, (0, 1), spec.rate_hz), 1e-9)
    most = rate_hz.max() * (last_step + 1) * dt_ms / 1000 + 1
    limits.require_at_most("encoder rate_hz: spikes per channel", most, _MOST_SPIKES_PER_FRAME)
    steps = grid.to_steps(np.arange(1, int(most) + 1) * 1000 / rate_hz[:, None], dt_ms)
    return np.where(steps <= last_step, steps, SILENT)


def _levels(count: int) -> list[NDArray[np.int32]]:
    """One spike at the start of each frame, from the channel whose band holds the value."""
    return [np.where((_POSITION * count).astype(int) == band, 0, SILENT)[:, None] for band in range(count)]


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
        case _:
            return [] if spec.kind == "delta" else _levels(spec.fields)


def make_encoder(spec: EncoderSpec, features: Features, dt_ms: float, steps: int, seed: int) -> Encoder:
    """A series has one window of `frame_ms` for each frame. Anything else has one of `window_ms`."""
    is_series = features.kind == "series"
    if spec.kind in _SERIES_CODES and not is_series:
        raise NeurosnnError(f"encoder kind: {spec.kind!r} is for series, and the data is {features.kind}")
    if is_series:
        steps_per_frame = max(1, int(grid.to_steps(spec.frame_ms or dt_ms, dt_ms)))
    else:
        steps_per_frame = min(steps, int(grid.to_steps(spec.window_ms or 0.4 * steps * dt_ms, dt_ms)) + 1)
    if (needed := features.frames * steps_per_frame) > steps or (spec.window_ms or 0) > (steps + 0.5) * dt_ms:
        needed_ms = needed * dt_ms if is_series else spec.window_ms
        raise NeurosnnError(f"duration_ms: {steps * dt_ms:g} is less than the {needed_ms:g} that the encoder needs")
    binary = features.binary
    common = {"features": len(binary), "frames": features.frames, "steps_per_frame": steps_per_frame}
    if spec.kind == "poisson":
        return PoissonEncoder(**common, rate_hz=spec.rate_hz, seed=seed)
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
