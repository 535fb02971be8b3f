"""What snn_neurons.v needs to know of a network on the table engine."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.table.engine import TableEngine
from neurosnn.core.fixed import TableLayer
from neurosnn.core.knots import second_differences
from neurosnn.export.verilog.memory import Memory
from neurosnn.export.verilog.neurons import CoreNeurons, Knot, Parts
from neurosnn.hw_models.formats import Signed
from neurosnn.quantization import ranges


def _slope_changes(table: NDArray[np.int64], ages: int, first_age: int = 0) -> list[Knot]:
    """(age, change). The core has no jumps: one is two changes of slope."""
    changes = second_differences(table, ages)
    return [(first_age + age, int(changes[age])) for age in np.flatnonzero(changes).tolist()]


class TableNeurons(CoreNeurons):
    modules: ClassVar[tuple[str, ...]] = ("neurons",)
    pipeline_cycles: ClassVar[int] = 9

    @cached_property
    def _engine(self) -> TableEngine:
        return TableEngine(self.fixed, self.steps)

    def _recovery(self, layer: TableLayer) -> NDArray[np.int64]:
        return layer.recovery(self.steps) if layer.neuron.spiking else np.zeros(0, np.int64)

    def knots(self, index: int) -> tuple[list[Knot], list[Knot]]:
        layer, steps = self._engine.layers[index], self.steps
        arriving = _slope_changes(layer.taps(steps), steps - layer.neuron.input_latency_steps) or [(0, 0)]
        if layer.neuron.on_spike == "replace":
            return arriving, []
        return arriving, _slope_changes(self._recovery(layer), steps - 1, first_age=1)

    def multipliers(self, lanes: int) -> int:
        return lanes

    def _widths(self, most_inputs: int) -> dict[str, int]:
        profile, layers = self._engine.profile, self._engine.layers
        heaviest = [
            layer.replace(weights=np.full_like(layer.weights, profile.weight_format.lowest)) for layer in layers
        ]
        bounds = ranges.sum_bounds(TableEngine(self.fixed.replace(layers=heaviest), self.steps), most_inputs)
        largest = max(*(bound.highest - bound.lowest for bound in bounds), *(layer.threshold for layer in layers))
        changes = [change for index in range(len(layers)) for _, change in self.knots(index)[0]]
        change_bits = Signed.holding(min(changes), max(changes)).bits
        sum_bits = max(Signed.holding(-largest, largest).bits, profile.weight_bits + change_bits + 1)
        return {"change_bits": change_bits, "sum_bits": sum_bits, "state_bits": min(profile.state_bits, sum_bits)}

    def parts(self, most_arriving: list[int]) -> Parts:
        recovery, by_layer = [0], []
        for layer in self._engine.layers:
            neuron = layer.neuron
            blocked_steps = neuron.blocked_steps(self.fixed.dt_ms, self.steps) if neuron.spiking else 0
            stops = blocked_steps >= self.steps
            # Where only the latest spike counts, g·R is looked up by its age.
            latest = self._recovery(layer).tolist() if neuron.on_spike == "replace" else []
            oldest_steps = max(1, 0 if stops else blocked_steps, len(latest))
            by_layer.append(
                {
                    "spiking": int(neuron.spiking),
                    "stops": int(stops),
                    "blocked_steps": 0 if stops else blocked_steps,
                    "oldest_since": oldest_steps,
                    "first_recovery": len(recovery) if latest else 0,
                }
            )
            if latest:
                recovery += [0, *latest] + [0] * (oldest_steps - len(latest))
        widths = self._widths(most_arriving[0])
        widths["lane_bits"] = widths["sum_bits"]
        widths["since_bits"] = max(layer["oldest_since"] for layer in by_layer).bit_length()
        return Parts(
            defines={"wrap": int(self._engine.profile.overflow == "wrap")},
            widths=widths,
            by_layer=by_layer,
            memories={
                "recovery": Memory.constant(widths["sum_bits"], recovery),
                "neuron": Memory(2 * widths["sum_bits"] + widths["since_bits"], sum(self.fixed.sizes[1:])),
            },
            sums_by_layer={"threshold": [layer.threshold for layer in self.fixed.layers]},
        )
