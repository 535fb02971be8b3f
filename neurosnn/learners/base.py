"""The one interface that every learner has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.compiled import forward, runners_for
from neurosnn.backends.runner import LayerResult
from neurosnn.core.fixed import FixedNetwork
from neurosnn.core.network import Network
from neurosnn.core.spec import Spec, TrainingSpec
from neurosnn.core.spikes import Spikes
from neurosnn.encoding.readouts import Readout
from neurosnn.errors import NeurosnnError
from neurosnn.learners.defaults import DataSummary, classifier_spec
from neurosnn.model.initialize import calibrated

__all__ = ["DataSummary", "Job", "Learner"]


@dataclass(frozen=True, eq=False)
class Job:
    """What to learn: classes (`labels` and `readout`), or the output spike trains `targets`."""

    network: Network
    inputs: Spikes
    settings: TrainingSpec
    labels: NDArray[np.intp] | None = None
    readout: Readout | None = None
    sample_weight: NDArray[np.float64] | None = None
    targets: Spikes | None = None
    redraw: Callable[[np.random.Generator], Spikes] | None = None
    """`inputs` encoded again from slightly disturbed features."""
    fixed: FixedNetwork | None = None
    """In the last phase: the quantized `network`, on whose arithmetic the forward pass runs."""
    epochs: int = 1
    threads: int = 1

    @cached_property
    def desired(self) -> Spikes:
        """The output spikes to aim for."""
        if self.targets is not None:
            return self.targets
        if self.readout is None or self.labels is None or not self.readout.trains:
            raise NeurosnnError("readout: this learner needs desired spike trains; give trains_ms, or another kind")
        return self.readout.desired(self.labels, self.network.steps, self.network.dt_ms)


class Learner(ABC):
    """Subclass this and write `run_epoch`, changing `self.weights` in place.

    Encoding, scoring, keeping the best epoch, Ctrl-C, resuming and quantizing are done around it.
    """

    trains_quantized: ClassVar[bool] = False
    """Whether it can run its forward pass on `job.fixed`."""

    quantizable: ClassVar[bool] = True
    """False for a learner whose neuron no profile runs: its models stay in float."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.runners = runners_for(job.fixed or job.network)
        self.weights: list[NDArray[np.float64]] = [runner.weights[:, : runner.size] for runner in self.runners]

    @classmethod
    def as_published(cls) -> "type[Learner] | None":
        """The learner that follows its paper to the letter, where this one departs from it."""
        return None

    @classmethod
    def classifier_spec(cls, data: DataSummary, given: Spec, rng: np.random.Generator) -> Spec:
        """Encoder, network and readout for what the user's spec, `given`, leaves out."""
        return classifier_spec(data, given)

    @classmethod
    def train_spec(cls, given: Spec) -> Spec:
        """Defaults for training on spike trains, where the user's spec gives the network."""
        return Spec()

    @classmethod
    def default_epochs(cls, job: Job) -> int:
        return 100 if job.targets is None else 300

    @classmethod
    def initial_network(cls, job: Job, keep: Sequence[bool], rng: np.random.Generator) -> Network:
        """`job.network` with starting weights, except in the layers to keep."""
        return calibrated(job.network, job.inputs, rng, keep)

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
