"""A column's scale for a sensor's whole counts, in integer arithmetic that gives the emulator's codes."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from neurosnn.encoding.columns import NumberColumn

LOWEST_COUNT, HIGHEST_COUNT = 1 - 2**31, 2**31 - 1
"""The int32 below these marks a gap."""
_ONE = 1 << 32
_COUNTS_TO_TRY_ALL = 1 << 17


@dataclass(frozen=True)
class Segment:
    """For a count d above `first_count`: code + d·whole + (d·high + (d·low >> 32) + offset >> 32)."""

    first_count: int
    code: int
    whole: int = 0
    high: int = 0
    low: int = 0
    offset: int = 0

    def codes(self, counts: NDArray[np.int64]) -> NDArray[np.int64]:
        above = (counts - self.first_count).astype(np.uint64)
        fraction = above * np.uint64(self.high) + (above * np.uint64(self.low) >> 32) + np.uint64(self.offset)
        return self.code + (above * np.uint64(self.whole) + (fraction >> 32)).astype(np.int64)


def emulated_codes(column: NumberColumn, counts: NDArray[np.int64], counts_per_unit: float) -> NDArray[np.integer]:
    return next(column.features(counts / counts_per_unit))


def _first_count_from(value: float, counts_per_unit: float) -> int:
    """The least count whose value is no lower."""
    near = math.ceil(min(max(value * counts_per_unit, LOWEST_COUNT), HIGHEST_COUNT + 1))
    found = next((count for count in (near - 1, near, near + 1) if count / counts_per_unit >= value), near)
    return min(max(found, LOWEST_COUNT), HIGHEST_COUNT + 1)


def _telling_counts(segment: Segment, stop: int, slope: Fraction, codes: int) -> NDArray[np.int64]:
    """Both ways of scaling only rise. So if they agree on each side of every step of one, they agree throughout."""
    if stop - segment.first_count <= _COUNTS_TO_TRY_ALL:
        return np.arange(segment.first_count, stop)
    steps = segment.first_count + (np.arange(codes + 1) - segment.offset / _ONE) / float(slope or 1)
    near = np.add.outer(np.minimum(steps, stop).astype(np.int64), np.arange(-2, 4))
    return np.unique(np.append(near, stop).clip(segment.first_count, stop - 1))


def _segments_of_piece(column: NumberColumn, piece: int, first: int, stop: int, per_unit: float) -> list[Segment]:
    """The exact line. Where float64 rounds the other way, a new segment starts from the emulator's code."""
    unit_slope, segments = Fraction(column.slopes[piece]), []
    slope = min(unit_slope / Fraction(per_unit), Fraction(0xFFFF))
    whole, fraction = divmod(int(slope * _ONE * _ONE), _ONE * _ONE)
    while first < stop:
        code = int(emulated_codes(column, np.array([first]), per_unit)[0])
        exact = int(column.codes[piece]) + (first / Fraction(per_unit) - Fraction(column.knots[piece])) * unit_slope
        offset = min(max(math.ceil((exact - code) * _ONE), 0), _ONE - 1)
        segments.append(Segment(first, code, whole, *divmod(fraction, _ONE), offset))
        counts = _telling_counts(segments[-1], stop, slope, int(column.codes[piece + 1]) - code + 1)
        wrong = counts[segments[-1].codes(counts) != emulated_codes(column, counts, per_unit)]
        first = int(wrong[0]) if len(wrong) else stop
    return segments


def count_segments(column: NumberColumn, counts_per_unit: float) -> list[Segment]:
    """In order of count. A count has the last one that starts at or below it."""
    starts = [_first_count_from(knot, counts_per_unit) for knot in column.knots.tolist()]
    segments = [Segment(LOWEST_COUNT, int(column.codes[0]))]
    for piece in range(len(starts) - 1):
        segments += _segments_of_piece(column, piece, starts[piece], starts[piece + 1], counts_per_unit)
    if starts[-1] <= HIGHEST_COUNT:
        segments.append(Segment(starts[-1], int(emulated_codes(column, np.array(starts[-1:]), counts_per_unit)[0])))
    return segments
