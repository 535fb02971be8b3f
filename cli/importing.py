"""The command that brings in a network from another toolkit: import."""

from pathlib import Path
from typing import Any

import click

from neurosnn.cli import options
from neurosnn.cli.printing import model_lines


@click.command("import")
@click.argument("graph", type=options.PATH)
@options.out("MODEL", "The model file to write.")
@click.option("--duration-ms", type=float, metavar="X", help="The length of a sample.  [default: the graph's, if any]")
@click.option("--dt-ms", type=float, metavar="X", help="The step that it was trained with.  [default: the graph's]")
@click.option(
    "--reset", type=click.Choice(["zero", "subtract", "subtract-late"], case_sensitive=False),
    help="What a spike does. snnTorch's default is subtract-late; Sinabs and Rockpool subtract.  [default: zero]",
)  # fmt: skip
@click.option(
    "--written-by", type=click.Choice(["norse"], case_sensitive=False),
    help="Undo what Norse 1.1's exporter does to time constants and synapses.",
)  # fmt: skip
@options.as_json
def import_graph(graph: Path, out: Path, as_json: bool, **reading: Any) -> None:
    """Turn a NIR graph into a model.

    The model is in float, and has a class for each output. Quantize it for hardware.

    \b
    Example:
      neurosnn import net.nir --out net.snn --dt-ms 0.1 --duration-ms 25 --reset subtract-late
      neurosnn quantize net.snn --out net8.snn
    """
    from neurosnn.model import storage
    from neurosnn.model.describe import describe_model
    from neurosnn.model.imported import import_nir
    from neurosnn.support import files

    files.check_file(out, storage.is_model_file)
    model = import_nir(graph, **reading)
    storage.save(model, out)
    described = describe_model(model)
    options.show(described, model_lines(described), as_json)
    resets = any(layer.neuron.spiking and layer.neuron.on_spike == "reset" for layer in model.network.layers)
    if resets and reading["reset"] is None:
        options.tell("a spike resets the potential, as the graph says; a network that subtracted needs --reset")
    options.tell(f"wrote {out}")
