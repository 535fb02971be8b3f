"""How much a stream's features move, and the limits within which a class was seen to move.

A network gives some class to any input. These measures tell a sensor that is still, stuck or only noisy.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from neurosnn.errors import NeurosnnError
from neurosnn.kernels import signals
from neurosnn.support.records import IntMatrix, Ints, Record

ROUGHNESS_UNIT = 32
"""A limit on roughness is in these parts of the movement of all features."""
ROUGHEST = 2 * ROUGHNESS_UNIT + 1
"""More than any signal has. White noise has √3 units, and a smooth signal far less."""
LARGEST_SHIFT = 10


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
    shift: int = Field(ge=1, le=LARGEST_SHIFT)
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
