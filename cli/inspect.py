"""The commands to start with: inspect and init."""

from pathlib import Path
from typing import Any

import click

from neurosnn.cli import options
from neurosnn.cli.printing import graph_lines, inspected_lines, model_lines, profile_lines, settings_lines


@click.command()
@options.data
@options.hints
@options.as_json
def inspect(data: tuple[str, ...], as_json: bool, **hints: Any) -> None:
    """Show how data is read and split, or what a model, spec, NIR graph or profile holds.

    \b
    Example:
      neurosnn inspect data.csv --label species
    """
    from neurosnn.model.describe import describe_path

    described = describe_path(data, options.take_hints(hints))
    lines = {"model": model_lines, "graph": graph_lines, "profile": profile_lines, "settings": settings_lines}.get(
        described["kind"], inspected_lines
    )
    options.show(described, lines(described), as_json)


@click.command()
@click.argument("path", type=options.PATH, required=False)
@click.option(
    "--kind", type=click.Choice(["net", "classifier", "profile"]), default="net", show_default=True,
    help="A whole network to simulate or teach spike trains, settings for build, or a hardware profile.",
)  # fmt: skip
def init(path: Path | None, kind: str) -> None:
    """Write a commented spec or profile to start from.

    PATH is KIND.toml by default. An existing file is never replaced.

    \b
    Example:
      neurosnn init net.toml
    """
    from neurosnn.support import files

    path = path or Path(f"{kind}.toml")
    path = path / f"{kind}.toml" if path.is_dir() else path
    with files.atomic_file(path, lambda _: False) as stream:
        stream.write((Path(__file__).parent / "templates" / f"{kind}.toml").read_bytes())
    options.tell(f"wrote {path}")
