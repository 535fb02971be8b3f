"""neurosnn beside its peers, in one run:  python benchmarks/speed.py [--out docs]

Peers that are not installed (pip install ".[bench]") are left out.
"""

import importlib.util
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import ClassVar

import click
import numpy as np
import peers
import workloads
from numpy.typing import NDArray
from workloads import seconds

import neurosnn
from neurosnn import Model, Network, Spikes, kernels
from neurosnn.backends.runner import LayerResult
from neurosnn.core.spec import TrainingSpec
from neurosnn.learners import Job
from neurosnn.learners.backward import PotentialTerms
from neurosnn.learners.losses import Loss, LossGradient
from neurosnn.learners.ltm import LongTermMemory
from neurosnn.learners.tasks import SpikeTrains
from neurosnn.quantization.suitability import shaped_for
from neurosnn.report import plots

SAMPLES = {"W1": 4096, "W2": 512, "W3": 4096, "W4": 512}
BEST, TORCH, TORCH_TRAINING = "Brian2 at its best", "snnTorch", "snnTorch training step"
AGAINST = {"training step": TORCH_TRAINING, "xylo-imu": "xylosim"}
OURS = ("lut8", "lut8, triangles", "lif8", "loihi", "float engine", "user table", "training step", "xylo-imu")


class SquaredPeak(Loss):
    """The loss that the snnTorch peer uses."""

    needs_peaks: ClassVar[bool] = True

    def __call__(self, output: LayerResult, rows: NDArray[np.intp]) -> LossGradient:
        sample, neuron = np.indices(output.peaks.shape)
        terms = PotentialTerms.at(output.spikes, sample, output.peak_steps, neuron, 2 * output.peaks)
        return LossGradient(np.zeros(output.spikes.total, np.float32), terms)


def training_seconds(
    net: Network, spikes: Spikes, threads: int, clock: Callable[[], float] = time.process_time
) -> float:
    """An epoch of forward, backward and Adam in batches of 128, at a rate that leaves the workload as it is."""
    settings = TrainingSpec(batch_size=128, learning_rate=1e-9)
    job = Job(net, spikes, settings, SpikeTrains(spikes.emptied()), epochs=1000, threads=threads)
    learner = LongTermMemory(LongTermMemory.prepared(job, "ltm"))
    learner.loss = SquaredPeak(net)
    learner.run_epoch(0, np.random.default_rng(0))
    return seconds(lambda: learner.run_epoch(999, np.random.default_rng(0)), clock=clock)


def emulation_rate(model: Model, spikes: Spikes, reference: Model | None = None) -> float:
    """Checked: the spikes are those of the engine that sums every term, and about as many as in float."""
    few = spikes[:8]
    run = neurosnn.emulate(model, few)
    real = neurosnn.simulate(reference or model, few, "float").layers[0].total
    if (
        run.layers != neurosnn.emulate(model, few, potentials=True).layers
        or abs(run.layers[0].total - real) > 0.25 * real
    ):
        raise SystemExit(f"{model.fixed.profile.name} gave the wrong spikes")
    return len(spikes) / seconds(lambda: neurosnn.emulate(model, spikes, threads=1))


def measure(name: str, with_peers: bool) -> dict[str, float]:
    net, spikes = workloads.network(name), workloads.inputs(name, SAMPLES[name])
    if name == "W3":
        model = neurosnn.quantize(shaped_for(net, neurosnn.load_profile("xylo-imu")), "xylo-imu")
        rates = {"xylo-imu": emulation_rate(model, spikes)}
        return rates | (
            {"xylosim": peers.xylosim(model, spikes)} if with_peers and importlib.util.find_spec("xylosim") else {}
        )
    rates = {
        "lif8": emulation_rate(neurosnn.quantize(net, "lif8"), spikes),
        "float engine": len(spikes) / seconds(lambda: neurosnn.simulate(net, spikes, "float", threads=1)),
        "training step": len(spikes) / training_seconds(net, spikes, 1),
    }
    if name != "W4":
        lut8 = neurosnn.quantize(net)
        rates |= {
            "lut8": emulation_rate(lut8, spikes),
            "lut8, triangles": emulation_rate(workloads.with_triangles(net, spikes), spikes, lut8),
            "loihi": emulation_rate(workloads.on_loihi(net, spikes), spikes, lut8),
            "user table": emulation_rate(workloads.with_user_table(net), spikes[: len(spikes) // 4]),
        }
    if with_peers:
        rates[BEST] = peers.brian2_best(net, spikes[: len(spikes) // 4])
        rates["Brian2, a run per sample"] = peers.brian2_usual(net, spikes)
    if with_peers and importlib.util.find_spec("snntorch"):
        rates[TORCH] = peers.snntorch(net, spikes, training=False)
        rates[TORCH_TRAINING] = peers.snntorch(net, spikes, training=True)
    return rates


def table(rates: dict[str, dict[str, float]]) -> list[str]:
    def cell(own: dict[str, float], row: str) -> str:
        peer = own.get(AGAINST.get(row, BEST)) if row in OURS else None
        return "" if row not in own else f"{own[row]:,.0f}" + (f" (**{own[row] / peer:.1f}×**)" if peer else "")

    rows = sorted({row: None for own in rates.values() for row in own}, key=lambda row: [*OURS, row].index(row))
    header = ["| Samples per CPU second | " + " | ".join(rates) + " |", "|---" * (len(rates) + 1) + "|"]
    return header + [f"| {row} | " + " | ".join(cell(own, row) for own in rates.values()) + " |" for row in rows]


def scaling() -> list[str]:
    lines = ["| Scaling | W1 | W2 |", "|---|---|---|"]
    cases = {"samples": {"samples": 10}, "steps": {"steps": 10}, "input spikes": {"rate": 10}}
    results: dict[str, list[str]] = {}
    for name in ("W1", "W2"):
        net, spikes = workloads.network(name), workloads.inputs(name, SAMPLES[name])
        model = neurosnn.quantize(net)
        one, two = (seconds(partial(neurosnn.emulate, model, spikes, n), 9, time.perf_counter) for n in (1, 2))
        results.setdefault("two threads, `lut8`: speed-up", []).append(f"{one / two:.2f}")
        one, two = (training_seconds(net, spikes, threads, time.perf_counter) for threads in (1, 2))
        results.setdefault("two threads, training: speed-up", []).append(f"{one / two:.2f}")

        def cost(samples: int = 1, steps: int = 1, rate: int = 1, name: str = name) -> float:
            """With more input the weights shrink, so that the network's own firing stays about the same."""
            net = workloads.network(name, 1000 * steps)
            model = neurosnn.quantize(net.with_weights([net.layers[0].weights / rate, net.layers[1].weights]))
            spikes = workloads.inputs(name, SAMPLES[name] // 8 * samples, 1000 * steps, rate)
            return seconds(lambda: neurosnn.emulate(model, spikes, threads=1), 3)

        base = cost()
        for label, change in cases.items():
            results.setdefault(f"ten times the {label}: time", []).append(f"{cost(**change) / base:.1f}")
    return lines + [f"| {label} | " + "× | ".join(values) + "× |" for label, values in results.items()]


def plot(rates: dict[str, dict[str, float]], path: Path) -> None:
    figure, [grid] = plots.figure(1, 2, height=3.4, width=10)
    for axes, name in zip(grid, ("W1", "W2"), strict=True):
        own = dict(sorted(rates[name].items(), key=lambda item: item[1]))
        bars = axes.barh(
            list(own), list(own.values()), color=[plots.FIXED if row in OURS else plots.FAINT for row in own]
        )
        axes.bar_label(bars, fmt="{:,.0f}", fontsize=8, padding=2)
        axes.set(xscale="log", xlabel=f"{name}: samples per CPU second", xlim=(1, 5 * max(own.values())))
    plots.save(figure, path)


@click.command(help=__doc__)
@click.option("--out", type=click.Path(path_type=Path), help="Write speed.png here, and the tables into benchmarks.md.")
@click.option("--peers/--no-peers", "with_peers", default=True)
@click.option("--scaling/--no-scaling", "with_scaling", default=True)
def main(out: Path | None, with_peers: bool, with_scaling: bool) -> None:
    lines = scaling() if with_scaling else []
    rates = {name: measure(name, with_peers) for name in SAMPLES}
    text = "\n".join(
        [f"Instruction set: {kernels.active().__name__.rpartition('.')[2]}.", "", *table(rates), "", *lines]
    )
    click.echo(text)
    if out:
        plot(rates, out / "speed.png")
        page, start, end = out / "benchmarks.md", "<!-- speed.py -->\n", "\n<!-- end -->"
        before, _, rest = (page.read_text() if page.exists() else "").partition(start)
        page.write_text(before + start + text + end + rest.partition(end)[2])


if __name__ == "__main__":
    main()
