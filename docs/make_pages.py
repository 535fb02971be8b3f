"""Writes the parts of the manual that come from the code:  python docs/make_pages.py"""

from pathlib import Path

import click
import numpy as np

import neurosnn
from neurosnn.cli.main import main
from neurosnn.report import plots

FOLDER = Path(__file__).parent
_INTRODUCTION = """# Commands

This page is what `neurosnn --help` and each command's `--help` print. `python docs/make_pages.py` writes it.
"""


def command_reference() -> str:
    top = click.Context(main, info_name="neurosnn", terminal_width=110, **main.context_settings)
    sections = [f"{_INTRODUCTION}\n```text\n{main.get_help(top)}\n```\n"]
    for name, command in main.commands.items():
        sections.append(f"## `{name}`\n\n```text\n{command.get_help(click.Context(command, top, name))}\n```\n")
    return "\n".join(sections)


def draw_a_neuron(path: Path) -> None:
    weights, times_ms = np.array([[0.55], [0.7], [-0.6]]), [[4, 16, 19, 40], [17.5, 42, 44], [30]]
    layer = neurosnn.Layer(neuron=neurosnn.Neuron(tau_ms=3, tau_refractory_ms=10), weights=weights)
    network = neurosnn.Network(dt_ms=0.1, steps=600, inputs=3, layers=[layer])
    sources = np.repeat(range(3), list(map(len, times_ms)))
    spikes = neurosnn.SpikeTimes(0 * sources, sources, np.concatenate(times_ms))
    run = neurosnn.simulate(network, spikes, "float", potentials=True)
    plot, [[inputs], [potential], [output]] = plots.figure(3, 1, 3.8, 7.5, sharex=True, height_ratios=[1.1, 3, 0.5])
    inputs.eventplot(times_ms, colors=plots.FAINT, linelengths=0.7)
    inputs.set_yticks(range(3), [f"w = {weight:g}" for weight in weights.ravel()])
    potential.plot(np.arange(600) * 0.1, run.potentials[0][0, :, 0], color=plots.FLOAT)
    potential.axhline(1, color="black", linestyle=":", linewidth=1)
    potential.text(0, 1.04, "threshold θ", fontsize=9)
    output.eventplot(run.output.time_ms, colors=plots.FIXED)
    output.set(yticks=[], xlabel="time (ms)")
    for axes, label in ((inputs, "inputs"), (potential, "potential u"), (output, "spikes")):
        axes.set_ylabel(label)
    plots.save(plot, path)


if __name__ == "__main__":
    (FOLDER / "commands.md").write_text(command_reference(), "utf-8")
    draw_a_neuron(FOLDER / "neuron.png")
