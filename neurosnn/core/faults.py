"""What analogue or faulty hardware does to a layer's weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from neurosnn.hw_models.formats import Signed
from neurosnn.support.records import Record

_LEAST_THRESHOLD_SHARE = 0.05


class Faults(Record):
    weight_mismatch: float = Field(0.0, ge=0, le=2)
    """The standard deviation of each weight, as a share of itself."""
    threshold_mismatch: float = Field(0.0, ge=0, le=2)
    """The same for each hidden neuron's threshold, or each channel's in a convolution."""
    dead_neurons: float = Field(0.0, ge=0, lt=1)
    """The share of the hidden neurons, or channels, that never fire."""
    flipped_bits: float = Field(0.0, ge=0, le=0.5)
    """The share of the weights' bits that are wrong."""

    @property
    def has_faults(self) -> bool:
        return any(getattr(self, name) for name in Faults.model_fields)

    def mismatched(self, weights: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        if not self.weight_mismatch:
            return weights
        return weights * (1 + self.weight_mismatch * rng.standard_normal(weights.shape, np.float32))

    def neuron_gains(self, columns: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """A factor on all that drives each one. A higher threshold acts as a weaker drive does."""
        thresholds = np.maximum(1 + self.threshold_mismatch * rng.standard_normal(columns), _LEAST_THRESHOLD_SHARE)
        return (rng.random(columns) >= self.dead_neurons) / thresholds

    def flipped(self, weights: NDArray[np.int16], format: Signed, rng: np.random.Generator) -> NDArray[np.int16]:
        bits = rng.choice(
            weights.size * format.bits, rng.binomial(weights.size * format.bits, self.flipped_bits), replace=False
        )
        # With the lowest value as zero, flipping the top bit is the same as in two's complement.
        offset = weights.astype(np.int32).ravel() - format.lowest
        np.bitwise_xor.at(offset, bits // format.bits, (1 << bits % format.bits).astype(np.int32))
        return (offset + format.lowest).astype(np.int16).reshape(weights.shape)
