"""Laying a network out in the Verilog core's memories, and what the core then costs in cycles."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.table.engine import TableEngine
from neurosnn.core.fixed import TableLayer


@dataclass
class CoreLayout:
    """The memories' contents, and for each layer the constants that snn_core.v names alike."""

    lanes: int
    input_queue: int
    weights: list[NDArray[np.int16]] = field(default_factory=list)
    """Blocks of (row, lane), one for each group of neurons."""
    delays: list[int] = field(default_factory=list)
    tables: list[int] = field(default_factory=list)
    layers: list[dict[str, int]] = field(default_factory=list)
    queues: int = 1
    events: int = 0

    def cycles(self, steps: int, source_entries: list[int], own_entries: list[int]) -> int:
        """For a sample in which each step finds that many entries in a layer's source queues, and in one of its own.

        The constants are the states of snn_core.v's control: 11 cycles for a group, 2 to open and end a scan and
        one more for each queue, and 3 to judge a neuron that fires.
        """
        total = 1
        for layer, entries, own in zip(self.layers, source_entries, own_entries, strict=True):
            queues = layer["last_source_queue"] - layer["first_source_queue"] + 1
            scans = layer["terminals"] * (entries + 3 * queues) + queues
            groups = -(-layer["size"] // self.lanes)
            total += groups * (11 + scans + layer["rows"] - layer["first_bias_row"] + own) + 3 * layer["size"]
        return steps * total + self.queues


def _regular_rows(layer: TableLayer, sources: int, steps: int) -> tuple[NDArray[np.int16], NDArray[np.int32]]:
    """Row terminal·sources + source, and then the bias rows, so that the core finds a row by adding."""
    first, links = layer.fan_out(sources)
    source = np.repeat(np.arange(sources + 1), np.diff(first))
    terminal, terminals = np.arange(layer.rows) - first[source], layer.shape.terminals
    place = np.where(source < sources, terminal * sources + source, terminals * sources + terminal)
    rows = terminals * sources + layer.shape.bias_rows
    weights, delays = np.zeros((rows, layer.size), np.int16), np.zeros(rows, np.int32)
    weights[place], delays[place] = layer.weights[links], np.minimum(layer.delay_steps[links], steps)
    return weights, delays


def lay_out(engine: TableEngine, lanes: int, queue_entries: int) -> CoreLayout:
    fixed = engine.fixed
    steps = fixed.steps
    # One entry more than is needed lets the core tell a full queue from one that has lost a spike.
    core = CoreLayout(lanes, input_queue=queue_entries + 1, events=queue_entries + 1)
    source = {
        "first_source_queue": 0,
        "last_source_queue": 0,
        "first_source_base": 0,
        "source_capacity": core.input_queue,
    }
    for index, layer in enumerate(engine.layers):
        neuron, groups = layer.neuron, -(-layer.size // lanes)
        weights, delays = _regular_rows(layer, fixed.sizes[index], steps)
        window = engine.history_steps(index + 1)
        capacity = min(lanes, layer.size) * engine.neuron_activity(index).within(window)
        kernel_span, recovery_span = (
            min(layer.kernel.span_steps, steps),
            min(layer.refractory.span_steps, steps),
        )
        blocked = neuron.blocked_steps(fixed.dt_ms, steps)
        core.layers.append(
            source
            | {
                "size": layer.size,
                "sources": fixed.sizes[index],
                "terminals": layer.shape.terminals,
                "first_bias_row": len(weights) - layer.shape.bias_rows,
                "rows": len(weights),
                "first_delay": len(core.delays),
                "latency": neuron.input_latency_steps,
                "kernel_start": len(core.tables),
                "kernel_span": kernel_span,
                "kernel_hold": layer.kernel.hold_shift,
                "recovery_start": len(core.tables) + len(layer.kernel.entries),
                "recovery_span": recovery_span,
                "recovery_hold": layer.refractory.hold_shift,
                "blocked_steps": blocked,
                "latest_only": int(neuron.on_spike == "replace"),
                "source_window": min(steps, kernel_span + layer.shape.longest_delay_steps),
                "own_capacity": capacity,
                "own_window": max(recovery_span, blocked),
            }
        )
        core.weights += np.hsplit(np.pad(weights, ((0, 0), (0, groups * lanes - layer.size))), groups)
        core.delays += delays.tolist()
        core.tables += layer.kernel.entries.tolist()
        core.tables += [layer.refractory_gain * entry for entry in layer.refractory.entries.tolist()]
        source = {
            "first_source_queue": core.queues,
            "last_source_queue": core.queues + groups - 1,
            "first_source_base": core.events,
            "source_capacity": capacity,
        }
        core.queues += groups
        core.events += groups * capacity
    return core
