"""SpikeProp and its two extensions, as settings of the one gradient."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from neurosnn.core.network import Network
from neurosnn.core.neuron import Neuron
from neurosnn.core.spec import Spec
from neurosnn.learners.augmentation import disturbed
from neurosnn.learners.base import DataSummary, Job
from neurosnn.learners.defaults import first_spike_spec
from neurosnn.learners.descent import GradientLearner
from neurosnn.learners.losses import Loss
from neurosnn.learners.pairing import FirstSpikePairing, OrderedPairing
from neurosnn.model.initialize import calibrated


class SpikeProp(GradientLearner):
    """Bohte et al. (2002): one spike per neuron."""

    pairing: ClassVar[type[OrderedPairing]] = FirstSpikePairing

    @classmethod
    def train_spec(cls, given: Spec) -> Spec:
        return Spec(neuron={"on_spike": "stop"})

    @classmethod
    def classifier_spec(cls, data: DataSummary, given: Spec, rng: np.random.Generator) -> Spec:
        usual = first_spike_spec(data, given, tau_share=0.9)
        return cls.train_spec(given.over(usual)).over(usual)

    @classmethod
    def initial_network(cls, job: Job, keep: Sequence[bool], rng: np.random.Generator) -> Network:
        """Every neuron fires from the start, as these rules learn only from spikes that exist."""
        return calibrated(
            job.network,
            job.inputs,
            rng,
            keep,
            spikes_per_neuron=0.9,
            headroom=job.task.choose(classes=1.0, spike_trains=1.8),
        )

    def make_loss(self) -> Loss:
        return self.job.task.pairing(self.pairing, self.job.network)

    def run_epoch(self, epoch: int, rng: np.random.Generator) -> None:
        self.anneal(epoch, disturbed(self.job, rng), rng, batch_size=8, rates=(0.07, 0.07))


class Booij(SpikeProp):
    """Booij and Nguyen (2005): hidden neurons fire freely, with all their spikes in ρ; outputs fire once."""

    def slope_floor_per_ms(self, neuron: Neuron) -> float:
        return 0.1

    @classmethod
    def train_spec(cls, given: Spec) -> Spec:
        tau_ms = (given.layers[0] if given.layers and "tau_ms" in given.layers[0].given() else given.neuron).tau_ms
        kernel = {"kernel": "double-exponential", "tau_synapse_ms": tau_ms / 2}
        recovery = {"tau_refractory_ms": tau_ms, "absolute_refractory_ms": 0}
        return Spec(neuron=kernel | recovery, layers=[{}, {"on_spike": "stop"}])


class MultiSpikeProp(SpikeProp):
    """Xu et al. (2013): many spikes in every layer, with only the latest in ρ."""

    pairing: ClassVar[type[OrderedPairing]] = OrderedPairing

    @classmethod
    def train_spec(cls, given: Spec) -> Spec:
        return Spec(neuron={"on_spike": "replace", "refractory_gain": 2})
