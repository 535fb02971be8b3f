"""The commands that lead to hardware: quantize, export and hw."""

from pathlib import Path
from typing import Any

import click

from neurosnn.cli import options
from neurosnn.cli.printing import profile_lines


@click.command()
@click.argument("net", type=options.PATH)
@options.out("MODEL", "The model file to write.")
@options.hw
@options.weight_bits
@click.option(
    "--data",
    metavar="DATA",
    help="Training rows to go on training with, on the integer engine; or sample input spikes.",
)
@options.seed
@options.as_json
def quantize(
    net: Path, out: Path, hw: str | None, weight_bits: int | None, data: str | None, seed: int, as_json: bool
) -> None:
    """Turn a network into a hardware profile's integers.

    It reports clipped and zeroed weights and table error, and proves whether the state can overflow.

    \b
    Example:
      neurosnn quantize net.toml --out net.snn --hw lut16
      neurosnn quantize iris.snn --out iris2.snn --weight-bits 2 --data iris
    """
    from neurosnn.model import storage
    from neurosnn.model.batches import opening_spikes
    from neurosnn.model.inputs import read_for
    from neurosnn.quantization.diagnostics import findings, findings_text
    from neurosnn.support import files
    from neurosnn.training import requantize

    files.check_file(out, storage.is_model_file)
    model = storage.load(net)
    dataset = None if data is None else read_for(model, data, training_split=True)
    model = requantize.quantize(model, hw or requantize.usual_profile(model), weight_bits, data=dataset, seed=seed)
    found = findings(model, None if dataset is None else opening_spikes(model, dataset.samples))
    storage.save(model, out)
    options.show(found, findings_text(found), as_json)
    options.tell(f"wrote {out}: {found['profile']} with {found['weight_bits']}-bit weights")


@click.command()
@click.argument("model", type=options.PATH)
@click.option(
    "--format", required=True, metavar="NAME", help="weights, c, arduino, verilog, xylo, netx, nir or brian2."
)
@options.out("DIR", "The folder for the files.")
@click.option("--data", metavar="DATA", help="Take the test vectors from here.  [default: made-up ones]")
@click.option(
    "--prefix",
    default="snn",
    show_default=True,
    help="For c: starts every name, so two models link together.",
)
@click.option(
    "--lanes",
    default=8,
    metavar="N",
    show_default=True,
    help="For verilog: multipliers. More is faster and larger.",
)
@click.option(
    "--counts-per-unit",
    default="1",
    callback=options.list_of(float, in_order=True),
    metavar="X,...",
    show_default=True,
    help="For c: a sensor's counts in one unit of the data, for all columns or for each.",
)
def export(model: Path, format: str, out: Path, data: str | None, **settings: Any) -> None:
    """Write a quantized model for deployment, with test vectors.

    \b
    Example:
      neurosnn export iris.snn --format verilog --out rtl --lanes 4
      make -C rtl check
    """
    from neurosnn.export import export_model
    from neurosnn.model import storage
    from neurosnn.model.inputs import read_for

    loaded = storage.load(model)
    samples = None if data is None else read_for(loaded, data).samples
    written = export_model(loaded, format, out, samples=samples, **settings)
    options.tell(f"wrote {len(written)} files to {out}")


@click.command()
@click.argument("name", required=False)
@options.as_json
def hw(name: str | None, as_json: bool) -> None:
    """List the hardware profiles, or show one's arithmetic and limits.

    \b
    Example:
      neurosnn hw xylo-imu
    """
    from neurosnn.hw_models.catalog import describe_profile, load_profile, profile_names

    if name is None:
        listed = {name: load_profile(name).description for name in profile_names()}
        options.show(listed, (f"{name:<12} {description}" for name, description in listed.items()), as_json)
    else:
        described = describe_profile(load_profile(name))
        options.show(described, profile_lines(described), as_json)
