"""Specs: a network, and optionally how to encode, read out and train it. docs/formats.md lists the keys."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from neurosnn.core import grid
from neurosnn.core.faults import Faults
from neurosnn.core.network import BIAS, Layer, Network, NeuronValue
from neurosnn.core.neuron import KERNEL_KEYS, STEPWISE, Milliseconds, Neuron, NeuronKeys
from neurosnn.core.windows import Window
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits
from neurosnn.support.records import FloatMatrix, Floats, Record, frozen_array, parse, read_toml

Count = Annotated[int, Field(ge=1, le=limits.NEURONS)]
Times = Annotated[
    tuple[NonNegativeFloat, ...],
    BeforeValidator(lambda value: np.atleast_1d(np.asarray(value, object)).tolist()),
]
ReadoutKind = Literal["peak", "first-spike", "count", "template", "correlation"]
EncoderKind = Literal[
    "mixed", "fields", "latency", "linear-rate", "poisson", "delta", "level", "delta-level", "rate", "delta-rate"
]


Lengths = Annotated[
    tuple[int, ...], Field(min_length=1, max_length=2), BeforeValidator(lambda value: np.ravel(value).tolist())
]
Shape = tuple[int, ...]
"""(channels, length) or (channels, height, width)."""


class WindowSpec(Record):
    """Each key is one number, or (y, x)."""

    size: Lengths
    stride: Lengths | None = None
    padding: Lengths = (0,)
    dilation: Lengths = (1,)

    def over(self, shape: Shape, usual_stride: tuple[int, ...]) -> Window:
        if len(shape) == 1:
            raise NeurosnnError(
                "a window needs an input with a shape: the spec's input_shape, or a convolution before it"
            )
        keys = {"size": self.size, "stride": self.stride or usual_stride, "dilation": self.dilation}
        if len(shape) == 3:
            pairs = {name: (2 * values)[:2] for name, values in (keys | {"padding": self.padding}).items()}
            return Window(input_shape=shape, **pairs)
        if max(map(len, (*keys.values(), self.padding))) > 1:
            raise NeurosnnError(f"size: an input of shape {shape} has one axis, so each key takes one number")
        pairs = {name: (1, *values) for name, values in keys.items()}
        return Window(input_shape=(shape[0], 1, shape[1]), padding=(0, *self.padding), **pairs)


class ConvolutionSpec(WindowSpec):
    channels: Count


class LayerSpec(NeuronKeys):
    size: Count | None = None
    weights: FloatMatrix | None = None
    """(pre × terminals, post), source by source, then a row for each bias spike, and then the own rows."""
    recurrent: bool = False
    pooling: WindowSpec | None = None
    convolution: ConvolutionSpec | None = None
    by_neuron: dict[NeuronValue, Floats] = Field(default_factory=dict)
    """The keys that were given as lists."""
    delays_ms: Times = (0.0,)
    """One axonal delay for all sources, or one for each."""
    terminals_ms: Times = (0.0,)
    bias_ms: Times = ()
    signs: tuple[Literal[-1, 0, 1], ...] | None = None

    @model_validator(mode="before")
    @classmethod
    def _flatten(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        if isinstance(keys.get("neuron"), dict):
            keys = keys["neuron"] | {key: value for key, value in keys.items() if key != "neuron"}
        if isinstance(keys.get("pooling"), int | list):
            keys = keys | {"pooling": {"size": keys["pooling"]}}
        for name in get_args(NeuronValue):
            if isinstance(keys.get(name), list | tuple | np.ndarray):
                try:
                    values = frozen_array(keys[name], np.float64).ravel()
                except ValueError as error:
                    raise NeurosnnError(f"{name}: {error}") from None
                if not len(values):
                    raise NeurosnnError(f"{name}: the list is empty")
                keys = keys | {name: float(np.median(values)), "by_neuron": keys.get("by_neuron", {}) | {name: values}}
        return keys


class EncoderSpec(Record):
    kind: EncoderKind = "mixed"
    scaling: Literal["standard", "range"] = "standard"
    window_ms: Milliseconds | None = None
    fields: int = Field(6, ge=1, le=256)
    field_width: PositiveFloat | None = None
    least_response: float = Field(0.1, ge=0, lt=1)
    rate_hz: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    """At the two ends of a feature's range. By default, what fills the window with enough spikes to tell them."""
    frame_ms: Milliseconds | None = None
    deltas_per_range: PositiveFloat = 16.0


class ReadoutSpec(Record):
    kind: ReadoutKind = "peak"
    trains_ms: tuple[Times, ...] | None = None
    """The desired train of each class, for "template" and "correlation"."""
    sigma_ms: Milliseconds = 2.0
    margin: float = Field(0.05, ge=0, le=1)
    rejects: bool = True
    """For a stream or audio: whether input that is like none of the classes gets no answer."""


class TrainingSpec(Faults):
    """None leaves a setting to the learner. The faults are those that training hardens the network against."""

    gradient: Literal["exact", "surrogate"] | None = None
    learn_bias: bool | None = None
    """By default, the layers that have a constant bias learn it."""
    learn_time_constants: bool = False
    max_spikes: PositiveFloat | None = None
    """The most spikes that all layers together may fire in the mean inference."""
    epochs: int | None = Field(None, ge=1, le=1_000_000)
    batch_size: int | None = Field(None, ge=1)
    learning_rate: float | None = Field(None, gt=0, le=1000)
    weight_decay: float | None = Field(None, ge=0, le=10)
    noise: float = Field(0.0, ge=0, le=10)
    """Each epoch moves a row by this share of another row's distance from its class's mean."""
    jitter_ms: float = Field(0.0, ge=0, le=1e6)
    dropout: float = Field(0.0, ge=0, lt=1)
    warp: float = Field(0.0, ge=0, le=0.5)
    """Each epoch shifts an image or a camera's events by this share of its size, and turns and stretches it."""
    spike_penalty: float = Field(0.0, ge=0, le=1000)
    learned_delay_ms: float = Field(0.0, ge=0)
    """The longest axonal delay that training may give a source. 0 leaves delays as they are."""
    quantized_share: float = Field(0.25, ge=0, lt=1)
    class_weight: Literal["balanced"] | dict[str, Annotated[float, Field(ge=0, le=1e6)]] | None = None


def _overlay(*parts: Mapping[str, Any]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for part in parts:
        # Such a key belongs to the kernel that it came with.
        for key, kernels in KERNEL_KEYS.items():
            if part.get("kernel", kernels[0]) not in kernels:
                keys.pop(key, None)
        keys |= part
    return keys


class Spec(Record):
    """For classification every key is optional: the learner's defaults fill the rest."""

    dt_ms: Milliseconds | None = None
    duration_ms: Milliseconds | None = None
    inputs: Count | None = None
    input_shape: Annotated[tuple[Count, ...], Field(min_length=2, max_length=3)] | None = None
    """For a convolution or a pooling in the first layer. It also gives `inputs`."""
    seed: int = Field(0, ge=0)
    """For the weights of layers that give none, when the spec is run without training."""
    neuron: NeuronKeys = Field(default_factory=NeuronKeys)
    layers: tuple[LayerSpec, ...] = Field((), max_length=limits.LAYERS)
    encoder: EncoderSpec = Field(default_factory=EncoderSpec)
    readout: ReadoutSpec = Field(default_factory=ReadoutSpec)
    training: TrainingSpec = Field(default_factory=TrainingSpec)

    def over(self, defaults: "Spec") -> "Spec":
        """This spec, with `defaults` for what it leaves out. Its hidden layers all take after the first default."""
        wanted = self.layers or tuple(LayerSpec() for _ in defaults.layers)
        layers = []
        for number, layer in enumerate(wanted, 1):
            role = defaults.layers[-1 if number == len(wanted) else 0].given() if defaults.layers else {}
            if not self.layers:
                role = defaults.layers[number - 1].given()
            elif 1 < number < len(wanted):
                # Bias spikes and terminals are the first layer's, and chips take them nowhere else.
                role = {key: value for key, value in role.items() if key not in ("bias_ms", "terminals_ms")}
            # Default rows would not fit a matrix that the user brings, or one that is shared.
            if layer.weights is not None or layer.convolution:
                role = {key: value for key, value in role.items() if key in NeuronKeys.model_fields}
            layers.append(_overlay(defaults.neuron.given(), role, self.neuron.given(), layer.given()))
        sections = {
            name: {**getattr(defaults, name).given(), **getattr(self, name).given()}
            for name in ("encoder", "readout", "training")
        }
        return Spec(**{**defaults.given(), **self.given(), **sections, "neuron": {}, "layers": layers})

    def grid(self) -> tuple[float, int]:
        """(dt_ms, steps)."""
        if self.dt_ms is None or self.duration_ms is None:
            raise NeurosnnError(f"{'dt_ms' if self.dt_ms is None else 'duration_ms'}: is required")
        return self.dt_ms, grid.steps_in(self.duration_ms, self.dt_ms)

    def network(self) -> Network:
        """The network, with zeros where the spec gives no weights."""
        dt_ms, steps = self.grid()
        shape = self.input_shape or (self.inputs or 0,)
        if not (inputs := math.prod(shape)) or not self.layers:
            raise NeurosnnError(f"{'layers' if inputs else 'inputs'}: is required")
        if self.inputs not in (None, inputs):
            raise NeurosnnError(f"input_shape: {shape} makes {inputs} inputs, but there are {self.inputs}")
        layers: list[Layer] = []
        for number, layer in enumerate(self.layers, 1):
            room = limits.WEIGHTS - sum(earlier.weights.size for earlier in layers)
            try:
                layers.append(self._lower(layer, shape, dt_ms, room))
            except NeurosnnError as error:
                raise NeurosnnError(f"layers {number}: {error}") from None
            shape = _shape_after(layers[-1].convolution, layers[-1].columns, shape)
        return Network(dt_ms=dt_ms, steps=steps, inputs=inputs, layers=tuple(layers))

    @property
    def needs_general_profile(self) -> bool:
        """Whether it asks for something that no lookup table gives."""
        has_wiring = any(one.recurrent or one.pooling or one.convolution or one.by_neuron for one in self.layers)
        has_neuron = any(
            keys.kernel in STEPWISE
            or keys.on_spike.startswith("subtract")
            or keys.bias
            or keys.potential_bias
            or keys.reset_potential
            for keys in (self.neuron, *self.layers)
        )
        return has_wiring or has_neuron or bool(self.training.learn_bias) or self.training.learn_time_constants

    @property
    def gives_weights(self) -> tuple[bool, ...]:
        return tuple(layer.weights is not None for layer in self.layers)

    def _lower(self, layer: LayerSpec, shape: Shape, dt_ms: float, room: int) -> Layer:
        pooling = layer.pooling and layer.pooling.over(shape, usual_stride=layer.pooling.size)
        if pooling:
            shape = _shape_after(pooling, pooling.channels, shape)
        convolution = layer.convolution and layer.convolution.over(shape, usual_stride=(1,))
        columns = layer.convolution.channels if layer.convolution else layer.size
        if columns is None:
            if layer.weights is None:
                raise NeurosnnError("size: is required")
            columns = layer.weights.shape[1]
        size = columns * (convolution.positions if convolution else 1)
        if layer.size not in (None, size):
            raise NeurosnnError(f"size: {layer.size}, but the convolution makes {size} neurons")
        keys = _overlay(self.neuron.given(), layer.given())
        return Layer(
            neuron=Neuron(**{key: value for key, value in keys.items() if key in NeuronKeys.model_fields}),
            recurrent=layer.recurrent,
            pooling=pooling,
            convolution=convolution,
            by_neuron={
                name: np.repeat(values, size // columns) if len(values) == columns else values
                for name, values in layer.by_neuron.items()
            },
            **_rows(layer, convolution.rows if convolution else math.prod(shape), columns, dt_ms, room),
        )


def _shape_after(window: Window | None, channels: int, shape: Shape) -> Shape:
    return (channels,) if window is None else (channels, *window.output_plane[3 - len(shape) :])


def _rows(layer: LayerSpec, pre: int, columns: int, dt_ms: float, room: int) -> dict[str, Any]:
    """Terminals, bias spikes and the layer's own spikes become rows of one matrix."""
    terminals, biases, own = len(layer.terminals_ms), len(layer.bias_ms), columns * layer.recurrent
    shape = (pre * terminals + biases + own, columns)
    limits.require_at_most("weights", shape[0] * columns, room)
    if layer.weights is not None and layer.weights.shape != shape:
        rows = "pre × terminals" if terminals > 1 else "pre"
        if biases:
            rows += " + bias spikes"
        if own:
            rows += " + post"
        raise NeurosnnError(f"weights: shape {layer.weights.shape}, but ({rows}, post) is {shape}")
    for name, values in (("delays_ms", layer.delays_ms), ("signs", layer.signs or (0,))):
        if len(values) not in (1, pre):
            raise NeurosnnError(f"{name}: {len(values)} values, but 1 or one for each of {pre} sources is needed")
    delays_ms = np.broadcast_to(layer.delays_ms, pre)[:, None] + np.array(layer.terminals_ms)
    return {
        "weights": np.zeros(shape) if layer.weights is None else layer.weights,
        "sources": np.concatenate([np.repeat(np.arange(pre), terminals), np.full(biases, BIAS), np.arange(own)]),
        "delay_steps": np.pad(grid.to_steps(np.append(delays_ms, layer.bias_ms), dt_ms), (0, own)),
        "signs": np.pad(np.repeat(np.broadcast_to(layer.signs or 0, pre), terminals), (0, biases + own)),
    }


def _read_weights(path: Path) -> NDArray[Any]:
    try:
        # Mapping the file checks its stated shape against its length before any memory is taken.
        weights = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise NeurosnnError(f"{path}: {error.strerror}") from None
    except Exception as error:  # NumPy parses the header as Python source, and lets any error of that through.
        raise NeurosnnError(f"{path}: not a .npy file of numbers: {error}") from None
    limits.require_at_most(f"{path}: weights", weights.size, limits.WEIGHTS)
    return weights


def read_spec(path: str | Path) -> Spec:
    path = Path(path)
    keys = read_toml(path)
    for layer in keys["layers"] if isinstance(keys.get("layers"), list) else ():
        if isinstance(layer, dict) and isinstance(layer.get("weights"), str):
            layer["weights"] = _read_weights(path.parent / layer["weights"])
    return parse(Spec, keys, path)


def as_spec(spec: Spec | Mapping[str, Any] | str | Path | None) -> Spec:
    if isinstance(spec, Mapping):
        return parse(Spec, spec, "spec")
    return spec if isinstance(spec, Spec) else Spec() if spec is None else read_spec(spec)
