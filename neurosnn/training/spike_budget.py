"""The last word on a budget of spikes. Training aims at it, and this makes sure."""

from neurosnn.backends.compiled import run_compiled
from neurosnn.core.network import Network
from neurosnn.errors import NeurosnnError, notices
from neurosnn.hw_models.profile import Profile
from neurosnn.learners import Job
from neurosnn.quantization import to_fixed

_SAMPLES_TO_COUNT_ON = 5000
_HALVINGS = 10
# Below this, the accuracy that training reached says little about the network.
_HARMLESS_FACTOR = 0.9


def _weakened(network: Network, factor: float) -> Network:
    layers = [
        layer.replace(weights=factor * layer.weights, trained_scale=None) if layer.neuron.spiking else layer
        for layer in network.layers
    ]
    return network.replace(layers=layers)


def within_spike_budget(network: Network, job: Job, profile: Profile | None) -> Network:
    """The network as it is, or with its spiking layers' weights as much weaker as the training samples need."""
    if (budget := job.most_spikes_per_sample) is None:
        return network
    inputs = job.inputs[:: 1 + len(job.inputs) // _SAMPLES_TO_COUNT_ON]

    def spikes(candidate: Network) -> float:
        shipped = to_fixed(candidate, profile, job.inputs) if profile else candidate
        return sum(layer.total for layer in run_compiled(shipped, inputs, threads=job.threads).layers) / len(inputs)

    if (fired := spikes(network)) <= budget:
        return network
    fitting, too_strong = 0.0, 1.0
    for _ in range(_HALVINGS):
        factor = (fitting + too_strong) / 2
        fitting, too_strong = (
            (factor, too_strong) if spikes(_weakened(network, factor)) <= budget else (fitting, factor)
        )
    reached = f"training ended at {fired / job.inferences_per_sample:,.4g} spikes"
    if not fitting:
        raise NeurosnnError(f"max_spikes: {reached}, and weaker weights do not meet the budget either; raise it")
    if fitting < _HARMLESS_FACTOR:
        notices.warning("%s, so the weights were scaled by %.2f to meet max_spikes; try more epochs", reached, fitting)
    return _weakened(network, fitting)
