"""The commands that classify data with a model: predict and compare."""

from pathlib import Path

import click

from neurosnn.cli import options


@click.command()
@click.argument("model", type=options.PATH)
@options.data
@click.option("--events", is_flag=True, help="For a stream or audio: print start,end,class for each event instead.")
@options.threads
def predict(model: Path, data: tuple[str, ...], events: bool, threads: int | None) -> None:
    """Print each row's class, as CSV.

    Columns are matched by name, and no label is needed. The class is empty where the network gives no answer.
    A folder gives a row for each file, in sorted order of path. A stream gives the answer after each of its rows.

    \b
    Example:
      neurosnn predict build/model.snn new_rows.csv > classes.csv
      neurosnn predict words/model.snn recording.wav --events
    """
    from neurosnn.errors import each_notice_once
    from neurosnn.model import storage
    from neurosnn.workflows.predict import class_text, event_text

    loaded = storage.load(model)
    with each_notice_once():
        for text in event_text(loaded, data) if events else class_text(loaded, data, threads):
            click.echo(text.encode(), nl=False)


@click.command()
@click.argument("net", type=options.PATH)
@click.argument("data")
@click.option("--out", type=options.PATH, metavar="DIR", help="Also write report.html and comparison.json here.")
@click.option("--hw", metavar="PROFILE", help="Quantize for this profile first.  [default: the model's own]")
@options.weight_bits
@click.option(
    "--brian2-samples",
    type=click.IntRange(0),
    default=32,
    metavar="N",
    show_default=True,
    help="How many samples Brian2 runs.",
)
@click.option(
    "--faults", is_flag=True,
    help="Also sweep weight and threshold mismatch, dead neurons and flipped bits. --out then gets faults.png.",
)  # fmt: skip
@options.threads
@options.as_json
def compare(
    net: Path,
    data: str,
    out: Path | None,
    hw: str | None,
    weight_bits: int | None,
    brian2_samples: int,
    faults: bool,
    threads: int | None,
    as_json: bool,
) -> None:
    """Give each backend's accuracy, and the first spike that differs.

    NET is a spec or a model. DATA is a spike file or, for a model with an encoder, data like its training data.

    \b
    Example:
      neurosnn compare build/model.snn test.csv --faults --out comparison
    """
    from neurosnn.evaluation.verdict import verdict_text
    from neurosnn.model import storage
    from neurosnn.model.inputs import read_for
    from neurosnn.workflows.compare import compare_and_report

    model = storage.load(net)
    dataset = read_for(model, data)
    summary = compare_and_report(
        model, dataset, out, hw, weight_bits, faults=faults, brian2_samples=brian2_samples, threads=threads
    )
    options.show(summary, verdict_text(summary, fixed_spikes=True), as_json)
    if out:
        options.tell(f"wrote {out}: report.html, comparison.json" + ", faults.png" * faults)
