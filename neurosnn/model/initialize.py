"""Initial weights, scaled on real input so that every layer fires and none saturates."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.floating import FloatEngine
from neurosnn.backends.runner import Runner
from neurosnn.core.network import Layer, Network
from neurosnn.core.spec import Spec
from neurosnn.core.spikes import Spikes

_NEURON_STEPS = 4_000_000
_PROBE_RATE_HZ = 30.0
_OWN_SHARE = 0.2


def obey_signs(weights: NDArray[np.float64], layer: Layer) -> NDArray[np.float64]:
    return np.where(layer.signs[:, None] == 0, weights, np.abs(weights) * layer.signs[:, None])


def arrivals_per_tau(layer: Layer, spikes_per_sample: float, duration_ms: float) -> float:
    """About how many arrivals add up in a neuron's potential at one time."""
    seen_share = layer.convolution.rows / layer.convolution.sites if layer.convolution else 1
    arrivals = spikes_per_sample * min(seen_share, 1) * layer.shape.terminals + layer.shape.bias_rows
    return max(1.0, arrivals * min(1.0, np.e * layer.neuron.rise_ms / duration_ms))


def _firing_scale(runner: Runner, shape: NDArray[np.float64], inputs: Spikes, wanted: float) -> float:
    """The factor on `shape` at which a neuron fires `wanted` times in a sample, by bisection."""
    low, high = -12.0, 12.0
    for _ in range(12):
        middle = (low + high) / 2
        runner.weights[:, : runner.layer.columns] = shape * 2**middle
        fired = runner.run(inputs).spikes.total / (len(inputs) * runner.size)
        if abs(fired - wanted) < 0.1 * wanted:
            return 2**middle
        low, high = (middle, high) if fired < wanted else (low, middle)
    return 2**high


def calibrated(
    network: Network,
    inputs: Spikes,
    rng: np.random.Generator,
    keep: Sequence[bool],
    spikes_per_neuron: float | None = None,
    *,
    output_spikes: float | None = None,
    headroom: float = 1.0,
) -> Network:
    """Random weights, mostly noise around a small positive mean, for each layer that is not to be kept.

    Spiking layers are scaled to fire about once for every three time constants, or `spikes_per_neuron` times in a
    sample, and then by `headroom`. A layer that does not spike starts near zero.
    """
    samples = int(np.clip(_NEURON_STEPS // (network.steps * max(network.sizes[1:])), 2, 64))
    inputs = inputs[np.sort(rng.permutation(len(inputs))[:samples])]
    weights = []
    for index, layer in enumerate(network.layers):
        runner, neuron = FloatEngine(network).runner(index), layer.neuron
        if not keep[index]:
            arrivals = arrivals_per_tau(layer, inputs.total / len(inputs), network.duration_ms)
            noise = rng.normal(size=layer.weights.shape)
            shape = neuron.threshold * obey_signs(2 / arrivals + 1.5 / np.sqrt(arrivals) * noise, layer)
            if neuron.spiking:
                if layer.size < 8:
                    # Too few neurons to leave their excitability to chance.
                    shape = obey_signs(shape - shape.mean(axis=0) + 2 * neuron.threshold / arrivals, layer)
                # Its own spikes start as a slight disturbance, so that the layer neither runs away nor falls silent.
                shape[layer.is_own] = obey_signs(_OWN_SHARE * np.abs(shape).mean() * noise, layer)[layer.is_own]
                spacing_ms = max(3 * neuron.rise_ms, neuron.tau_refractory_ms / 2, 4 * neuron.absolute_refractory_ms)
                wanted = (
                    (output_spikes if layer is network.layers[-1] else None)
                    or spikes_per_neuron
                    or max(1.0, network.duration_ms / spacing_ms)
                )
                shape *= headroom * _firing_scale(
                    runner, shape, inputs, min(wanted, 0.9) if neuron.on_spike == "stop" else wanted
                )
            else:
                shape = neuron.threshold * obey_signs((0.1 / arrivals + 0.1 / np.sqrt(arrivals) * noise), layer)
                shape /= neuron.usual_response(network.steps, network.dt_ms)
            runner.weights[:, : layer.columns] = shape
        weights.append(runner.weights[:, : layer.columns])
        inputs = runner.run(inputs).spikes
    return network if all(keep) else network.with_weights(weights)


def uniform(network: Network, highest: Sequence[float], keep: Sequence[bool], rng: np.random.Generator) -> Network:
    """Weights from U(0, highest) by layer, as both papers start them, for each layer that is not to be kept."""
    return network.with_weights(
        [
            layer.weights if kept else obey_signs(rng.uniform(0, top, layer.weights.shape), layer)
            for layer, top, kept in zip(network.layers, highest, keep, strict=True)
        ]
    )


def poisson_spikes(
    samples: int, size: int, steps: int, dt_ms: float, rate_hz: float, rng: np.random.Generator
) -> Spikes:
    """Independent Poisson trains."""
    counts = rng.poisson(size * rate_hz * steps * dt_ms / 1000, samples)
    step, neuron = (rng.integers(bound, size=counts.sum()) for bound in (steps, size))
    return Spikes(
        np.repeat(np.arange(samples), counts),
        step,
        neuron,
        samples=samples,
        size=size,
        steps=steps,
        dt_ms=dt_ms,
    )


def probe_spikes(network: Network, samples: int, rng: np.random.Generator) -> Spikes:
    """Stand-in input where there is no data: 30 Hz, but at least one spike per input and at most 100,000 in all."""
    per_input = min(max(1.0, _PROBE_RATE_HZ * network.duration_ms / 1000), 1e5 / network.inputs, network.steps / 2)
    return poisson_spikes(
        samples, network.inputs, network.steps, network.dt_ms, 1000 * per_input / network.duration_ms, rng
    )


def network_from_spec(spec: Spec) -> Network:
    """The spec's network, with seeded weights for the layers that give none."""
    network, rng = spec.network(), np.random.default_rng(spec.seed)
    if all(spec.gives_weights):
        return network
    # The start of a long run shows the firing rate as well as all of it.
    start = network.replace(steps=min(network.steps, max(200, 5 * _NEURON_STEPS // max(network.sizes[1:]))))
    return calibrated(start, probe_spikes(start, 16, rng), rng, spec.gives_weights).replace(steps=network.steps)
