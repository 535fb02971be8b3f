"""Other simulators on the same workloads, each set up as well as we know how. Compile times are left out."""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from workloads import seconds

import neurosnn
from neurosnn import Model, Network, Spikes
from neurosnn.backends.brian_setup import import_brian2
from neurosnn.export.host import raster


def _require_same(name: str, theirs: int, ours: int, tolerance: float) -> None:
    if abs(theirs - ours) > tolerance * ours:
        raise SystemExit(f"{name} fired {theirs} spikes where neurosnn fired {ours}: not the same workload")


def brian2_best(net: Network, spikes: Spikes) -> float:
    """Samples per second: standalone C++ with Brian2's own flags, samples end to end, exact propagators."""
    b2 = import_brian2()
    with tempfile.TemporaryDirectory() as folder:
        b2.set_device("cpp_standalone", directory=folder, build_on_run=False)
        b2.defaultclock.dt = dt = net.dt_ms * b2.ms
        source = b2.SpikeGeneratorGroup(net.inputs, spikes.neuron, (spikes.sample * net.steps + spikes.step) * dt)
        objects, monitors = [source], []
        for layer in net.layers:
            decay, synapse_decay, coupling, refractory_decay = layer.neuron.propagator(net.dt_ms).tolist()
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
            synapses = b2.Synapses(source, group, "w : 1 (constant)", on_pre="x_post += w")
            synapses.connect()
            synapses.w = layer.weights.ravel()
            monitors.append(b2.SpikeMonitor(group))
            objects += [group, synapses]
            source = group
        b2.Network(*objects, *monitors).run(len(spikes) * net.steps * dt, namespace={})
        b2.device.build(directory=folder, run=False, with_output=False)
        times = []
        for _ in range(5):
            b2.device.run(with_output=False)
            times.append(b2.device._last_run_time)
        for monitor, ours in zip(monitors, neurosnn.simulate(net, spikes, "float").layers, strict=True):
            steps = np.rint(monitor.t_[:] * 1000 / net.dt_ms)
            if not (
                np.array_equal(steps, ours.sample * net.steps + ours.step) and np.array_equal(monitor.i[:], ours.neuron)
            ):
                raise SystemExit("Brian2 standalone and the float engine gave different spikes")
        b2.device.reinit()
        b2.set_device("runtime")
    return len(spikes) / min(times)


def brian2_usual(net: Network, spikes: Spikes) -> float:
    """Samples per second with one run for each sample, the equations integrated on the numpy target."""
    neurosnn.simulate(net, spikes[:1])
    start = time.process_time()
    runs = [neurosnn.simulate(net, spikes[[sample]]) for sample in range(3)]
    elapsed = time.process_time() - start
    ours = neurosnn.simulate(net, spikes[:3], "float").layers[0].total
    _require_same("Brian2", sum(run.layers[0].total for run in runs), ours, 0)
    return 3 / elapsed


def snntorch(net: Network, spikes: Spikes, *, training: bool) -> float:
    """Samples per second at the better of two batch sizes, a layer at a time with its input in one product.

    `Synaptic` resets through the membrane and has no slower refractory kernel, so its spikes are checked against
    that neuron. Training takes the squared peak potential as its loss, and Adam.
    """
    import snntorch as snn
    import torch

    torch.set_num_threads(1)
    cells, matrices = [], []
    for layer in net.layers:
        decay, synapse_decay, coupling, _ = layer.neuron.propagator(net.dt_ms).tolist()
        cells.append(snn.Synaptic(alpha=synapse_decay, beta=decay))
        matrices.append(torch.tensor(coupling * layer.weights, dtype=torch.float32, requires_grad=training))
    optimiser, fired = torch.optim.Adam(matrices, lr=1e-9), []

    def step(signal: Any) -> None:
        for cell, matrix in zip(cells, matrices, strict=True):
            drive, outputs, potentials = (signal @ matrix).unbind(), [], []
            current = potential = torch.zeros_like(drive[0])
            for now in drive:
                output, current, potential = cell(now, current, potential)
                outputs.append(output)
                potentials.append(potential)
            signal = torch.stack(outputs)
            fired.append(signal.detach().sum())
        if training:
            optimiser.zero_grad()
            torch.stack(potentials).amax(dim=0).square().sum().backward()
            optimiser.step()

    rates = []
    for size in (32, 128):
        dense = torch.tensor(raster(spikes[:size]), dtype=torch.float32).transpose(0, 1).contiguous()
        with torch.set_grad_enabled(training):
            rates.append(size / seconds(lambda dense=dense: step(dense), 2))
    first = net.layers[0]
    # Its reset comes one step late and at full size, which is a refractory gain of 1/decay.
    gain = 1 / float(first.neuron.propagator(net.dt_ms)[0])
    alike = first.neuron.replace(
        tau_refractory_ms=first.neuron.tau_ms,
        refractory_gain=gain,
        absolute_refractory_ms=0,
        input_latency_steps=0,
    )
    ours = neurosnn.simulate(net.replace(layers=[first.replace(neuron=alike)]), spikes[:128], "float").output.total
    _require_same("snnTorch", int(fired[-2]), ours, 0.01)
    return max(rates)


def xylosim(model: Model, spikes: Spikes) -> float:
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
    return len(lists) / seconds(lambda: [peer.evolve(one) for one in lists], 3)
