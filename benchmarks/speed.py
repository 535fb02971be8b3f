"""neurosnn beside its peers, in one run:  python benchmarks/speed.py [--out docs]

Peers that are not installed (pip install ".[bench]") are left out.
"""

import importlib.util
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import ClassVar

import click
import numpy as np
import peers
import workloads
from limits import ARITHMETIC, SURROGATE_TRAINING, Processor, Work
from numpy.typing import NDArray
from timing import Timer, in_turn, spread_text, timer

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
ROUNDS = 9
BEST, TORCH, TORCH_TRAINING = "Brian2 at its best", "snnTorch", "snnTorch training step"
AGAINST = {"training step": TORCH_TRAINING, "xylo-imu": "xylosim"}
OURS = ("lut8", "lut8, triangles", "lif8", "loihi", "float engine", "user table", "training step", "xylo-imu")

Seconds = dict[str, NDArray[np.float64]]
"""By contender and round."""


class SquaredPeak(Loss):
    """The loss that the snnTorch peer uses."""

    needs_peaks: ClassVar[bool] = True

    def __call__(self, output: LayerResult, rows: NDArray[np.intp]) -> LossGradient:
        terms = PotentialTerms.for_each_neuron(output.spikes, output.peak_steps, 2 * output.peaks)
        return LossGradient(np.zeros(output.spikes.total, np.float32), terms)


def training_epoch(net: Network, spikes: Spikes, threads: int) -> Callable[[], float]:
    """Forward, backward and Adam in batches of 128, at a rate that leaves the workload as it is."""
    settings = TrainingSpec(batch_size=128, learning_rate=1e-9)
    job = Job(net, spikes, settings, SpikeTrains(spikes.emptied()), epochs=1000, threads=threads)
    learner = LongTermMemory(LongTermMemory.prepared(job, "ltm"))
    learner.loss = SquaredPeak(net)
    learner.run_epoch(0, np.random.default_rng(0))
    return lambda: learner.run_epoch(999, np.random.default_rng(0))


def emulation(model: Model, spikes: Spikes, reference: Model | None = None) -> Timer:
    """Checked: the spikes are those of the kernel that takes no short cut, and about as many as in float."""
    few = spikes[:32]
    run, thorough = neurosnn.emulate(model, few), neurosnn.emulate(model, few, keep_state=True)
    real = neurosnn.simulate(reference or model, few, "float").layers[0].total
    if run.layers != thorough.layers or abs(run.layers[0].total - real) > 0.25 * real:
        raise SystemExit(f"{model.fixed.profile.name} gave the wrong spikes")
    return timer(lambda: neurosnn.emulate(model, spikes, threads=1), len(spikes))


def measure_xylo(with_peers: bool) -> Seconds:
    net, spikes = workloads.network("W3"), workloads.inputs("W3", SAMPLES["W3"])
    model = neurosnn.quantize(shaped_for(net, neurosnn.load_profile("xylo-imu")), "xylo-imu")
    timers = {"xylo-imu": emulation(model, spikes)}
    if with_peers and importlib.util.find_spec("xylosim"):
        timers["xylosim"] = peers.xylosim(model, spikes)
    return in_turn(timers, ROUNDS)


def measure_stream() -> Seconds:
    """A sample is a thousand frames here."""
    model, frames = workloads.stream_model()
    return in_turn({"lut8": timer(lambda: neurosnn.Listener(model).push(frames), len(frames) / 1000)}, ROUNDS)


def measure(name: str, with_peers: bool) -> Seconds:
    net, spikes = workloads.network(name), workloads.inputs(name, SAMPLES[name])
    timers = {
        "lif8": emulation(neurosnn.quantize(net, "lif8"), spikes),
        "float engine": timer(lambda: neurosnn.simulate(net, spikes, "float", threads=1), len(spikes)),
        "training step": timer(training_epoch(net, spikes, 1), len(spikes)),
    }
    if name != "W4":
        lut8 = neurosnn.quantize(net)
        timers |= {
            "lut8": emulation(lut8, spikes),
            "lut8, triangles": emulation(workloads.with_triangles(net, spikes), spikes, lut8),
            "loihi": emulation(workloads.on_loihi(net, spikes), spikes, lut8),
            "user table": emulation(workloads.with_user_table(net), spikes[: len(spikes) // 4]),
        }
    if not with_peers:
        return in_turn(timers, ROUNDS)
    timers["Brian2, a run per sample"] = peers.brian2_usual(net, spikes)
    if importlib.util.find_spec("snntorch"):
        timers[TORCH] = peers.snntorch(net, spikes, training=False)
        timers[TORCH_TRAINING] = peers.snntorch(net, spikes, training=True)
    with peers.brian2_best(net, spikes[: len(spikes) // 4]) as brian2:
        return in_turn({BEST: brian2} | timers, ROUNDS)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows))


def speed_table(seconds: dict[str, Seconds]) -> str:
    def cell(own: Seconds, row: str) -> str:
        if row not in own:
            return ""
        text = f"{1 / np.median(own[row]):,.0f} {spread_text(own[row])}"
        peer = own.get(AGAINST.get(row, BEST)) if row in OURS else None
        return text if peer is None else f"{text} (**{np.median(peer / own[row]):.1f}×**)"

    rows = sorted({row: None for own in seconds.values() for row in own}, key=lambda row: [*OURS, row].index(row))
    cells = ([row, *(cell(own, row) for own in seconds.values())] for row in rows)
    return markdown(["Samples per CPU second", *seconds], cells)


def limits_table(seconds: dict[str, Seconds]) -> str:
    processor, rows = Processor.measured(), []
    for name in ("W1", "W2", "W4"):
        net, inputs = workloads.network(name), workloads.inputs(name, 64)
        spikes = [level.total / 64 for level in (inputs, *neurosnn.simulate(net, inputs, "float").layers)]
        for engine in (engine for engine in ARITHMETIC if engine in seconds[name]):
            arithmetic = SURROGATE_TRAINING if (name, engine) == ("W4", "training step") else ARITHMETIC[engine]
            work = Work.of(net, spikes, arithmetic, processor.vector_bytes)
            bound, limit_us = max(work.limits_us(processor).items(), key=lambda item: item[1])
            measured_us = 1e6 * np.median(seconds[name][engine])
            counts = (f"{count:,.0f}" for count in (work.operations, work.cache_bytes / 1000, work.spikes))
            times = f"{limit_us:.1f} ({bound})", f"{measured_us:.1f}", f"{limit_us / measured_us:.0%}"
            rows.append([f"{name}, {engine}", *counts, *times])
    header = ["For one sample", "Vector operations", "kB of rows", "Spikes", "Limit, µs", "Measured, µs", "Reached"]
    return (
        f"In a nanosecond, one core does {processor.operations_per_ns:.1f} operations on vectors of "
        f"{processor.vector_bytes:.0f} bytes. It reads {processor.cache_bytes_per_ns:.0f} bytes\n"
        f"from its second-level cache, or {processor.memory_bytes_per_ns:.0f} from memory.\n\n{markdown(header, rows)}"
    )


def thread_ratios(name: str) -> Seconds:
    """One thread's time over two threads', by round.

    The jobs start from a new thread. The peers leave the main thread's heap in fragments, which would slow the job on
    one thread alone and flatter the ratio.
    """
    net, spikes = workloads.network(name), workloads.inputs(name, 2 * SAMPLES[name])
    model, ratios = neurosnn.quantize(net), {}
    jobs = {
        "two threads, `lut8`: speed-up": lambda threads: partial(neurosnn.emulate, model, spikes, threads),
        "two threads, training: speed-up": partial(training_epoch, net, spikes),
    }
    for label, job in jobs.items():
        timers = {threads: timer(job(threads), 1, time.perf_counter) for threads in (1, 2)}
        with ThreadPoolExecutor(1) as new_thread:
            seconds = new_thread.submit(in_turn, timers, ROUNDS).result()
        ratios[label] = seconds[1] / seconds[2]
    return ratios


def growth_ratios(name: str) -> Seconds:
    """The time for ten times as much over the time for the workload, by round."""

    def cost(profile: str = "lut8", samples: float = 1, steps: int = 1, rate: int = 1) -> Timer:
        """With more input the weights shrink, so that the network's own firing stays about the same."""
        net, count = workloads.network(name, 1000 * steps), round(SAMPLES[name] // 8 * samples)
        model = neurosnn.quantize(net.with_weights([net.layers[0].weights / rate, net.layers[1].weights]), profile)
        spikes = workloads.inputs(name, count, 1000 * steps, rate)
        return timer(lambda: neurosnn.emulate(model, spikes, threads=1), 1)

    cases = {
        "ten times the samples, `lut8`: time": (cost(), cost(samples=10)),
        "ten times the input spikes, `lut8`: time": (cost(), cost(rate=10)),
        "ten times the steps, `lif8`: time": (cost("lif8"), cost("lif8", steps=10)),
        "ten times the steps, `lut8`: time": (cost(), cost(steps=10)),
        "ten times as many again, `lut8`: time": (cost(samples=1 / 8, steps=10), cost(samples=1 / 8, steps=100)),
    }
    by_case = {label: in_turn(dict(enumerate(pair)), ROUNDS) for label, pair in cases.items()}
    return {label: seconds[1] / seconds[0] for label, seconds in by_case.items()}


def scaling_table() -> str:
    ratios = {name: thread_ratios(name) | growth_ratios(name) for name in ("W1", "W2")}
    rows = (
        [label, *(f"{np.median(own[label]):.2f}× {spread_text(own[label])}" for own in ratios.values())]
        for label in ratios["W1"]
    )
    return markdown(["Scaling", *ratios], rows)


def plot(seconds: dict[str, Seconds], path: Path) -> None:
    figure, [grid] = plots.figure(1, 2, height=3.4, width=10)
    for axes, name in zip(grid, ("W1", "W2"), strict=True):
        rates = {row: 1 / float(np.median(times)) for row, times in seconds[name].items()}
        own = dict(sorted(rates.items(), key=lambda item: item[1]))
        bars = axes.barh(
            list(own), list(own.values()), color=[plots.FIXED if row in OURS else plots.FAINT for row in own]
        )
        axes.bar_label(bars, fmt="{:,.0f}", fontsize=8, padding=2)
        axes.set(xscale="log", xlabel=f"{name}: samples per CPU second", xlim=(1, 5 * max(own.values())))
    plots.save(figure, path)


def write_tables(tables: dict[str, str], page: Path) -> None:
    """Each between its two marks. The rest of the page stays as it is."""
    text = page.read_text() if page.exists() else ""
    for name, table in tables.items():
        start, end = f"<!-- speed.py: {name} -->\n", "<!-- end -->\n"
        if start not in text:
            text += f"\n{start}{end}"
        first = text.index(start) + len(start)
        text = text[:first] + table + "\n" + text[text.index(end, first) :]
    page.write_text(text)


@click.command(help=__doc__)
@click.option("--out", type=click.Path(path_type=Path), help="Write speed.png here, and the tables into benchmarks.md.")
@click.option("--peers/--no-peers", "with_peers", default=True)
@click.option("--scaling/--no-scaling", "with_scaling", default=True)
def main(out: Path | None, with_peers: bool, with_scaling: bool) -> None:
    seconds = {name: measure(name, with_peers) for name in ("W1", "W2")}
    seconds |= {"W3": measure_xylo(with_peers), "W4": measure("W4", with_peers), "W5": measure_stream()}
    instruction_set = kernels.active().__name__.rpartition(".")[2]
    tables = {
        "speed": f"Instruction set: {instruction_set}.\n\n{speed_table(seconds)}",
        "limits": limits_table(seconds),
    } | ({"scaling": scaling_table()} if with_scaling else {})
    click.echo("\n\n".join(tables.values()))
    if out:
        plot(seconds, out / "speed.png")
        write_tables(tables, out / "benchmarks.md")


if __name__ == "__main__":
    main()
