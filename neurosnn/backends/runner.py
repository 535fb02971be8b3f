"""One layer prepared for a compiled engine. Everything that a kernel relies on is checked here."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn import kernels
from neurosnn.backends.state import LayerState, PastSpikes
from neurosnn.core.network import Layer, Layered
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.kernels.interface import (
    LayerArguments,
    LayerRun,
    PlanHandle,
    ScheduleHandle,
    ShortCutRun,
    SpikeArrays,
    SteppedArguments,
)
from neurosnn.support import limits

# A bias spike that long ago is beyond every delay and every table, and its step still fits an int32.
_LONG_AGO_STEPS = 1 << 30
# The kernels' SHARED_VECTORS hold no more.
_NEURONS_TOGETHER = 16
_MOST_ROWS_TOGETHER = 4096
_MOST_ARRIVALS_TOGETHER = 1 << 22
# A long sample gains as much from running with others as one short sample for each of these.
_STEPS_PER_USE = 1000


@dataclass(frozen=True)
class LayerResult:
    """Potentials and peaks are in the engine's own units: multiply by `unit` for real ones."""

    spikes: Spikes
    unit: float = 1.0
    overflows: int = 0
    potentials: NDArray[np.float64] | None = None
    """(samples, steps, neurons)."""
    currents: NDArray[np.int32] | None = None
    peaks: NDArray[np.float64] | None = None
    peak_steps: NDArray[np.int32] | None = None
    state: LayerState | None = None


class PreparedLayer:
    """A layer's place in its network and the length of its runs, in the form that the kernels take."""

    unit = 1.0

    def __init__(self, network: Layered, index: int, steps: int | None = None) -> None:
        self.layer = network.layers[index]
        self.number, self.sources, self.size = index + 1, network.sizes[index], self.layer.size
        self.steps, self.dt_ms = steps or network.steps, network.dt_ms
        self.kernels = kernels.active()
        self.on_spike: str = self.layer.neuron.on_spike
        self.refractory_steps = self.layer.neuron.refractory_steps(self.dt_ms)
        self._first, self._ports = self.layer.fan_out(self.sources)
        self._terminals = int(np.diff(self._first[:-1]).max())
        self._bias_rows = int(self._first[-1] - self._first[-2])
        self.set_delays(self.layer.delay_steps)

    def set_delays(self, delay_steps: NDArray[np.integer]) -> None:
        """By row. Those of a recurrent layer's own rows stay as they are."""
        layer = self.layer
        if delay_steps.shape != (layer.rows,) or not 0 <= delay_steps.min() <= delay_steps.max() <= limits.STEPS:
            raise NeurosnnError(f"delay_steps: {layer.rows} values from 0 to {limits.STEPS} are needed")
        self._lag_steps = (delay_steps + layer.neuron.input_latency_steps).astype(np.int32)
        by_port = np.full(layer.convolution.sites, self._lag_steps[0]) if layer.convolution else self._lag_steps
        self.wiring = self.kernels.Wiring(first=self._first, rows=self._ports, lag=by_port)

    def make_plan(self, **options: int) -> PlanHandle:
        layer = self.layer
        return self.kernels.Plan(
            **options,
            columns=layer.columns,
            positions=layer.positions,
            links=tuple(layer.port_links()) if layer.convolution else None,
            first_own_row=layer.rows - layer.shape.own_rows,
            own_lags=layer.lag_steps[layer.is_own],
        )

    def require_grid(self, inputs: Spikes) -> None:
        if (inputs.size, inputs.steps, inputs.dt_ms) != (self.sources, self.steps, self.dt_ms):
            raise NeurosnnError(
                f"spikes: {inputs.size} neurons over {inputs.steps} steps of {inputs.dt_ms} ms, but layer "
                f"{self.number} takes {self.sources} over {self.steps} steps of {self.dt_ms} ms"
            )

    def check_arrivals(self, spikes: SpikeArrays) -> int:
        """Returns the most arrivals that any one sample can cause."""
        offsets, _, _ = spikes
        arrivals = self.kernels.most_in_a_sample(offsets=offsets) * self._terminals + self._bias_rows
        if arrivals > limits.ARRIVALS_PER_SAMPLE:
            what = f"layer {self.number}: spikes arriving in one sample"
            limits.require_at_most(what, arrivals, limits.ARRIVALS_PER_SAMPLE)
        return arrivals

    def schedule(self, inputs: Spikes, together: int = 1) -> ScheduleHandle:
        """The arrivals of a run from rest."""
        self.require_grid(inputs)
        self.check_arrivals(inputs.arrays)
        return self.kernels.Schedule(wiring=self.wiring, spikes=inputs.arrays, steps=self.steps, together=together)

    def _run_kernel(
        self, kernel: LayerRun, samples: int, *, potentials: bool, peaks: bool, state: LayerState | None = None
    ) -> LayerResult:
        """The kernel writes into the registers and the blocked steps of `state`."""
        trace = np.empty((samples, self.steps, self.size)) if potentials else None
        peak = np.empty((samples, self.size)) if peaks else None
        peak_steps = np.empty((samples, self.size), np.int32) if peaks else None
        arrays, overflows = kernel.run(
            potentials=trace,
            peaks=peak,
            peak_steps=peak_steps,
            registers=None if state is None else state.registers,
            blocked_steps=None if state is None else state.blocked_steps,
        )
        spikes = Spikes._unchecked(arrays, self.size, self.steps, self.dt_ms)
        return LayerResult(spikes, self.unit, overflows, trace, peaks=peak, peak_steps=peak_steps)


class Runner(PreparedLayer, ABC):
    """Threads may share a runner: a run changes nothing in it."""

    weights: NDArray[Any]
    """Padded for the kernels. Training writes into it between runs."""
    register_count = 0
    """How many values of each neuron the kernel carries from one run to the next."""
    input_memory_steps = 0
    """For how many steps after its first an arrival must be known. In a register its effect lives on by itself."""
    spike_memory_steps = 0
    """The same for one of the layer's own spikes."""

    @abstractmethod
    def run(
        self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False, state: LayerState | None = None
    ) -> LayerResult:
        """With a `state`, the run goes on from it and its result has the next one."""

    def set_values(self, layer: Layer, values: Mapping[str, NDArray[np.float64]]) -> None:
        """Training's new real values for the neurons of `layer`, which this runner was made from."""
        raise NeurosnnError(f"layer {self.number}: on this engine it has no {' or '.join(values)} to learn")

    def at_rest(self, samples: int) -> LayerState:
        return LayerState(
            steps_run=0,
            inputs=PastSpikes.none(),
            spikes=PastSpikes.none(),
            registers=np.zeros((samples, self.register_count, self.size)),
            blocked_steps=np.zeros((samples, self.size), np.int32),
        )

    def _samples_together(self, inputs: Spikes) -> int:
        """How many samples a short cut takes at once, so that a narrow layer fills a vector with their neurons."""
        together = _NEURONS_TOGETHER // self.size
        # The copies of the weights must be small, and serve often enough to pay for making them.
        uses = len(inputs) * max(self.steps // _STEPS_PER_USE, 1)
        pays = 1 < together <= min(_MOST_ROWS_TOGETHER // self.layer.rows, len(inputs), uses // 8)
        return together if pays and together * self.check_arrivals(inputs.arrays) < _MOST_ARRIVALS_TOGETHER else 1

    def _weights_for(self, together: int) -> NDArray[Any]:
        """With a copy along the diagonal for each sample."""
        if together == 1:
            return self.weights
        copies = np.kron(np.eye(together, dtype=self.weights.dtype), self.weights[:, : self.size])
        return kernels.padded(copies, self.weights.dtype)

    def _arguments(self, inputs: Spikes, state: LayerState | None, together: int = 1) -> LayerArguments:
        if state is None:
            schedule = self.schedule(inputs, together)
        else:
            self.require_grid(inputs)
            spikes = state.inputs.before(inputs)
            self.check_arrivals(spikes)
            schedule = self.kernels.Schedule(
                wiring=self.wiring,
                spikes=spikes,
                steps=self.steps,
                earliest=-min(self.input_memory_steps, state.steps_run),
                bias_step=-min(state.steps_run, _LONG_AGO_STEPS),
            )
        return {
            "schedule": schedule,
            "size": self.size,
            "spiking": self.layer.neuron.spiking,
            "on_spike": self.on_spike,
            "refractory_steps": self.refractory_steps,
        }

    def _execute(
        self, kernel: LayerRun, inputs: Spikes, potentials: bool, peaks: bool, state: LayerState | None
    ) -> LayerResult:
        if state is None:
            return self._run_kernel(kernel, len(inputs), potentials=potentials, peaks=peaks)
        state = replace(state, registers=state.registers.copy(), blocked_steps=state.blocked_steps.copy())
        result = self._run_kernel(kernel, len(inputs), potentials=potentials, peaks=peaks, state=state)
        longest_lag_steps = int(self._lag_steps[self.layer.is_input].max(initial=0))
        state = replace(
            state,
            steps_run=state.steps_run + self.steps,
            inputs=state.inputs.after(inputs, longest_lag_steps + self.input_memory_steps),
            spikes=state.spikes.after(result.spikes, self.spike_memory_steps),
        )
        return replace(result, state=state)

    def _execute_short_cut(
        self, kernel: ShortCutRun, inputs: Spikes, by_every_rule: Callable[[Spikes], LayerResult]
    ) -> LayerResult:
        """From rest. Samples for which the kernel's short cut did not hold are run again, `by_every_rule`."""
        result = self._execute(kernel, inputs, potentials=False, peaks=False, state=None)
        if not len(given_up := kernel.samples_given_up()):
            return result
        again, order = by_every_rule(inputs[given_up]), np.arange(len(inputs))
        order[given_up] = len(inputs) + np.arange(len(given_up))
        return replace(again, spikes=Spikes.concatenate([result.spikes, again.spikes])[order])


class SteppedRunner(Runner):
    """For the kernels that take a whole layer one step at a time."""

    register_count = 3

    def __init__(self, network: Layered, index: int, steps: int | None = None) -> None:
        super().__init__(network, index, steps)
        self.plan = self.make_plan()
        self.most_spikes = self.layer.neuron.max_spikes_per_step
        self.spike_memory_steps = int(self.layer.lag_steps[self.layer.is_own].max(initial=0))

    def _stepped_arguments(self, inputs: Spikes, state: LayerState | None) -> SteppedArguments:
        return {
            **self._arguments(inputs, state),
            "plan": self.plan,
            "most_spikes": self.most_spikes,
            "past": state.spikes.before(inputs.emptied()) if state and self.layer.recurrent else None,
        }


def forward(
    runners: Sequence[Runner], inputs: Spikes, *,
    potentials: bool = False, peaks: bool = False, states: Sequence[LayerState] | None = None,
) -> list[LayerResult]:  # fmt: skip
    """Each layer in turn. `peaks` is for the last layer alone."""
    results = []
    for index, runner in enumerate(runners):
        state = None if states is None else states[index]
        results.append(runner.run(inputs, potentials=potentials, peaks=peaks and runner is runners[-1], state=state))
        inputs = results[-1].spikes
    return results
