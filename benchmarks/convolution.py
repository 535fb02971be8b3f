"""An imported CNN of IF neurons, on lif8 and in snnTorch:  python benchmarks/convolution.py GRAPH RECORDINGS

GRAPH is a NIR file with steps of 1 ms, such as the NIR paper's cnn_sinabs.nir. RECORDINGS is a folder of N-MNIST.
"""

import click
import numpy as np
import peers
from timing import in_turn, spread_text, timer

import neurosnn
from neurosnn.model.batches import input_spikes


@click.command(help=__doc__)
@click.argument("graph")
@click.argument("recordings")
def main(graph: str, recordings: str) -> None:
    model, data = neurosnn.import_nir(graph, dt_ms=1, duration_ms=300), neurosnn.read_data(recordings)
    spikes, quantized = input_spikes(model, data.samples, model.network.steps), neurosnn.quantize(model)
    accuracy = np.mean(np.array(neurosnn.predict(quantized, spikes)) == data.labels)
    timers = {
        "lif8": timer(lambda: neurosnn.emulate(quantized, spikes, threads=1), len(spikes)),
        "snnTorch": peers.snntorch_convolution(model.network, spikes),
    }
    seconds = in_turn(timers, 7)
    click.echo(f"lif8 gets {accuracy:.1%} right")
    for name, times in seconds.items():
        click.echo(f"{name}: {1 / np.median(times):,.1f} samples per CPU second {spread_text(times)}")
    click.echo(f"lif8 is {np.median(seconds['snnTorch'] / seconds['lif8']):.1f} times as fast")


if __name__ == "__main__":
    main()
