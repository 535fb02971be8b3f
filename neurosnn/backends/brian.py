"""The Brian2 backend: the network as differential equations, which Brian2 integrates.

It shares no arithmetic with the compiled engines, so it checks them. A batch runs as side-by-side copies of
the network, because Brian2's cost per step hardly depends on the number of neurons.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.brian_setup import import_brian2, our_settings
from neurosnn.backends.equations import Equations, layer_equations, synapses_from
from neurosnn.backends.results import Run
from neurosnn.backends.runner import LayerResult
from neurosnn.core.network import Layer, Links, Network
from neurosnn.core.spikes import Spikes, SpikeTimes
from neurosnn.errors import NeurosnnError


@dataclass
class _Sender:
    """A Brian2 group whose unit i carries spikes of `source[i]` in `sample[i]`, each worth `count[i]`."""

    group: Any
    sample: NDArray[np.integer]
    source: NDArray[np.integer]
    count: NDArray[np.integer]


class Brian2Model:
    """A network and a batch as Brian2 objects. Add your own to `network`, or change these, and call `run`.

    Neuron j of sample s is unit s·size + j of its layer's group.
    """

    _device = "runtime"

    def __init__(
        self, source: Network, inputs: Spikes | SpikeTimes, *, potentials: bool = False, peaks: bool = False
    ) -> None:
        if not isinstance(source, Network):
            raise NeurosnnError(f"network: a Network is needed, not {type(source).__name__}; a model's is .network")
        if not isinstance(inputs, Spikes | SpikeTimes):
            raise NeurosnnError(f"spikes: Spikes or SpikeTimes are needed, not {type(inputs).__name__}")
        if not len(inputs):
            raise NeurosnnError("spikes: they hold no samples")
        with our_settings(self._device, "numpy"):
            self._build(source, inputs.on_grid(source.inputs, source.steps, source.dt_ms), potentials, peaks)

    def _build(self, source: Network, inputs: Spikes, potentials: bool, peaks: bool) -> None:
        self._brian = import_brian2()
        self._source, self._inputs, self._peaks = source, inputs, peaks
        # Fixed names keep the generated code the same from run to run, so compiled targets reuse it.
        self.clock = self._brian.Clock(source.dt_ms * self._brian.ms, name="snn_clock")
        self.network = self._brian.Network(name="snn")
        self.groups: list[Any] = []
        self.synapses: list[Any] = []
        self._recorded: list[tuple[_Sender | None, Any, Any, int]] = []
        # Brian2 delivers a spike after the step's update, which is a latency of 1. A layer with none runs one
        # step behind the layer before it instead, and its spikes are read back that much earlier.
        behind = 0
        sender = self._generator("inputs", inputs.sample, inputs.step, inputs.neuron)
        for number, layer in enumerate(source.layers, 1):
            sources, bias_step = source.sizes[number - 1], behind
            behind += 1 - layer.neuron.input_latency_steps
            equations = layer_equations(layer, source.dt_ms, source.steps, behind)
            group = self._group(number, layer, equations)
            connect = partial(self._connect, group, layer, layer.source_links(sources), equations)
            connect(f"layer{number}_synapses", sender)
            if layer.is_bias.any():
                every = np.arange(len(inputs))
                bias = self._generator(f"layer{number}_bias", every, np.full_like(every, bias_step), 0 * every)
                connect(f"layer{number}_bias_synapses", bias, first_source=sources)
            sender = self._sender(number, layer, group, equations) if layer.neuron.spiking else None
            if layer.recurrent:
                connect(f"layer{number}_own_synapses", sender, first_source=sources + 1)
            spikes = sender and self._add(self._brian.SpikeMonitor(sender.group, name=f"layer{number}_spikes"))
            trace = self._trace(number, group) if potentials else None
            self._recorded.append((sender, spikes, trace, behind))
        if peaks:
            update = f"peak += int(timestep(t, dt) == {behind} or u > peak) * (u - peak)"
            self.groups[-1].run_regularly(update, when="before_thresholds", name="peaks")
        self._steps = source.steps + behind

    def _add(self, item: Any) -> Any:
        self.network.add(item)
        return item

    def _generator(self, name: str, sample: NDArray[Any], step: NDArray[Any], source: NDArray[Any]) -> _Sender | None:
        """A generator cannot fire twice in a step, so each (sample, source, spikes in a step) gets its own unit."""
        if not len(step):
            return None
        changes = (np.diff(sample) != 0) | (np.diff(step) != 0) | (np.diff(source) != 0)
        first = np.flatnonzero(np.concatenate([[True], changes]))
        count = np.diff(first, append=len(step))
        shape = (sample.max() + 1, source.max() + 1, count.max() + 1)
        keys, unit = np.unique(np.ravel_multi_index((sample[first], source[first], count), shape), return_inverse=True)
        times = step[first] * self.clock.dt
        group = self._brian.SpikeGeneratorGroup(len(keys), unit, times, clock=self.clock, name=name)
        return _Sender(self._add(group), *np.unravel_index(keys, shape))

    def _group(self, number: int, layer: Layer, equations: Equations) -> Any:
        neuron, units = layer.neuron, {"": 1, "* ms": self._brian.ms, "/ ms": 1 / self._brian.ms}
        firing: dict[str, Any] = {}
        if neuron.spiking:
            refractory = neuron.refractory_steps(self._source.dt_ms) * self.clock.dt
            firing = {"threshold": equations.threshold, "reset": equations.reset, "refractory": refractory}
        namespace = {name: value * units[unit] for name, (value, unit) in equations.constants.items()}
        group = self._brian.NeuronGroup(
            len(self._inputs) * layer.size, "\n".join(equations.lines), method=equations.method, namespace=namespace,
            clock=self.clock, name=f"layer{number}", **firing,
        )  # fmt: skip
        for name, values in equations.by_neuron.items():
            setattr(group, name, np.tile(values, len(self._inputs)))
        if ending := equations.recovery_end:
            synapses = self._brian.Synapses(
                group, group, on_pre=ending.code, delay=ending.delay_steps * self.clock.dt, namespace=namespace,
                clock=self.clock, name=f"layer{number}_recovery",
            )  # fmt: skip
            synapses.connect(i=np.arange(len(group)), j=np.arange(len(group)), namespace={})
            self._add(synapses)
        if neuron.on_spike == "clear" and neuron.spiking:
            # Spikes that arrive in the same step come after the clearing.
            group.resetter["spike"].when = "before_synapses"
        group.count = np.ones(len(group), np.int32)
        self.groups.append(group)
        return self._add(group)

    def _sender(self, number: int, layer: Layer, group: Any, equations: Equations) -> _Sender:
        """A group fires once per step, so several spikes go through relays: one for each bit of their count."""
        most = layer.neuron.max_spikes_per_step
        bit, unit = np.divmod(np.arange(most.bit_length() * len(group)), len(group))
        if most > 1:
            group.run_regularly(equations.counting, when="before_thresholds", name=f"layer{number}_count")
            relay = self._brian.NeuronGroup(
                len(unit), "count : integer (linked)\nworth : integer (constant)", namespace={},
                threshold="count // worth % 2 == 1", reset="", clock=self.clock, name=f"layer{number}_relay",
            )  # fmt: skip
            relay.count = self._brian.linked_var(group, "count", index=unit)
            relay.worth = 1 << bit
            group = self._add(relay)
        return _Sender(group, *np.divmod(unit, layer.size), 1 << bit)

    def _connect(
        self, group: Any, layer: Layer, links: Links, equations: Equations, name: str, sender: _Sender | None,
        first_source: int = 0,
    ) -> None:  # fmt: skip
        if sender is None:
            return
        unit, target, weight, delay_steps = synapses_from(layer, links, first_source + sender.source)
        if not (len(unit) and equations.pathways):
            return
        synapses = self._brian.Synapses(
            sender.group,
            group,
            "w : 1 (constant)",
            on_pre={name: code for name, (code, _) in equations.pathways.items()},
            namespace={},
            clock=self.clock,
            name=name,
        )
        synapses.connect(i=unit, j=sender.sample[unit] * layer.size + target, namespace={})
        synapses.w = weight * sender.count[unit]
        for pathway, (_, age_steps) in equations.pathways.items():
            if (delays := np.minimum(delay_steps + age_steps, self._source.steps + len(self._source.layers))).any():
                getattr(synapses, pathway).delay = delays * self.clock.dt
        self.synapses.append(self._add(synapses))

    def _trace(self, number: int, group: Any) -> Any:
        return self._add(
            self._brian.StateMonitor(
                group,
                "u",
                record=np.arange(len(group)),
                when="before_thresholds",
                name=f"layer{number}_trace",
            )
        )

    def run(self, target: str = "numpy") -> Run:
        """Run once. The numpy target starts in seconds; "cython" compiles for a minute and then runs faster."""
        return Run.join(self._inputs, [self.layer_results(target)], integer=False)

    def layer_results(self, target: str) -> list[LayerResult]:
        with our_settings(self._device, target):
            try:
                self.network.run(self._steps * self.clock.dt, namespace={})
            except self._brian.BrianObjectException as error:
                raise error.__cause__ if isinstance(error.__cause__, MemoryError) else error from None
            if self.network.t < (self._steps - 0.5) * self.clock.dt:
                raise KeyboardInterrupt
            return [self._read(index) for index in range(len(self.groups))]

    def _read(self, index: int) -> LayerResult:
        sender, monitor, trace, behind = self._recorded[index]
        samples, steps, size = len(self._inputs), self._source.steps, self._source.layers[index].size
        columns: Any = [], [], []
        if sender is not None:
            unit, step = monitor.i[:], np.rint(monitor.t_[:] / self.clock.dt_).astype(np.int64) - behind
            count = np.where(step < steps, sender.count[unit], 0)
            columns = (np.repeat(column, count) for column in (sender.sample[unit], step, sender.source[unit]))
        spikes = Spikes(*columns, samples=samples, size=size, steps=steps, dt_ms=self._source.dt_ms)
        potentials = peaks = None
        if trace is not None:
            # A copy, because Brian2 frees the monitor's memory under any view of it.
            recorded = np.array(trace.u_)[:, behind : behind + steps]
            potentials = recorded.reshape(samples, size, steps).transpose(0, 2, 1)
        if self._peaks and index == len(self.groups) - 1:
            peaks = np.array(self.groups[index].peak_[:]).reshape(samples, size)
        return LayerResult(spikes, potentials=potentials, peaks=peaks)
