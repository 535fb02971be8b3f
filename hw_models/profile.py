"""What a hardware profile says. docs/profiles.md explains each key."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from neurosnn.hw_models.formats import Signed
from neurosnn.support.records import Record

Format = Literal["weights", "c", "arduino", "verilog", "xylo", "netx", "nir", "brian2"]
Overflow = Literal["saturate", "wrap"]
# Sums of registers this wide still fit the engine's 32-bit lanes.
_Register = Annotated[int, Field(ge=-(1 << 28), le=1 << 28)]
HIGHEST_GAIN = (1 << 15) - 1


class Limits(Record):
    """Capacities. None is no limit."""

    inputs: PositiveInt | None = None
    hidden_neurons: PositiveInt | None = None
    outputs: PositiveInt | None = None
    neurons: PositiveInt | None = None
    weight_memory_bits: PositiveInt | None = None
    fan_in: PositiveInt | None = None
    hidden_fan_out: PositiveInt | None = None
    mean_hidden_fan_out: PositiveInt | None = None
    neurons_wired_to_inputs: PositiveInt | None = None
    neurons_wired_to_outputs: PositiveInt | None = None
    delay_steps: NonNegativeInt | None = None
    terminals: PositiveInt | None = None
    bias_rows_after_first_layer: NonNegativeInt | None = None
    least_hidden_layers: NonNegativeInt = 0
    recurrent_outputs: NonNegativeInt | None = None
    neuron_settings_in_a_layer: PositiveInt | None = None


class Energy(Record):
    synaptic_event_pj: NonNegativeFloat
    neuron_update_pj: NonNegativeFloat
    spike_pj: NonNegativeFloat = 0.0
    message_pj: NonNegativeFloat = 0.0
    """For a spike that goes on to another layer or to its own."""
    source: str


class _Profile(Record):
    name: str
    description: str = ""
    weight_bits: int = Field(ge=2, le=16)
    max_weight_bits: int = Field(16, ge=2, le=16)
    exports: tuple[Format, ...]
    """What `build` writes for this profile."""
    limits: Limits = Field(default_factory=Limits)
    energy: Energy | None = None

    @property
    def takes_any_kernel(self) -> bool:
        """Unlike a chip, or a profile that brings its own tables."""
        return False

    @property
    def runs_recurrence(self) -> bool:
        return False

    @property
    def input_spike_limit(self) -> int | None:
        """The most spikes of one input that it takes in a step, if it drops any."""
        return None

    @property
    def is_general(self) -> bool:
        """Whether each layer brings its own leaky neuron, and each column of weights has its own scale."""
        return False

    @property
    def longest_table(self) -> int | None:
        return None

    @property
    def weight_format(self) -> Signed:
        return Signed(self.weight_bits)

    @model_validator(mode="after")
    def _weights_fit(self) -> Self:
        if self.weight_bits > self.max_weight_bits:
            raise ValueError(f"weight_bits: {self.weight_bits} is more than the {self.max_weight_bits} available")
        return self


class TableProfile(_Profile):
    """u[n] = narrow(Σ W·E[n − m − d] + g·Σ R[n − r]), with lookup tables E and R."""

    engine: Literal["table"]
    table_entries: int = Field(ge=2, le=65536)
    table_bits: int = Field(ge=2, le=16)
    state_bits: int = Field(ge=4, le=53)
    overflow: Overflow = "saturate"
    kernel_table: tuple[int, ...] | None = None
    refractory_table: tuple[int, ...] | None = None
    hold_shift: int = Field(0, ge=0, le=20)
    """Each entry of the two tables above lasts 2^hold_shift steps."""

    @property
    def takes_any_kernel(self) -> bool:
        return self.kernel_table is None and self.refractory_table is None

    @property
    def longest_table(self) -> int:
        return self.table_entries

    @property
    def table_format(self) -> Signed:
        return Signed(self.table_bits)

    @property
    def state_format(self) -> Signed:
        return Signed(self.state_bits)

    def arithmetic(self) -> list[str]:
        """In words."""
        return [
            "u[n] = narrow(Σ W·E[n − m − d] + g·Σ R[n − r]), summed exactly",
            f"W has {self.weight_format}",
            f"E and R have up to {self.table_entries} entries of {self.table_bits} bits",
            f"narrow: {self.overflow} to {self.state_bits} bits; a neuron fires when u ≥ threshold",
        ]

    @model_validator(mode="after")
    def _tables_fit(self) -> Self:
        for name in ("kernel_table", "refractory_table"):
            table = getattr(self, name)
            if table is None:
                continue
            if not 1 <= len(table) <= self.table_entries:
                raise ValueError(f"{name}: {len(table)} entries, but table_entries allows 1 to {self.table_entries}")
            if Signed.holding(min(table), max(table)).bits > self.table_bits:
                raise ValueError(f"{name}: entries of {min(table)} to {max(table)} do not fit {self.table_format}")
        if self.kernel_table is not None and not any(self.kernel_table):
            raise ValueError("kernel_table: every entry is zero")
        return self


class LeakyProfile(_Profile):
    """An integer current and an integer potential that leak each step."""

    engine: Literal["recursive"]
    decay: Literal["shift", "multiply"]
    decay_bits: int = Field(ge=1, le=15)
    """The width of a decay setting: of the shift, or of the fraction that is lost each step."""
    rounding: Literal["toward-zero", "floor", "nearest"] = "toward-zero"
    current_order: Literal["add-then-decay", "decay-then-add"]
    current_range: tuple[_Register, _Register]
    current_overflow: Overflow
    potential_range: tuple[_Register, _Register]
    potential_overflow: Overflow
    clamp_increment: bool = False
    weight_shift_range: tuple[Annotated[int, Field(ge=0, le=14)], Annotated[int, Field(ge=0, le=14)]]
    threshold_shift: int = Field(0, ge=0, le=14)
    comparison: Literal[">=", ">", "any"]
    reset: Literal["subtract", "zero", "adapt", "any"]
    input_spikes_per_step: int = Field(1, ge=1, le=255)
    hidden_spikes_per_step: int = Field(1, ge=1, le=255)
    output_spikes_per_step: int = Field(1, ge=1, le=255)
    first_layer_latency_steps: Literal[0, 1] = 1
    later_layer_latency_steps: Literal[0, 1] = 1

    @property
    def runs_recurrence(self) -> bool:
        return True

    @property
    def input_spike_limit(self) -> int:
        return self.input_spikes_per_step

    @property
    def is_general(self) -> bool:
        return self.reset == "any"

    @property
    def on_spike(self) -> Literal["add", "reset"]:
        """`reset` in the neuron's own words. Subtracting and adapting both add a refractory kernel."""
        return "reset" if self.reset == "zero" else "add"

    @property
    def adapts(self) -> bool:
        """Whether the refractory kernel has a register and a time constant of its own."""
        return self.reset == "adapt"

    @property
    def highest_threshold(self) -> int:
        return self.potential_range[1] >> self.threshold_shift << self.threshold_shift

    @property
    def decay_settings(self) -> range:
        """A shift of 0 would empty the current before it is used, and a fraction of 0 never leaks."""
        if self.is_general:
            return range((1 << self.decay_bits) + 1)
        return range(1, min(1 << self.decay_bits, 31) if self.decay == "shift" else 1 << self.decay_bits)

    def spikes_per_step(self, is_output: bool) -> int:
        return self.output_spikes_per_step if is_output else self.hidden_spikes_per_step

    def pole(self, setting: int) -> float:
        """The share of a state that one step keeps, apart from rounding."""
        return 1 - (2.0**-setting if self.decay == "shift" else setting / (1 << self.decay_bits))

    def arithmetic(self) -> list[str]:
        """In words."""
        decay = "x − (x >> k), or one toward 0 where that takes nothing"
        if self.decay == "multiply":
            decay = f"x·({1 << self.decay_bits} − d) / {1 << self.decay_bits}, rounded {self.rounding}"
        store_current = f"{self.current_overflow}{list(self.current_range)}"
        if self.is_general:
            return [
                f"decay(x) = {decay}",
                f"W has {self.weight_format}; each neuron or channel has a gain of 1 to {HIGHEST_GAIN}",
                f"i = {store_current}(decay(i) + gain·Σ W + bias), in a word of 32 bits",
                f"v = {self.potential_overflow}{list(self.potential_range)}(decay(v) + i + potential bias), likewise",
                "each layer has its own reset, refractory time and latency, and may feed itself, pool or convolve",
                f"spikes per step: up to {self.input_spikes_per_step} per input, {self.hidden_spikes_per_step} per "
                f"hidden neuron, {self.output_spikes_per_step} per output",
            ]
        current = f"i = {store_current}(decay(i) + Σ (W << shift))"
        if self.current_order == "add-then-decay":
            current = f"for each spike i = {store_current}(i + (W << shift)); then i = decay(i)"
        potential = f"v = {self.potential_overflow}{list(self.potential_range)}(decay(v) + i)"
        if self.clamp_increment:
            potential += ", with the change fitted first"
        resets = {
            "subtract": "v −= threshold",
            "zero": "v = 0",
            "adapt": "a decaying excess on the threshold rises by it",
        }
        return [
            f"decay(x) = {decay}",
            f"W has {self.weight_format}; shift is {self.weight_shift_range[0]} to {self.weight_shift_range[1]}",
            current,
            potential,
            f"fire when v {self.comparison} threshold, and then {resets[self.reset]}",
            f"spikes per step: {self.input_spikes_per_step} per input, {self.hidden_spikes_per_step} per hidden "
            f"neuron, {self.output_spikes_per_step} per output",
            f"latency: {self.first_layer_latency_steps} step(s) into the first layer, "
            f"{self.later_layer_latency_steps} into each later one",
        ]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in ("current", "potential"):
            lowest, highest = getattr(self, f"{name}_range")
            if not lowest < 0 < highest:
                raise ValueError(f"{name}_range: {lowest} to {highest} must run from below 0 to above 0")
            if getattr(self, f"{name}_overflow") == "wrap" and (highest - lowest + 1).bit_count() != 1:
                raise ValueError(f"{name}_range: a register that wraps must hold a power of two of values")
        if self.weight_shift_range[0] > self.weight_shift_range[1]:
            raise ValueError(f"weight_shift_range: {self.weight_shift_range} must be (lowest, highest)")
        if self.highest_threshold < 1:
            raise ValueError(f"threshold_shift: {self.threshold_shift} leaves no threshold inside potential_range")
        needed = {"decay": "multiply", "current_order": "decay-then-add", "clamp_increment": False}
        for key, value in (needed | {"weight_shift_range": (0, 0)}).items() if self.is_general else ():
            if getattr(self, key) != value:
                raise ValueError(f'{key}: with reset = "any" it must be {value}; name one reset to have another')
        if self.reset == "zero" and max(self.hidden_spikes_per_step, self.output_spikes_per_step) > 1:
            raise ValueError("reset: a neuron that resets to zero fires at most once per step")
        return self


Profile = TableProfile | LeakyProfile
PROFILE_CLASSES: dict[str, type[Profile]] = {"table": TableProfile, "recursive": LeakyProfile}
"""By the value of a profile's `engine` key, where the leaky engine is called "recursive"."""
