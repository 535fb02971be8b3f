"""The Spike Response Model neuron, and its kernels."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from neurosnn.core import grid
from neurosnn.core.knots import Knots
from neurosnn.errors import NeurosnnError
from neurosnn.support.records import Record

OnSpike = Literal["add", "replace", "reset", "subtract", "subtract-late", "clear", "stop"]
Kernel = Literal["alpha", "double-exponential", "non-leaky", "lif", "if", "ramp", "triangle", "box", "piecewise-linear"]
Potential = Annotated[float, Field(ge=-1e12, le=1e12)]
_LONGEST_MS = 1e9
Milliseconds = Annotated[float, Field(ge=1e-6, le=_LONGEST_MS)]
Knot = tuple[Annotated[float, Field(ge=0, le=1e9)], Annotated[float, Field(ge=-1e6, le=1e6)]]
"""(time in ms, value)."""
PIECEWISE_LINEAR = ("ramp", "triangle", "box", "piecewise-linear")
STEPWISE = ("lif", "if")
KERNEL_KEYS = {
    "tau_synapse_ms": ("double-exponential", *STEPWISE),
    "knots": ("piecewise-linear",),
    "refractory_shape": PIECEWISE_LINEAR,
}
"""The keys that only some kernels have, each with those kernels."""


class Propagator(NamedTuple):
    """What a stretch of time does to a neuron's states. Each is one factor, or one for each of several stretches."""

    decay: Any
    """Of the potential v."""
    synapse_decay: Any
    """Of the current x."""
    coupling: Any
    """The share of x that enters v."""
    refractory_decay: Any


def _exp(x: Any) -> Any:
    """A single value is a factor of the float engine, and comes from the C library.

    NumPy's own function is faster for arrays, but its last bit depends on the processor.
    """
    return np.exp(x) if np.ndim(x) else np.float64(math.exp(x))


def _expm1(x: Any) -> Any:
    return np.expm1(x) if np.ndim(x) else np.float64(math.expm1(x))


def _kept_share(dt_ms: float, tau_ms: Any) -> Any:
    """Rounded, so that a share such as 0.5 comes back exactly from its time constant."""
    return np.round(np.vectorize(math.exp, [np.float64])(-dt_ms / tau_ms), 15)


def step_response(decay: float, synapse_decay: float, steps: int) -> NDArray[np.float64]:
    """The potential by step, from the one in which 1 is added to the current and the current to the potential."""
    slow, fast, age = max(decay, synapse_decay), min(decay, synapse_decay), np.arange(steps)
    return slow**age * np.cumsum((fast / (slow or 1)) ** age)


class NeuronKeys(Record):
    """A neuron's settings, not yet checked against each other: a spec gives them in parts."""

    kernel: Kernel = "alpha"
    tau_ms: Milliseconds = 3.0
    tau_synapse_ms: Milliseconds | None = None
    knots: tuple[Knot, ...] | None = Field(None, min_length=1, max_length=64)
    tau_refractory_ms: Milliseconds = 35.0
    refractory_shape: Literal["ramp", "step"] | None = None
    absolute_refractory_ms: float = Field(1.0, ge=0)
    threshold: float = Field(1.0, ge=1e-12, le=1e12)
    refractory_gain: float = Field(1.0, ge=0, le=1000)
    on_spike: OnSpike = "add"
    input_latency_steps: Literal[0, 1] = 1
    max_spikes_per_step: int = Field(1, ge=1, le=255)
    spiking: bool = True
    comparison: Literal[">=", ">"] = ">="
    reset_potential: Potential = 0.0
    bias: Potential = 0.0
    """Arrives in every step, as a weight would."""
    potential_bias: Potential = 0.0
    """Is added to the potential in every step."""


class Neuron(NeuronKeys):
    """u(t) = Σ w·ε(t − t_pre) + Σ ρ(t − t_own), firing when u ≥ threshold.

    The exponential kernels have ρ(s) = −refractory_gain·threshold·exp(−s/tau_refractory_ms), and ε with peak 1:

    - alpha: (s/τ)·exp(1 − s/τ)
    - double-exponential: proportional to exp(−s/τ) − exp(−s/tau_synapse_ms)
    - non-leaky: 1 − exp(−s/τ)

    The stepwise ones are the neurons of other toolkits. In each step i = α·i + Σ w and then v = β·v + i, with
    α = exp(−dt/tau_synapse_ms), or 0 without that. By default they reset, and have no refractory time.

    - lif: β = exp(−dt/τ)
    - if: β = 1

    The piecewise-linear ones have their knots on the nearest step of the time grid:

    - ramp: s/τ, without end
    - triangle: up to 1 at τ, and down to 0 at 2τ
    - box: 1 for 0 < s ≤ τ
    - piecewise-linear: straight from (0, 0) through `knots`, and 0 after them

    Their ρ starts from the same value, and lasts for tau_refractory_ms. It fades along a "ramp" or is a flat "step".

    A spike adds its ρ to the earlier ones ("add", the long-term memory), replaces them ("replace"), or adds its ρ and
    ends the neuron's firing ("stop"). Or it has no ρ, and sets the potential to reset_potential ("reset"), does that
    and empties the synaptic current ("clear"), or takes the threshold off the potential, either at once ("subtract")
    or after the next step's leak ("subtract-late").
    """

    @model_validator(mode="before")
    @classmethod
    def _stepwise_defaults(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and keys.get("kernel") in STEPWISE:
            return {"on_spike": "reset", "absolute_refractory_ms": 0.0} | keys
        return keys

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.is_stepwise and (self.kernel == "double-exponential") != (self.tau_synapse_ms is not None):
            raise NeurosnnError('tau_synapse_ms: goes with kernel = "double-exponential", and may with "lif" and "if"')
        if (self.kernel == "piecewise-linear") != (self.knots is not None):
            raise NeurosnnError('knots: go with kernel = "piecewise-linear", and only with that')
        if self.knots and any(later[0] < earlier[0] for earlier, later in pairwise(self.knots)):
            raise NeurosnnError("knots: their times must not go back")
        if self.refractory_shape is not None and not self.is_piecewise_linear:
            raise NeurosnnError(f"refractory_shape: the {self.kernel} kernel always has an exponential one")
        if self.is_piecewise_linear and (not self.has_refractory_kernel or self.max_spikes_per_step > 1):
            raise NeurosnnError(
                f'kernel: a {self.kernel} neuron fires once per step at most; on_spike is "add", "replace" or "stop"'
            )
        lowers_potential = self.on_spike == "subtract" or (self.on_spike == "add" and self.refractory_gain > 0)
        if self.max_spikes_per_step > 1 and not (lowers_potential and self.absolute_refractory_ms == 0):
            raise NeurosnnError(
                f"max_spikes_per_step: {self.max_spikes_per_step} needs absolute_refractory_ms = 0, and "
                'on_spike = "subtract" or "add" with a refractory_gain above 0'
            )
        return self

    @property
    def is_piecewise_linear(self) -> bool:
        return self.kernel in PIECEWISE_LINEAR

    @property
    def is_stepwise(self) -> bool:
        return self.kernel in STEPWISE

    @property
    def has_current(self) -> bool:
        """Without a synaptic current, a weight goes straight into the potential."""
        return not self.is_stepwise or self.tau_synapse_ms is not None

    @property
    def leaks(self) -> bool:
        return self.kernel not in ("non-leaky", "if")

    @property
    def has_refractory_kernel(self) -> bool:
        return self.on_spike in ("add", "replace", "stop")

    def kernel_knots(self, dt_ms: float) -> Knots:
        """Of a piecewise-linear ε, by steps since an arrival first acted."""
        if self.kernel == "ramp":
            return Knots(np.zeros(1, np.int32), np.array([dt_ms / self.tau_ms]), np.zeros(1))
        if self.knots is None:
            width = max(1, int(grid.to_steps(self.tau_ms, dt_ms)))
            return Knots.through([(0, 1), (width, 1)] if self.kernel == "box" else [(width, 1), (2 * width, 0)])
        knots = Knots.through([(int(grid.to_steps(time_ms, dt_ms)), value) for time_ms, value in self.knots])
        if not len(knots):
            raise NeurosnnError(f"knots: in steps of {dt_ms:g} ms the kernel is zero throughout")
        return knots

    def recovery_knots(self, dt_ms: float) -> Knots:
        """Of a piecewise-linear ρ, by steps since the step after a spike."""
        width = max(1, int(grid.to_steps(self.tau_refractory_ms, dt_ms)))
        return Knots.through([(0, -self.drop), (width, -self.drop if self.refractory_shape == "step" else 0)])

    def kernel_by_step(self, steps: int, dt_ms: float) -> NDArray[np.float64]:
        """ε at 0, 1, … steps."""
        if self.is_piecewise_linear:
            return np.pad(self.kernel_knots(dt_ms).values(steps - 1), (1, 0))
        if self.is_stepwise:
            one_step = self.one_step(dt_ms)
            return np.pad(step_response(one_step.decay, one_step.synapse_decay, steps - 1), (1, 0))
        return self.epsilon(np.arange(steps) * dt_ms)

    def usual_response(self, steps: int, dt_ms: float) -> float:
        """What a weight of 1 does at most. Only a stepwise kernel with a current is not scaled to about 1."""
        return float(self.kernel_by_step(steps + 1, dt_ms).max()) if self.is_stepwise else 1.0

    def recovery_by_step(self, steps: int, dt_ms: float) -> NDArray[np.float64]:
        """ρ at 0, 1, … steps."""
        if self.is_piecewise_linear:
            return np.pad(self.recovery_knots(dt_ms).values(steps - 1), (1, 0))
        elapsed_ms = np.arange(steps) * dt_ms
        return np.where(elapsed_ms > 0, -self.drop * np.exp(-elapsed_ms / self.tau_refractory_ms), 0.0)

    @property
    def rise_ms(self) -> float:
        """The time scale of ε: τ, or the time of the highest knot. An "if" kernel outlasts any run."""
        if self.kernel == "if":
            return _LONGEST_MS
        if self.knots is None:
            return self.tau_ms
        return max(self.knots, key=lambda knot: abs(knot[1]))[0] or self.knots[-1][0] or self.tau_ms

    @property
    def leak_rate(self) -> float:
        """Per ms. An exponential kernel's equations are v′ = gain·x − leak_rate·v and x′ = −synapse_rate·x."""
        return 1 / self.tau_ms if self.leaks else 0.0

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
        if self.is_piecewise_linear or self.is_stepwise:
            return 1 / self.rise_ms
        return self.synapse_rate if self.kernel == "non-leaky" else 1 / float(self._response(self.peak_ms))

    @property
    def drop(self) -> float:
        """What a spike takes off the potential through ρ or by subtracting."""
        return self.drop_in_thresholds * self.threshold

    @property
    def drop_in_thresholds(self) -> float:
        return 1.0 if self.on_spike in ("subtract", "subtract-late") else self.refractory_gain

    def _response(self, elapsed_ms: ArrayLike) -> NDArray[np.float64]:
        elapsed = np.maximum(np.asarray(elapsed_ms, np.float64), 0)
        slow, fast = sorted((self.leak_rate, self.synapse_rate))
        # expm1 keeps nearly equal time constants accurate.
        rise = -_expm1((slow - fast) * elapsed) / (fast - slow) if fast > slow else elapsed
        return _exp(-slow * elapsed) * rise

    def epsilon(self, elapsed_ms: ArrayLike) -> NDArray[np.float64]:
        """Of an exponential kernel."""
        return self.gain * self._response(elapsed_ms)

    def propagator(self, elapsed_ms: ArrayLike) -> Propagator:
        elapsed = np.asarray(elapsed_ms, np.float64)
        return Propagator(
            decay=_exp(-self.leak_rate * elapsed),
            synapse_decay=_exp(-self.synapse_rate * elapsed),
            coupling=self.epsilon(elapsed),
            refractory_decay=_exp(-(1 / self.tau_refractory_ms) * elapsed),
        )

    def one_step(
        self, dt_ms: float, tau_ms: NDArray[np.float64] | None = None, tau_synapse_ms: NDArray[np.float64] | None = None
    ) -> Propagator:
        """With both time constants by neuron, the factors are by neuron too."""
        if self.is_stepwise:
            decay = _kept_share(dt_ms, self.tau_ms if tau_ms is None else tau_ms)
            synapse_decay = _kept_share(dt_ms, self.tau_synapse_ms or 1 if tau_synapse_ms is None else tau_synapse_ms)
            return Propagator(
                decay=decay if self.leaks else np.ones_like(decay),
                synapse_decay=synapse_decay * self.has_current,
                coupling=np.ones_like(decay),
                refractory_decay=_exp(-dt_ms / self.tau_refractory_ms),
            )
        if tau_ms is None or tau_synapse_ms is None:
            return self.propagator(dt_ms)
        pairs, which = np.unique(np.stack([tau_ms, tau_synapse_ms], axis=1), axis=0, return_inverse=True)
        by_pair = [
            self.replace(tau_ms=tau, tau_synapse_ms=self.tau_synapse_ms and tau_synapse).propagator(dt_ms)
            for tau, tau_synapse in pairs.tolist()
        ]
        decay, synapse_decay, coupling, _ = np.array(by_pair)[which.ravel()].T.copy()
        return Propagator(decay, synapse_decay, coupling, by_pair[0].refractory_decay)

    def refractory_steps(self, dt_ms: float) -> int:
        return int(grid.to_steps(self.absolute_refractory_ms, dt_ms))

    def blocked_steps(self, dt_ms: float, steps: int) -> int:
        """For how long a spike keeps the neuron from firing, in a run of `steps`."""
        return steps if self.on_spike == "stop" else min(self.refractory_steps(dt_ms), steps)
