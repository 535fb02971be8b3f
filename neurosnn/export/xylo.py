"""`--format xylo`: the keys of Rockpool's Xylo specification, as JSON."""

import numpy as np

from neurosnn.core.fixed import LeakyValue
from neurosnn.errors import NeurosnnError
from neurosnn.export import Settings
from neurosnn.export.chips import chip_layers
from neurosnn.export.host import by_channel, host_files
from neurosnn.export.text import json_file
from neurosnn.export.vectors import Vectors
from neurosnn.support.files import Files

_BY_NEURON: dict[str, LeakyValue] = {
    "dash_mem": "potential_decay",
    "dash_syn": "current_decay",
    "threshold": "threshold",
}


def files(vectors: Vectors, settings: Settings) -> Files:
    fixed, (*hidden, output) = chip_layers(vectors.model, "xylo", "xylo-imu", 0)
    inner_shifts = {layer.weight_shift for index, layer in enumerate(hidden) if index or layer.recurrent}
    if not hidden or len(inner_shifts) > 1 or output.recurrent:
        raise NeurosnnError(
            "layers: Xylo needs a hidden layer, one weight shift among all hidden neurons, and outputs that do not "
            "feed themselves"
        )
    # The hidden layers lie one after another in the chip's one population.
    edges = np.cumsum([0, *(layer.size for layer in hidden)])
    matrices = [by_channel(layer, sources)[0] for layer, sources in zip(fixed.layers, fixed.sizes, strict=False)]
    weights_in = np.zeros((len(matrices[0]), edges[-1], 1), np.int16)
    weights_in[:, : edges[1], 0] = matrices[0]
    weights_rec = np.zeros((edges[-1], edges[-1], 1), np.int16)
    for index, matrix in enumerate(matrices[1:-1]):
        weights_rec[edges[index] : edges[index + 1], edges[index + 1] : edges[index + 2], 0] = matrix
    for layer, start, stop in zip(hidden, edges, edges[1:], strict=False):
        if layer.recurrent:
            weights_rec[start:stop, start:stop, 0] = layer.weights[layer.is_own]
    weights_out = np.zeros((edges[-1], output.size), np.int16)
    weights_out[edges[-2] :] = matrices[-1]
    specification: dict[str, object] = {
        "weights_in": weights_in,
        "weights_rec": weights_rec,
        "weights_out": weights_out,
    }
    for key, name in _BY_NEURON.items():
        specification[key] = np.concatenate([layer.each(name) for layer in hidden])
        specification[f"{key}_out"] = output.each(name)
    # Rockpool's simulator of Xylo Audio 2 refuses any other key, so all else is in host.json.
    specification |= {
        "weight_shift_in": hidden[0].weight_shift,
        "weight_shift_rec": max(inner_shifts, default=0),
        "weight_shift_out": output.weight_shift,
        "dt": fixed.dt_ms / 1000,
    }
    return {"xylo.json": json_file(specification), **host_files(vectors, vectors.run, sends_bias=True)}
