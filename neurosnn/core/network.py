"""`Network`: the one description of a model, which engines, learners and exporters read."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, ValidationInfo, field_validator, model_validator

from neurosnn.core.neuron import Milliseconds, Neuron
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.capacity import LayerShape
from neurosnn.hw_models.formats import Signed
from neurosnn.support import limits
from neurosnn.support.records import FloatMatrix, Ints, Record

BIAS = -1
"""The source of a bias row. It fires once, at step 0, so the row's delay is the time of the bias spike."""


def _per_row(fields: dict[str, Any]) -> NDArray[np.int32]:
    return np.arange(len(fields.get("weights", ())), dtype=np.int32)


class WiredLayer(Record):
    """Neurons and their weight matrix. Row i carries the spikes of `sources[i]`, `delay_steps[i]` later.

    By default row i is source i with no delay. Several terminals are several rows with one source.
    """

    model_config = Record.model_config | {"validate_default": True}

    neuron: Neuron = Field(default_factory=Neuron)
    weights: Any
    sources: Ints = Field(default_factory=_per_row)
    delay_steps: Ints = Field(default_factory=lambda fields: 0 * _per_row(fields))

    @model_validator(mode="after")
    def _wired(self) -> Self:
        if not self.weights.size:
            raise NeurosnnError(f"weights: shape {self.weights.shape} is empty")
        limits.require_at_most("size", self.size, limits.NEURONS)
        for name in ("sources", "delay_steps"):
            if len(getattr(self, name)) != self.rows:
                raise NeurosnnError(f"{name}: {len(getattr(self, name))} entries for {self.rows} rows of weights")
        if self.delay_steps.min() < 0:
            raise NeurosnnError(f"delay_steps: {self.delay_steps.min()} is negative")
        limits.require_at_most("delay_steps", int(self.delay_steps.max()), limits.STEPS)
        return self

    @property
    def rows(self) -> int:
        return self.weights.shape[0]

    @property
    def size(self) -> int:
        return self.weights.shape[1]

    @property
    def is_bias(self) -> NDArray[np.bool_]:
        return self.sources == BIAS

    @property
    def shape(self) -> LayerShape:
        return LayerShape(
            size=self.size,
            rows=self.rows,
            bias_rows=int(self.is_bias.sum()),
            terminals=int(np.bincount(self.sources[~self.is_bias]).max(initial=1)),
            longest_delay_steps=int(self.delay_steps[~self.is_bias].max(initial=0)),
        )

    def fan_out(self, sources: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """(first, rows): source s feeds rows[first[s]:first[s + 1]], and the bias is source number `sources`."""
        source = np.where(self.is_bias, sources, self.sources)
        first = np.concatenate([[0], np.bincount(source, minlength=sources + 1).cumsum()])
        return first.astype(np.int32), np.argsort(source, kind="stable").astype(np.int32)


class TrainedScale(Record):
    """The weight grid that training rounded to. Quantizing to the same width uses it again."""

    weight_bits: int = Field(ge=2, le=16)
    step_per_threshold: PositiveFloat
    weight_shift: int | None = None

    def integers(self, weights: NDArray[np.float64], threshold: float) -> NDArray[np.float64] | None:
        """The weights in steps of this grid, or None if they do not lie on it."""
        with np.errstate(all="ignore"):
            steps = weights / threshold / self.step_per_threshold
            nearest, allowed = np.rint(steps), Signed(self.weight_bits)
            fits = (np.abs(steps - nearest) < 1e-6) & (allowed.lowest <= nearest) & (nearest <= allowed.highest)
        return nearest if fits.all() else None


class Layer(WiredLayer):
    weights: FloatMatrix
    signs: Ints = Field(default_factory=lambda fields: 0 * _per_row(fields))
    """By row: 1 keeps its weights at or above zero in training, −1 at or below, 0 leaves them free."""
    trained_scale: TrainedScale | None = None
    """Kept only while the weights lie on its grid."""

    @field_validator("trained_scale")
    @classmethod
    def _still_on_grid(cls, scale: TrainedScale | None, info: ValidationInfo) -> TrainedScale | None:
        if scale is None or not {"weights", "neuron"} <= info.data.keys():
            return None
        return None if scale.integers(info.data["weights"], info.data["neuron"].threshold) is None else scale

    def replace(self, **changes: Any) -> Self:
        changed = super().replace(**changes)
        scale = changed.trained_scale
        if scale is None or "trained_scale" in changes:
            return changed
        if changed.neuron == self.neuron and np.array_equal(changed.weights, self.weights):
            return changed
        # The grid still fits, but the shift was chosen for how far the former potentials went.
        return changed.replace(trained_scale=scale.replace(weight_shift=None))

    @model_validator(mode="after")
    def _signed(self) -> Self:
        if self.signs.shape != (self.rows,) or np.abs(self.signs).max() > 1:
            raise NeurosnnError(f"signs: must be -1, 0 or 1 for each of the {self.rows} rows of weights")
        if len(wrong := np.flatnonzero((self.weights * self.signs[:, None] < 0).any(axis=1))):
            raise NeurosnnError(f"weights: row {wrong[0]} breaks its sign constraint of {self.signs[wrong[0]]}")
        if (largest := np.abs(self.weights).max()) > limits.WEIGHT_MAGNITUDE:
            raise NeurosnnError(f"weights: {largest:g} is more than the limit of {limits.WEIGHT_MAGNITUDE:g}")
        return self


class Layered(Record):
    """Layers in a chain, on one time grid."""

    dt_ms: Milliseconds
    steps: int = Field(ge=1, le=limits.STEPS)
    inputs: int = Field(ge=1, le=limits.NEURONS)
    layers: Sequence[WiredLayer]

    @model_validator(mode="after")
    def _chained(self) -> Self:
        if not 1 <= len(self.layers) <= limits.LAYERS:
            raise NeurosnnError(f"layers: {len(self.layers)} is outside 1 to {limits.LAYERS}")
        limits.require_at_most("weights", self.weight_count, limits.WEIGHTS)
        limits.require_at_most("neurons × steps", sum(self.sizes[1:]) * self.steps, limits.NEURON_STEPS)
        for number, (sources, layer) in enumerate(zip(self.sizes, self.layers, strict=False), 1):
            if layer.sources.min() < BIAS or layer.sources.max() >= sources:
                raise NeurosnnError(
                    f"layers {number}: weights of shape {layer.weights.shape} use sources up to "
                    f"{layer.sources.max()}, but {sources} neurons feed this layer; the order is (pre, post)"
                )
        return self

    @property
    def sizes(self) -> tuple[int, ...]:
        """The inputs, then each layer."""
        return (self.inputs, *(layer.size for layer in self.layers))

    @property
    def weight_count(self) -> int:
        return sum(layer.weights.size for layer in self.layers)

    @property
    def duration_ms(self) -> float:
        return round(self.steps * self.dt_ms, 9)


class Network(Layered):
    layers: tuple[Layer, ...]

    def with_weights(self, weights: Sequence[NDArray[np.float64]]) -> "Network":
        layers = zip(self.layers, weights, strict=True)
        return self.replace(layers=[layer.replace(weights=new, trained_scale=None) for layer, new in layers])
