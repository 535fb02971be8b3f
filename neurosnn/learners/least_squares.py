"""`least-squares`: the rule of Baagyere et al. (2020), as repaired and as published."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import ClassVar

import numpy as np

from neurosnn.backends.runner import forward
from neurosnn.core import grid
from neurosnn.core.network import Network
from neurosnn.core.spec import Spec
from neurosnn.core.spikes import Spikes
from neurosnn.encoding.readouts import dealt_trains_ms
from neurosnn.errors import NeurosnnError
from neurosnn.kernels.interface import LeastSquaresArguments
from neurosnn.learners.augmentation import disturbed
from neurosnn.learners.base import DataSummary, Job, Learner
from neurosnn.learners.defaults import classifier_spec
from neurosnn.learners.tasks import Classification
from neurosnn.model.initialize import obey_signs, uniform

_HIDDEN, _EXCITATORY_SHARE = 120, 0.8
_CLOCK_LEAD_MS = 2.0


def _paper_spec(data: DataSummary, given: Spec, rng: np.random.Generator, *, dt_ms: float, scaling: str) -> Spec:
    """Ten receptive fields per feature in 100 ms, excitatory and inhibitory hidden neurons, an output per class."""
    spec = Spec(
        dt_ms=dt_ms,
        duration_ms=105,
        encoder={
            "kind": "fields",
            "scaling": scaling,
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
        for runner in self.trained:
            if runner.layer.neuron.is_piecewise_linear:
                raise NeurosnnError(f"layers {runner.number}: kernel: least-squares needs an exponential one; use ltm")

    @classmethod
    def unused_settings(cls, job: Job) -> Collection[str]:
        return "batch_size", "weight_decay", "spike_penalty", "learned_delay_ms", "quantized_share"

    def _sample_order(self, rng: np.random.Generator) -> list[int]:
        """A step solves its sample's equations whatever their weight, so a weighty sample comes up more often."""
        samples, weights = len(self.job.inputs), self.job.task.sample_weight
        if weights is None:
            return rng.permutation(samples).tolist()
        return rng.choice(samples, samples, p=weights / weights.sum()).tolist()

    def run_epoch(self, epoch: int, rng: np.random.Generator) -> None:
        inputs = disturbed(self.job, rng)
        for sample in self._sample_order(rng):
            spikes = inputs[sample : sample + 1]
            earlier = forward(self.runners[:-2], spikes)
            self.learn(earlier[-1].spikes if earlier else spikes, self.job.task.desired[sample : sample + 1], epoch)
        self.enforce_signs()

    @abstractmethod
    def learn(self, inputs: Spikes, desired: Spikes, epoch: int) -> None: ...

    def step_arguments(self, inputs: Spikes, hidden: Spikes, desired: Spikes) -> LeastSquaresArguments:
        """With no hidden layer, `hidden` is the inputs."""
        output, layer = self.runners[-1], self.job.network.layers[-1]
        if (desired.size, desired.steps) != (output.size, output.steps):
            raise NeurosnnError(f"targets: {desired!r} are not on the last layer's grid")
        arguments = LeastSquaresArguments(
            output=output.schedule(hidden),
            weights=output.weights,
            size=output.size,
            sources=layer.sources,
            signs=layer.signs,
            desired=desired.arrays,
        )
        if len(self.trained) > 1:
            arguments["hidden"] = self.trained[0].schedule(inputs)
            arguments["hidden_weights"] = self.trained[0].weights
            arguments["hidden_size"] = self.trained[0].size
        return arguments


class LeastSquares(_LeastSquaresRule):
    """Solves Σ (w + Δw)·φ = target at each desired spike and each unwanted peak, with a margin."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._neuron, dt_ms = job.network.layers[-1].neuron, job.network.dt_ms
        self._one_step = self._neuron.propagator(dt_ms)
        self._kernel = self._neuron.epsilon(self.elapsed_ms)
        self._hidden_kernel = self.trained[0].layer.neuron.epsilon(self.elapsed_ms)
        self._spacing_steps = max(1, int(grid.to_steps(_CLOCK_LEAD_MS, dt_ms)))
        self._lead_steps = int(grid.to_steps(self._neuron.tau_ms, dt_ms))

    @classmethod
    def unused_settings(cls, job: Job) -> Collection[str]:
        unused = set(super().unused_settings(job))
        # Only a hidden layer's weights decay.
        return unused - {"weight_decay"} if len(job.network.layers) > 1 else unused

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
        # On the paper's scale, from least to most, the bulk of a skewed column falls into one or two fields.
        spec = _paper_spec(data, given, rng, dt_ms=1.0, scaling="standard")
        hidden, output = spec.layers
        # Every class's clock spikes come in every sample, so they say nothing about its label.
        clocks_ms = sorted(
            {max(0.0, time - _CLOCK_LEAD_MS) for train in spec.readout.trains_ms or () for time in train}
        )
        return spec.replace(
            neuron={"tau_refractory_ms": 10},
            training={"noise": 0.45},
            layers=[hidden.replace(tau_ms=40), output.replace(tau_ms=3, bias_ms=clocks_ms)],
        )

    @classmethod
    def default_epochs(cls, job: Job) -> int:
        return job.task.choose(classes=20, spike_trains=300)

    @classmethod
    def initial_network(cls, job: Job, keep: Sequence[bool], rng: np.random.Generator) -> Network:
        network = job.network
        if not isinstance(job.task, Classification) or len(network.layers) != 2 or any(keep):
            return super().initial_network(job, keep, rng)
        hidden, output = network.layers
        spikes = max(1.0, job.inputs.total / len(job.inputs))
        first = rng.normal(1 / spikes, 2 / np.sqrt(spikes), hidden.weights.shape) * ~hidden.is_bias[:, None]
        second = rng.uniform(0, 0.05, output.weights.shape) * ~output.is_bias[:, None]
        for neuron, train in enumerate(job.task.readout.desired_trains[: output.size]):
            clocks = grid.to_steps((np.array(train) * network.dt_ms - _CLOCK_LEAD_MS).clip(0), network.dt_ms)
            second[output.is_bias & np.isin(output.delay_steps, clocks), neuron] = 1
        return network.with_weights(
            [
                layer.neuron.threshold * obey_signs(weights, layer)
                for layer, weights in ((hidden, first), (output, second))
            ]
        )

    def run_epoch(self, epoch: int, rng: np.random.Generator) -> None:
        decay = self.job.settings.weight_decay
        if decay is None:
            decay = self.job.task.choose(classes=0.2, spike_trains=0.0)
        if len(self.trained) > 1:
            self.weights[-2] *= 1 - min(1.0, decay) * (1 - epoch / self.job.epochs)
        super().run_epoch(epoch, rng)

    def learn(self, inputs: Spikes, desired: Spikes, epoch: int) -> None:
        hidden, potentials = inputs, None
        if len(self.trained) > 1:
            result = self.trained[0].run(inputs, potentials=True)
            assert result.potentials is not None
            hidden, potentials = result.spikes, result.potentials[0]
        task, one_step = self.job.task, self._one_step
        full_rate = self.job.settings.learning_rate or task.choose(classes=0.1, spike_trains=0.5)
        rate = full_rate * (1 - epoch / self.job.epochs)
        # On few patterns a hidden layer that keeps moving undoes what the output has learned.
        hidden_rate = task.choose(classes=2, spike_trains=0.02) * rate * self.trained[0].layer.neuron.threshold
        self.runners[-1].kernels.RepairedStep(**self.step_arguments(inputs, hidden, desired)).run(
            kernel=self._kernel,
            hidden_kernel=self._hidden_kernel,
            hidden_potentials=potentials,
            decay=one_step.decay,
            synapse_decay=one_step.synapse_decay,
            coupling=one_step.coupling,
            refractory_decay=one_step.refractory_decay,
            threshold=self._neuron.threshold,
            drop=self._neuron.drop,
            # A wide margin separates classes, but makes a spike come early.
            margin=task.choose(classes=0.5, spike_trains=0.1),
            spacing_steps=self._spacing_steps,
            lead_steps=self._lead_steps,
            rate=rate,
            hidden_rate=hidden_rate,
        )


class PublishedLeastSquares(_LeastSquaresRule):
    """Eqs. 7 to 13, on Mostafa's non-leaky neuron. The two bias spikes are at 0, so no label leaks."""

    quantizable: ClassVar[bool] = False

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._fading = np.exp(-self.elapsed_ms / self.trained[-1].layer.neuron.tau_ms)
        self._hidden_fading = np.exp(-self.elapsed_ms / self.trained[0].layer.neuron.tau_ms)
        self._hit_steps = int(grid.to_steps(1.0, job.network.dt_ms))

    @classmethod
    def train_spec(cls, given: Spec) -> Spec:
        return Spec(neuron={"kernel": "non-leaky", "tau_ms": 1, "on_spike": "clear"})

    @classmethod
    def classifier_spec(cls, data: DataSummary, given: Spec, rng: np.random.Generator) -> Spec:
        return _paper_spec(data, given, rng, dt_ms=0.5, scaling="range").replace(neuron=cls.train_spec(given).neuron)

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
            **self.step_arguments(inputs, hidden[0] if hidden else inputs, desired)
        )
        step.run(
            actual=actual.arrays,
            fading=self._fading,
            hidden_fading=self._hidden_fading,
            hit_steps=self._hit_steps,
            rate=self.job.settings.learning_rate or 0.01,
        )
        # Subtracting Δw multiplies a weight by 1 + η, so without a bound some grow past what a float holds.
        for runner in self.trained:
            np.clip(runner.weights, -1e6, 1e6, out=runner.weights)
