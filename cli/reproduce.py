"""The `reproduce` command."""

from typing import Any

import click

from neurosnn.cli import options
from neurosnn.cli.printing import table_lines


@click.command()
@click.argument("experiments", nargs=-1)
@options.out("DIR", "The folder for CSV files and plots.", default="results")
@click.option("--quick", is_flag=True, help="Two trials and fewer epochs and points, to see that it runs.")
@click.option("--trials", type=click.IntRange(1, 10_000), metavar="N", help="[default: the paper's 50, 20 or 40]")
@click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="NAME",
    help="Only this method, such as ltm or ltm-published. Repeatable.",
)
@click.option(
    "--data-dir",
    type=options.PATH,
    metavar="DIR",
    help="Read iris.csv, wbc.csv and so on from here, and download nothing.",
)
@click.option(
    "--pima",
    type=options.PATH,
    metavar="FILE",
    help="Your own copy of the Pima set, which is otherwise left out.",
)
@options.seed
@options.cluster
@options.as_json
def reproduce(experiments: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Regenerate the two papers' figures and tables.

    With no name it lists the experiments. `all`, `lin` and `baagyere` run groups. Run it again to resume.

    \b
    Example:
      neurosnn reproduce lin-figure-2 xor --quick
    """
    from neurosnn import experiments as library

    if not experiments:
        listed = {name: experiment.title for name, experiment in library.EXPERIMENTS.items()}
        options.show(listed, (f"{name:<22} {title}" for name, title in listed.items()), as_json)
        return
    results = library.reproduce(experiments, library.Protocol(**settings))
    options.show(results, (line for name, rows in results.items() for line in (name, *table_lines(rows), "")), as_json)
    options.tell(f"wrote {settings['out']}")
