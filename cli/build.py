"""The commands that train a model: build, train and search."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurosnn.cli import options
from neurosnn.cli.printing import data_lines, model_lines, table_lines
from neurosnn.errors import NeurosnnError

if TYPE_CHECKING:
    from neurosnn.data import Dataset


def _read(source: str, label: str | None) -> "Dataset":
    from neurosnn.data import read_data
    from neurosnn.model.describe import describe_data

    data = read_data(source, label)
    options.tell("\n".join(data_lines(describe_data(data))))
    return data


@click.command()
@click.argument("data")
@options.out("DIR", "The folder for the model, the report and the exports.")
@options.test
@options.training
@options.as_json
def build(data: str, out: Path, test: str | None, label: str | None, as_json: bool, **training: Any) -> None:
    """Train, check in Brian2, quantize, emulate and export.

    DATA is a file, or one of iris, wdbc, wine, digits, xor and yinyang. Without --test, a fifth of the rows is
    held out for measuring.

    \b
    Example:
      neurosnn build data.csv --out build
      make -C build/c check
    """
    from neurosnn.evaluation.verdict import verdict_text
    from neurosnn.workflows.build import build as build_folder

    summary = build_folder(_read(data, label), out, test=test, **options.given(training))
    options.show(summary, verdict_text(summary), as_json)
    options.tell(
        f"wrote {out}: model.snn, summary.json, report.html" + "".join(f", {name}/" for name in summary["exports"])
    )


@click.command()
@click.argument("data")
@options.out("MODEL", "The model file to write.")
@click.option(
    "--targets",
    metavar="SPIKES",
    help="Desired output spikes. DATA is then the input spikes, and --spec the network.",
)
@options.test
@options.training
@options.as_json
def train(
    data: str,
    out: Path,
    targets: str | None,
    test: str | None,
    label: str | None,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Train a classifier on every row, or teach spike trains.

    A classifier is saved quantized for its profile. With --targets the model stays in float unless --hw is given.

    \b
    Example:
      neurosnn train iris --out iris.snn --weight-bits 4
      neurosnn train input.csv --spec net.toml --targets desired.csv --out net.snn
    """
    from neurosnn.data import read_spikes
    from neurosnn.evaluation.comparison import compare
    from neurosnn.evaluation.verdict import verdict, verdict_text
    from neurosnn.model import storage
    from neurosnn.model.describe import describe_model
    from neurosnn.model.inputs import read_test
    from neurosnn.support import files
    from neurosnn.training import fit
    from neurosnn.training.loop import remove_checkpoint

    files.check_file(out, storage.is_model_file)
    keywords = options.given(keywords) | {"checkpoint": out.with_name(f"{out.name}.checkpoint")}
    tested = None
    try:
        if targets is None:
            dataset = _read(data, label)
            tested = dataset.test if test is None else read_test(dataset, test)
            model = fit.fit_classifier(dataset, fit.Options(**keywords))
        elif test or label:
            raise NeurosnnError("--test and --label are for classes, and --targets is for spike trains")
        else:
            model = fit.fit_spike_trains(
                read_spikes(data), read_spikes(targets), fit.Options(**{"hw": None} | keywords)
            )
    except fit.Interrupted as stop:
        # A finished model of an earlier run is worth more than this one.
        history = storage.load(out).history if out.exists() and out.stat().st_size else None
        replaces = not out.exists() or (history is not None and not history.finished)
        stop.saved_as = out if replaces else out.with_name(f"{out.stem}.interrupted{out.suffix}")
        storage.save(stop.model, stop.saved_as)
        raise
    storage.save(model, out)
    remove_checkpoint(keywords["checkpoint"])
    result = describe_model(model)
    lines = model_lines(result)
    if tested is not None:
        result["test"] = verdict(compare(model, tested, brian2_samples=0), {})
        lines += verdict_text(result["test"])
    options.show(result, lines, as_json)
    options.tell(f"wrote {out}")


def _list_of(kind: type) -> Any:
    def parse(_: click.Context, __: click.Parameter, text: str | None) -> tuple[Any, ...] | None:
        try:
            return None if text is None else tuple(sorted({kind(part) for part in text.split(",")}))
        except ValueError:
            raise click.BadParameter(f"{text!r} is not a list of numbers such as 2,4,8") from None

    return parse


@click.command()
@click.argument("data")
@options.out("DIR", "The folder for the results.", default="search")
@click.option("--max-bytes", type=click.IntRange(1), metavar="N", help="The most bytes of packed weights.")
@click.option("--min-accuracy", type=click.FloatRange(0, 100), metavar="X", help="On validation rows, as 0.95 or 95.")
@click.option("--hidden", callback=_list_of(int), metavar="N,...", help="Hidden sizes.  [default: 8,16,32,64]")
@click.option("--weight-bits", callback=_list_of(int), metavar="N,...", help="[default: 2,4,8]")
@click.option("--table-entries", callback=_list_of(int), metavar="N,...", help="Longest tables.  [default: 32,1024]")
@click.option(
    "--step-factors",
    callback=_list_of(float),
    metavar="X,...",
    help="Multiples of the default time step.  [default: 1,2]",
)
@options.test
@options.learning
@options.cluster
@options.as_json
def search(data: str, label: str | None, min_accuracy: float | None, as_json: bool, **keywords: Any) -> None:
    """Find the smallest network that works.

    With --min-accuracy it picks the smallest that reaches it; with only --max-bytes, the most accurate that fits;
    with neither, the smallest within one point of the best. Run it again to resume.

    \b
    Example:
      neurosnn search iris --max-bytes 256 --out small
    """
    from neurosnn.workflows import search as searching

    space = searching.Space(**options.given({name: keywords.pop(name) for name in vars(searching.Space())}))
    share = min_accuracy / 100 if min_accuracy and min_accuracy > 1 else min_accuracy
    summary = searching.search(_read(data, label), space=space, min_accuracy=share, **options.given(keywords))
    rows = [
        {"": "→" if row == summary["chosen"] else ""} | {key: value for key, value in row.items() if key != "pareto"}
        for row in summary["pareto"]
    ]
    tested = f"the chosen model scores {summary['accuracy']['fixed']:.1%} on {summary['test_rows']} test rows"
    options.show(summary, [*table_lines(rows), tested], as_json)
    options.tell(f"wrote {keywords['out']}: model.snn, summary.json, pareto.csv, pareto.png")
