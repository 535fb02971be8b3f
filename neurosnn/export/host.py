"""What goes with weights that run elsewhere: the host's encoder and readout, and test vectors as arrays."""

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.compiled import integer_engine
from neurosnn.backends.results import Run
from neurosnn.core.network import WiredLayer
from neurosnn.core.spikes import Spikes
from neurosnn.data.text import GAP_WORDS, NUMBER_GAPS
from neurosnn.encoding.readouts import EndlessReadout
from neurosnn.export.text import TEMPLATES, json_file
from neurosnn.export.vectors import Vectors
from neurosnn.support import archive
from neurosnn.support.files import Files


def raster(spikes: Spikes, extra_channels: int = 0) -> NDArray[np.int16]:
    """Spike counts by (sample, step, neuron)."""
    counts = np.zeros((len(spikes), spikes.steps, spikes.size + extra_channels), np.int16)
    np.add.at(counts, (spikes.sample, spikes.step, spikes.neuron), 1)
    return counts


def by_channel(layer: WiredLayer, sources: int) -> tuple[NDArray[np.generic], NDArray[np.int32]]:
    """(weights, delays) with one row for each source and then each bias spike, which the host sends on time."""
    biases, wired = int(layer.is_bias.sum()), ~layer.is_own
    channel = np.where(layer.is_bias, sources + layer.is_bias.cumsum() - 1, layer.sources)[wired]
    weights = np.zeros((sources + biases, layer.size), layer.weights.dtype)
    delays = np.zeros(sources + biases, np.int32)
    weights[channel], delays[channel] = layer.weights[wired], (layer.delay_steps * ~layer.is_bias)[wired]
    return weights, delays


def check_script() -> Files:
    """For exports whose scripts check themselves against the vectors."""
    return {"vectors.py": (TEMPLATES / "host" / "vectors.py").read_text("utf-8")}


def host_files(vectors: Vectors, run: Run, *, sends_bias: bool = False) -> Files:
    model, first = vectors.model, vectors.model.network.layers[0]
    bias_steps = first.delay_steps[first.is_bias & sends_bias]
    inputs = raster(vectors.inputs, len(bias_steps))
    for channel, step in enumerate(bias_steps, model.network.inputs):
        inputs[:, step : step + 1, channel] = 1
    arrays: dict[str, NDArray[np.generic]] = {"inputs": inputs}
    for number, (spikes, potentials) in enumerate(zip(run.layers, run.potentials or (), strict=True), 1):
        arrays |= {f"layer{number}_spikes": raster(spikes), f"layer{number}_potentials": potentials}
    if model.readout:
        arrays["classes"] = vectors.answers_of(run)
    if vectors.encoder:
        arrays |= {"rows": vectors.rows, "features": vectors.codes.values, "frames": vectors.codes.lengths}
        arrays["texts"] = np.array(vectors.texts, np.str_)
    description = model.model_dump(include={"features", "encoder"}) if vectors.encoder else {}
    description["gap_words"] = {"text": sorted(GAP_WORDS), "number": sorted(NUMBER_GAPS)}
    description["readout"] = model.readout and model.readout.exported()
    grid = {name: getattr(model.network, name) for name in ("dt_ms", "steps", "inputs")}
    description["settling_steps"] = model.fixed and integer_engine(model.fixed).settling_steps()
    scripts = ["host.py"]
    if isinstance(readout := model.readout, EndlessReadout):
        scripts.append("listen.py")
        description["readout"]["least_score"] = readout.least_score(run.units[-1])
        description["readout"]["first_answer_frames"] = readout.first_answer_frames
    return {
        "host.json": json_file(grid | {"bias_steps": bias_steps} | description),
        **{name: (TEMPLATES / "host" / name).read_text("utf-8") for name in scripts},
        "vectors.npz": archive.zip_bytes({f"{name}.npy": archive.npy_bytes(array) for name, array in arrays.items()}),
    }
