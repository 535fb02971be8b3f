"""What the default model costs on a device, beside other small models:  python benchmarks/hardware.py [SERIES.npz]...

It takes iris, wdbc, and any series that you name. It needs the tools that cortex_m3.py names, and for --fpga also
iverilog, verilator, yosys and nextpnr-ice40.
"""

import json
import logging
import re
import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np
from cortex_m3 import Measured, measure, measure_model
from small_models import Features, cnn_c, forest_c, mlp_c

import neurosnn
from neurosnn import Model
from neurosnn.data import Dataset
from neurosnn.export.text import c_list
from neurosnn.model.inputs import class_numbers, read_for
from neurosnn.workflows.build import split_for

PEERS = {"int8 MLP": mlp_c, "int8 1-D CNN": cnn_c, "emlearn forest": forest_c}


def measure_peer(source: str, features: Features) -> Measured:
    driver = f"""
        #include <stdint.h>
        int classify(const int16_t *features);
        static const int16_t features[] = {{{c_list(features)}}};
        int answer(int sample) {{ return classify(features + sample * {features[0].size}); }}
    """
    with tempfile.TemporaryDirectory() as name:
        Path(name, "peer.c").write_text(source)
        return measure(Path(name), ["peer.c"], ["classify"], driver, len(features))


def contest(data: Dataset, seed: int) -> dict[str, list[float]]:
    """By model: accuracy in %, instructions, flash and RAM. The answers are those that the Cortex-M3 gave."""
    split = split_for(data, None, seed)
    model = neurosnn.train(split.training, seed=seed)
    assert model.features is not None
    parts, classes = (split.training, split.test), model.require_readout().classes
    training, test = (model.features.codes(part.samples).values for part in parts)
    training_labels, test_labels = (class_numbers(np.asarray(part.labels), classes) for part in parts)
    found = {"neurosnn": measure_model(model, split.test.samples)}
    for name, peer in PEERS.items():
        if peer is not cnn_c or model.features.kind == "series":
            found[name] = measure_peer(peer(training, training_labels, seed), test)
    return {
        name: [100 * np.mean(one.answers == test_labels), one.instructions, one.flash_bytes, one.ram_bytes]
        for name, one in found.items()
    }


def fpga_lines(model: Model, data: Dataset) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        neurosnn.export_model(model, "verilog", folder, samples=data.samples)

        def make(*targets: str) -> str:
            return subprocess.run(["make", "-s", *targets], cwd=folder, check=True, capture_output=True).stdout.decode()

        cycles = [int(count) for count in re.findall(r"(\d+) cycles", make("cycles", "VECTORS=16"))]
        worst = json.loads(Path(folder, "core.json").read_text())["worst_case_cycles"]
        return [f"cycles: mean {np.mean(cycles):.0f}, longest {max(cycles)}, bound {worst}", make("synth")]


@click.command(help=__doc__)
@click.argument("series", nargs=-1)
@click.option("--seeds", default=5)
@click.option("--fpga", is_flag=True, help="Place and route the first seed's model on an iCE40 UP5K instead.")
@click.option("--measure", "own", nargs=2, metavar="MODEL DATA", help="Measure only this model's C on this data.")
def main(series: tuple[str, ...], seeds: int, fpga: bool, own: tuple[str, str] | None) -> None:
    logging.getLogger("neurosnn").setLevel(logging.ERROR)
    if own:
        model = neurosnn.load(own[0])
        cost = measure_model(model, read_for(model, own[1]).samples)
        click.echo(
            f"{cost.instructions:,} instructions, {cost.flash_bytes:,} bytes of flash, {cost.ram_bytes:,} of RAM"
        )
        return
    for source in ("iris", "wdbc", *series):
        data, title = neurosnn.read_data(source), Path(source).stem
        if fpga:
            split = split_for(data, None, 0)
            click.echo("\n".join([title, *fpga_lines(neurosnn.train(split.training), split.test)]))
            continue
        results = [contest(data, seed) for seed in range(seeds)]
        for name in results[0]:
            accuracy, *costs = np.mean([result[name] for result in results], axis=0)
            click.echo(f"| {title} | {name} | {accuracy:.1f} | {' | '.join(f'{cost:,.0f}' for cost in costs)} |")


if __name__ == "__main__":
    main()
