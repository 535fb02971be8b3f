"""The commands that write a run's spikes: simulate and emulate."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurosnn.cli import options
from neurosnn.errors import NeurosnnError

if TYPE_CHECKING:
    from neurosnn.backends.results import Run
    from neurosnn.core.spikes import Spikes
    from neurosnn.model.model import Model


def _run_to_file(
    model: "Model",
    source: str,
    out: Path,
    plot: Path | None,
    as_json: bool,
    duration_ms: float | None,
    name: str,
    run: Callable[..., "Run"],
) -> None:
    from neurosnn.core import grid
    from neurosnn.data import is_spike_result, write_spikes
    from neurosnn.model.inference import read_batches
    from neurosnn.support import files, progress

    if out.exists() and Path(source).exists() and out.samefile(source):
        raise NeurosnnError(f"{out}: this is the input file; choose another name")
    files.check_file(out, is_spike_result)
    if plot:
        from neurosnn.report import plots

        plots.check_path(plot)
    steps = None if duration_ms is None else grid.steps_in(duration_ms, model.network.dt_ms)
    totals: dict[str, Any] = {"samples": 0, "spikes": [0] * len(model.network.layers), "overflows": 0}
    first = []

    def layers() -> Iterator[tuple["Spikes", ...]]:
        with progress.bar(name, None, "sample") as bar:
            for batch in read_batches(model, source, steps):
                result = run(batch, steps=batch.steps)
                if plot and not totals["samples"]:
                    first.append(run(batch[[0]], steps=batch.steps, potentials=True))
                totals["samples"] += len(result)
                totals["overflows"] += result.overflows
                totals["spikes"] = [
                    count + layer.total for count, layer in zip(totals["spikes"], result.layers, strict=True)
                ]
                bar.update(len(result))
                yield result.layers

    write_spikes(out, layers())
    if plot and first:
        plots.save(plots.activity({name: first[0]}), plot)
    counts = ", ".join(f"{count} in layer {number}" for number, count in enumerate(totals["spikes"], 1))
    if not model.network.layers[-1].neuron.spiking:
        advice = ": `neurosnn predict` reads its classes" if model.readout else ""
        options.tell(f"the last layer does not spike{advice}")
    overflows = f"; {totals['overflows']} overflows" if name == "emulate" else ""
    options.show(totals, [f"{totals['samples']} samples; spikes: {counts}{overflows}"], as_json)


@click.command()
@click.argument("net", type=options.PATH)
@click.argument("spikes")
@options.out("FILE", "A CSV file for the spikes of every layer.")
@click.option(
    "--backend", type=click.Choice(["brian2", "brian2-cython", "brian2-standalone", "float"]), default="brian2",
    show_default=True, help="Brian2's compiled targets start slowly and suit large batches. float is the fastest.",
)  # fmt: skip
@options.duration
@options.plot
@options.threads
@options.as_json
def simulate(
    net: Path,
    spikes: str,
    out: Path,
    backend: str,
    plot: Path | None,
    threads: int | None,
    as_json: bool,
    duration_ms: float | None,
) -> None:
    """Run the float network, in Brian2 or on the float engine.

    NET is a spec or a model. SPIKES is a spike file or, for a model with an encoder, data like its training data.

    \b
    Example:
      neurosnn simulate net.toml input.csv --out spikes.csv --plot spikes.png
    """
    from functools import partial

    from neurosnn.model import inference, storage

    model = storage.load(net)
    _run_to_file(
        model,
        spikes,
        out,
        plot,
        as_json,
        duration_ms,
        backend,
        partial(inference.simulate, model, backend=backend, threads=threads),
    )


@click.command()
@click.argument("model", type=options.PATH)
@click.argument("spikes")
@options.out("FILE", "A CSV file for the spikes of every layer.")
@options.duration
@options.plot
@options.threads
@options.as_json
def emulate(
    model: Path,
    spikes: str,
    out: Path,
    plot: Path | None,
    threads: int | None,
    as_json: bool,
    duration_ms: float | None,
) -> None:
    """Run a quantized model on its profile's integer engine.

    SPIKES is a spike file of any length or, for a model with an encoder, data like its training data.

    \b
    Example:
      neurosnn emulate net.snn input.csv --out spikes.csv
    """
    from functools import partial

    from neurosnn.model import inference, storage

    loaded = storage.load(model)
    loaded.require_fixed()
    _run_to_file(
        loaded, spikes, out, plot, as_json, duration_ms, "emulate", partial(inference.emulate, loaded, threads=threads)
    )
