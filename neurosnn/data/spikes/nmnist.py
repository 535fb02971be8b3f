"""N-MNIST's recordings. An event is five bytes: x, y, one bit of polarity and 23 bits of microseconds."""

import numpy as np

from neurosnn.data.dataset import Dataset
from neurosnn.data.files import guards
from neurosnn.data.files.opening import Source
from neurosnn.data.spikes.events import from_events
from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most

_SENSOR_SIZE = (34, 34, 2)
_EVENT_BYTES = 5


def read_nmnist(source: Source) -> Dataset:
    require_at_most("bytes of events", source.size, guards.EVENT_FILE_BYTES)
    with source.open() as stream:
        raw = np.frombuffer(stream.read(), np.uint8)
    if len(raw) % _EVENT_BYTES or raw.reshape(-1, _EVENT_BYTES)[:, :2].max() >= _SENSOR_SIZE[0]:
        raise NeurosnnError("is a binary file, but not one of N-MNIST's five-byte events on a sensor of 34 × 34")
    x, y, high, middle, low = raw.reshape(-1, _EVENT_BYTES).T
    time_us = (high.astype(np.int32) & 0x7F) << 16 | middle.astype(np.int32) << 8 | low
    events = np.rec.fromarrays([time_us, x, y, high >> 7], dtype=[("t", "i4"), ("x", "u1"), ("y", "u1"), ("p", "u1")])
    return Dataset(from_events([events], _SENSOR_SIZE), sensor_size=_SENSOR_SIZE)
