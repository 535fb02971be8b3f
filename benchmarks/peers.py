"""Other simulators on the same workloads, each set up as well as we know how. Compile times are left out."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import Timer, timer

import neurosnn
from neurosnn import Layer, Model, Network, Spikes
from neurosnn.backends.brian_setup import import_brian2
from neurosnn.export.host import raster


def _require_same(name: str, theirs: int, ours: int, tolerance: float) -> None:
    if abs(theirs - ours) > tolerance * ours:
        raise SystemExit(f"{name} fired {theirs} spikes where neurosnn fired {ours}: not the same workload")


def _fastest(timers: list[Timer]) -> Timer:
    """Runs each once, and gives a timer for the best of them in each round.

    Choosing just once would go by the first runs, in which a large batch waits for fresh memory.
    """
    for warm_up in timers:
        warm_up()
    return lambda: min(timed() for timed in timers)


def _dense(spikes: Spikes) -> Any:
    """A tensor by (step, sample, neuron)."""
    import torch

    return torch.tensor(raster(spikes), dtype=torch.float32).transpose(0, 1).contiguous()


def _srm_group(b2: Any, layer: Layer, net: Network) -> Any:
    decay, synapse_decay, coupling, refractory_decay = map(float, layer.neuron.propagator(net.dt_ms))
    group = b2.NeuronGroup(
        layer.size, "v : 1\nx : 1\nr : 1\nready : integer", threshold="v + r >= 1 and t_in_timesteps >= ready",
        reset=f"r -= 1\nready = t_in_timesteps + {layer.neuron.refractory_steps(net.dt_ms)}",
    )  # fmt: skip
    # `keep` is one scalar for all neurons, and starts each sample from rest at no cost.
    group.run_regularly(
        f"""keep = int(t_in_timesteps % {net.steps} != 0)
        v = ({decay} * keep) * v + ({coupling} * keep) * x
        x *= {synapse_decay} * keep
        r *= {refractory_decay} * keep""",
        when="groups",
    )
    return group


def _lif_group(b2: Any, layer: Layer, net: Network) -> Any:
    """Brian2 delivers a spike in the next step, which is an input latency of 1."""
    decay, synapse_decay, _, _ = map(float, layer.neuron.one_step(net.dt_ms))
    group = b2.NeuronGroup(layer.size, "v : 1\nx : 1", threshold="v > 1", reset="v = 0")
    group.run_regularly(
        f"""keep = int(t_in_timesteps % {net.steps} != 0)
        v = ({decay} * keep) * v + keep * x
        x *= {synapse_decay} * keep""",
        when="groups",
    )
    return group


@contextmanager
def brian2_best(net: Network, spikes: Spikes) -> Iterator[Timer]:
    """Standalone C++ with Brian2's own flags, samples end to end, exact propagators."""
    b2 = import_brian2()
    net = net.replace(layers=[one.replace(neuron=one.neuron.replace(input_latency_steps=1)) for one in net.layers])
    with tempfile.TemporaryDirectory() as folder:
        b2.set_device("cpp_standalone", directory=folder, build_on_run=False)
        b2.defaultclock.dt = dt = net.dt_ms * b2.ms
        source = b2.SpikeGeneratorGroup(net.inputs, spikes.neuron, (spikes.sample * net.steps + spikes.step) * dt)
        objects, monitors = [source], []
        for layer in net.layers:
            group = (_lif_group if layer.neuron.is_stepwise else _srm_group)(b2, layer, net)
            for sender, weights in ((source, layer.weights[layer.is_input]), (group, layer.weights[layer.is_own])):
                if len(weights):
                    synapses = b2.Synapses(sender, group, "w : 1 (constant)", on_pre="x_post += w")
                    synapses.connect()
                    synapses.w = weights.ravel()
                    objects.append(synapses)
            monitors.append(b2.SpikeMonitor(group))
            objects.append(group)
            source = group
        b2.Network(*objects, *monitors).run(len(spikes) * net.steps * dt, namespace={})
        b2.device.build(directory=folder, run=False, with_output=False)

        def timed() -> float:
            b2.device.run(with_output=False)
            return b2.device._last_run_time / len(spikes)

        timed()
        for monitor, ours in zip(monitors, neurosnn.simulate(net, spikes, "float").layers, strict=True):
            steps = np.rint(monitor.t_[:] * 1000 / net.dt_ms)
            if not (
                np.array_equal(steps, ours.sample * net.steps + ours.step) and np.array_equal(monitor.i[:], ours.neuron)
            ):
                raise SystemExit("Brian2 standalone and the float engine gave different spikes")
        yield timed
        b2.device.reinit()
        b2.set_device("runtime")


def brian2_usual(net: Network, spikes: Spikes) -> Timer:
    """One run for each sample, with the equations integrated on the numpy target."""
    one = spikes[:1]
    theirs, ours = (neurosnn.simulate(net, one, backend).layers[0].total for backend in ("brian2", "float"))
    _require_same("Brian2", theirs, ours, 0)
    return timer(lambda: neurosnn.simulate(net, one), 1)


def _as_snntorch_runs_it(layer: Layer, dt_ms: float) -> Layer:
    """`Synaptic` has no slower refractory kernel, and subtracts one step late and at full size."""
    if layer.neuron.is_stepwise:
        return layer.replace(neuron=layer.neuron.replace(on_spike="subtract-late"))
    gain = 1 / float(layer.neuron.propagator(dt_ms).decay)
    recovery = {"tau_refractory_ms": layer.neuron.tau_ms, "refractory_gain": gain, "absolute_refractory_ms": 0}
    return layer.replace(neuron=layer.neuron.replace(**recovery, input_latency_steps=0))


def snntorch(net: Network, spikes: Spikes, *, training: bool) -> Timer:
    """At the better of two batch sizes, a layer at a time with its input in one product.

    Training takes the squared peak potential as its loss, and Adam.
    """
    import snntorch as snn
    import torch

    torch.set_num_threads(1)
    cells, matrices, own_matrices = [], [], []
    for layer in net.layers:
        decay, synapse_decay, coupling, _ = map(float, layer.neuron.one_step(net.dt_ms))
        cells.append(snn.Synaptic(alpha=synapse_decay, beta=decay))
        for kept, rows in ((matrices, layer.is_input), (own_matrices, layer.is_own)):
            kept.append(torch.tensor(coupling * layer.weights[rows], dtype=torch.float32, requires_grad=training))
    optimiser, fired = torch.optim.Adam(matrices + own_matrices, lr=1e-9), []

    def step(signal: Any) -> None:
        for cell, matrix, own in zip(cells, matrices, own_matrices, strict=True):
            drive, outputs, potentials = (signal @ matrix).unbind(), [], []
            output = current = potential = torch.zeros_like(drive[0])
            for now in drive:
                output, current, potential = cell(now.addmm(output, own) if len(own) else now, current, potential)
                outputs.append(output)
                potentials.append(potential)
            signal = torch.stack(outputs)
            fired.append(signal.detach().sum())
        if training:
            optimiser.zero_grad()
            torch.stack(potentials).amax(dim=0).square().sum().backward()
            for matrix in own_matrices + matrices:
                # Through a thousand recurrent steps the gradient overflows, which would change the workload.
                if matrix.grad is not None:
                    matrix.grad.nan_to_num_(0, 0, 0).clamp_(-1e6, 1e6)
            optimiser.step()

    run = (torch.enable_grad() if training else torch.no_grad())(step)
    fastest = _fastest([timer(partial(run, _dense(spikes[:size])), size) for size in (32, 128)])
    alike = net.replace(layers=[_as_snntorch_runs_it(net.layers[0], net.dt_ms)])
    _require_same("snnTorch", int(fired[-2]), neurosnn.simulate(alike, spikes[:128], "float").output.total, 0.01)
    return fastest


def snntorch_convolution(net: Network, spikes: Spikes) -> Timer:
    """For IF neurons, at the best of three batch sizes. Its spikes are checked."""
    import snntorch as snn
    import torch
    from torch.nn import functional

    torch.set_num_threads(1)
    matrices = [torch.tensor(layer.weights, dtype=torch.float32) for layer in net.layers]
    resets = {"reset": "zero", "subtract": "subtract"}
    cells = [
        snn.Leaky(1.0, layer.neuron.threshold, reset_mechanism=resets[layer.neuron.on_spike], reset_delay=False)
        for layer in net.layers
    ]
    fired = []

    def drive(layer: Layer, matrix: Any, signal: Any) -> Any:
        if window := layer.pooling:
            image = signal.reshape(-1, *window.input_shape)
            signal = functional.avg_pool2d(image, window.size, window.stride, window.padding, divisor_override=1)
        if (window := layer.convolution) is None:
            return signal.flatten(1) @ matrix
        filters = matrix.T.reshape(layer.columns, window.channels, *window.size)
        return functional.conv2d(signal.reshape(-1, *window.input_shape), filters, None, window.stride, window.padding)

    def run(dense: Any) -> None:
        potentials, total = [torch.zeros(1)] * len(cells), 0
        for signal in dense:
            for index, (layer, matrix, cell) in enumerate(zip(net.layers, matrices, cells, strict=True)):
                signal, potentials[index] = cell(drive(layer, matrix, signal), potentials[index])
            total += signal.sum()
        fired.append(int(total))

    batches = [spikes[:size] for size in (8, 32, 64)]
    fastest = _fastest([timer(partial(torch.no_grad()(run), _dense(batch)), len(batch)) for batch in batches])
    _require_same("snnTorch", fired[-1], neurosnn.simulate(net, spikes[:64], "float").output.total, 0.02)
    return fastest


def xylosim(model: Model, spikes: Spikes) -> Timer:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from xylo_peer import XyloPeer

    with tempfile.TemporaryDirectory() as folder:
        neurosnn.export_model(model, "xylo", folder)
        peer = XyloPeer(Path(folder, "xylo.json"))
    counts, ours = raster(spikes[:20]), neurosnn.emulate(model, spikes[:20])
    expected = np.concatenate([raster(layer) for layer in ours.layers], axis=2)
    if not all(np.array_equal(peer.run(one)["spikes"], wanted) for one, wanted in zip(counts, expected, strict=True)):
        raise SystemExit("xylosim and the integer engine gave different spikes")
    lists = counts.tolist()
    return timer(lambda: [peer.evolve(one) for one in lists], len(lists))
