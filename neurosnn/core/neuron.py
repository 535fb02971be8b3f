"""The Spike Response Model neuron, and its kernels."""

import math
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from neurosnn.core import grid
from neurosnn.errors import NeurosnnError
from neurosnn.support.records import Record

OnSpike = Literal["add", "replace", "reset", "clear", "stop"]
Milliseconds = Annotated[float, Field(ge=1e-6, le=1e9)]


class Propagator(NamedTuple):
    """What a stretch of time does to a neuron's states. Each is one factor, or one for each of several stretches."""

    decay: Any
    """Of the potential v."""
    synapse_decay: Any
    """Of the current x."""
    coupling: Any
    """The share of x that enters v."""
    refractory_decay: Any


class NeuronKeys(Record):
    """A neuron's settings, not yet checked against each other: a spec gives them in parts."""

    kernel: Literal["alpha", "double-exponential", "non-leaky"] = "alpha"
    tau_ms: Milliseconds = 3.0
    tau_synapse_ms: Milliseconds | None = None
    tau_refractory_ms: Milliseconds = 35.0
    absolute_refractory_ms: float = Field(1.0, ge=0)
    threshold: float = Field(1.0, ge=1e-12, le=1e12)
    refractory_gain: float = Field(1.0, ge=0, le=1000)
    on_spike: OnSpike = "add"
    input_latency_steps: Literal[0, 1] = 1
    max_spikes_per_step: int = Field(1, ge=1, le=255)
    spiking: bool = True


class Neuron(NeuronKeys):
    """u(t) = Σ w·ε(t − t_pre) + Σ ρ(t − t_own), firing when u ≥ threshold.

    ρ(s) = −refractory_gain·threshold·exp(−s/tau_refractory_ms), and ε has peak 1:

    - alpha: (s/τ)·exp(1 − s/τ)
    - double-exponential: proportional to exp(−s/τ) − exp(−s/tau_synapse_ms)
    - non-leaky: 1 − exp(−s/τ)

    A spike adds its ρ to the earlier ones ("add", the long-term memory), replaces them ("replace"), sets
    the potential to zero ("reset"), sets the potential and the synaptic current to zero ("clear"), or adds
    its ρ and ends the neuron's firing ("stop").
    """

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.kernel == "double-exponential") != (self.tau_synapse_ms is not None):
            raise NeurosnnError('tau_synapse_ms: goes with kernel = "double-exponential", and only with that')
        if self.max_spikes_per_step > 1 and not (
            self.on_spike == "add" and self.refractory_gain > 0 and self.absolute_refractory_ms == 0
        ):
            raise NeurosnnError(
                f"max_spikes_per_step: {self.max_spikes_per_step} needs absolute_refractory_ms = 0, "
                'on_spike = "add" and a refractory_gain above 0'
            )
        return self

    @property
    def leak_rate(self) -> float:
        """Per ms, as are the other rates. The equations are v′ = gain·x − leak_rate·v and x′ = −synapse_rate·x."""
        return 0.0 if self.kernel == "non-leaky" else 1 / self.tau_ms

    @property
    def synapse_rate(self) -> float:
        return 1 / (self.tau_synapse_ms or self.tau_ms)

    @property
    def peak_ms(self) -> float:
        if self.kernel == "non-leaky":
            return math.inf
        gap = self.synapse_rate - self.leak_rate
        return math.log1p(gap / self.leak_rate) / gap if gap else self.tau_ms

    @property
    def gain(self) -> float:
        """The kernel's first slope, per ms, which makes its peak 1."""
        return self.synapse_rate if self.kernel == "non-leaky" else 1 / float(self._response(self.peak_ms))

    @property
    def drop(self) -> float:
        """What a spike takes off the potential through ρ."""
        return self.refractory_gain * self.threshold

    def _response(self, elapsed_ms: ArrayLike) -> NDArray[np.float64]:
        elapsed = np.maximum(np.asarray(elapsed_ms, np.float64), 0)
        slow, fast = sorted((self.leak_rate, self.synapse_rate))
        # expm1 keeps nearly equal time constants accurate.
        rise = -np.expm1((slow - fast) * elapsed) / (fast - slow) if fast > slow else elapsed
        return np.exp(-slow * elapsed) * rise

    def epsilon(self, elapsed_ms: ArrayLike) -> NDArray[np.float64]:
        return self.gain * self._response(elapsed_ms)

    def rho(self, elapsed_ms: ArrayLike) -> NDArray[np.float64]:
        elapsed = np.asarray(elapsed_ms, np.float64)
        return np.where(elapsed > 0, -self.drop * np.exp(-np.abs(elapsed) / self.tau_refractory_ms), 0.0)

    def propagator(self, elapsed_ms: ArrayLike) -> Propagator:
        elapsed = np.asarray(elapsed_ms, np.float64)
        return Propagator(
            decay=np.exp(-self.leak_rate * elapsed),
            synapse_decay=np.exp(-self.synapse_rate * elapsed),
            coupling=self.epsilon(elapsed),
            refractory_decay=np.exp(-(1 / self.tau_refractory_ms) * elapsed),
        )

    def refractory_steps(self, dt_ms: float) -> int:
        return int(grid.to_steps(self.absolute_refractory_ms, dt_ms))

    def blocked_steps(self, dt_ms: float, steps: int) -> int:
        """For how long a spike keeps the neuron from firing, in a run of `steps`."""
        return steps if self.on_spike == "stop" else min(self.refractory_steps(dt_ms), steps)
