"""The table engine: a potential is an exact sum of table entries over recent spikes."""

from collections.abc import Sequence
from typing import cast

from neurosnn.backends.bounds import ONCE, Activity, Bound, drive_range, row_activities
from neurosnn.backends.engine import IntegerEngine
from neurosnn.backends.rounding import Steps
from neurosnn.backends.table.rounding import table_layer
from neurosnn.backends.table.runner import TableRunner
from neurosnn.core.fixed import FixedNetwork, TableLayer
from neurosnn.core.network import Network
from neurosnn.core.neuron import Neuron
from neurosnn.core.spikes import Spikes
from neurosnn.hw_models.profile import TableProfile

# A float64 holds whole numbers exactly up to this width.
_WIDEST_STATE_BITS = 53


class TableEngine(IntegerEngine):
    def __init__(self, fixed: FixedNetwork, steps: int | None = None) -> None:
        super().__init__(fixed, steps)
        assert isinstance(fixed.profile, TableProfile)
        self.profile, self.layers = fixed.profile, cast(tuple[TableLayer, ...], fixed.layers)

    @classmethod
    def nearest_neuron(cls, profile: TableProfile, network: Network, index: int) -> Neuron:
        """Any kernel can be put into a table."""
        return network.layers[index].neuron

    @classmethod
    def unsupported(cls, profile: TableProfile, network: Network, index: int) -> list[str]:
        layer = network.layers[index]
        neuron, found = layer.neuron, [f"it has {extra}, and {profile.name} has not" for extra in layer.extras]
        if not neuron.leaks:
            found.append(f"the {neuron.kernel} kernel never decays, so no table holds it")
        if not neuron.has_refractory_kernel:
            found.append(f"on_spike is {neuron.on_spike}, and {profile.name} has add, replace or stop")
        if neuron.max_spikes_per_step > 1:
            found.append(f"max_spikes_per_step is {neuron.max_spikes_per_step}, and {profile.name} has 1")
        return found

    @classmethod
    def round_layers(
        cls, profile: TableProfile, network: Network, weight_steps: Sequence[Steps], inputs: Spikes | None
    ) -> list[TableLayer]:
        return [
            table_layer(layer, profile, float(weight_step), network.steps, network.dt_ms)
            for layer, weight_step in zip(network.layers, weight_steps, strict=True)
        ]

    def runner(self, index: int) -> TableRunner:
        return TableRunner(self.fixed, index, self.profile, self.steps)

    def input_activity(self) -> Activity:
        return Activity(1, 1, self.steps)

    def neuron_activity(self, index: int) -> Activity:
        neuron = self.layers[index].neuron
        gap_steps = max(1, neuron.refractory_steps(self.fixed.dt_ms))
        if not neuron.spiking:
            return Activity(gap_steps, 1, 0)
        return Activity(gap_steps, 1, 1 if neuron.on_spike == "stop" else -(-self.steps // gap_steps))

    def bounds(self, index: int, sources: Sequence[Activity]) -> list[Bound]:
        layer, state = self.layers[index], self.profile.state_format
        lowest, highest = drive_range(layer.weights, row_activities(layer, sources, ONCE), layer.taps(self.steps))
        counts_latest_only = layer.neuron.on_spike == "replace" and layer.neuron.spiking
        firing = ONCE if counts_latest_only else self.neuron_activity(index)
        recovery = layer.recovery(self.steps)
        lowest, highest = lowest - firing.largest_sum(-recovery), highest + firing.largest_sum(recovery)
        return [Bound(index + 1, "potential", lowest, highest, (state.lowest, state.highest))]

    def memory_steps(self) -> int:
        spans = []
        for layer in self.layers:
            # Two more for the knots that end a table.
            spans.append(layer.kernel.span_steps + int(layer.delay_steps.max()) + 2)
            spans.append(max(layer.refractory.span_steps, layer.neuron.refractory_steps(self.fixed.dt_ms)) + 2)
        return max(spans)

    def can_fire(self, index: int) -> bool:
        return self.layers[index].threshold <= self.profile.state_format.highest

    def unnarrowed(self) -> "TableEngine":
        return TableEngine(self.fixed.replace(profile=self.profile.replace(state_bits=_WIDEST_STATE_BITS)), self.steps)

    def outlasted_tables(self, steps_run: int) -> list[int]:
        made_for_steps = self.fixed.steps
        if steps_run <= made_for_steps:
            return []
        return [
            number
            for number, layer in enumerate(self.layers, 1)
            if any(
                made_for_steps <= table.span_steps < steps_run and table.entries[-1] for table in layer.tables.values()
            )
        ]
