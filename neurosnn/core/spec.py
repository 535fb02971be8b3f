"""Specs: a network, and optionally how to encode, read out and train it. docs/formats.md lists the keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from neurosnn.core import grid
from neurosnn.core.network import BIAS, Layer, Network
from neurosnn.core.neuron import KERNEL_KEYS, Milliseconds, Neuron, NeuronKeys
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits
from neurosnn.support.records import FloatMatrix, Record, parse, read_toml

Count = Annotated[int, Field(ge=1, le=limits.NEURONS)]
Times = Annotated[
    tuple[NonNegativeFloat, ...],
    BeforeValidator(lambda value: np.atleast_1d(np.asarray(value, object)).tolist()),
]
ReadoutKind = Literal["peak", "first-spike", "count", "template", "correlation"]
EncoderKind = Literal[
    "mixed", "fields", "latency", "linear-rate", "poisson", "delta", "level", "delta-level", "rate", "delta-rate"
]


class LayerSpec(NeuronKeys):
    size: Count | None = None
    weights: FloatMatrix | None = None
    """(pre × terminals, post), source by source, then one row for each bias spike."""
    delays_ms: Times = (0.0,)
    """One axonal delay for all sources, or one for each."""
    terminals_ms: Times = (0.0,)
    bias_ms: Times = ()
    signs: tuple[Literal[-1, 0, 1], ...] | None = None

    @model_validator(mode="before")
    @classmethod
    def _flatten(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and isinstance(keys.get("neuron"), dict):
            return keys["neuron"] | {key: value for key, value in keys.items() if key != "neuron"}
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


class TrainingSpec(Record):
    """None leaves a setting to the learner."""

    epochs: int | None = Field(None, ge=1, le=1_000_000)
    batch_size: int | None = Field(None, ge=1)
    learning_rate: float | None = Field(None, gt=0, le=1000)
    weight_decay: float | None = Field(None, ge=0, le=10)
    noise: float = Field(0.0, ge=0, le=10)
    """Each epoch moves a row by this share of another row's distance from its class's mean."""
    jitter_ms: float = Field(0.0, ge=0, le=1e6)
    dropout: float = Field(0.0, ge=0, lt=1)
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
    seed: int = Field(0, ge=0)
    """For the weights of layers that give none, when the spec is run without training."""
    neuron: NeuronKeys = Field(default_factory=NeuronKeys)
    layers: tuple[LayerSpec, ...] = Field((), max_length=limits.LAYERS)
    encoder: EncoderSpec = Field(default_factory=EncoderSpec)
    readout: ReadoutSpec = Field(default_factory=ReadoutSpec)
    training: TrainingSpec = Field(default_factory=TrainingSpec)

    def over(self, defaults: "Spec") -> "Spec":
        """This spec, with `defaults` for what it leaves out. Hidden layers all take after the first default one."""
        wanted = self.layers or tuple(LayerSpec() for _ in defaults.layers)
        layers = []
        for number, layer in enumerate(wanted, 1):
            role = defaults.layers[-1 if number == len(wanted) else 0].given() if defaults.layers else {}
            if 1 < number < len(wanted):
                # Bias spikes and terminals are the first layer's, and chips take them nowhere else.
                role = {key: value for key, value in role.items() if key not in ("bias_ms", "terminals_ms")}
            # Default rows would not fit a matrix that the user brings.
            if layer.weights is not None:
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
        if self.inputs is None or not self.layers:
            raise NeurosnnError(f"{'inputs' if self.inputs is None else 'layers'}: is required")
        layers: list[Layer] = []
        for number, layer in enumerate(self.layers, 1):
            room = limits.WEIGHTS - sum(earlier.weights.size for earlier in layers)
            try:
                layers.append(self._lower(layer, layers[-1].size if layers else self.inputs, dt_ms, room))
            except NeurosnnError as error:
                raise NeurosnnError(f"layers {number}: {error}") from None
        return Network(dt_ms=dt_ms, steps=steps, inputs=self.inputs, layers=tuple(layers))

    @property
    def gives_weights(self) -> tuple[bool, ...]:
        return tuple(layer.weights is not None for layer in self.layers)

    def _lower(self, layer: LayerSpec, pre: int, dt_ms: float, room: int) -> Layer:
        """Terminals and bias spikes become rows of one matrix."""
        size = layer.size or (None if layer.weights is None else layer.weights.shape[1])
        if size is None:
            raise NeurosnnError("size: is required")
        terminals, biases = len(layer.terminals_ms), len(layer.bias_ms)
        shape = (pre * terminals + biases, size)
        limits.require_at_most("weights", shape[0] * size, room)
        if layer.weights is not None and layer.weights.shape != shape:
            rows = "pre × terminals" if terminals > 1 else "pre"
            if biases:
                rows += " + bias spikes"
            raise NeurosnnError(f"weights: shape {layer.weights.shape}, but ({rows}, post) is {shape}")
        for name, values in (("delays_ms", layer.delays_ms), ("signs", layer.signs or (0,))):
            if len(values) not in (1, pre):
                raise NeurosnnError(f"{name}: {len(values)} values, but 1 or one for each of {pre} sources is needed")
        delays_ms = np.broadcast_to(layer.delays_ms, pre)[:, None] + np.array(layer.terminals_ms)
        keys = _overlay(self.neuron.given(), layer.given())
        return Layer(
            neuron=Neuron(**{key: value for key, value in keys.items() if key in NeuronKeys.model_fields}),
            weights=np.zeros(shape) if layer.weights is None else layer.weights,
            sources=np.append(np.repeat(np.arange(pre), terminals), np.full(biases, BIAS)),
            delay_steps=grid.to_steps(np.append(delays_ms, layer.bias_ms), dt_ms),
            signs=np.append(np.repeat(np.broadcast_to(layer.signs or 0, pre), terminals), np.zeros(biases)),
        )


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
