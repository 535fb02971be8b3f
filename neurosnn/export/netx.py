"""`--format netx`: the HDF5 network description that lava-dl loads."""

import io

import h5py
import numpy as np

from neurosnn.errors import NeurosnnError
from neurosnn.export import Settings
from neurosnn.export.chips import chip_layers
from neurosnn.export.host import by_channel, host_files
from neurosnn.export.vectors import Vectors
from neurosnn.support.files import Files

# The loader cuts longer delays, although Lava itself runs 63.
_LONGEST_DELAY_STEPS = 62
_MANTISSA_SHIFT = 6


def files(vectors: Vectors, settings: Settings) -> Files:
    fixed, layers = chip_layers(vectors.model, "netx", "loihi", _LONGEST_DELAY_STEPS)
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for index, (layer, sources) in enumerate(zip(layers, fixed.sizes, strict=False)):
            weights, delays = by_channel(layer, sources)
            if not weights.any():
                raise NeurosnnError(f"layer {index + 1}: every weight is zero, which the NetX loader divides by")
            if layer.by_neuron or (layer.recurrent and layer.shape.longest_delay_steps):
                raise NeurosnnError(f"layer {index + 1}: netx has no values by neuron, and no delays with recurrence")
            shift = layer.weight_shift - _MANTISSA_SHIFT
            members = {
                "type": np.array([b"dense"]),
                "shape": np.array([layer.size]),
                "weight": weights.T.astype(np.int32) << shift,
                "neuron/type": np.bytes_("CUBA"),
                "neuron/iDecay": layer.current_decay,
                "neuron/vDecay": layer.potential_decay,
                "neuron/vThMant": layer.threshold >> _MANTISSA_SHIFT,
                "neuron/refDelay": 1,
                "neuron/gradedSpike": False,
            }
            if layer.recurrent:
                members["type"] = np.array([b"dense_rec"])
                members["weight_rec"] = layer.weights[layer.is_own].T.astype(np.int32) << shift
            if delays.any():
                # As a matrix: for a square layer the loader would take a vector to be by target.
                members["delay"] = np.tile(delays, (layer.size, 1))
            for name, value in members.items():
                file.create_dataset(f"layer/{index}/{name}", data=value, track_times=False)
    return {"network.net": buffer.getvalue(), **host_files(vectors, vectors.run, sends_bias=True)}
