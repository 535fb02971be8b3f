"""Event-camera and cochlea recordings, as Tonic gives them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.spikes import SpikeTimes
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits


def is_events(recording: object) -> bool:
    return isinstance(recording, np.ndarray) and {"t", "x"} <= set(recording.dtype.names or ())


def _is_pair(item: object) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and is_events(item[0]) and not is_events(item[1])


def _first_item(X: Any) -> object:
    is_list = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim > 0)
    # Tonic's data sets are no lists, but are indexed as one.
    is_tonic = hasattr(X, "sensor_size") and hasattr(X, "__getitem__")
    return X[0] if (is_list or is_tonic) and len(X) else None


def holds_events(X: object) -> bool:
    return is_events(X) or is_events(_first_item(X)) or holds_labelled_events(X)


def holds_labelled_events(X: object) -> bool:
    """As Tonic gives them: pairs of events and their label."""
    return _is_pair(_first_item(X))


def _fields(events: Iterable[NDArray[Any]]) -> tuple[list[int], NDArray[Any], dict[str, NDArray[Any]]]:
    """(events per recording, their times, their coordinates by name)."""
    recordings = [events] if isinstance(events, np.ndarray) and is_events(events) else list(events)
    recordings = [item[0] if _is_pair(item) else item for item in recordings]
    if not recordings or not all(is_events(recording) and recording.ndim == 1 for recording in recordings):
        raise NeurosnnError("events: a list of structured arrays with the fields t and x is needed")

    def field(name: str) -> NDArray[Any]:
        return np.concatenate(
            [one[name] if name in (one.dtype.names or ()) else np.zeros(len(one), int) for one in recordings]
        )

    # Some cameras write the polarities as -1 and 1.
    polarity = field("p").astype(np.int64)
    axes = {"x": field("x"), "y": field("y"), "p": np.where(polarity == -1, 0, polarity)}
    for name, values in axes.items():
        if not (np.isfinite(values) & (values >= 0) & (values % 1 == 0)).all():
            raise NeurosnnError(f"events: {name} must hold whole numbers of 0 or more")
    return [len(recording) for recording in recordings], field("t"), axes


def _extent(axes: dict[str, NDArray[Any]]) -> list[int]:
    return [int(values.max(initial=0)) + 1 for values in axes.values()]


def sensor_size_of(events: Iterable[NDArray[Any]]) -> tuple[int, ...]:
    """The smallest (width, height, polarities) that holds these events."""
    return tuple(_extent(_fields(events)[2]))


def from_events(events: Iterable[NDArray[Any]], sensor_size: Sequence[int] | None = None) -> SpikeTimes:
    """A sample for each array, with fields t (microseconds), x, and optionally y and p.

    The neuron is (p · height + y) · width + x, and `sensor_size` is (width, height, polarities). It may be left
    out only where x alone tells the neuron: a size guessed from each batch would renumber them.
    """
    counts, time_us, axes = _fields(events)
    needed = _extent(axes)
    size = [needed[0], 1, 1] if sensor_size is None else [*map(int, sensor_size), 1, 1][:3]
    if size[2] == 1 and len(np.unique(axes["p"])) == 1:
        # Tonic's audio sets have one polarity and call it 1.
        axes["p"], needed[2] = np.zeros_like(axes["p"]), 1
    for name, need, have in zip(axes, needed, size, strict=True):
        if need > have and sensor_size is None:
            raise NeurosnnError(
                f"events: they use {name}, so give from_events the sensor_size (width, height, polarities)"
            )
        if need > have:
            raise NeurosnnError(f"events: {name} reaches {need - 1}, outside sensor_size {tuple(size)}")
    limits.require_at_most("events: neurons", math.prod(size), limits.NEURONS)
    x, y, p = (values.astype(np.int64) for values in axes.values())
    sample = np.repeat(np.arange(len(counts)), counts)
    return SpikeTimes(sample, (p * size[1] + y) * size[0] + x, time_us / 1000, len(counts))
