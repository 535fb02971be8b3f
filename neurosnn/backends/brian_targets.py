"""Running a batch on Brian2, in chunks that bound memory, on one of its code generation targets."""

import subprocess
import sys
import tempfile
from pathlib import Path

from neurosnn.backends.brian import Brian2Model
from neurosnn.backends.brian_setup import import_brian2
from neurosnn.backends.results import Run
from neurosnn.backends.runner import LayerResult
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.support import archive, progress

_SYNAPSES_PER_CHUNK = 4_000_000
# Each standalone chunk is compiled anew, so they are as large as about 2 GB allows.
_SYNAPSES_PER_STANDALONE_CHUNK = 30_000_000


class _StandaloneModel(Brian2Model):
    _device = "cpp_standalone"


def _spike_tree(spikes: Spikes) -> dict[str, object]:
    arrays = {"sample": spikes.sample, "step": spikes.step, "neuron": spikes.neuron}
    return arrays | {
        "samples": len(spikes),
        "size": spikes.size,
        "steps": spikes.steps,
        "dt_ms": spikes.dt_ms,
    }


def _run_standalone(network: Network, inputs: Spikes, options: dict[str, bool]) -> list[LayerResult]:
    """In a process of its own, because Brian2's device is process-wide."""
    with tempfile.TemporaryDirectory(prefix="neurosnn-brian2-") as folder:
        job = {"network": network.model_dump(), "inputs": _spike_tree(inputs), "options": options}
        Path(folder, "job").write_bytes(archive.pack("job", 1, job))
        child = subprocess.run([sys.executable, "-P", "-m", __name__, folder], capture_output=True, text=True)
        if child.returncode:
            cause = child.stderr.strip().rpartition("\n")[2]
            raise NeurosnnError(f"Brian2's standalone mode needs a C++ compiler and make, and failed with: {cause}")
        _, result = archive.unpack("result", 1, Path(folder, "result"))
    return [LayerResult(**layer | {"spikes": Spikes(**layer["spikes"])}) for layer in result["layers"]]


def _serve_standalone(folder: Path) -> None:
    _, job = archive.unpack("job", 1, folder / "job")
    brian2 = import_brian2()
    brian2.set_device("cpp_standalone", directory=str(folder / "project"))
    # Brian2's own flags include -ffast-math, which may reorder sums.
    brian2.prefs.codegen.cpp.extra_compile_args_gcc = ["-w", "-O3", "-std=c++17"]
    model = _StandaloneModel(Network(**job["network"]), Spikes(**job["inputs"]), **job["options"])
    layers = [vars(layer) | {"spikes": _spike_tree(layer.spikes)} for layer in model.layer_results("numpy")]
    (folder / "result").write_bytes(archive.pack("result", 1, {"layers": layers}))


def run_brian2(network: Network, inputs: Spikes, backend: str, *, potentials: bool, peaks: bool) -> Run:
    network = network.replace(steps=inputs.steps)
    standalone, target = backend == "brian2-standalone", "cython" if backend == "brian2-cython" else "numpy"
    copies = max(layer.neuron.max_spikes_per_step.bit_length() for layer in network.layers)
    each = sum(layer.rows * layer.size * (layer.pooling.area if layer.pooling else 1) for layer in network.layers)
    synapses = len(inputs) * each * copies
    options, results = {"potentials": potentials, "peaks": peaks}, []
    with progress.bar("Brian2", len(inputs), "sample") as bar:
        for chunk in inputs.split(
            -(-synapses // (_SYNAPSES_PER_STANDALONE_CHUNK if standalone else _SYNAPSES_PER_CHUNK))
        ):
            if standalone:
                results.append(_run_standalone(network, chunk, options))
            else:
                results.append(Brian2Model(network, chunk, **options).layer_results(target))
            bar.update(len(chunk))
    return Run.join(inputs, results, integer=False)


if __name__ == "__main__":
    _serve_standalone(Path(sys.argv[1]))
