"""A model as the C holds it: its arrays in flash, its state in RAM, and the choices that shape its code."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosnn.backends.compiled import integer_engine
from neurosnn.backends.engine import IntegerEngine
from neurosnn.backends.leaky.rule import StepRule
from neurosnn.core.fixed import FixedLayer, TableLayer
from neurosnn.core.knots import Knots
from neurosnn.encoding.encoders import TableEncoder
from neurosnn.encoding.readouts import CorrelationReadout, TrainReadout, WindowReadout
from neurosnn.export.c.leaky import LeakyNeurons
from neurosnn.export.c.memory import INT32, INT64, UINT32, Array, Field, Integer, Packing
from neurosnn.export.channels import SpikeLists
from neurosnn.export.rings import Ring, Wiring, cell_bits_for
from neurosnn.hw_models.formats import Signed
from neurosnn.hw_models.profile import LeakyProfile
from neurosnn.model.model import Model
from neurosnn.quantization import ranges

NEURONS_AT_ONCE = 8
"""A table layer's neurons are advanced this many at a time, so a layer that spikes is padded to a multiple."""
ROWS_AT_ONCE = 48
"""The longest list of due rows. Sums of that many weights of 8 bits fit half a word."""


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
    leaky: LeakyNeurons | None

    @property
    def row_length(self) -> int:
        return self.packing.words if self.packing else self.fixed.columns

    @property
    def weights(self) -> Array:
        rows = self.fixed.weights[self.wiring.order]
        if self.packing:
            return Array.of(self.packing.packed(rows), UINT32)
        return Array.of(rows, Integer.holding(rows, signed=True))

    @cached_property
    def arrays(self) -> dict[str, Array]:
        knots, recovery, columns = self.knots, self.recovery, dict[str, ArrayLike]()
        # A convolution finds its rows by their places in its window.
        for name, taps in (("tap", () if self.fixed.convolution else self.wiring.taps), ("own", self.wiring.own_taps)):
            columns |= {
                f"{name}_lag": [tap.lag_steps for tap in taps],
                f"{name}_word": [tap.word for tap in taps],
                f"{name}_mask": [tap.mask for tap in taps],
                f"{name}_row": [tap.first_row for tap in taps],
                f"{name}_rows": [tap.rows_per_source for tap in taps],
            }
        columns |= {
            "bias_lag": self.wiring.bias_lag_steps,
            "knot_age": knots.age_steps,
            "knot_slope": knots.slope_change,
            "knot_jump": knots.jump,
            "recovery_age": recovery.age_steps + 1,
            "recovery_slope": recovery.slope_change,
            "recovery_jump": recovery.jump,
            "recovery": self.latest_recovery,
        }
        return {name: Array.of(values) for name, values in columns.items()} | (self.leaky.arrays if self.leaky else {})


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
        self.sources = [self._sources(layer) for layer in self.layers]
        """By layer: the ring that its rows read, which is the one before it unless it pools."""
        bounds = ranges.sum_bounds(self.engine, self.rings[0].most_spikes)
        self.narrows = [not bound.safe for bound in bounds]
        widths = [bound.bits_needed for bound in bounds]
        widths += [Signed.holding(0, layer.threshold).bits for layer in self.fixed.layers if layer.neuron.spiking]
        self.potential_type = INT32 if self.is_leaky or max(widths) <= 32 else INT64

    def padded_size(self, layer: FixedLayer) -> int:
        multiple = NEURONS_AT_ONCE if layer.neuron.spiking and not self.is_leaky else 1
        return -(-layer.size // multiple) * multiple

    def _most_arriving(self, index: int) -> int:
        pooling = self.fixed.layers[index].pooling
        return self.most_spikes[index] * (pooling.area if pooling else 1)

    def _sources(self, layer: CLayer) -> Ring:
        if (pooling := layer.fixed.pooling) is None:
            return self.rings[layer.number - 1]
        size, most_spikes = pooling.channels * pooling.positions, self._most_arriving(layer.number - 1)
        return Ring.holding(f"pooled{layer.number}", size, most_spikes, layer.wiring.longest_lag_steps + 1)

    def _layer(self, index: int) -> CLayer:
        fixed, profile, steps = self.fixed.layers[index], self.fixed.profile, self.engine.steps
        cell_bits = cell_bits_for(self._most_arriving(index)), cell_bits_for(self.most_spikes[index + 1])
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
            wiring=Wiring.of(fixed, *cell_bits, steps, in_order_of_arrival=self.adds_one_by_one),
            packing=None
            if self.adds_one_by_one or profile.weight_bits > 8 or fixed.convolution
            else Packing(profile.weight_bits, fixed.size),
            knots=knots,
            recovery=Knots.of_table(recovery, steps - 1),
            latest_recovery=latest,
            blocked_steps=0 if blocked_steps <= 1 else -1 if blocked_steps >= steps else blocked_steps,
            leaky=LeakyNeurons(StepRule.of(self.fixed, index), index + 1) if self.is_leaky else None,
        )

    def _ring(self, level: int) -> Ring:
        oldest_steps = 0
        if level < len(self.layers) and not self.layers[level].fixed.pooling:
            oldest_steps = self.layers[level].knots.last_age_steps + self.layers[level].wiring.longest_lag_steps
        if level:
            own = self.layers[level - 1]
            oldest_steps = max(
                oldest_steps, own.recovery.last_age_steps + 1, own.blocked_steps, own.wiring.longest_own_lag_steps
            )
        # The encoder files a whole frame's spikes at once.
        coming_steps = self.encoder.steps_per_frame if self.encoder and not level else 1
        return Ring.holding(
            f"ring{level}", self.fixed.sizes[level], self.most_spikes[level], oldest_steps + coming_steps
        )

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
        fields = [field for layer in self.layers if layer.leaky for field in layer.leaky.fields]
        if not self.is_leaky:
            neurons = sum(map(self.padded_size, self.fixed.layers))
            fields.append(Field("neurons", "snn_neuron", 2 * self.potential_type.bits // 8, neurons, "layer by layer"))
        for layer, ring in zip(self.layers, self.sources, strict=True):
            if layer.fixed.pooling:
                fields.append(Field(ring.name, "uint32_t", 4, ring.slots * ring.words, "recent sums of its pooling"))
        for level, ring in enumerate(self.rings):
            if self.has_ring(level):
                whose = f"layer {level}" if level else "the inputs"
                fields.append(Field(ring.name, "uint32_t", 4, ring.slots * ring.words, f"recent spikes of {whose}"))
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
