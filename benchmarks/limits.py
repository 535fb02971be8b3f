"""The least time in which one core could run a workload, if it stepped every neuron and added every arriving row."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neurosnn import Network

_FIRST_LEVEL_CACHE_BYTES = 48 * 1024
_SPIKE_BYTES = 8


class Processor(NamedTuple):
    operations_per_ns: float
    cache_bytes_per_ns: float
    memory_bytes_per_ns: float
    vector_bytes: float

    @classmethod
    def measured(cls) -> "Processor":
        """The best of five runs of limits.c."""
        with tempfile.TemporaryDirectory() as folder:
            source, program = Path(__file__).with_suffix(".c"), Path(folder, "limits")
            subprocess.run([os.environ.get("CC", "cc"), "-O3", "-march=native", source, "-o", program], check=True)
            runs = [subprocess.check_output([program], text=True).split() for _ in range(5)]
        return cls(*np.array(runs, float).max(axis=0))


class Arithmetic(NamedTuple):
    weight_bytes: int
    """What an arrival moves for each neuron."""
    state_bytes: int
    step_operations: int
    """For one step of a vector of neurons, with the comparison."""


ARITHMETIC = {
    # Two multiply-adds for the input, a product for the recovery, and a multiply-add to join them.
    "lut8": Arithmetic(2, 4, 5),
    # A multiply-add for each of three knots, and two sums.
    "lut8, triangles": Arithmetic(2, 4, 6),
    # A product and a rounding for each of three registers, and three sums. Loihi has two registers and two sums.
    "lif8": Arithmetic(2, 4, 10),
    "loihi": Arithmetic(2, 4, 7),
    # Four products and two sums.
    "float engine": Arithmetic(8, 8, 7),
    # The exact gradient, all in float32: the weights, and their gradient read and written.
    "training step": Arithmetic(4 + 2 * 4, 4, 7),
}
# The float engine, then the weights in float32, and their gradient read and written.
SURROGATE_TRAINING = Arithmetic(8 + 4 + 2 * 4, 8, 7)


class Work(NamedTuple):
    """Of one sample."""

    operations: float
    cache_bytes: float
    spikes: float

    @classmethod
    def of(cls, network: Network, spikes: Sequence[float], arithmetic: Arithmetic, vector_bytes: float) -> "Work":
        """`spikes` has the inputs' and then each layer's."""
        operations = cache_bytes = 0.0
        for index, layer in enumerate(network.layers):
            arrivals = spikes[index] + layer.recurrent * spikes[index + 1]
            row_bytes = layer.size * arithmetic.weight_bytes
            step_bytes = layer.size * arithmetic.state_bytes * arithmetic.step_operations
            operations += (arrivals * row_bytes + network.steps * step_bytes) / vector_bytes
            cache_bytes += arrivals * row_bytes * (layer.rows * row_bytes > _FIRST_LEVEL_CACHE_BYTES)
        return cls(operations, cache_bytes, sum(spikes))

    def limits_us(self, processor: Processor) -> dict[str, float]:
        """They can all overlap, so the largest is the limit."""
        return {
            "operations": self.operations / processor.operations_per_ns / 1000,
            "cache": self.cache_bytes / processor.cache_bytes_per_ns / 1000,
            "memory": self.spikes * _SPIKE_BYTES / processor.memory_bytes_per_ns / 1000,
        }
