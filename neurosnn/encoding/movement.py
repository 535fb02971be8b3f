"""How much a stream's features move, and the limits within which a class was seen to move.

A network gives some class to any input. These measures tell a sensor that is still, stuck or only noisy.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from neurosnn.errors import NeurosnnError
from neurosnn.kernels import signals
from neurosnn.support.records import IntMatrix, Ints, Record

ROUGHNESS_UNIT = 32
"""A limit on roughness is in these parts of the movement of all features."""
ROUGHEST = 4 * ROUGHNESS_UNIT - 1
"""Nearly twice what a signal can keep up. White noise has √3 units, and a smooth signal far less."""
_LARGEST_SHIFT = 10
# Sums over fewer frames than this leaves would be mostly chance.
_LEAST_SHIFT = 4
# A channel that may move less than this in a frame cannot be told from a stuck one.
_STILL_CODES = 4
_OUTLYING_SHARE = 0.002
_FACTORS = (2, 3, 4, 6, 8, 12, 16, 32, 64)
_ROUGHNESS_MARGINS = (1, 2, 4, 8, 16, 32, 64)
_MOST_REJECTED = 0.002
Mask = NDArray[np.bool_]


class MovementMeter:
    """Leaky sums of each feature's steps, and of the changes in those steps over all features."""

    def __init__(self, shift: int) -> None:
        self.shift = shift
        self._last: tuple[NDArray[np.int16], NDArray[np.int32], NDArray[np.int64]] | None = None

    def measure(self, codes: NDArray[np.int16]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """For codes by (stream, frame, feature): (movement in the same shape, roughness by stream and frame)."""
        streams, frames, features = codes.shape
        movement = np.zeros((streams, 1 + frames, features), np.int32)
        roughness = np.zeros((streams, 1 + frames), np.int64)
        earlier = codes[:, [0, 0]]
        if self._last is not None:
            earlier, movement[:, 0], roughness[:, 0] = self._last
        codes = np.ascontiguousarray(np.concatenate([earlier, codes], axis=1))
        signals.follow_movement(codes=codes, shift=self.shift, movement=movement, roughness=roughness)
        self._last = codes[:, -2:], movement[:, -1], roughness[:, -1]
        return movement[:, 1:], roughness[:, 1:]


class MovementLimits(Record):
    shift: int = Field(ge=1, le=_LARGEST_SHIFT)
    """The sums lose one part in 2^shift in each frame."""
    lowest: IntMatrix
    """By (class, feature)."""
    highest: IntMatrix
    roughest: Ints
    """By class."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        same_shapes = self.lowest.size and self.lowest.shape == self.highest.shape == (
            len(self.roughest),
            self.features,
        )
        if not same_shapes or min(self.lowest.min(), self.highest.min(), self.roughest.min()) < 0:
            raise NeurosnnError("lowest, highest and roughest: each class needs limits of 0 or more")
        if max(self.lowest.max(), self.highest.max()) > most_movement(self.shift) or self.roughest.max() > ROUGHEST:
            raise NeurosnnError("lowest, highest and roughest: a limit is higher than a signal can go")
        return self

    @property
    def features(self) -> int:
        return self.lowest.shape[1]

    def admit(
        self, classes: NDArray[np.intp], movement: NDArray[np.int32], roughness: NDArray[np.int64]
    ) -> NDArray[np.bool_]:
        """Whether each frame lies within the limits of the class that it was given."""
        moves_as_usual = ((self.lowest[classes] <= movement) & (movement <= self.highest[classes])).all(axis=-1)
        total = movement.sum(axis=-1, dtype=np.int64)
        return moves_as_usual & (ROUGHNESS_UNIT * roughness <= self.roughest[classes] * total)


def most_movement(shift: int) -> int:
    return 0xFFFF << shift


def _least_margin(margins: Sequence[int], rejected: NDArray[np.float64]) -> int:
    return margins[int(np.argmax(rejected <= max(_MOST_REJECTED, rejected.min())))]


def fit_movement_limits(
    codes: NDArray[np.int16],
    ends: NDArray[np.intp],
    labels: NDArray[np.intp],
    window_frames: int,
    folds: Sequence[tuple[Mask, Mask]],
) -> MovementLimits:
    """Each class's range over the windows that end there, widened until next to no validation window lies outside.

    `codes` is by (frame, feature). A fold says which windows are (for fitting, for validation).
    """
    shift = int(np.clip(round(np.log2(window_frames / 4)), _LEAST_SHIFT, _LARGEST_SHIFT))
    movement, roughness = (found[0, ends] for found in MovementMeter(shift).measure(codes[None]))
    ratios = ROUGHNESS_UNIT * roughness / np.maximum(movement.sum(axis=1), 1)

    def ranges(chosen: Mask) -> list[NDArray[np.float64]]:
        """By class: [low, high, rough]. A class that the chosen windows lack has the range of all of its own."""
        members = [labels == label for label in range(labels.max() + 1)]
        members = [own & chosen if (own & chosen).any() else own for own in members]
        shares = _OUTLYING_SHARE, 1 - _OUTLYING_SHARE
        low, high = np.stack([np.quantile(movement[own], shares, axis=0) for own in members], axis=1)
        return [low, np.ceil(high) + (1 << shift), np.ceil([np.quantile(ratios[own], shares[1]) for own in members])]

    out_of_range, too_rough = np.zeros(len(_FACTORS)), np.zeros(len(_ROUGHNESS_MARGINS))
    for fitting, held in folds:
        low, high, rough = (by_class[labels[held]] for by_class in ranges(fitting))
        moved = movement[held]
        out_of_range += [((moved < low // by) | (moved > high * by)).any(axis=1).sum() for by in _FACTORS]
        too_rough += [(ratios[held] > rough + margin).sum() for margin in _ROUGHNESS_MARGINS]
    low, high, rough = ranges(np.ones(len(ends), bool))
    factor = _least_margin(_FACTORS, out_of_range / len(ends))
    return MovementLimits(
        shift=shift,
        lowest=np.where(low // factor < _STILL_CODES << shift, 0, low // factor),
        highest=np.minimum(high * factor, most_movement(shift)),
        roughest=np.minimum(rough + _least_margin(_ROUGHNESS_MARGINS, too_rough / len(ends)), ROUGHEST),
    )
