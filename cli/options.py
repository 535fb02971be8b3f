"""Options that several commands share, and printing a result."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from neurosnn.data import Hints

Command = TypeVar("Command", bound=Callable[..., Any])
PATH = click.Path(path_type=Path, readable=False)


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def out(metavar: str, help: str, default: str | None = None) -> Callable[[Command], Command]:
    presence: dict[str, Any] = {"default": default, "show_default": True} if default else {"required": True}
    return click.option("--out", type=PATH, metavar=metavar, help=help, **presence)


as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
data = click.argument("data", nargs=-1, required=True)
hints = _together(
    click.option("--label", metavar="COLUMN", help="The label, by name or by number from 1.  [default: the last]"),
    click.option(
        "--kind", type=click.Choice(["table", "series", "stream", "audio", "images", "spikes"], case_sensitive=False),
        help="What the data is.  [default: what its values show]",
    ),
    click.option("--time", metavar="COLUMN", help="The clock that orders the rows."),
    click.option("--group", metavar="COLUMN", help="The subject, recording or the like. Whole groups are held out."),
    click.option("--use", multiple=True, metavar="COLUMN", help="Make this column a feature. Repeatable."),
    click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave this column out. Repeatable."),
    click.option("--names", metavar="PATTERN", help='Where file names give class and group: "{label}_{group}_*".'),
    click.option(
        "--window", type=float, metavar="SECONDS",
        help="How much of a stream or a sound one answer is about.  [default: chosen on training rows]",
    ),
)  # fmt: skip
test = click.option("--test", metavar="DATA", help="Rows to measure on, which training never sees.")
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**63),
    default=0,
    metavar="N",
    show_default=True,
    help="The same seed gives the same result.",
)
threads = click.option(
    "--threads",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="No result depends on it.  [default: all cores]",
)
hw = click.option(
    "--hw",
    metavar="PROFILE",
    help="A profile that `neurosnn hw` lists, or a TOML file.  [default: lut8, or lif8 if needed]",
)
weight_bits = click.option("--weight-bits", type=int, metavar="N", help="2 to 16.  [default: the profile's]")
duration = click.option(
    "--duration-ms", type=float, metavar="X", help="The length of each run.  [default: the network's]"
)
plot = click.option(
    "--plot",
    type=PATH,
    metavar="FILE",
    help="Draw the first sample's spikes and potentials (.png, .svg or .pdf).",
)
learning = _together(
    hints,
    click.option("--spec", type=PATH, metavar="FILE", help="A TOML spec; defaults fill what it leaves out."),
    click.option(
        "--learner", default="ltm", metavar="NAME", show_default=True,
        help="ltm, least-squares, multi-resume, multi-stip, spikeprop, booij, multi-spikeprop, or module:Class.",
    ),
    click.option(
        "--recipe", type=click.Choice(["repaired", "published"]), default="repaired", show_default=True,
        help="For ltm and least-squares: as it works, or as its paper has it.",
    ),
    hw,
    click.option("--epochs", type=int, metavar="N", help="[default: to suit the data]"),
    click.option("--max-spikes", type=float, metavar="N", help="Train to fire at most this often in a mean inference."),
    seed,
)  # fmt: skip
training = _together(
    learning,
    weight_bits,
    threads,
    click.option("--resume", is_flag=True, help="Go on from where Ctrl-C or a crash stopped training."),
)
budget = _together(
    click.option("--max-flash", type=click.IntRange(1), metavar="BYTES", help="For the C on a Cortex-M3."),
    click.option("--max-ram", type=click.IntRange(1), metavar="BYTES", help="For the C's state."),
    click.option("--max-instructions", type=click.IntRange(1), metavar="N", help="For one inference on a Cortex-M3."),
)
cluster = _together(
    click.option("--jobs", type=click.IntRange(1, 1024), metavar="N", help="Local processes.  [default: all cores]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask scheduler's workers."),
)


def list_of(kind: type, *, in_order: bool = False) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    """An option's callback, for numbers with commas between them."""

    def parse(_: click.Context, __: click.Parameter, text: str | None) -> tuple[Any, ...] | None:
        if text is None:
            return None
        try:
            values = [kind(part) for part in text.split(",")]
        except ValueError:
            raise click.BadParameter(f"{text!r} is not a list of numbers such as 2,4,8") from None
        return tuple(values if in_order else sorted(set(values)))

    return parse


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Without those that the user left out, so that the library's defaults apply."""
    return {name: value for name, value in options.items() if value is not None}


def take_hints(options: dict[str, Any]) -> "Hints":
    """Takes what `hints` gave out of a command's options."""
    from neurosnn.data import Hints

    return Hints(**{name: options.pop(name) for name in Hints.model_fields})


def show(result: object, lines: Iterable[str], as_json: bool) -> None:
    click.echo(json.dumps(result, indent=1) if as_json else "\n".join(lines))


def tell(message: str) -> None:
    click.echo(message, err=True)
