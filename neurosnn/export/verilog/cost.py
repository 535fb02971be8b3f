"""What the Verilog core costs: memory blocks and clock cycles."""

import math
from itertools import pairwise

import numpy as np

from neurosnn.encoding.readouts import CorrelationReadout, EndlessReadout, TemplateReadout, WindowReadout
from neurosnn.export.rings import WORD_BITS
from neurosnn.export.traffic import Traffic, later
from neurosnn.export.verilog.layout import CoreLayer, CoreLayout
from neurosnn.export.verilog.memory import Memory

# As snn_memory.v and snn_rom.v have them.
_MOST_BITS_IN_LOGIC, _MOST_CONSTANT_BITS_IN_LOGIC = 256, 2048
_BLOCK_BITS = 4096
_BLOCK_WIDTHS = (2, 4, 8, 16)
_CYCLES_PER_RUN = 5
_CYCLES_PER_INPUT_SPIKE = 2
_CYCLES_PER_SCORE = 3


def _blocks(memory: Memory) -> int:
    most_in_logic = _MOST_BITS_IN_LOGIC if memory.is_written else _MOST_CONSTANT_BITS_IN_LOGIC
    if memory.bits * memory.depth <= most_in_logic:
        return 0
    return min(
        math.ceil(memory.bits / width) * math.ceil(memory.depth * width / _BLOCK_BITS) for width in _BLOCK_WIDTHS
    )


def ram_blocks(core: CoreLayout) -> int:
    """Of an iCE40's 4 kbit each."""
    return sum(map(_blocks, core.memories.values()))


def _probes(core: CoreLayout, layer: CoreLayer) -> int:
    """For one group. Its own spikes lie in more words where it straddles two."""
    own_words = 1 if WORD_BITS % core.lanes == 0 else 1 + math.ceil(core.lanes / WORD_BITS)
    return len(layer.knots) * layer.probes_per_knot + len(layer.own_knots) * own_words


def _scoring_cycles(core: CoreLayout) -> int:
    """In one step, beyond the one cycle that each output has anyway."""
    readout = core.model.readout
    if readout is None or core.model.is_endless:
        return 0
    each = _CYCLES_PER_SCORE + (2 if isinstance(readout, CorrelationReadout) else 0)
    return len(readout.classes) * (each - 1) + isinstance(readout, TemplateReadout)


def _fixed_cycles(core: CoreLayout, steps: int) -> int:
    """Those that no spike changes, outside the layers."""
    readout, encoder, words = core.model.readout, core.encoder, core.rings[0].words
    cycles = 8 + words * core.coming_steps + steps * (core.neurons.pipeline_cycles + _scoring_cycles(core))
    if isinstance(readout, EndlessReadout) and encoder:
        # The next frame waits for this one's answer, and each feature takes a second cycle.
        limits = readout.limits if isinstance(readout, WindowReadout) else None
        checking = 2 * encoder.features + int(limits.roughest.max()) if limits else 0
        cycles += steps // encoder.steps_per_frame * (encoder.features + checking + core.neurons.pipeline_cycles)
    elif readout:
        cycles += len(readout.classes) * (100 if isinstance(readout, CorrelationReadout) else 2)
    if encoder:
        tail_steps = 0 if core.model.is_endless else core.fixed.steps - encoder.frames * encoder.steps_per_frame
        frames = (steps - tail_steps) // encoder.steps_per_frame
        cycles += frames * (encoder.features + _CYCLES_PER_RUN * core.memories["runs"].words)
    return cycles


def usual_cycles(core: CoreLayout, traffic: Traffic) -> int:
    """The mean for these samples, without stalls. While one group's neurons are judged, the next one's are summed."""
    cycles = _fixed_cycles(core, traffic.steps) + traffic.mean_spikes(0) * _CYCLES_PER_INPUT_SPIKE
    busy, judged_before = np.zeros((2, *traffic.spikes[0].shape))
    for layer, due, own in zip(core.layers, traffic.due_rows, traffic.spikes[1:], strict=True):
        size, taps = layer.fixed.size, layer.probes_per_knot
        # A probe's first spike costs no cycle beyond the probe's own.
        extra_rows = due - taps * (1 - (1 - 1 / taps) ** due)
        extra_own = np.maximum(own * min(1, WORD_BITS / size) - 1, 0)
        summing = _probes(core, layer) + sum(later(extra_rows, age) for age, _ in layer.knots)
        summing = summing + sum(later(extra_own, age) for age, _ in layer.own_knots)
        judging = (size + own) / layer.groups
        busy += np.maximum(summing, judged_before) + (layer.groups - 1) * np.maximum(summing, judging)
        judged_before = judging
    last = np.maximum(judged_before, core.rings[0].words)
    return round(cycles + (busy + last).sum(axis=1).mean())


def most_cycles(core: CoreLayout, steps: int) -> int:
    """A bound for any input that fills no cell past its width: every neuron fires always, and nothing overlaps."""
    most_inputs = core.fixed.inputs * core.rings[0].most_spikes
    per_step = core.rings[0].words + 4 + (1 + _CYCLES_PER_INPUT_SPIKE) * most_inputs
    for layer, (arriving, own) in zip(
        core.layers, pairwise([core.rings[0].most_spikes, *core.most_spikes[1:]]), strict=True
    ):
        own_spikes = min(layer.fixed.size, core.lanes + 2 * WORD_BITS)
        found = len(layer.knots) * layer.fixed.rows * max(arriving, own) + len(layer.own_knots) * own_spikes
        per_step += (
            core.neurons.pipeline_cycles
            + layer.groups * (_probes(core, layer) + found)
            + (1 + 2 * own) * layer.fixed.size
        )
    if isinstance(readout := core.model.readout, CorrelationReadout):
        per_step += len(readout.classes) * 2 * len(readout.overlap)
    return _fixed_cycles(core, steps) + steps * per_step
