"""The range proof: worst cases of every register and queue, for any input that the encoder can make.

A source's spikes are bounded by how many fit into a window of steps. Cutting a kernel into such windows and
putting every spike at its window's extreme bounds the source's whole effect, whatever its timing or delay.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.fixed import FixedLayer, FixedNetwork, RecursiveLayer, TableLayer
from neurosnn.encoding.encoders import TableEncoder
from neurosnn.hw_models.formats import Signed
from neurosnn.hw_models.profile import RecursiveProfile, TableProfile
from neurosnn.model.model import Model


@dataclass(frozen=True)
class Activity:
    """At most `per_window` spikes in any `window_steps` consecutive steps, and `total` in a sample."""

    window_steps: int
    per_window: int
    total: int

    def within(self, steps: int) -> int:
        return min(self.total, -(-steps // self.window_steps) * self.per_window)

    def largest_sum(self, taps: NDArray[np.floating | np.integer]) -> int:
        """Of the taps at the ages of this source's spikes."""
        if not len(taps) or not self.total:
            return 0
        peaks = np.sort(np.maximum.reduceat(taps.clip(0), np.arange(0, len(taps), self.window_steps)))[::-1]
        spikes = (self.total - self.per_window * np.arange(len(peaks))).clip(0, self.per_window)
        return math.ceil(peaks.astype(object) @ spikes.astype(object))


_ONCE = Activity(1, 1, 1)


@dataclass(frozen=True)
class Bound:
    layer: int
    register: str
    lowest: int
    highest: int
    available: tuple[int, int]

    @property
    def bits_needed(self) -> int:
        return Signed.holding(self.lowest, self.highest).bits

    @property
    def bits_available(self) -> int:
        return (self.available[1] - self.available[0]).bit_length()

    @property
    def safe(self) -> bool:
        return self.available[0] <= self.lowest and self.highest <= self.available[1]


def assumption(model: Model) -> str:
    """The inputs that the proof covers, in words."""
    if isinstance(model.encoder, TableEncoder):
        return "any input to the encoder"
    return f"up to {input_activity(model)[0].per_window} spike(s) per input and step"


def input_activity(model: Model) -> list[Activity]:
    """Without a table encoder: as many spikes as the chip takes, or one per input and step."""
    fixed, encoder = model.require_fixed(), model.encoder
    if not isinstance(encoder, TableEncoder):
        most = fixed.profile.input_spikes_per_step if isinstance(fixed.profile, RecursiveProfile) else 1
        return [Activity(1, most, most * fixed.steps)] * fixed.inputs
    per_frame, per_step = encoder.spike_limits()
    frame = encoder.steps_per_frame
    if encoder.frames == 1:
        return [Activity(1, per_step, int(count)) for count in per_frame]
    # A window as long as a frame can straddle two frames.
    return [Activity(frame, min(2 * int(count), frame * per_step), int(count) * encoder.frames) for count in per_frame]


def neuron_activity(fixed: FixedNetwork, index: int) -> Activity:
    neuron, profile = fixed.layers[index].neuron, fixed.profile
    if isinstance(profile, RecursiveProfile):
        most = profile.spikes_per_step(index == len(fixed.layers) - 1)
        return Activity(1, most, most * fixed.steps)
    gap = max(1, neuron.refractory_steps(fixed.dt_ms))
    return Activity(gap, 1, neuron.spiking * (1 if neuron.on_spike == "stop" else -(-fixed.steps // gap)))


def source_activity(model: Model, index: int) -> list[Activity]:
    fixed = model.require_fixed()
    return [neuron_activity(fixed, index - 1)] * fixed.sizes[index] if index else input_activity(model)


def _drive(layer: FixedLayer, sources: list[Activity], taps: NDArray[np.floating | np.integer]) -> tuple[int, int]:
    """The lowest and highest Σ W·taps of any neuron."""
    by_row = [_ONCE if source < 0 else sources[source] for source in layer.sources]
    lowest, highest = np.zeros((2, layer.size), object)
    for activity in set(by_row):
        weights = layer.weights[[own == activity for own in by_row]].astype(np.int64)
        positive, negative = (part.sum(axis=0).astype(object) for part in (weights.clip(0), (-weights).clip(0)))
        up, down = activity.largest_sum(taps), activity.largest_sum(-taps)
        highest += positive * up + negative * down
        lowest -= positive * down + negative * up
    return lowest.min(), highest.max()


def _table_bounds(model: Model, index: int, layer: TableLayer, profile: TableProfile) -> list[Bound]:
    fixed = model.require_fixed()
    lowest, highest = _drive(layer, source_activity(model, index), layer.taps(fixed.steps))
    own = _ONCE if layer.neuron.on_spike == "replace" and layer.neuron.spiking else neuron_activity(fixed, index)
    recovery, state = layer.recovery(fixed.steps), profile.state_format
    lowest, highest = lowest - own.largest_sum(-recovery), highest + own.largest_sum(recovery)
    return [Bound(index + 1, "potential", lowest, highest, (state.lowest, state.highest))]


def _recursive_bounds(model: Model, index: int, layer: RecursiveLayer, profile: RecursiveProfile) -> list[Bound]:
    """From the unrounded recursion. Each decay errs by less than 1, and that error leaks away like the state."""
    steps, sources = model.network.steps, source_activity(model, index)
    synapse, membrane = profile.pole(layer.current_decay), profile.pole(layer.potential_decay)
    age = np.arange(steps)
    current = 2.0**layer.weight_shift * synapse**age * (1 + 1e-9)
    slow, fast = max(synapse, membrane), min(synapse, membrane)
    potential = current[0] * slow**age * np.cumsum((fast / slow) ** age)
    if profile.current_order == "add-then-decay":
        potential *= synapse
    current_error = int(np.ceil(min(steps, 1 / (1 - synapse))))
    potential_error = (current_error + 1) * int(np.ceil(min(steps, 1 / (1 - membrane))))
    (i_low, i_high), (v_low, v_high) = (
        (lowest - error, highest + error)
        for taps, error in ((current, current_error), (potential, potential_error))
        for lowest, highest in [_drive(layer, sources, taps)]
    )
    bounds = [
        Bound(index + 1, "current", i_low, i_high, profile.current_range),
        Bound(index + 1, "potential", v_low, v_high, profile.potential_range),
    ]
    if profile.clamp_increment:
        lowest, highest = i_low - int((1 - membrane) * v_high) - 2, i_high - int((1 - membrane) * v_low) + 2
        bounds.append(Bound(index + 1, "potential's change", lowest, highest, profile.potential_range))
    return bounds


def prove_ranges(model: Model) -> list[Bound]:
    """If every bound is `safe`, no input within `input_activity` can make any register overflow."""
    fixed, bounds = model.require_fixed(), []
    for index, layer in enumerate(fixed.layers):
        if isinstance(layer, TableLayer) and isinstance(fixed.profile, TableProfile):
            bounds += _table_bounds(model, index, layer, fixed.profile)
        elif isinstance(layer, RecursiveLayer) and isinstance(fixed.profile, RecursiveProfile):
            bounds += _recursive_bounds(model, index, layer, fixed.profile)
    return bounds


def history_steps(fixed: FixedNetwork, level: int) -> int:
    """For how many steps a spike of the inputs (level 0) or of a layer still matters, counting its own."""
    steps = 1
    if level < len(fixed.layers):
        fed = fixed.layers[level]
        reach = fed.kernel.span_steps if isinstance(fed, TableLayer) else fed.neuron.input_latency_steps + 1
        steps = reach + fed.shape.longest_delay_steps
    if level and isinstance(own := fixed.layers[level - 1], TableLayer) and own.neuron.spiking:
        blocked = own.neuron.blocked_steps(fixed.dt_ms, fixed.steps)
        steps = max(steps, own.refractory.span_steps, blocked)
    return min(steps, fixed.steps)


def input_queue_entries(model: Model) -> int:
    """The most input spikes that can matter at one time."""
    window = history_steps(model.require_fixed(), 0)
    return sum(activity.within(window) for activity in input_activity(model))


def accumulator_format(model: Model, queue_entries: int) -> Signed:
    """Holds every partial sum of a table engine, for any weights of the format and any contents of the queue.

    Exports use this and not `prove_ranges`, as their weights can be replaced and their inputs pushed by hand.
    """
    fixed, largest = model.require_fixed(), 0
    for index, layer in enumerate(fixed.layers):
        assert isinstance(layer, TableLayer)
        taps, shape = np.abs(layer.taps(fixed.steps)), layer.shape
        if index:
            drive = (layer.rows - shape.bias_rows) * neuron_activity(fixed, index - 1).largest_sum(taps)
        else:
            drive = queue_entries * shape.terminals * int(taps.max())
        drive = (drive + shape.bias_rows * int(taps.max())) * -fixed.profile.weight_format.lowest
        recovery = np.abs(layer.recovery(fixed.steps))
        largest = max(largest, drive + neuron_activity(fixed, index).largest_sum(recovery), layer.threshold)
    return Signed.holding(-largest, largest)
