"""`--format xylo`: the keys of Rockpool's Xylo specification, as JSON."""

import numpy as np

from neurosnn.backends.leaky.engine import LeakyEngine
from neurosnn.errors import NeurosnnError
from neurosnn.export import Settings
from neurosnn.export.chips import chip_layers
from neurosnn.export.host import by_channel, host_files
from neurosnn.export.text import json_file
from neurosnn.export.vectors import Vectors
from neurosnn.support.files import Files


def files(vectors: Vectors, settings: Settings) -> Files:
    fixed, (*hidden, output) = chip_layers(vectors.model, "xylo", "xylo-imu", 0)
    if not hidden or len({layer.weight_shift for layer in hidden[1:]}) > 1:
        raise NeurosnnError("layers: Xylo needs a hidden layer, and one weight shift between all of its hidden layers")
    # The hidden layers lie one after another in the chip's one population.
    edges = np.cumsum([0, *(layer.size for layer in hidden)])
    matrices = [by_channel(layer, sources)[0] for layer, sources in zip(fixed.layers, fixed.sizes, strict=False)]
    weights_in = np.zeros((len(matrices[0]), edges[-1], 1), np.int16)
    weights_in[:, : edges[1], 0] = matrices[0]
    weights_rec = np.zeros((edges[-1], edges[-1], 1), np.int16)
    for index, matrix in enumerate(matrices[1:-1]):
        weights_rec[edges[index] : edges[index + 1], edges[index + 1] : edges[index + 2], 0] = matrix
    weights_out = np.zeros((edges[-1], output.size), np.int16)
    weights_out[edges[-2] :] = matrices[-1]
    specification: dict[str, object] = {
        "weights_in": weights_in,
        "weights_rec": weights_rec,
        "weights_out": weights_out,
    }
    for key, name in (
        ("dash_mem", "potential_decay"),
        ("dash_syn", "current_decay"),
        ("threshold", "threshold"),
    ):
        specification[key] = np.repeat([getattr(layer, name) for layer in hidden], np.diff(edges))
        specification[f"{key}_out"] = np.full(output.size, getattr(output, name))
    readout = vectors.model.readout
    specification |= {
        "weight_shift_in": hidden[0].weight_shift,
        "weight_shift_rec": hidden[-1].weight_shift if len(hidden) > 1 else 0,
        "weight_shift_out": output.weight_shift,
        "dt_ms": fixed.dt_ms,
        "steps": fixed.steps,
        "settling_steps": LeakyEngine(fixed).settling_steps(),
        "hidden_layer_sizes": np.diff(edges),
        "classes": readout and readout.classes,
        "readout": readout and readout.kind,
        "note": "Biases are zero, and bias spikes are the last input channels. For the peak readout the output "
        "threshold is out of reach: the host reads the output potentials after every step. A chip that cannot be "
        "reset needs settling_steps without input between samples; a stream or audio needs none. See host.py.",
    }
    return {"xylo.json": json_file(specification), **host_files(vectors, vectors.run, sends_bias=True)}
