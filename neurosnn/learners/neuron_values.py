"""A layer's trainable biases and time constants."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.runner import Runner
from neurosnn.core.network import Layer, NeuronValue
from neurosnn.core.spec import TrainingSpec
from neurosnn.learners.backward import Singles
from neurosnn.learners.base import Job
from neurosnn.learners.surrogate import SurrogateSweep

_TIME_CONSTANTS: tuple[NeuronValue, ...] = ("tau_ms", "tau_synapse_ms")
_VALUES: tuple[NeuronValue, ...] = ("bias", *_TIME_CONSTANTS)
# The most that one update moves a time constant's logarithm.
_TIME_CONSTANT_RATE = 0.01
_SHORTEST_STEPS = 0.3
_EPSILON = 1e-12


def learned_values(layer: Layer, settings: TrainingSpec) -> list[NeuronValue]:
    if layer.neuron.is_piecewise_linear:
        return []
    has_bias = bool(layer.each("bias").any()) or "bias" in layer.by_neuron
    names: list[NeuronValue] = ["bias"] if (has_bias if settings.learn_bias is None else settings.learn_bias) else []
    if settings.learn_time_constants and layer.neuron.is_stepwise:
        has = layer.neuron.leaks, layer.neuron.has_current
        names += [name for name, is_there in zip(_TIME_CONSTANTS, has, strict=True) if is_there]
    return names


class NeuronValues:
    """All positions of a channel move together. On an integer engine only the bias moves."""

    def __init__(self, job: Job, index: int, runner: Runner, sweep: SurrogateSweep) -> None:
        self.job, self.layer, self.index, self.runner, self.sweep = job, job.network.layers[index], index, runner, sweep
        self.names = [name for name in learned_values(self.layer, job.settings) if name == "bias" or not job.fixed]
        self.state = np.zeros((3, 3, self.layer.columns))
        """By column, for the bias and the logarithms of the two time constants: the change, and Adam's two moments."""
        one_step = self.layer.one_step(job.network.dt_ms)
        # A bias arrives in every step, so it must move more slowly than a weight.
        self._steps_added = 1 / max(1 - max(one_step.decay.max(), one_step.synapse_decay.max()), 1 / job.network.steps)

    def new_gradient(self) -> Singles | None:
        rows = 3 if set(self.names) - {"bias"} else len(self.names)
        return np.zeros((rows, self.layer.size), np.float32) if rows else None

    def by_neuron(self) -> dict[NeuronValue, NDArray[np.float64]]:
        layer, dt_ms = self.layer, self.job.network.dt_ms
        changes = dict(zip(_VALUES, self.state[0].repeat(layer.positions, axis=1), strict=True))
        return {
            name: layer.each(name) + changes[name]
            if name == "bias"
            else (layer.each(name) * np.exp(changes[name])).clip(_SHORTEST_STEPS * dt_ms, 1e9)
            for name in self.names
        }

    def adam(self, gradient: Singles, betas: tuple[float, float], weight_rate: float, share: float) -> None:
        """It leaves the gradient zeroed."""
        by_neuron = np.zeros((3, self.layer.size))
        by_neuron[: len(gradient)] = gradient
        gradient.fill(0)
        for row, key in enumerate(("decay", "synapse_decay"), 1):
            kept = self.sweep.values[key]
            by_neuron[row] *= -kept * np.log(np.maximum(kept, _EPSILON))
        by_column, (change, mean, square) = by_neuron.reshape(3, self.layer.columns, -1).sum(axis=2), self.state
        mean += (1 - betas[0]) * (by_column - mean)
        square += (1 - betas[1]) * (by_column**2 - square)
        rates = np.array([weight_rate / self._steps_added, _TIME_CONSTANT_RATE, _TIME_CONSTANT_RATE])
        change -= share * rates[:, None] * mean / (np.sqrt(square) + _EPSILON)

    def update_copies(self) -> None:
        values = {name: self.layer.each(name).copy() for name in _VALUES} | self.by_neuron()
        changed: dict[str, Any] = {"bias": values["bias"]}
        if set(self.names) - {"bias"}:
            one_step = self.layer.neuron.one_step(self.job.network.dt_ms, values["tau_ms"], values["tau_synapse_ms"])
            changed |= {"decay": one_step.decay, "synapse_decay": one_step.synapse_decay}
        self.sweep.values |= changed
        self.runner.set_values(self.layer, changed)
