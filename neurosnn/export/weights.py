"""`--format weights`: memories in the formats that FPGA tools read, with a manifest and test vectors."""

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.export import Settings
from neurosnn.export.host import host_files
from neurosnn.export.text import hex_words, memory_file
from neurosnn.export.vectors import Vectors
from neurosnn.support import archive
from neurosnn.support.files import Files


def _memories(name: str, values: NDArray[np.integer], bits: int) -> dict[str, str | bytes]:
    words = hex_words(values.ravel().tolist(), bits)
    cells = "".join(f"{address:x} : {word};\n" for address, word in enumerate(words))
    return {
        f"{name}.mem": memory_file(values.ravel().tolist(), bits),
        f"{name}.coe": "memory_initialization_radix=16;\nmemory_initialization_vector=\n" + ",\n".join(words) + ";\n",
        f"{name}.mif": f"DEPTH = {len(words)};\nWIDTH = {bits};\nADDRESS_RADIX = HEX;\nDATA_RADIX = HEX;\n"
        f"CONTENT\nBEGIN\n{cells}END;\n",
        f"{name}.csv": "".join(",".join(map(str, row)) + "\n" for row in values.reshape(len(values), -1).tolist()),
    }


def files(vectors: Vectors, settings: Settings) -> Files:
    fixed = vectors.model.require_fixed()
    profile, contents, arrays = fixed.profile, dict(host_files(vectors, vectors.run)), {}
    table_bits = getattr(profile, "table_bits", 0)
    layers: list[dict[str, Any]] = []
    for number, layer in enumerate(fixed.layers, 1):
        memories: dict[str, tuple[NDArray[np.integer], int]] = {"weights": (layer.weights, profile.weight_bits)}
        entry = layer.model_dump(exclude={"weights", *layer.tables})
        for name, table in layer.tables.items():
            memories[f"{name}_table"] = table.entries, table_bits
            entry[f"{name}_hold_shift"] = table.hold_shift
        for name, (values, bits) in memories.items():
            stem = f"layer{number}_{name}"
            contents |= _memories(stem, values, bits)
            arrays[f"{stem}.npy"] = archive.npy_bytes(values)
            entry[name] = {"files": stem, "shape": values.shape, "bits": bits}
        layers.append(entry | {"absolute_refractory_steps": layer.neuron.refractory_steps(fixed.dt_ms)})
    contents["weights.npz"] = archive.zip_bytes(arrays)
    manifest = {
        "layout": "Weights are (row, neuron), row-major, two's complement: address = row * neurons + neuron. Row i "
        "carries the spikes of sources[i], delay_steps[i] later. Source -1 is the bias, which fires at step 0. "
        "The last rows of a recurrent layer carry its own spikes. A convolution's rows are (channel, y, x) in its "
        "window, and its columns are channels.",
        "scales": "real weight = integer * weight_step, times column_scales where there are any; "
        "real potential = integer * potential_unit",
        **fixed.model_dump(exclude={"layers"}),
        "layers": layers,
        "sha256": {
            name: hashlib.sha256(body.encode() if isinstance(body, str) else body).hexdigest()
            for name, body in contents.items()
        },
    }
    return contents | {"manifest.json": json.dumps(manifest, default=np.ndarray.tolist, indent=1) + "\n"}
