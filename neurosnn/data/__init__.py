"""Reading users' data: tables, series, images and spikes. docs/data.md gives the rules."""

from neurosnn.data.arrays import as_samples
from neurosnn.data.dataset import Dataset, Images, Samples, Sequences, Sounds, Stream, kind_of
from neurosnn.data.named import NAMES
from neurosnn.data.schema import Hints, Schema
from neurosnn.data.sources import (
    Sources,
    as_dataset,
    holds_spikes,
    is_source,
    iter_spikes,
    read_data,
    read_samples,
    read_spikes,
)
from neurosnn.data.spikes.events import from_events, holds_events
from neurosnn.data.spikes.writing import is_spike_result, write_spikes
from neurosnn.data.text import fold

__all__ = [
    "NAMES",
    "Dataset",
    "Hints",
    "Images",
    "Samples",
    "Schema",
    "Sequences",
    "Sounds",
    "Sources",
    "Stream",
    "as_dataset",
    "as_samples",
    "fold",
    "from_events",
    "holds_events",
    "holds_spikes",
    "is_source",
    "is_spike_result",
    "iter_spikes",
    "kind_of",
    "read_data",
    "read_samples",
    "read_spikes",
    "write_spikes",
]
