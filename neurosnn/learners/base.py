"""The one interface that every learner has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.compiled import engine_of
from neurosnn.backends.runner import LayerResult, forward
from neurosnn.core.fixed import FixedNetwork
from neurosnn.core.network import Network
from neurosnn.core.spec import LayerSpec, Spec, TrainingSpec
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.learners.defaults import DataSummary, classifier_spec
from neurosnn.learners.tasks import Classification, Task
from neurosnn.model.initialize import calibrated

__all__ = ["DataSummary", "Job", "Learner"]


@dataclass(frozen=True, eq=False)
class Job:
    """A network, its training input and what it is to make of that."""

    network: Network
    inputs: Spikes
    settings: TrainingSpec
    task: Task
    noisy_inputs: Callable[[np.random.Generator], Spikes] | None = None
    """Encodes `inputs` again from slightly disturbed features."""
    fixed: FixedNetwork | None = None
    """In the last phase: the quantized `network`, on whose arithmetic the forward pass runs."""
    input_plane: tuple[int, int] | None = None
    """(height, width), where the inputs are the pixels of one or more channels."""
    inferences_per_sample: int = 1
    """A model that never resets answers after each frame."""
    epochs: int = 1
    threads: int = 1

    @property
    def most_spikes_per_sample(self) -> float | None:
        return self.settings.max_spikes and self.settings.max_spikes * self.inferences_per_sample

    @property
    def labels(self) -> NDArray[np.intp] | None:
        """Each sample's class number, if the task has classes."""
        return self.task.labels if isinstance(self.task, Classification) else None


class Learner(ABC):
    """Subclass this and write `run_epoch`, changing `self.weights` in place.

    Encoding, scoring, keeping the best epoch, Ctrl-C, resuming and quantizing are done around it.
    """

    trains_quantized: ClassVar[bool] = False
    """Whether it can run its forward pass on `job.fixed`."""

    learns_endless_runs: ClassVar[bool] = False
    """Whether it can learn from a stream or audio."""
    learns_any_layer: ClassVar[bool] = False
    """Whether it covers recurrence, convolution, biases and stepwise neurons."""
    quantizable: ClassVar[bool] = True
    """False for a learner whose neuron the default profile does not run: its models stay in float."""

    starting_spikes: ClassVar[float | None] = None
    """How often each hidden neuron fires in a sample before training. None leaves that to its time constant."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.engine = engine_of(job.fixed or job.network)
        self.runners = self.engine.runners()
        self.weights: list[NDArray[np.float64]] = [runner.weights[:, : runner.layer.columns] for runner in self.runners]

    @classmethod
    def as_published(cls) -> "type[Learner] | None":
        """The learner that follows its paper to the letter, where this one departs from it."""
        return None

    @classmethod
    def classifier_spec(cls, data: DataSummary, given: Spec, rng: np.random.Generator) -> Spec:
        """Encoder, network and readout for what the user's spec, `given`, leaves out."""
        return classifier_spec(data, given)

    @classmethod
    def other_sizes(cls, data: DataSummary, given: Spec) -> tuple[list[LayerSpec], list[LayerSpec]]:
        """Hidden layers to try against that one on validation rows: (ever cheaper ones, ever larger ones)."""
        return [], []

    @classmethod
    def train_spec(cls, given: Spec) -> Spec:
        """Defaults for training on spike trains, where the user's spec gives the network."""
        return Spec()

    @classmethod
    def default_epochs(cls, job: Job) -> int:
        return job.task.choose(classes=100, spike_trains=300)

    @classmethod
    def unused_settings(cls, job: Job) -> Collection[str]:
        """The keys of [training] that this rule has no use for. A spec that turns one of them on is refused."""
        return ()

    @classmethod
    def prepared(cls, job: Job, name: str) -> Job:
        """The job with what is still open decided, or a refusal if this rule cannot learn its network."""
        for number, layer in enumerate(job.network.layers, 1):
            if not layer.is_plain:
                what = layer.extras[0] if layer.extras else "this neuron"
                raise NeurosnnError(f"layer {number}: the learner {name} does not cover {what}; ltm does")
        return job

    @classmethod
    def initial_network(cls, job: Job, keep: Sequence[bool], rng: np.random.Generator) -> Network:
        """`job.network` with starting weights, except in the layers to keep."""
        return calibrated(job.network, job.inputs, rng, keep, cls.starting_spikes)

    @abstractmethod
    def run_epoch(self, epoch: int, rng: np.random.Generator) -> float | None:
        """One pass over the samples.

        Return None to have the result scored and the best epoch kept. A learner that anneals to its result may
        return its running accuracy instead: then nothing more is run, and the last epoch is kept.
        """

    def forward(self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False) -> list[LayerResult]:
        """Every layer's result with the present weights. Potentials and peaks are the last layer's."""
        hidden = forward(self.runners[:-1], inputs)
        return [
            *hidden,
            self.runners[-1].run(hidden[-1].spikes if hidden else inputs, potentials=potentials, peaks=peaks),
        ]

    def network(self) -> Network:
        return self.job.network.with_weights(self.weights)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Every array that epochs change. A checkpoint copies them, and resuming writes them back."""
        return {f"weights{number}": weights for number, weights in enumerate(self.weights, 1)}

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        for name, array in self.arrays().items():
            array[...] = saved[name]

    def enforce_signs(self) -> None:
        """A weight that has crossed zero against its constraint stays at zero."""
        for weights, layer in zip(self.weights, self.job.network.layers, strict=True):
            if layer.signs.any():
                weights[weights * layer.signs[:, None] < 0] = 0
