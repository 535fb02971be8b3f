"""What every build of the kernels offers, for the type checker. The .pxi files describe each argument."""

from typing import NamedTuple, NotRequired, Protocol, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

Shorts = NDArray[np.int16]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]
SpikeArrays = tuple[Longs, Ints, Ints]
"""(offsets by sample, step, neuron)."""


class WiringHandle:
    """A layer's connections, which only the kernels can read."""


class ScheduleHandle:
    """A batch's arrivals at a layer, which only the kernels can read."""


class PlanHandle:
    """A layer's layout in memory, which only the kernels can read."""


class Knots(Protocol):
    """A piecewise-linear kernel, as neurosnn.core.knots gives it."""

    @property
    def age_steps(self) -> Ints: ...


class LayerArguments(TypedDict):
    schedule: ScheduleHandle
    size: int
    spiking: bool
    on_spike: str
    refractory_steps: int


class FloatArguments(LayerArguments):
    weights: Doubles
    decay: float
    synapse_decay: float
    coupling: float
    refractory_decay: float
    threshold: float
    drop: float


class TableArguments(LayerArguments):
    weights: Shorts
    largest_weight: int
    taps: Longs
    recovery: Longs
    threshold: int
    state_bits: int
    wraps: bool


class SteppedArguments(LayerArguments):
    plan: PlanHandle
    most_spikes: int
    past: SpikeArrays | None


class LeakyValues(TypedDict):
    """By neuron, but for the factors, which are by column."""

    factors: Ints
    current_decay: Ints
    potential_decay: Ints
    fires_above: Ints
    bias: Ints
    potential_bias: Ints
    drop: Ints
    reset_potential: Ints


class LeakyRule(TypedDict):
    positions_differ: bool
    adaptation_decay: int
    decay_bits: int
    """0 for a decay by shifting."""
    rounding: str
    current_range: tuple[int, int]
    current_wraps: bool
    potential_range: tuple[int, int]
    potential_wraps: bool
    add_first: bool
    clamp_increment: bool
    has_current: bool
    calm_reach: int


class LeakyArguments(SteppedArguments, LeakyValues, LeakyRule):
    pass


class DenseLeakyArguments(LayerArguments, LeakyValues):
    pass


class ErrorBound(NamedTuple):
    """For the terms of one table. neurosnn.backends.table.screen explains it."""

    stretches: int
    error: float
    young_error: float
    young_decay: float
    error_norm: float
    tail_error: float
    tail_decay: float

    @property
    def largest_error(self) -> float:
        return self.error + self.young_error


class Screen(TypedDict):
    """The float32 recursion of the screened table engine, and the bound on its error."""

    decay: float
    synapse_decay: float
    coupling: float
    refractory_decay: float
    drop: float
    input_bound: ErrorBound
    spike_bound: ErrorBound
    fresh_error: float
    """The largest error of a spike within its own stretch."""
    ripples: Singles
    """What a spike adds to the ripple, by (its step in the stretch, step of a hold). A hold divides a stretch."""
    least_margin: float
    safe_size: float
    safe_margin: float
    stretch_steps: int
    """At most 64."""


class ScreenedArguments(TableArguments, Screen):
    pass


class SweepArguments(TypedDict):
    schedule: ScheduleHandle
    weights: Singles
    size: int
    on_spike: str
    refractory_steps: int
    slope_floor: float


class SurrogateArguments(TypedDict):
    schedule: ScheduleHandle
    plan: PlanHandle
    weights: Singles
    outputs: SpikeArrays
    threshold: Doubles
    width: float
    on_spike: str
    refractory_steps: int
    bursts: bool
    recovery_share: float


class LeastSquaresArguments(TypedDict):
    output: ScheduleHandle
    weights: Doubles
    size: int
    sources: Ints
    signs: Ints
    desired: SpikeArrays
    hidden: NotRequired[ScheduleHandle]
    hidden_weights: NotRequired[Doubles]
    hidden_size: NotRequired[int]


class LayerRun(Protocol):
    def run(
        self, *, potentials: Doubles | None, peaks: Doubles | None, peak_steps: Ints | None,
        registers: Doubles | None, blocked_steps: Ints | None,
    ) -> tuple[SpikeArrays, int]: ...  # fmt: skip


class ShortCutRun(LayerRun, Protocol):
    def samples_given_up(self) -> NDArray[np.intp]: ...


class SlopedRun(LayerRun, Protocol):
    def slopes(self) -> Singles: ...


class BackwardRun(Protocol):
    def run(
        self, *, outputs: SpikeArrays, slopes: Singles | None, spike_gradient: Singles, terms: SpikeArrays,
        term_gradient: Singles, shards: list[tuple[int, Singles, Singles | None]], input_gradient: Singles | None,
    ) -> None: ...  # fmt: skip


class SurrogateRun(Protocol):
    def near_misses(self, *, stride: int, feedback: float) -> tuple[SpikeArrays, Singles]: ...

    def run(
        self, *, misses: SpikeArrays, slope: Singles, miss_gradient: Singles, terms: SpikeArrays,
        term_gradient: Singles, weight_gradient: Singles, input_misses: ScheduleHandle | None,
        input_gradient: Singles | None, own_share: float,
    ) -> None: ...  # fmt: skip


class RepairedRun(Protocol):
    def run(
        self, *, kernel: Doubles, hidden_kernel: Doubles, hidden_potentials: Doubles | None,
        decay: float, synapse_decay: float, coupling: float, refractory_decay: float, threshold: float, drop: float,
        margin: float, spacing_steps: int, lead_steps: int, rate: float, hidden_rate: float,
    ) -> None: ...  # fmt: skip


class PublishedRun(Protocol):
    def run(
        self, *, actual: SpikeArrays, fading: Doubles, hidden_fading: Doubles, hit_steps: int, rate: float
    ) -> None: ...


class Build(Protocol):
    """The kernels as compiled for one instruction set."""

    __name__: str

    def processor_supports(self) -> dict[str, bool]: ...

    def most_in_a_sample(self, *, offsets: Longs) -> int: ...

    def sort_spikes(self, *, offsets: Longs, step: Ints, neuron: Ints, size: int, steps: int) -> SpikeArrays: ...

    def may_repeat(self, *, step: Ints, neuron: Ints, most: int) -> bool: ...

    def count_spikes(self, *, neuron: Ints, size: int) -> Longs: ...

    def sort_terms(self, *, step: Ints, gradient: Singles) -> tuple[SpikeArrays, Singles]: ...

    def cap_spikes(self, *, offsets: Longs, step: Ints, neuron: Ints, most: int) -> SpikeArrays: ...

    def warp_spikes(
        self, *, offsets: Longs, step: Ints, neuron: Ints, maps: Longs, height: int, width: int
    ) -> None: ...

    def take_samples(self, *, starts: Longs, offsets: Longs, values: Ints) -> Ints: ...

    def encode(
        self, *, codes: Shorts, lengths: Ints, steps: int, steps_per_frame: int,
        feature: Ints, table: Ints, tables: Ints, bin_shift: int, delta_feature: Ints, delta_size: Ints,
    ) -> SpikeArrays: ...  # fmt: skip

    def Wiring(self, *, first: Ints, rows: Ints, lag: Ints) -> WiringHandle: ...

    def Schedule(
        self, *, wiring: WiringHandle, spikes: SpikeArrays, steps: int,
        earliest: int = 0, bias_step: int = 0, together: int = 1,
    ) -> ScheduleHandle: ...  # fmt: skip

    def FloatRun(self, *, most_spikes: int, **arguments: Unpack[FloatArguments]) -> LayerRun: ...

    def DenseFloatRun(self, **arguments: Unpack[FloatArguments]) -> LayerRun: ...

    def Plan(
        self,
        *,
        columns: int,
        positions: int,
        links: tuple[Ints, ...] | None,
        first_own_row: int,
        own_lags: Ints,
        multiple: int = ...,
    ) -> PlanHandle: ...

    def SteppedFloatRun(
        self, *, weights: Doubles, decay: Doubles, synapse_decay: Doubles, coupling: Doubles, fires_at: Doubles,
        bias: Doubles, potential_bias: Doubles, drop: Doubles, reset_potential: Doubles, refractory_decay: float,
        **common: Unpack[SteppedArguments],
    ) -> LayerRun: ...  # fmt: skip

    def FloatKnotRun(
        self, *, weights: Doubles, kernel: Knots, recovery: Knots, threshold: float, past: SpikeArrays | None,
        **common: Unpack[LayerArguments],
    ) -> LayerRun: ...  # fmt: skip
    def TableKnotRun(self, *, kernel: Knots, recovery_knots: Knots, **table: Unpack[TableArguments]) -> LayerRun: ...
    def DirectTableRun(
        self, *, past_offsets: Longs | None = None, past_steps: Ints | None = None, **table: Unpack[TableArguments]
    ) -> LayerRun: ...

    def ScreenedTableRun(self, **arguments: Unpack[ScreenedArguments]) -> ShortCutRun: ...

    def LeakyRun(
        self, *, weights: Shorts, largest_weight: int, currents: Ints | None, **arguments: Unpack[LeakyArguments]
    ) -> LayerRun: ...

    def DenseLeakyRun(
        self, *, weights: Shorts, largest_weight: int, adaptation_decay: int, decay_bits: int, rounding: str,
        has_current: bool, calm_reach: int, **arguments: Unpack[DenseLeakyArguments],
    ) -> ShortCutRun: ...  # fmt: skip

    def Float32Run(
        self, *, weights: Singles, decay: float, synapse_decay: float, coupling: float, refractory_decay: float,
        threshold: float, drop: float, leak_rate: float, refractory_rate: float, gain: float,
        **common: Unpack[LayerArguments],
    ) -> SlopedRun: ...  # fmt: skip
    def ExponentialSweep(
        self, *, decay: Singles, synapse_decay: Singles, coupling: Singles, refractory_decay: Singles,
        leak_rate: float, synapse_rate: float, refractory_rate: float, gain: float, drop: float,
        **common: Unpack[SweepArguments],
    ) -> BackwardRun: ...  # fmt: skip
    def KnotSweep(
        self, *, kernel: Knots, derivative_change: Singles, recovery_slope: float, recovery_steps: int,
        **common: Unpack[SweepArguments],
    ) -> BackwardRun: ...  # fmt: skip
    def ExponentialSurrogate(
        self, *, decay: Doubles, synapse_decay: Doubles, coupling: Doubles, bias: Doubles, potential_bias: Doubles,
        drop: Doubles, reset_potential: Doubles, refractory_decay: float, value_gradient: Singles | None,
        **common: Unpack[SurrogateArguments],
    ) -> SurrogateRun: ...  # fmt: skip

    def KnotSurrogate(
        self, *, kernel: Knots, recovery: Knots, **common: Unpack[SurrogateArguments]
    ) -> SurrogateRun: ...

    def RepairedStep(self, **arguments: Unpack[LeastSquaresArguments]) -> RepairedRun: ...

    def PublishedStep(self, **arguments: Unpack[LeastSquaresArguments]) -> PublishedRun: ...

    def adam_step(
        self, *, weights: Doubles, gradient: Singles, mean: Singles, square: Singles, lowest: Doubles, highest: Doubles,
        scales: Doubles, rate: float, keep: float, beta1: float, beta2: float, epsilon: float,
    ) -> None: ...  # fmt: skip

    def round_weights(
        self, *, weights: Doubles, weight_steps: Doubles, lowest: int, highest: int, integers: Shorts, rounded: Singles
    ) -> None: ...

    def damp_modes(self, *, gradient: Singles, modes: Singles, share: float) -> None: ...
