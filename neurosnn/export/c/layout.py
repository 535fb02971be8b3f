"""A model as the C holds it: its arrays in flash, its state in RAM, and the choices that shape its code."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosnn.backends.compiled import integer_engine
from neurosnn.backends.engine import IntegerEngine
from neurosnn.core.fixed import FixedLayer, TableLayer
from neurosnn.core.knots import Knots
from neurosnn.encoding.encoders import TableEncoder
from neurosnn.encoding.readouts import CorrelationReadout, TrainReadout, WindowReadout
from neurosnn.export.channels import SpikeLists
from neurosnn.export.rings import Ring, Wiring
from neurosnn.hw_models.formats import Signed
from neurosnn.hw_models.profile import LeakyProfile
from neurosnn.model.model import Model
from neurosnn.quantization import ranges

# Sums that stay in a 32-bit processor's registers while it goes through the rows.
_SUMS_IN_REGISTERS = 8
NEURONS_AT_ONCE = 8
"""A table layer's neurons are advanced this many at a time, so a layer that spikes is padded to a multiple."""
ROWS_AT_ONCE = 48
"""The longest list of due rows. Sums of that many weights of 8 bits fit half a word."""


@dataclass(frozen=True)
class Integer:
    """One of C's types of exact width."""

    bits: int
    is_signed: bool

    @classmethod
    def holding(cls, values: ArrayLike) -> "Integer":
        lowest, highest = int(np.min(values, initial=0)), int(np.max(values, initial=0))
        needed = Signed.holding(lowest, highest).bits if lowest < 0 else highest.bit_length()
        return cls(next(bits for bits in (8, 16, 32, 64) if needed <= bits), lowest < 0)

    def __str__(self) -> str:
        return f"{'' if self.is_signed else 'u'}int{self.bits}_t"


UINT32, INT32, INT64 = Integer(32, False), Integer(32, True), Integer(64, True)


@dataclass(frozen=True, eq=False)
class Array:
    """Constants, in the narrowest type that holds them."""

    values: NDArray[np.int64]
    type: Integer

    @classmethod
    def of(cls, values: ArrayLike, type: Integer | None = None) -> "Array":
        flat = np.ravel(np.asarray(values, np.int64))
        return cls(flat, type or Integer.holding(flat))

    @property
    def bytes(self) -> int:
        return len(self.values) * self.type.bits // 8

    @property
    def constant(self) -> int | None:
        """Its one value, if all are the same. The code then has that in place of the array."""
        return int(self.values[0]) if len(set(self.values.tolist())) == 1 else None


@dataclass(frozen=True)
class Packing:
    """Two neurons' weights lie in the same bits of a word's two halves, so that one addition sums both."""

    bits: int
    size: int

    @property
    def pairs_per_word(self) -> int:
        return 16 // self.bits

    @property
    def words(self) -> int:
        """In a row."""
        return -(-self.size // (2 * self.pairs_per_word))

    @property
    def excess(self) -> int:
        """What is added to each weight, so that none is negative."""
        return 1 << self.bits - 1

    @property
    def block_words(self) -> int:
        return _SUMS_IN_REGISTERS // self.pairs_per_word

    @property
    def block_size(self) -> int:
        return 2 * self.pairs_per_word * self.block_words

    def packed(self, weights: NDArray[np.int16]) -> NDArray[np.int64]:
        padded = np.pad(weights.astype(np.int64), ((0, 0), (0, 2 * self.pairs_per_word * self.words - self.size)))
        fields = padded.reshape(len(weights), self.words, self.pairs_per_word, 2) + self.excess
        return (fields << self.bits * np.arange(self.pairs_per_word)[:, None] + [0, 16]).sum(axis=(2, 3))


@dataclass(frozen=True, eq=False)
class CLayer:
    number: int
    fixed: FixedLayer
    first_neuron: int
    wiring: Wiring
    packing: Packing | None
    """None where each weight has a number of its own."""
    knots: Knots
    """On the leaky engine there is one: an arrival acts once."""
    recovery: Knots
    """Of R without its gain. It is empty where only the latest spike counts, as that is looked up by its age."""
    latest_recovery: NDArray[np.int64]
    blocked_steps: int
    """0 if a neuron may always fire again, and −1 if never."""

    @property
    def row_length(self) -> int:
        return self.packing.words if self.packing else self.fixed.size

    @property
    def weights(self) -> Array:
        rows = self.fixed.weights[self.wiring.order]
        if self.packing:
            return Array.of(self.packing.packed(rows), UINT32)
        return Array.of(rows, Integer(max(8, Integer.holding(np.append(rows, -1)).bits), True))

    @cached_property
    def arrays(self) -> dict[str, Array]:
        taps, knots, recovery = self.wiring.taps, self.knots, self.recovery
        columns: dict[str, ArrayLike] = {
            "tap_lag": [tap.lag_steps for tap in taps],
            "tap_word": [tap.word for tap in taps],
            "tap_mask": [tap.mask for tap in taps],
            "tap_row": [tap.first_row for tap in taps],
            "tap_rows": [tap.rows_per_source for tap in taps],
            "bias_lag": self.wiring.bias_lag_steps,
            "knot_age": knots.age_steps,
            "knot_slope": knots.slope_change,
            "knot_jump": knots.jump,
            "recovery_age": recovery.age_steps + 1,
            "recovery_slope": recovery.slope_change,
            "recovery_jump": recovery.jump,
            "recovery": self.latest_recovery,
        }
        return {name: Array.of(values) for name, values in columns.items()}


@dataclass(frozen=True)
class Field:
    """Of snn_state."""

    name: str
    type: str
    bytes_each: int
    count: int | None
    meaning: str


class Layout:
    def __init__(self, model: Model, input_spikes_per_step: int = 1) -> None:
        """A model without an encoder takes at least that many spikes of one input in a step."""
        self.model, self.fixed, self.readout = model, model.require_fixed(), model.readout
        self.encoder = model.encoder if isinstance(model.encoder, TableEncoder) else None
        self.filter_bank = model.filter_bank
        self.movement = model.readout.limits if isinstance(model.readout, WindowReadout) else None
        self.spike_lists = self.encoder and SpikeLists.of(self.encoder)
        self.engine: IntegerEngine = integer_engine(self.fixed, ranges.steps_to_prove(model))
        self.leaky_profile = self.fixed.profile if isinstance(self.fixed.profile, LeakyProfile) else None
        self.is_leaky = self.leaky_profile is not None
        self.adds_one_by_one = bool(self.leaky_profile and self.leaky_profile.current_order == "add-then-decay")
        self.most_spikes = ranges.spikes_per_step(model, input_spikes_per_step)
        """By level: the inputs, and then each layer."""
        self.layers = [self._layer(index) for index in range(len(self.fixed.layers))]
        self.rings = [self._ring(level) for level in range(len(self.fixed.sizes))]
        bounds = ranges.sum_bounds(self.engine, self.rings[0].most_spikes)
        self.narrows = [not bound.safe for bound in bounds]
        widths = [bound.bits_needed for bound in bounds]
        widths += [Signed.holding(0, layer.threshold).bits for layer in self.fixed.layers if layer.neuron.spiking]
        self.potential_type = INT32 if self.is_leaky or max(widths) <= 32 else INT64

    def padded_size(self, layer: FixedLayer) -> int:
        multiple = NEURONS_AT_ONCE if layer.neuron.spiking and not self.is_leaky else 1
        return -(-layer.size // multiple) * multiple

    def _layer(self, index: int) -> CLayer:
        fixed, profile, steps = self.fixed.layers[index], self.fixed.profile, self.engine.steps
        cell_bits = Ring.holding(1, self.most_spikes[index], 1).cell_bits
        nothing = np.zeros(0, np.int64)
        knots, recovery, latest, blocked_steps = Knots.of_table(np.ones(1, np.int64), 1), nothing, nothing, 0
        if isinstance(fixed, TableLayer):
            knots = Knots.of_table(fixed.taps(steps), steps - fixed.neuron.input_latency_steps)
            if fixed.neuron.spiking:
                blocked_steps = fixed.neuron.blocked_steps(self.fixed.dt_ms, steps)
                recovery = fixed.recovery(steps) // max(fixed.refractory_gain, 1)
            if fixed.neuron.on_spike == "replace" and recovery.any():
                recovery, latest = nothing, np.pad(recovery, (1, 0))
        return CLayer(
            number=index + 1,
            fixed=fixed,
            first_neuron=sum(map(self.padded_size, self.fixed.layers[:index])),
            wiring=Wiring.of(fixed, cell_bits, steps, in_order_of_arrival=self.adds_one_by_one),
            packing=None
            if self.adds_one_by_one or profile.weight_bits > 8
            else Packing(profile.weight_bits, fixed.size),
            knots=knots,
            recovery=Knots.of_table(recovery, steps - 1),
            latest_recovery=latest,
            blocked_steps=0 if blocked_steps <= 1 else -1 if blocked_steps >= steps else blocked_steps,
        )

    def _ring(self, level: int) -> Ring:
        oldest_steps = 0
        if level < len(self.layers):
            oldest_steps = self.layers[level].knots.last_age_steps + self.layers[level].wiring.longest_lag_steps
        if level:
            own = self.layers[level - 1]
            oldest_steps = max(oldest_steps, own.recovery.last_age_steps + 1, own.blocked_steps)
        # The encoder files a whole frame's spikes at once.
        coming_steps = self.encoder.steps_per_frame if self.encoder and not level else 1
        return Ring.holding(self.fixed.sizes[level], self.most_spikes[level], oldest_steps + coming_steps)

    def has_ring(self, level: int) -> bool:
        """A table layer that does not spike needs none, unless another layer reads it."""
        return level < len(self.layers) or self.is_leaky or self.layers[level - 1].fixed.neuron.spiking

    @cached_property
    def arrays(self) -> dict[str, Array]:
        """Those of the encoder and the readout."""
        columns: dict[str, Any] = {}
        if self.encoder and self.spike_lists:
            lists = self.spike_lists
            for name in ("feature", "first_channel", "first_entry", "entries_per_bin"):
                columns[f"run_{name}"] = [getattr(run, name) for run in lists.runs]
            columns |= {"delta_feature": self.encoder.delta_feature, "delta_size": self.encoder.delta_size}
            # One is added to each entry, so that the narrowest type also holds the mark for no spike.
            columns["spike_entries"] = lists.entries + 1
        if isinstance(self.readout, TrainReadout):
            columns["match"] = self.readout.match
        if isinstance(self.readout, CorrelationReadout):
            columns["overlap"] = self.readout.overlap
        if movement := self.movement:
            columns |= {
                "least_movement": movement.lowest,
                "most_movement": movement.highest,
                "roughest": movement.roughest,
            }
        if bank := self.filter_bank:
            columns |= {"coefficients": bank.coefficients, "band_offsets": bank.offsets}
        return {name: Array.of(values) for name, values in columns.items()}

    def _network_fields(self) -> list[Field]:
        registers = 3 if self.leaky_profile and self.leaky_profile.adapts else 2
        neurons = sum(map(self.padded_size, self.fixed.layers))
        fields = [Field("neurons", "snn_neuron", registers * self.potential_type.bits // 8, neurons, "layer by layer")]
        for level, ring in enumerate(self.rings):
            if self.has_ring(level):
                whose = f"layer {level}" if level else "the inputs"
                fields.append(
                    Field(f"ring{level}", "uint32_t", 4, ring.slots * ring.words, f"recent spikes of {whose}")
                )
        for layer, ring in zip(self.layers, self.rings[1:], strict=True):
            if layer.blocked_steps:
                fields.append(
                    Field(f"blocked{layer.number}", "uint32_t", 4, ring.words, "may not fire yet, a bit each")
                )
            if len(layer.latest_recovery):
                age = Integer.holding(len(layer.latest_recovery))
                meaning = "steps since each neuron's latest spike, or 0 for long ago"
                fields.append(Field(f"since{layer.number}", str(age), age.bits // 8, layer.fixed.size, meaning))
        return fields

    def _readout_fields(self) -> list[Field]:
        if self.readout is None or isinstance(self.readout, WindowReadout):
            return []
        classes, potential = len(self.readout.classes), self.potential_type
        if self.readout.needs_peaks:
            return [Field("peak", str(potential), potential.bits // 8, classes, "each output's highest potential")]
        if not isinstance(self.readout, TrainReadout):
            return [
                Field("count", "int32_t", 4, classes, "each output's spikes"),
                Field("first", "int32_t", 4, classes, "the step of its first"),
            ]
        fields = [Field("matched", "int64_t", 8, classes, "the inner product with each class's train")]
        if isinstance(self.readout, CorrelationReadout):
            fields.append(Field("self_overlap", "int64_t", 8, classes, "that of each output with itself"))
            fields.append(Field("recent", "uint8_t", 1, classes * len(self.readout.overlap), "its spikes by step"))
        return fields

    def _signal_fields(self) -> list[Field]:
        fields = []
        if self.movement:
            features = self.movement.features
            fields += [
                Field("roughness", "uint64_t", 8, None, "a leaky sum of the changes in all features' steps"),
                Field("movement", "uint32_t", 4, features, "a leaky sum of each feature's steps"),
                Field("earlier", "int16_t", 2, 2 * features, "each feature's last two values"),
            ]
        if bank := self.filter_bank:
            fields += [
                Field("sections", "int32_t", 4, 4 * bank.bands, "each band's filter"),
                Field("energy", "uint32_t", 4, bank.bands, "of each band in this frame so far"),
                Field("level", "int32_t", 4, None, "the loudness that the gain control follows"),
                Field("samples", "uint32_t", 4, None, "in this frame so far"),
                Field("last_samples", "int16_t", 2, 2, "the latest first"),
            ]
        return fields

    def _counters(self) -> list[Field]:
        if self.model.is_endless:
            return [
                Field("step", "uint32_t", 4, None, "steps done; it wraps, and only its low bits matter"),
                Field("steps_due", "uint32_t", 4, None, "that the latest frame still needs"),
            ]
        return [
            Field("step", "int32_t", 4, None, "steps done"),
            Field("steps", "int32_t", 4, None, "in this sample's run"),
        ]

    @cached_property
    def fields(self) -> list[Field]:
        """The widest first, so that none needs padding."""
        fields = [
            *self._counters(),
            Field("overflows", "uint32_t", 4, None, "times that a value did not fit its register"),
            *self._network_fields(),
            *self._readout_fields(),
            *self._signal_fields(),
        ]
        if self.encoder:
            fields.append(
                Field("frames", "int32_t", 4, None, "frames pushed" + ", up to SNN_FRAMES" * self.model.is_endless)
            )
            if deltas := len(self.encoder.delta_feature):
                fields.append(Field("reference", "int16_t", 2, deltas, "where each delta channel stands"))
        return sorted(fields, key=lambda field: -self._alignment(field))

    def _alignment(self, field: Field) -> int:
        return self.potential_type.bits // 8 if field.name == "neurons" else field.bytes_each

    @property
    def state_bytes(self) -> int:
        """sizeof(snn_state) on a 32-bit processor."""
        alignment = self._alignment(self.fields[0])
        return -(-sum(field.bytes_each * (field.count or 1) for field in self.fields) // alignment) * alignment
