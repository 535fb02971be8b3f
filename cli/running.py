"""The commands that run a model: simulate, emulate, predict and compare."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurosnn.cli import options
from neurosnn.errors import NeurosnnError

if TYPE_CHECKING:
    from neurosnn.backends.run import Run
    from neurosnn.model import Model
    from neurosnn.spikes import Spikes


def _run_to_file(
    model: "Model",
    source: str,
    out: Path,
    plot: Path | None,
    as_json: bool,
    name: str,
    run: Callable[..., "Run"],
) -> None:
    from neurosnn import files, progress
    from neurosnn.data import is_spike_result, write_spikes
    from neurosnn.running import read_batches

    if out.exists() and Path(source).exists() and out.samefile(source):
        raise NeurosnnError(f"{out}: this is the input file; choose another name")
    files.check_file(out, is_spike_result)
    if plot:
        from neurosnn.report import plots

        plots.check_path(plot)
    totals: dict[str, Any] = {"samples": 0, "spikes": [0] * len(model.network.layers), "overflows": 0}
    first = []

    def layers() -> Iterator[tuple["Spikes", ...]]:
        with progress.bar(name, None, "sample") as bar:
            for batch in read_batches(model, source):
                result = run(batch)
                if plot and not totals["samples"]:
                    first.append(run(batch[[0]], potentials=True))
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
        options.tell("the last layer does not spike" + ": `neurosnn predict` reads its classes" * bool(model.readout))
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
@options.plot
@options.threads
@options.as_json
def simulate(
    net: Path, spikes: str, out: Path, backend: str, plot: Path | None, threads: int | None, as_json: bool
) -> None:
    """Run the float network, in Brian2 or on the float engine.

    NET is a spec or a model. SPIKES is a spike file or, for a model with an encoder, data like its training data.

    \b
    Example:
      neurosnn simulate net.toml input.csv --out spikes.csv --plot spikes.png
    """
    from functools import partial

    from neurosnn import running, storage

    model = storage.load(net)
    _run_to_file(
        model,
        spikes,
        out,
        plot,
        as_json,
        backend,
        partial(running.simulate, model, backend=backend, threads=threads),
    )


@click.command()
@click.argument("model", type=options.PATH)
@click.argument("spikes")
@options.out("FILE", "A CSV file for the spikes of every layer.")
@options.plot
@options.threads
@options.as_json
def emulate(model: Path, spikes: str, out: Path, plot: Path | None, threads: int | None, as_json: bool) -> None:
    """Run a quantized model on its profile's integer engine.

    SPIKES is a spike file of any length or, for a model with an encoder, data like its training data.

    \b
    Example:
      neurosnn emulate net.snn input.csv --out spikes.csv
    """
    from functools import partial

    from neurosnn import running, storage

    loaded = storage.load(model)
    loaded.require_fixed()
    _run_to_file(loaded, spikes, out, plot, as_json, "emulate", partial(running.emulate, loaded, threads=threads))


@click.command()
@click.argument("model", type=options.PATH)
@click.argument("data")
@options.threads
def predict(model: Path, data: str, threads: int | None) -> None:
    """Print each row's class, as CSV.

    Columns are matched by name, and no label is needed. The class is empty where the network gives no answer.

    \b
    Example:
      neurosnn predict build/model.snn new_rows.csv > classes.csv
    """
    from neurosnn import running, storage
    from neurosnn.model_data import read_for
    from neurosnn.readouts import NO_ANSWER, softmax
    from neurosnn.spreadsheets import csv_text

    loaded = storage.load(model)
    classes = loaded.require_readout().classes
    answers, logits = running.class_scores(loaded, read_for(loaded, data).samples, threads)
    rows = [
        ("", "") if answer == NO_ANSWER else (classes[answer], f"{shares[answer]:.4f}")
        for answer, shares in zip(answers.tolist(), softmax(logits), strict=True)
    ]
    click.echo(csv_text([("class", "probability"), *rows]).encode(), nl=False)


@click.command()
@click.argument("net", type=options.PATH)
@click.argument("data")
@click.option("--out", type=options.PATH, metavar="DIR", help="Also write report.html and comparison.json here.")
@click.option("--hw", metavar="PROFILE", help="Quantize for this profile first.  [default: the model's own, or lut8]")
@options.weight_bits
@click.option(
    "--brian2-samples",
    type=click.IntRange(0),
    default=32,
    metavar="N",
    show_default=True,
    help="How many samples Brian2 runs.",
)
@options.threads
@options.as_json
def compare(
    net: Path,
    data: str,
    out: Path | None,
    hw: str | None,
    weight_bits: int | None,
    brian2_samples: int,
    threads: int | None,
    as_json: bool,
) -> None:
    """Give each backend's accuracy, and the first spike that differs.

    NET is a spec or a model. DATA is a spike file or, for a model with an encoder, data like its training data.

    \b
    Example:
      neurosnn compare build/model.snn test.csv --out comparison
    """
    from neurosnn import checking, storage
    from neurosnn.model_data import read_for
    from neurosnn.report.verdict import verdict_text

    model = storage.load(net)
    dataset = read_for(model, data)
    summary = checking.compare_and_report(
        model, dataset, out, hw, weight_bits, brian2_samples=brian2_samples, threads=threads
    )
    options.show(summary, verdict_text(summary, fixed_spikes=True), as_json)
    if out:
        options.tell(f"wrote {out}: report.html, comparison.json")
