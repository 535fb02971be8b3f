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
_FEW_KNOTS = 12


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
        self._knots = _few_knots(self._taps, self._recovery, steps, layer.neuron.input_latency_steps)
        is_screened = layer.neuron.spiking and not layer.neuron.is_piecewise_linear
        self.screen = screen_for(layer, profile.state_format, steps, self.dt_ms) if is_screened else None

    def _sums_fit_int32(self, inputs: Spikes) -> bool:
        arrivals = int(np.diff(inputs.offsets).max(initial=0)) * self._terminals + self._bias_rows
        return arrivals * self._largest_term + self._largest_recovery < 1 << 31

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
        arguments: TableArguments = {
            **self._arguments(inputs, state),
            "weights": self.weights,
            "largest_weight": self._largest_weight,
            "taps": taps,
            "recovery": recovery,
            "threshold": self.layer.threshold,
            "state_bits": self._profile.state_bits,
            "wraps": self._profile.overflow == "wrap",
        }
        if state is not None:
            past_offsets, past_steps = state.spikes.trains(len(inputs), self.size)
            kernel = self.kernels.DirectTableRun(past_offsets=past_offsets, past_steps=past_steps, **arguments)
        elif self._knots is not None and self._sums_fit_int32(inputs):
            kernel = self.kernels.TableKnotRun(kernel=self._knots[0], recovery_knots=self._knots[1], **arguments)
        elif self.screen is None or potentials or peaks:
            kernel = self.kernels.DirectTableRun(**arguments)
        else:
            kernel = self.kernels.ScreenedTableRun(**arguments, **self.screen)
        return self._execute(kernel, inputs, potentials, peaks, state)


def _few_knots(
    taps: NDArray[np.int64], recovery: NDArray[np.int64], steps: int, latency_steps: int
) -> tuple[Knots, Knots] | None:
    if any(np.count_nonzero(second_differences(table, steps)) > 2 * _FEW_KNOTS for table in (taps, recovery)):
        return None
    return Knots.of_table(taps, steps - latency_steps), Knots.of_table(recovery, steps - 1)


def _most_repeats(spikes: SpikeArrays) -> int:
    """The most spikes of one neuron in one step of one sample. Such spikes lie side by side."""
    offsets, step, neuron = spikes
    changes = np.flatnonzero((np.diff(step) != 0) | (np.diff(neuron) != 0)) + 1
    return int(np.diff(np.union1d(changes, offsets)).max(initial=1))
