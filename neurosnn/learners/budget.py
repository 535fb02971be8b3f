"""A price on spikes that rises and falls until the network keeps to its budget."""

import numpy as np

from neurosnn.core.network import Network
from neurosnn.learners.base import Job

# Training aims a little lower, as new samples and rounded weights fire a little differently.
_AIM = 0.95
_FIRST_PRICE, _LEAST_PRICE, _HIGHEST_PRICE = 0.002, 1e-4, 1000.0
# Of the price's logarithm, for each update and for each factor of e that the spikes are off.
_RATE = 0.015
_AT_ONCE = 4.0


def _usual_spikes(network: Network) -> float:
    """About what the network fires in a sample before training: three spikes a neuron, or more in a long run."""
    return sum(
        layer.size * max(3.0, 0.3 * network.duration_ms / layer.neuron.rise_ms)
        for layer in network.layers
        if layer.neuron.spiking
    )


class SpikePrice:
    """The loss gains spike_penalty × spikes / the usual number, and the budget's own price × spikes / the budget."""

    def __init__(self, job: Job) -> None:
        self._penalty_per_spike = job.settings.spike_penalty / max(_usual_spikes(job.network), 1)
        self._budget = job.most_spikes_per_sample
        self.state = np.array([_FIRST_PRICE, 0.0])
        """The budget's price, and the logarithm of the latest spikes over the aim."""

    @property
    def per_spike(self) -> float:
        price, excess = self.state
        of_budget = price * np.exp(_AT_ONCE * min(excess, 0.5)) / self._budget if self._budget else 0.0
        return float(self._penalty_per_spike + of_budget)

    def observe(self, spikes_per_sample: float) -> None:
        if self._budget:
            self.state[1] = np.clip(np.log(max(spikes_per_sample, 1e-9) / (_AIM * self._budget)), -1, 1)
            self.state[0] = np.clip(self.state[0] * np.exp(_RATE * self.state[1]), _LEAST_PRICE, _HIGHEST_PRICE)
