"""One layer on the table engine."""

import numpy as np
from numpy.typing import NDArray

from neurosnn import kernels
from neurosnn.backends.runner import LayerResult, Runner
from neurosnn.backends.state import LayerState
from neurosnn.backends.table.screen import screen_for
from neurosnn.core.fixed import FixedNetwork, TableLayer
from neurosnn.core.knots import Knots, second_differences
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.profile import TableProfile
from neurosnn.kernels.interface import SpikeArrays, TableArguments
from neurosnn.support import limits

# Past this many, a pass over the neurons for each knot costs more than the other forms of the engine.
_FEW_KNOTS = 24


class TableRunner(Runner):
    layer: TableLayer

    def __init__(self, network: FixedNetwork, index: int, profile: TableProfile, steps: int) -> None:
        super().__init__(network, index, steps)
        layer, self._profile = self.layer, profile
        self.unit = layer.potential_unit
        self.weights = kernels.padded(layer.weights, np.int16)
        self.input_memory_steps = layer.kernel.span_steps
        self.spike_memory_steps = layer.refractory.span_steps
        self._taps, self._recovery = layer.taps(steps), layer.recovery(steps)
        # From the format and not from the weights, which training changes in place.
        self._largest_weight = -profile.weight_format.lowest
        self._largest_term = self._largest_weight * int(np.abs(layer.kernel.entries).max())
        self._largest_recovery = int(np.abs(self._recovery).sum(dtype=np.float64))
        self._knots = _few_knots(self._taps, self._recovery, steps)
        is_screened = layer.neuron.spiking and not layer.neuron.is_piecewise_linear
        self.screen = screen_for(layer, profile.state_format, steps, self.dt_ms) if is_screened else None

    def _sums_fit_int32(self, inputs: Spikes) -> bool:
        return self.check_arrivals(inputs.arrays) * self._largest_term + self._largest_recovery < 1 << 31

    def _require_exact(self, spikes: SpikeArrays, largest_recovery: int) -> None:
        """The kernels add one step's weights in int32, and hold whole sums in doubles."""
        arrivals = self.check_arrivals(spikes)
        if arrivals * self._largest_term + largest_recovery >= 1 << 53:
            raise NeurosnnError(f"layer {self.number}: {arrivals} spikes in one sample could pass 53-bit sums")
        if arrivals * self._largest_weight < 1 << 31:
            return
        at_once = min(arrivals, _most_repeats(spikes) * self.layer.rows)
        if at_once * self._largest_weight >= 1 << 31:
            raise NeurosnnError(
                f"layer {self.number}: up to {at_once} spikes can arrive in one step, and the limit at this "
                f"weight width is {((1 << 31) - 1) // self._largest_weight}"
            )

    def run(
        self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False, state: LayerState | None = None
    ) -> LayerResult:
        if state is None and self._knots is not None and self._sums_fit_int32(inputs):
            arguments = self._table_arguments(inputs, None, 1 if potentials else self._samples_together(inputs))
            by_knots = self.kernels.TableKnotRun(kernel=self._knots[0], recovery_knots=self._knots[1], **arguments)
            return self._execute(by_knots, inputs, potentials, peaks, None)
        if state is None and self.screen is not None and not (potentials or peaks):
            arguments = self._table_arguments(inputs, None, self._samples_together(inputs))
            screened = self.kernels.ScreenedTableRun(**arguments, **self.screen)
            return self._execute_short_cut(screened, inputs, self._run_directly)
        return self._run_directly(inputs, potentials, peaks, state)

    def _run_directly(
        self, inputs: Spikes, potentials: bool = False, peaks: bool = False, state: LayerState | None = None
    ) -> LayerResult:
        arguments = self._table_arguments(inputs, state)
        past_offsets, past_steps = (None, None) if state is None else state.spikes.trains(len(inputs), self.size)
        kernel = self.kernels.DirectTableRun(past_offsets=past_offsets, past_steps=past_steps, **arguments)
        return self._execute(kernel, inputs, potentials, peaks, state)

    def _table_arguments(self, inputs: Spikes, state: LayerState | None, together: int = 1) -> TableArguments:
        taps, recovery = self._taps, self._recovery
        if state is None:
            self._require_exact(inputs.arrays, self._largest_recovery)
        else:
            oldest_age_steps = state.steps_run + self.steps
            longest_table_steps = max(self.input_memory_steps, self.spike_memory_steps)
            what = f"layer {self.number}: steps that its tables reach back"
            limits.require_at_most(what, min(oldest_age_steps, longest_table_steps), limits.STEPS)
            taps, recovery = self.layer.taps(oldest_age_steps), self.layer.recovery(oldest_age_steps)
            self._require_exact(state.inputs.before(inputs), int(np.abs(recovery).sum(dtype=np.float64)))
        return {
            **self._arguments(inputs, state, together),
            "weights": self._weights_for(together),
            "largest_weight": self._largest_weight,
            "taps": taps,
            "recovery": recovery,
            "threshold": self.layer.threshold,
            "state_bits": self._profile.state_bits,
            "wraps": self._profile.overflow == "wrap",
        }


def _few_knots(taps: NDArray[np.int64], recovery: NDArray[np.int64], steps: int) -> tuple[Knots, Knots] | None:
    """Both tables as changes of slope alone. A jump is then two of them, in consecutive steps."""

    def changes_of_slope(table: NDArray[np.int64]) -> Knots:
        changes = second_differences(table, steps)
        ages = np.flatnonzero(changes)
        return Knots(ages.astype(np.int32), changes[ages], np.zeros(len(ages), np.int64))

    both = changes_of_slope(taps), changes_of_slope(recovery)
    return both if max(map(len, both)) <= _FEW_KNOTS else None


def _most_repeats(spikes: SpikeArrays) -> int:
    """The most spikes of one neuron in one step of one sample. Such spikes lie side by side."""
    offsets, step, neuron = spikes
    changes = np.flatnonzero((np.diff(step) != 0) | (np.diff(neuron) != 0)) + 1
    return int(np.diff(np.union1d(changes, offsets)).max(initial=1))
