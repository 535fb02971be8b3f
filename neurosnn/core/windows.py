"""The window that a convolution or a pooling slides over its input."""

import math
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from neurosnn.errors import NeurosnnError
from neurosnn.support import limits
from neurosnn.support.records import Record

Length = Annotated[int, Field(ge=1, le=limits.NEURONS)]
Margin = Annotated[int, Field(ge=0, le=limits.NEURONS)]
Indices = NDArray[np.int64]


class Window(Record):
    """Pairs are (y, x), and a 1-D input has a height of 1. A *site* is one channel at one place of the input.

    Sites and neurons are numbered by (channel, y, x), as PyTorch flattens them.
    """

    input_shape: tuple[Length, Length, Length]
    """(channels, height, width)."""
    size: tuple[Length, Length]
    stride: tuple[Length, Length] = (1, 1)
    dilation: tuple[Length, Length] = (1, 1)
    padding: tuple[Margin, Margin] = (0, 0)
    """On both sides."""
    far_padding: tuple[Margin, Margin] = (0, 0)
    """Further padding after the input only."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if min(self.output_plane) < 1:
            raise NeurosnnError(f"size: a window of {self.size} does not fit an input of {self.input_shape[1:]}")
        limits.require_at_most("input_shape: sites", self.sites, limits.NEURONS)
        limits.require_at_most("channels × window × positions", self.rows * self.positions, limits.WINDOW_LINKS)
        if not all(len(self._along(axis)[0]) for axis in (0, 1)):
            raise NeurosnnError(f"padding: with {self.padding}, no window ever covers the input")
        return self

    @property
    def channels(self) -> int:
        return self.input_shape[0]

    @property
    def sites(self) -> int:
        return math.prod(self.input_shape)

    @property
    def area(self) -> int:
        return math.prod(self.size)

    @property
    def rows(self) -> int:
        """Of a convolution's weights, which are by (channel, y, x) within the window."""
        return self.channels * self.area

    def _positions_along(self, axis: int) -> int:
        padded = self.input_shape[1 + axis] + 2 * self.padding[axis] + self.far_padding[axis]
        return (padded - self.dilation[axis] * (self.size[axis] - 1) - 1) // self.stride[axis] + 1

    @property
    def output_plane(self) -> tuple[int, int]:
        return self._positions_along(0), self._positions_along(1)

    @property
    def positions(self) -> int:
        return math.prod(self.output_plane)

    def _along(self, axis: int) -> tuple[Indices, Indices, Indices]:
        """(place in the input, place in the window, position), wherever the window covers the input."""
        position, within = np.indices((self._positions_along(axis), self.size[axis])).reshape(2, -1)
        place = position * self.stride[axis] + within * self.dilation[axis] - self.padding[axis]
        inside = (place >= 0) & (place < self.input_shape[1 + axis])
        return place[inside], within[inside], position[inside]

    def links(self) -> tuple[Indices, Indices, Indices]:
        """(site, row of a convolution's weights, position) for each site under each position, in order of site."""
        _, height, width = self.input_shape
        widths = width, self.size[1], self.output_plane[1]
        place, within, position = (
            np.add.outer(y * along_x, x).ravel()
            for y, x, along_x in zip(self._along(0), self._along(1), widths, strict=True)
        )
        order, channel = np.argsort(place, kind="stable"), np.arange(self.channels)[:, None]
        return (
            (channel * height * width + place[order]).ravel(),
            (channel * self.area + within[order]).ravel(),
            np.tile(position[order], self.channels),
        )

    def pooled_sites(self) -> tuple[Indices, Indices]:
        """(site, the site that a pooling adds it to), in order of the first."""
        site, row, position = self.links()
        return site, row // self.area * self.positions + position
