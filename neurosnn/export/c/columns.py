"""The columns as the C scales them, from real values and from whole counts, with test vectors for the counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.data import fold
from neurosnn.data.text import GAP_WORDS
from neurosnn.encoding.columns import HIGH, LOW, Column, NumberColumn
from neurosnn.errors import NeurosnnError
from neurosnn.export.c.counts import HIGHEST_COUNT, LOWEST_COUNT, Segment, count_segments

_GAP_COUNT = LOWEST_COUNT - 1


def by_column(counts_per_unit: Sequence[float], columns: Sequence[Column]) -> list[float]:
    if len(counts_per_unit) not in (1, len(columns)):
        raise NeurosnnError(
            f"counts_per_unit: {len(counts_per_unit)} values, but 1 or one for each of {len(columns)} columns is needed"
        )
    each = np.broadcast_to(counts_per_unit, len(columns)).tolist()
    return [
        float(value) if isinstance(column, NumberColumn) else 1.0 for value, column in zip(each, columns, strict=True)
    ]


def column_tables(columns: Sequence[Column], counts_per_unit: Sequence[float]) -> dict[str, Any]:
    """Columns with equal scales, such as an image's pixels, share one."""
    scales: dict[bytes, tuple[int, NumberColumn]] = {}
    places: dict[tuple[int, float], tuple[int, int]] = {}
    segments: list[Segment] = []
    entries = []
    for column, per_unit in zip(columns, counts_per_unit, strict=True):
        entry: dict[str, Any] = {"column": column, "name": fold(column.name), "scale": None}
        if isinstance(column, NumberColumn):
            scale = scales.setdefault(column.knots.tobytes() + column.codes.tobytes(), (len(scales), column))[0]
            if (scale, per_unit) not in places:
                own = count_segments(column, per_unit)
                places[scale, per_unit] = len(segments), len(own)
                segments += own
            gap_code = int(next(column.features(np.array([np.nan])))[0])
            entry |= {"scale": scale, "segments": places[scale, per_unit], "gap_code": gap_code}
        entries.append(entry)
    return {
        "gap_words": sorted(GAP_WORDS),
        "columns": entries,
        "scales": [column for _, column in scales.values()],
        "segments": segments,
    }


def count_vectors(
    columns: Sequence[Column], counts_per_unit: Sequence[float], rows: NDArray[np.float64]
) -> tuple[NDArray[np.int64], NDArray[np.int16]]:
    """Rows of raw values as the nearest counts, and the features that the emulator makes of those."""
    counts = np.rint(rows * counts_per_unit).clip(LOWEST_COUNT, HIGHEST_COUNT)
    features: list[NDArray[np.integer]] = []
    for column, values in zip(columns, (counts / counts_per_unit).T, strict=True):
        if isinstance(column, NumberColumn):
            features += column.features(values)
        else:
            features += [np.where(values == position, HIGH, LOW) for position in range(len(column.categories))]
    return np.nan_to_num(counts, nan=_GAP_COUNT).astype(np.int64), np.transpose(features).astype(np.int16)
