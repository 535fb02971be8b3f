"""An imported CNN of IF neurons, on lif8 and in snnTorch:  python benchmarks/convolution.py GRAPH RECORDINGS

GRAPH is a NIR file with steps of 1 ms, such as the NIR paper's cnn_sinabs.nir. RECORDINGS is a folder of N-MNIST.
"""

import click
import numpy as np
import peers
from workloads import seconds

import neurosnn
from neurosnn.model.batches import input_spikes


@click.command(help=__doc__)
@click.argument("graph")
@click.argument("recordings")
def main(graph: str, recordings: str) -> None:
    model, data = neurosnn.import_nir(graph, dt_ms=1, duration_ms=300), neurosnn.read_data(recordings)
    spikes, quantized = input_spikes(model, data.samples, model.network.steps), neurosnn.quantize(model)
    accuracy = np.mean(np.array(neurosnn.predict(quantized, spikes)) == data.labels)
    ours = len(spikes) / seconds(lambda: neurosnn.emulate(quantized, spikes, threads=1))
    theirs = peers.snntorch_convolution(model.network, spikes)
    click.echo(f"lif8: {accuracy:.1%} right, {ours:,.0f} samples per CPU second")
    click.echo(f"snnTorch: {theirs:,.1f}, so lif8 is {ours / theirs:.1f} times as fast")


if __name__ == "__main__":
    main()
