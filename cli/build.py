"""The commands that train a model: build, train and search."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurosnn.cli import options
from neurosnn.cli.printing import data_lines, model_lines, table_lines
from neurosnn.errors import NeurosnnError

NO_BETTER_THAN_GUESSING = 3
"""An exit status. 1 is an error, and 2 a mistake on the command line."""

if TYPE_CHECKING:
    from neurosnn.data import Dataset, Hints


def _read(sources: tuple[str, ...], hints: "Hints") -> "Dataset":
    from neurosnn.data import as_dataset
    from neurosnn.model.describe import describe_data

    data = as_dataset(sources, hints)
    options.tell("\n".join(data_lines(describe_data(data))))
    return data


def _fail_if_guessing(summary: dict[str, Any]) -> None:
    from neurosnn.evaluation.verdict import guessing_line

    if line := guessing_line(summary):
        options.tell(line)
        raise click.exceptions.Exit(NO_BETTER_THAN_GUESSING)


@click.command()
@options.data
@options.out("DIR", "The folder for the model, the report and the exports.")
@options.test
@options.training
@options.budget
@options.as_json
def build(data: tuple[str, ...], out: Path, test: str | None, as_json: bool, **training: Any) -> None:
    """Train, check in Brian2, quantize, emulate and export.

    DATA is one or more files or folders, or one of iris, wdbc, wine, digits, xor and yinyang. Without --test, a
    fifth is held out for measuring. The exit status is 3 if the model is no better than guessing.

    \b
    Example:
      neurosnn build data.csv --out build
      make -C build/c check
    """
    from neurosnn.evaluation.verdict import verdict_text
    from neurosnn.workflows.build import build as build_folder

    dataset = _read(data, options.take_hints(training))
    summary = build_folder(dataset, out, test=test, **options.given(training))
    options.show(summary, verdict_text(summary), as_json)
    options.tell(
        f"wrote {out}: model.snn, summary.json, report.html" + "".join(f", {name}/" for name in summary["exports"])
    )
    _fail_if_guessing(summary)


@click.command()
@options.data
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
    data: tuple[str, ...],
    out: Path,
    targets: str | None,
    test: str | None,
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
    from neurosnn.data import Hints, read_spikes
    from neurosnn.data.splits import given_split
    from neurosnn.evaluation.comparison import compare
    from neurosnn.evaluation.verdict import verdict, verdict_text
    from neurosnn.model import storage
    from neurosnn.model.describe import describe_model
    from neurosnn.model.inputs import read_test
    from neurosnn.support import files
    from neurosnn.training import fit
    from neurosnn.training.loop import remove_checkpoint
    from neurosnn.training.options import Interrupted, Options

    files.check_file(out, storage.is_model_file)
    hints = options.take_hints(keywords)
    keywords = options.given(keywords) | {"checkpoint": out.with_name(f"{out.name}.checkpoint")}
    tested = None
    try:
        if targets is None:
            dataset = _read(data, hints)
            tested = dataset.test if test is None else read_test(dataset, test)
            model = fit.fit_classifier(dataset, Options(**keywords))
        elif test or hints != Hints() or len(data) > 1:
            raise NeurosnnError(
                "--targets takes one file of input spikes; --test, --label and the like are for classes"
            )
        else:
            model = fit.fit_spike_trains(read_spikes(data[0]), read_spikes(targets), Options(**{"hw": None} | keywords))
    except Interrupted as stop:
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
        split = given_split(dataset, tested)
        result["test"] = verdict(compare(model, tested, brian2_samples=0, units=split.units), {}, split)
        lines += verdict_text(result["test"])
    options.show(result, lines, as_json)
    options.tell(f"wrote {out}")


@click.command()
@options.data
@options.out("DIR", "The folder for the results.", default="search")
@click.option("--max-bytes", type=click.IntRange(1), metavar="N", help="The most bytes of packed weights.")
@click.option(
    "--min-accuracy", type=click.FloatRange(0, 100), metavar="X", help="Balanced, on validation rows: 0.95 or 95."
)
@click.option("--hidden", callback=options.list_of(int), metavar="N,...", help="Hidden sizes.  [default: 8,16,32,64]")
@click.option("--weight-bits", callback=options.list_of(int), metavar="N,...", help="[default: 2,4,8]")
@click.option(
    "--table-entries",
    callback=options.list_of(int),
    metavar="N,...",
    help="Longest tables.  [default: to suit the kernel]",
)
@click.option(
    "--step-factors",
    callback=options.list_of(float),
    metavar="X,...",
    help="Multiples of the default time step.  [default: 1,2]",
)
@options.budget
@options.test
@options.learning
@options.cluster
@options.as_json
def search(data: tuple[str, ...], min_accuracy: float | None, as_json: bool, **keywords: Any) -> None:
    """Find the smallest network that works.

    With --min-accuracy it picks the smallest that reaches it; with only a --max-... limit, the most accurate that
    fits; with neither, the smallest within one point of the best. Run it again to resume.

    \b
    Example:
      neurosnn search iris --max-bytes 256 --out small
    """
    from neurosnn.evaluation.verdict import device_lines, split_lines
    from neurosnn.workflows import search as searching

    space = searching.Space(**options.given({name: keywords.pop(name) for name in vars(searching.Space())}))
    share = min_accuracy / 100 if min_accuracy and min_accuracy > 1 else min_accuracy
    dataset = _read(data, options.take_hints(keywords))
    summary = searching.search(dataset, space=space, min_accuracy=share, **options.given(keywords))
    rows = [
        {"": "→" if row == summary["chosen"] else ""} | {key: value for key, value in row.items() if key != "pareto"}
        for row in summary["pareto"]
    ]
    tested = f"the chosen model scores {summary['accuracy']['fixed']:.1%} on {summary['test_rows']} test rows"
    tested += f", with a balanced accuracy of {summary['balanced_accuracy']:.1%}"
    options.show(summary, [*table_lines(rows), tested, *split_lines(summary), *device_lines(summary)], as_json)
    options.tell(f"wrote {keywords['out']}: model.snn, summary.json, pareto.csv, pareto.png")
    _fail_if_guessing(summary)
