"""Writing the spikes of a run."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.support import files

_SCHEMA = pa.schema({"sample": pa.int64(), "neuron": pa.int32(), "time_ms": pa.float64(), "layer": pa.int32()})
_HEADER = ",".join(_SCHEMA.names).encode()


def is_spike_result(path: str | Path) -> bool:
    try:
        with Path(path).open("rb") as stream:
            return stream.readline(len(_HEADER) + 2).rstrip(b"\r\n") == _HEADER
    except OSError:
        return False


def write_spikes(path: str | Path, batches: Iterable[Sequence[Spikes]]) -> None:
    """Each item is one batch's layers, first layer first. Sample numbers run on across batches."""
    options = pyarrow.csv.WriteOptions(include_header=False, batch_size=1 << 16)
    with files.atomic_file(Path(path), is_spike_result) as stream:
        # pyarrow would put the names in quotes.
        stream.write(_HEADER + b"\n")
        samples = depth = deepest_fired = 0
        for layers in batches:
            if len({len(layer) for layer in layers}) != 1:
                raise NeurosnnError("spikes: a batch needs one or more layers with the same samples")
            pyarrow.csv.write_csv(_rows(layers, samples), stream, options)
            samples, depth = samples + len(layers[0]), len(layers)
            deepest_fired = max([deepest_fired, *(at for at, layer in enumerate(layers, 1) if layer.total)])
        if 0 < deepest_fired < depth:
            # Otherwise a reader would take a hidden layer for the last one.
            stream.write(f"{samples - 1},,,{depth}\n".encode())


def _rows(layers: Sequence[Spikes], first: int) -> pa.Table:
    parts = [
        pa.table(
            [
                layer.sample.astype(np.int64) + first,
                layer.neuron,
                layer.time_ms,
                np.full(layer.total, at, np.int32),
            ],
            schema=_SCHEMA,
        )
        for at, layer in enumerate(layers, 1)
    ]
    silent = np.flatnonzero(np.sum([np.diff(layer.offsets) for layer in layers], axis=0) == 0) + first
    blanks = [pa.nulls(len(silent), kind) for kind in _SCHEMA.types[1:]]
    table = pa.concat_tables([*parts, pa.table([silent, *blanks], schema=_SCHEMA)])
    return table.take(np.argsort(table["sample"].to_numpy(), kind="stable"))
