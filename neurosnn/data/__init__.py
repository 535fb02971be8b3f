"""Reading users' data: tables, series, images and spikes. docs/data.md gives the rules."""

from neurosnn.data.arrays import as_samples
from neurosnn.data.dataset import Dataset, Images, Samples, Sequences
from neurosnn.data.named import NAMES
from neurosnn.data.sources import as_dataset, holds_spikes, read_data, read_samples
from neurosnn.data.spikes.events import from_events, holds_events, sensor_size_of
from neurosnn.data.spikes.reading import iter_spikes, read_spikes
from neurosnn.data.spikes.writing import is_spike_result, write_spikes
from neurosnn.data.tables.columns import unusable_columns
from neurosnn.data.text import fold

__all__ = [
    "NAMES",
    "Dataset",
    "Images",
    "Samples",
    "Sequences",
    "as_dataset",
    "as_samples",
    "fold",
    "from_events",
    "holds_events",
    "holds_spikes",
    "is_spike_result",
    "iter_spikes",
    "read_data",
    "read_samples",
    "read_spikes",
    "sensor_size_of",
    "unusable_columns",
    "write_spikes",
]
