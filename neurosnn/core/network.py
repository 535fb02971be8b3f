"""`Network`: the one description of a model, which engines, learners and exporters read."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, ValidationInfo, field_validator, model_validator

from neurosnn.core.neuron import Milliseconds, Neuron, Propagator
from neurosnn.core.spikes import joined_ranges
from neurosnn.core.windows import Window
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.capacity import LayerShape
from neurosnn.hw_models.formats import Signed
from neurosnn.support import limits
from neurosnn.support.records import FloatMatrix, Floats, Ints, Record

BIAS = -1
"""The source of a bias row. It fires once, at step 0, so the row's delay is the time of the bias spike."""


NeuronValue = Literal["tau_ms", "tau_synapse_ms", "threshold", "reset_potential", "bias", "potential_bias"]
"""The keys of a neuron that may differ within a layer."""


def _row_numbers(fields: dict[str, Any]) -> NDArray[np.int32]:
    return np.arange(len(fields.get("weights", ())), dtype=np.int32)


def _plain_sources(fields: dict[str, Any]) -> NDArray[np.int32]:
    sources = _row_numbers(fields)
    if fields.get("recurrent") and len(sources):
        own = sources[-fields["weights"].shape[1] :]
        own -= own[0]
    return sources


def _firsts(keys: NDArray[np.integer], count: int) -> NDArray[np.int32]:
    """Where each key's entries start once they are sorted, and then where the last ones end."""
    return np.concatenate([[0], np.bincount(keys, minlength=count).cumsum()]).astype(np.int32)


class Links(NamedTuple):
    """Sender s reaches entries `first[s]:first[s + 1]`: each is a row of weights, added at a position."""

    first: NDArray[np.int32]
    rows: NDArray[np.int32]
    positions: NDArray[np.int32]


class WiredLayer(Record):
    """Neurons and their weight matrix. Row i carries the spikes of `sources[i]`, `delay_steps[i]` later.

    By default row i is source i with no delay. Several terminals are several rows with one source.
    """

    model_config = Record.model_config | {"validate_default": True}

    neuron: Neuron = Field(default_factory=Neuron)
    weights: Any
    recurrent: bool = False
    """Whether the last rows carry the layer's own spikes, one row for each neuron. Those act a step later."""
    pooling: Window | None = None
    """Adds up the spikes under each of its positions, channel by channel. The sums are then the sources."""
    convolution: Window | None = None
    """Shares the weights among its positions. A row is then a place in the window, and a column is a channel."""
    sources: Ints = Field(default_factory=_plain_sources)
    delay_steps: Ints = Field(default_factory=lambda fields: 0 * _row_numbers(fields))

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
        if self.convolution:
            self._require_shared_rows(self.convolution)
        if self.recurrent and not (
            self.is_input.any() and np.array_equal(self.sources[self.is_own], np.arange(self.size))
        ):
            raise NeurosnnError(
                f"weights: shape {self.weights.shape}, but a recurrent layer has rows for its input and then one "
                f"for each of its own {self.size} neurons, in order"
            )
        return self

    def _require_shared_rows(self, window: Window) -> None:
        if self.recurrent:
            raise NeurosnnError("recurrent: a convolution cannot feed itself")
        if not np.array_equal(self.sources, np.arange(window.rows)) or np.ptp(self.delay_steps):
            raise NeurosnnError(
                f"weights: this convolution needs {window.rows} rows, by (channel, y, x) in its window, with one "
                "delay for all, and no terminals or bias spikes"
            )

    @property
    def rows(self) -> int:
        return self.weights.shape[0]

    @property
    def columns(self) -> int:
        return self.weights.shape[1]

    @property
    def positions(self) -> int:
        return self.convolution.positions if self.convolution else 1

    @property
    def size(self) -> int:
        """Column c at position p is neuron c·positions + p."""
        return self.columns * self.positions

    @property
    def is_bias(self) -> NDArray[np.bool_]:
        return self.sources == BIAS

    @property
    def is_own(self) -> NDArray[np.bool_]:
        return np.arange(self.rows) >= self.rows - self.columns * self.recurrent

    @property
    def is_input(self) -> NDArray[np.bool_]:
        return ~(self.is_bias | self.is_own)

    @property
    def lag_steps(self) -> NDArray[np.int32]:
        """By row: from a spike to the step in which it first acts."""
        return self.delay_steps + np.where(self.is_own, 1, self.neuron.input_latency_steps).astype(np.int32)

    @property
    def shape(self) -> LayerShape:
        return LayerShape(
            size=self.size,
            rows=self.rows,
            columns=self.columns,
            bias_rows=int(self.is_bias.sum()),
            own_rows=int(self.is_own.sum()),
            terminals=int(np.bincount(self.sources[self.is_input]).max(initial=1)),
            longest_delay_steps=int(self.delay_steps[~self.is_bias].max(initial=0)),
        )

    def require_sources(self, sources: int) -> None:
        """Refuse a layer before it of that size."""
        for name, window in (("pooling", self.pooling), ("convolution", self.convolution)):
            if window and window.sites != sources:
                raise NeurosnnError(f"{name}: its input_shape is {window.input_shape}, but {sources} neurons feed it")
            if window:
                sources = window.channels * window.positions
        highest = self.sources[self.is_input].max(initial=0)
        if self.sources.min() < BIAS or (highest >= sources and not self.convolution):
            raise NeurosnnError(
                f"weights of shape {self.weights.shape} use sources up to {highest}, but {sources} neurons feed this "
                "layer; the order is (pre, post)"
            )

    def fan_out(self, sources: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """(first, ports): source s feeds ports[first[s]:first[s + 1]], and the bias is source number `sources`.

        A port is a row, or in a convolution a site of its input.
        """
        sums = self.pooling.channels * self.pooling.positions if self.pooling else sources
        source = np.arange(sums) if self.convolution else np.where(self.is_bias, sums, self.sources)[~self.is_own]
        first, ports = _firsts(source, sums + 1), np.argsort(source, kind="stable").astype(np.int32)
        if self.pooling is None:
            return first, ports
        site, pooled = self.pooling.pooled_sites()
        site, pooled = np.append(site, sources), np.append(pooled, sums)
        counts = np.diff(first)[pooled]
        limits.require_at_most("pooling: links", int(counts.sum()), limits.WINDOW_LINKS)
        return _firsts(np.repeat(site, counts), sources + 1), ports[joined_ranges(first[pooled], counts)]

    def port_links(self) -> Links:
        if self.convolution is None:
            first = np.arange(self.rows + 1, dtype=np.int32)
            return Links(first, first[:-1], 0 * first[:-1])
        site, rows, positions = self.convolution.links()
        return Links(_firsts(site, self.convolution.sites), rows.astype(np.int32), positions.astype(np.int32))

    def source_links(self, sources: int) -> Links:
        """By source, with the bias after the last one and then the layer's own neurons."""
        first, ports = self.fan_out(sources)
        own_rows, by_port = np.flatnonzero(self.is_own), self.port_links()
        own_ends = first[-1] + 1 + np.arange(len(own_rows), dtype=np.int32)
        first, ports = np.append(first, own_ends), np.append(ports, own_rows.astype(np.int32))
        counts = np.diff(by_port.first)[ports]
        limits.require_at_most("links", int(counts.sum()), 2 * limits.WINDOW_LINKS)
        entries = joined_ranges(by_port.first[ports], counts)
        ends = np.concatenate([[0], counts.cumsum()]).astype(np.int32)
        return Links(ends[first], by_port.rows[entries], by_port.positions[entries])


class TrainedScale(Record):
    """The weight grid that training rounded to. Quantizing to the same width uses it again."""

    weight_bits: int = Field(ge=2, le=16)
    step_per_threshold: PositiveFloat
    weight_shift: int | None = None
    column_scales: Floats | None = None
    """Where the columns have grids of their own: each one's step, in units of the layer's."""

    def integers(self, weights: NDArray[np.float64], threshold: float) -> NDArray[np.float64] | None:
        """The weights in steps of this grid, or None if they do not lie on it."""
        scales = np.ones(1) if self.column_scales is None else self.column_scales
        if len(scales) not in (1, weights.shape[1]) or scales.min() <= 0:
            return None
        with np.errstate(all="ignore"):
            steps = weights / threshold / self.step_per_threshold / scales
            nearest, allowed = np.rint(steps), Signed(self.weight_bits)
            fits = (np.abs(steps - nearest) < 1e-6) & (allowed.lowest <= nearest) & (nearest <= allowed.highest)
        return nearest if fits.all() else None


class Layer(WiredLayer):
    weights: FloatMatrix
    by_neuron: dict[NeuronValue, Floats] = Field(default_factory=dict)
    """Values that take the place of the `neuron`'s own."""
    signs: Ints = Field(default_factory=lambda fields: 0 * _row_numbers(fields))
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

    @model_validator(mode="after")
    def _has_its_neurons(self) -> Self:
        for name, values in self.by_neuron.items():
            if len(values) != self.size:
                raise NeurosnnError(f"{name}: {len(values)} values for {self.size} neurons")
            if getattr(self.neuron, name) is None:
                raise NeurosnnError(f"{name}: there are values by neuron, but the layer's neuron has none")
            # The neuron's own rules refuse a value that is out of range.
            for extreme in (values.min(), values.max()):
                self.neuron.replace(**{name: extreme})
        if self.neuron.is_piecewise_linear and not self.is_plain:
            what = self.extras[0] if self.extras else 'comparison = ">"'
            raise NeurosnnError(f'kernel: {self.neuron.kernel} does not go with {what}; use "lif" or "alpha"')
        if self.positions > 1 and not self.neuron.is_stepwise and self.by_neuron.keys() & {"tau_ms", "tau_synapse_ms"}:
            raise NeurosnnError(
                'tau_ms: in a convolution, only "lif" and "if" neurons have time constants of their own'
            )
        return self

    def each(self, name: NeuronValue) -> NDArray[np.float64]:
        """By neuron."""
        usual = getattr(self.neuron, name)
        return np.broadcast_to(self.by_neuron.get(name, self.neuron.tau_ms if usual is None else usual), self.size)

    def one_step(self, dt_ms: float) -> Propagator:
        """By neuron, but for the refractory decay."""
        if self.by_neuron.keys() & {"tau_ms", "tau_synapse_ms"}:
            return self.neuron.one_step(dt_ms, self.each("tau_ms"), self.each("tau_synapse_ms"))
        *factors, refractory_decay = self.neuron.one_step(dt_ms)
        decay, synapse_decay, coupling = (np.full(self.size, factor) for factor in factors)
        return Propagator(decay, synapse_decay, coupling, refractory_decay)

    @property
    def has_bias(self) -> bool:
        """A constant one, as opposed to bias spikes."""
        return bool(self.each("bias").any() or self.each("potential_bias").any())

    @property
    def extras(self) -> list[str]:
        """In words: what it has beyond equal neurons that only spikes from the layer before drive."""
        has = {
            "recurrence": self.recurrent,
            "convolution": self.convolution is not None,
            "pooling": self.pooling is not None,
            "a constant bias": self.has_bias,
            "a reset potential": self.each("reset_potential").any(),
            "values by neuron": bool(self.by_neuron),
        }
        return [name for name, is_there in has.items() if is_there]

    @property
    def is_plain(self) -> bool:
        """Whether it is the Spike Response Model of the papers, which the fast paths and the exact gradient take."""
        neuron = self.neuron
        subtracts = neuron.on_spike in ("subtract", "subtract-late")
        return not (self.extras or neuron.is_stepwise or subtracts or neuron.comparison == ">")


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
            try:
                layer.require_sources(sources)
            except NeurosnnError as error:
                raise NeurosnnError(f"layers {number}: {error}") from None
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
