"""`least-squares`: the rule of Baagyere et al. (2020), as repaired and as published."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from neurosnn.backends.compiled import forward
from neurosnn.core import grid
from neurosnn.core.network import Network
from neurosnn.core.spec import Spec
from neurosnn.core.spikes import Spikes
from neurosnn.encoding.readouts import dealt_trains_ms
from neurosnn.errors import NeurosnnError
from neurosnn.learners.augmentation import disturbed
from neurosnn.learners.base import DataSummary, Job, Learner
from neurosnn.learners.defaults import classifier_spec
from neurosnn.model.initialize import obey_signs, uniform

_HIDDEN, _EXCITATORY_SHARE = 120, 0.8
_CLOCK_LEAD_MS = 2.0


def _paper_spec(data: DataSummary, given: Spec, rng: np.random.Generator, dt_ms: float) -> Spec:
    """Ten receptive fields per feature in 100 ms, excitatory and inhibitory hidden neurons, an output per class."""
    spec = Spec(
        dt_ms=dt_ms,
        duration_ms=105,
        encoder={
            "kind": "fields",
            "scaling": "range",
            "fields": 10,
            "window_ms": (given.duration_ms or 105) * 100 / 105,
        },
    )
    if data.kind != "table":
        usual = classifier_spec(data, given)
        spec = Spec(dt_ms=usual.dt_ms, duration_ms=usual.duration_ms, encoder=usual.encoder)
    hidden = (given.layers[-2].size if len(given.layers) > 1 else None) or _HIDDEN
    excitatory = round(_EXCITATORY_SHARE * hidden)
    signs = {"signs": [1] * excitatory + [-1] * (hidden - excitatory)} if len(given.layers) != 1 else {}
    trains_ms = given.readout.trains_ms or dealt_trains_ms(
        data.classes, given.duration_ms or spec.duration_ms or 0, rng
    )
    return spec.replace(
        layers=[{"size": _HIDDEN, "bias_ms": [0, 0], "absolute_refractory_ms": 5}, signs],
        readout={"kind": "correlation", "trains_ms": trains_ms},
    )


class _LeastSquaresRule(Learner):
    """Updates after each sample. It trains the last layer and the one before; earlier ones keep their weights."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.elapsed_ms = np.arange(job.network.steps + 1) * job.network.dt_ms
        self.trained = self.runners[-2:]

    def run_epoch(self, epoch: int, rng: np.random.Generator) -> None:
        inputs = disturbed(self.job, rng)
        for sample in rng.permutation(len(inputs)).tolist():
            spikes = inputs[sample : sample + 1]
            fixed = forward(self.runners[:-2], spikes)
            self.learn(fixed[-1].spikes if fixed else spikes, self.job.desired[sample : sample + 1], epoch)
        self.enforce_signs()

    @abstractmethod
    def learn(self, inputs: Spikes, desired: Spikes, epoch: int) -> None: ...

    def step_arguments(self, inputs: Spikes, hidden: Spikes, desired: Spikes) -> tuple[Any, ...]:
        """With no hidden layer, `hidden` is the inputs."""
        output, layer = self.runners[-1], self.job.network.layers[-1]
        output.check(hidden)
        if (desired.size, desired.steps) != (output.size, output.steps):
            raise NeurosnnError(f"targets: {desired!r} are not on the last layer's grid")
        feeding = None
        if len(self.trained) > 1:
            feeding = self.trained[0].wiring, inputs.arrays, self.trained[0].weights, self.trained[0].size
        return (
            (output.wiring, hidden.arrays, output.weights, output.size),
            feeding,
            layer.sources,
            layer.signs,
            desired.arrays,
        )


class LeastSquares(_LeastSquaresRule):
    """Solves Σ (w + Δw)·φ = target at each desired spike and each unwanted peak, with a margin."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        neuron, dt_ms = job.network.layers[-1].neuron, job.network.dt_ms
        self._kernels = [runner.layer.neuron.epsilon(self.elapsed_ms) for runner in (self.trained[-1], self.trained[0])]
        spacing_steps, lead_steps = grid.to_steps([_CLOCK_LEAD_MS, neuron.tau_ms], dt_ms).tolist()
        # A wide margin separates classes, but makes a spike come early.
        margin = 0.5 if job.targets is None else 0.1
        self._output = (
            tuple(neuron.propagator(dt_ms)),
            neuron.threshold,
            neuron.drop,
            margin,
            max(spacing_steps, 1),
            lead_steps,
        )

    @classmethod
    def as_published(cls) -> type[Learner]:
        return PublishedLeastSquares

    @classmethod
    def classifier_spec(cls, data: DataSummary, given: Spec, rng: np.random.Generator) -> Spec:
        if data.profile and data.limits.bias_rows_after_first_layer == 0:
            raise NeurosnnError(
                f"learner: least-squares sends clock spikes straight into the outputs, which "
                f"{data.profile.name} cannot take; use ltm for this chip, or a table profile such as lut8"
            )
        spec = _paper_spec(data, given, rng, dt_ms=1.0)
        hidden, output = spec.layers
        # Every class's clock spikes come in every sample, so they say nothing about its label.
        clocks_ms = sorted(
            {max(0.0, time - _CLOCK_LEAD_MS) for train in spec.readout.trains_ms or () for time in train}
        )
        return spec.replace(
            neuron={"tau_refractory_ms": 10},
            training={"noise": 0.3},
            layers=[hidden.replace(tau_ms=40), output.replace(tau_ms=3, bias_ms=clocks_ms)],
        )

    @classmethod
    def default_epochs(cls, job: Job) -> int:
        return 20 if job.targets is None else 300

    @classmethod
    def initial_network(cls, job: Job, keep: Sequence[bool], rng: np.random.Generator) -> Network:
        network = job.network
        if job.readout is None or len(network.layers) != 2 or any(keep):
            return super().initial_network(job, keep, rng)
        hidden, output = network.layers
        spikes = max(1.0, job.inputs.total / len(job.inputs))
        first = rng.normal(1 / spikes, 2 / np.sqrt(spikes), hidden.weights.shape) * ~hidden.is_bias[:, None]
        second = rng.uniform(0, 0.05, output.weights.shape) * ~output.is_bias[:, None]
        for neuron, train in enumerate(job.readout.trains[: output.size]):
            clocks = grid.to_steps((np.array(train) * network.dt_ms - _CLOCK_LEAD_MS).clip(0), network.dt_ms)
            second[output.is_bias & np.isin(output.delay_steps, clocks), neuron] = 1
        return network.with_weights(
            [
                layer.neuron.threshold * obey_signs(weights, layer)
                for layer, weights in ((hidden, first), (output, second))
            ]
        )

    def run_epoch(self, epoch: int, rng: np.random.Generator) -> None:
        if self.job.targets is None and len(self.trained) > 1:
            decay = self.job.settings.weight_decay
            self.weights[-2] *= 1 - min(1.0, 0.2 if decay is None else decay) * (1 - epoch / self.job.epochs)
        super().run_epoch(epoch, rng)

    def learn(self, inputs: Spikes, desired: Spikes, epoch: int) -> None:
        hidden, potentials = inputs, None
        if len(self.trained) > 1:
            result = self.trained[0].run(inputs, potentials=True)
            assert result.potentials is not None
            hidden, potentials = result.spikes, result.potentials[0]
        rate = (self.job.settings.learning_rate or (0.1 if self.job.targets is None else 0.5)) * (
            1 - epoch / self.job.epochs
        )
        # On few patterns a hidden layer that keeps moving undoes what the output has learned.
        hidden_rate = (2 if self.job.targets is None else 0.02) * rate * self.trained[0].layer.neuron.threshold
        step = self.runners[-1].kernels.RepairedStep(*self.step_arguments(inputs, hidden, desired))
        step.run(*self._kernels, potentials, *self._output, rate, hidden_rate)


class PublishedLeastSquares(_LeastSquaresRule):
    """Eqs. 7 to 13, on Mostafa's non-leaky neuron. The two bias spikes are at 0, so no label leaks."""

    quantizable: ClassVar[bool] = False

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._fading = [
            np.exp(-self.elapsed_ms / runner.layer.neuron.tau_ms) for runner in (self.trained[-1], self.trained[0])
        ]
        self._hit_steps = int(grid.to_steps(1.0, job.network.dt_ms))

    @classmethod
    def train_spec(cls, given: Spec) -> Spec:
        return Spec(neuron={"kernel": "non-leaky", "tau_ms": 1, "on_spike": "clear"})

    @classmethod
    def classifier_spec(cls, data: DataSummary, given: Spec, rng: np.random.Generator) -> Spec:
        return _paper_spec(data, given, rng, dt_ms=0.5).replace(neuron=cls.train_spec(given).neuron)

    @classmethod
    def default_epochs(cls, job: Job) -> int:
        return 100

    @classmethod
    def initial_network(cls, job: Job, keep: Sequence[bool], rng: np.random.Generator) -> Network:
        highest = [1.5 / max(1.0, job.network.inputs / 10)] * (len(keep) - 1) + [0.03]
        return uniform(job.network, highest, keep, rng)

    def learn(self, inputs: Spikes, desired: Spikes, epoch: int) -> None:
        *hidden, actual = (result.spikes for result in forward(self.trained, inputs))
        step = self.runners[-1].kernels.PublishedStep(
            *self.step_arguments(inputs, hidden[0] if hidden else inputs, desired)
        )
        step.run(actual.arrays, *self._fading, self._hit_steps, self.job.settings.learning_rate or 0.01)
        # Subtracting Δw multiplies a weight by 1 + η, so without a bound some grow past what a float holds.
        for runner in self.trained:
            np.clip(runner.weights, -1e6, 1e6, out=runner.weights)
