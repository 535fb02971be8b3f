"""One column's way from raw values to int16 codes, and fitting it on training rows."""

import string
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from neurosnn.data.text import GAP_WORDS, category_key
from neurosnn.errors import NeurosnnError, notices
from neurosnn.support import limits
from neurosnn.support.records import Floats, Ints, Record

LOW, HIGH = -32767, 32767
"""The ends of the code range, which also stand for no and yes."""


class NumberColumn(Record):
    """code = codes[i] + trunc((x − knots[i])·slope[i]) on the segment that holds x, after clipping x to the knots.

    A subtraction and then a multiplication cannot be fused, so C computes the same bits under any flags.
    """

    kind: Literal["number"] = "number"
    name: str
    fill: float
    knots: Floats
    codes: Ints
    flags_gaps: bool = False
    """A second feature says whether the value was missing."""

    @model_validator(mode="after")
    def _increasing(self) -> Self:
        with np.errstate(all="ignore"):
            sound = (
                len(self.knots) == len(self.codes) >= 2
                and (np.diff(self.knots) > 0).all()
                and np.isfinite(np.diff(self.knots) * self.slopes).all()
                and (np.diff(self.codes) >= 0).all()
                and LOW <= self.codes[0] <= self.codes[-1] <= HIGH
            )
        if not sound:
            raise NeurosnnError(f"{self.name}: its scale needs two or more rising knots with int16 codes")
        return self

    @property
    def slopes(self) -> NDArray[np.float64]:
        return np.diff(self.codes) / np.diff(self.knots)

    @property
    def binary(self) -> list[bool]:
        return [False, True] if self.flags_gaps else [False]

    def features(self, values: NDArray[np.generic]) -> Iterator[NDArray[np.integer]]:
        numbers = np.asarray(values, np.float64)
        gaps = np.isnan(numbers)
        clipped = np.clip(np.where(gaps, self.fill, numbers), self.knots[0], self.knots[-1])
        segment = np.searchsorted(self.knots[1:-1], clipped, side="right")
        yield self.codes[segment] + ((clipped - self.knots[segment]) * self.slopes[segment]).astype(np.int32)
        if self.flags_gaps:
            yield np.where(gaps, HIGH, LOW)


class TextColumn(Record):
    """One feature for each category. A gap or an unseen category sets none of them."""

    kind: Literal["text"] = "text"
    name: str
    categories: tuple[str, ...] = Field(min_length=1)

    @property
    def binary(self) -> list[bool]:
        return [True] * len(self.categories)

    def positions(self, values: NDArray[np.generic]) -> NDArray[np.intp]:
        """Each value's category, or −1. The exported C and host.py follow the same rule.

        Text that is exactly a category is that one. Otherwise a word for a gap is none, and other text is
        compared by `category_key`.
        """
        exact = {category: position for position, category in enumerate(self.categories)}
        by_key = {category_key(category): exact[category] for category in reversed(self.categories)}
        index, distinct = pd.factorize(values)
        texts = [str(value).strip(string.whitespace) for value in distinct]
        found = [exact.get(text, -1 if text in GAP_WORDS else by_key.get(category_key(text), -1)) for text in texts]
        if any(position < 0 and text not in GAP_WORDS for position, text in zip(found, texts, strict=True)):
            notices.info("%s: a category that training did not use counts as a gap", self.name)
        return np.array([*found, -1], np.intp)[index]

    def features(self, values: NDArray[np.generic]) -> Iterator[NDArray[np.integer]]:
        positions = self.positions(values)
        for position in range(len(self.categories)):
            yield np.where(positions == position, HIGH, LOW)


Column = NumberColumn | TextColumn

_SIGMAS = 3.0
_HEAVY_TAIL_KURTOSIS = 10.0
_KNOTS = 13
_LARGEST_VALUE = 1e150
_GAP_SHARE_WORTH_A_FLAG = 0.02
# Fewer samples than this are too few to learn from, whether they share a category or lie far out in a tail.
_FEWEST_SAMPLES = 3
_FEWEST_IN_A_TAIL = 5
_CATEGORIES_ALWAYS_KEPT = 64
_TAIL_KNOTS = 6
_LARGEST_TAIL_SHARE = 0.4


def linear_column(name: str, fill: float, low: float | np.floating, high: float | np.floating) -> NumberColumn:
    if not high - low > 1e-200:
        spread = max(abs(float(low)), 1.0)
        low, high = low - spread, low + spread
    return NumberColumn(name=name, fill=fill, knots=np.array([low, high]), codes=np.array([LOW, HIGH]))


def _spread(values: NDArray[np.floating]) -> tuple[np.floating, np.floating]:
    """The range of the bulk: three standard deviations each way, but no further than the data goes."""
    mean, deviation = values.mean(), values.std()
    return max(values.min(), mean - _SIGMAS * deviation), min(values.max(), mean + _SIGMAS * deviation)


def _bulk_column(name: str, seen: NDArray[np.floating], scaling: str) -> NumberColumn:
    """A scale that is fine where most of the values are."""
    if not len(seen):
        return linear_column(name, 0.0, 0.0, 0.0)
    if (largest := np.abs(seen).max()) > _LARGEST_VALUE:
        raise NeurosnnError(f"{name}: {largest:g} is more than the limit of {_LARGEST_VALUE:g}")
    median = float(np.median(seen))
    if scaling == "range" or not seen.std() > 1e-100:
        return linear_column(name, median, seen.min(), seen.max())
    if (((seen - seen.mean()) / seen.std()) ** 4).mean() < _HEAVY_TAIL_KURTOSIS:
        return linear_column(name, median, *_spread(seen))
    # asinh is linear among the bulk of the values and logarithmic in the tails, which would otherwise squeeze
    # the bulk into a few codes.
    distances = np.abs(seen - median)
    scale = np.median(distances[distances > 0])
    warped = np.arcsinh((seen - median) / scale)
    knots = median + scale * np.sinh(np.linspace(*_spread(warped), _KNOTS))
    if not (np.diff(knots) > 1e-200).all():
        return linear_column(name, median, seen.min(), seen.max())
    return NumberColumn(name=name, fill=median, knots=knots, codes=np.linspace(LOW, HIGH, _KNOTS).round())


def _tail(distances: NDArray[np.floating], width: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """(knots, the share of the code range up to each), as distances beyond an end of the bulk.

    `distances` has one for each sample. The codes follow their ranks by half and their logarithm by half, so that
    neither two clusters close together nor two far apart end up with the same code.
    """
    beyond = np.sort(distances[distances > 0])
    reach = beyond[-_FEWEST_IN_A_TAIL] / width if len(beyond) >= _FEWEST_IN_A_TAIL else 0.0
    if reach < 0.2:
        return np.zeros(0), np.zeros(0)
    ranks = np.arange(1, _TAIL_KNOTS + 1) / _TAIL_KNOTS
    knots = np.quantile(beyond[: 1 - _FEWEST_IN_A_TAIL], ranks, method="higher").astype(np.float64)
    is_new = np.diff(knots, prepend=0) > 1e-6 * width
    knots, ranks = knots[is_new], ranks[is_new]
    logarithms = np.log1p(knots / width)
    share = min(_LARGEST_TAIL_SHARE, 0.25 * np.log2(1 + reach))
    return knots, share * (ranks / ranks[-1] + logarithms / logarithms[-1]) / 2


def number_column(name: str, values: NDArray[np.floating], scaling: str) -> NumberColumn:
    """`values` is by (sample, frame). Rare large values keep codes of their own, if enough samples have them."""
    column = _bulk_column(name, values[~np.isnan(values)], scaling)
    low, high = column.knots[0], column.knots[-1]
    below, lower_shares = _tail(low - np.fmin.reduce(values, axis=1), high - low)
    above, upper_shares = _tail(np.fmax.reduce(values, axis=1) - high, high - low)
    if not len(below) + len(above):
        return column
    lower, upper = lower_shares.max(initial=0), upper_shares.max(initial=0)
    # Two long tails must still leave the bulk half of the range.
    squeeze = min(1.0, 0.5 / (lower + upper))
    bulk = np.linspace(squeeze * lower, 1 - squeeze * upper, len(column.knots))
    shares = np.concatenate([bulk[0] - squeeze * lower_shares[::-1], bulk, bulk[-1] + squeeze * upper_shares])
    knots = np.concatenate([low - below[::-1], column.knots, high + above])
    if not (np.diff(knots) > 1e-200).all():
        return column
    return column.replace(knots=knots, codes=np.rint(LOW + (HIGH - LOW) * shares).clip(LOW, HIGH))


def _text_column(name: str, cells: "pd.Series[Any]") -> TextColumn:
    written = Counter(str(value).strip(string.whitespace) for value in cells.dropna())
    keys = Counter(category_key(text) for text in written)
    is_declared = isinstance(cells.dtype, pd.CategoricalDtype)
    counts: Counter[str] = Counter()
    for text, rows in written.items():
        # Declared levels such as a and A, or NA, are told apart by their exact spelling.
        if is_declared and (keys[category_key(text)] > 1 or text in GAP_WORDS):
            counts[text] += rows
        elif text not in GAP_WORDS:
            counts[category_key(text)] += rows
    commonest = sorted(counts, key=lambda category: (-counts[category], category))
    learnable = sum(rows >= _FEWEST_SAMPLES for rows in counts.values())
    limits.require_at_most(f"{name}: categories (--ignore leaves the column out)", learnable, limits.CATEGORIES)
    kept = commonest[: max(learnable, _CATEGORIES_ALWAYS_KEPT)]
    return TextColumn(name=name, categories=tuple(sorted(kept)) or ("?",))


def table_column(name: str, cells: "pd.Series[Any]", scaling: str) -> Column:
    if not pd.api.types.is_numeric_dtype(cells):
        return _text_column(name, cells)
    values = cells.to_numpy(np.float64)
    flags_gaps = np.isnan(values).mean() >= _GAP_SHARE_WORTH_A_FLAG
    return number_column(name, values[:, None], scaling).replace(flags_gaps=bool(flags_gaps))
