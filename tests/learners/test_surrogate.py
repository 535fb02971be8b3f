"""The surrogate sweep against finite differences of the smooth network that it stands for.

That network fires as the real one did, plus a share that follows each potential's change. It is written out here with
dense arrays, and shares no code with the sweep.
"""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from makers import general_network, random_knot_network, random_network, random_spikes, rngs

from neurosnn import Neuron, kernels, simulate
from neurosnn.export.host import raster
from neurosnn.learners import surrogate
from neurosnn.learners.backward import PotentialTerms
from neurosnn.learners.surrogate import SurrogateSweep

CHANGE = 1e-6


def arrivals(layer, sources, own):
    """By (step, neuron): the weights that first act in that step."""
    steps, links = len(sources), layer.source_links(sources.shape[1])
    senders = np.hstack([sources, np.eye(steps, 1), own[:, : layer.shape.own_rows]])
    total = np.zeros((steps, layer.columns, layer.positions))
    for sender, (start, stop) in enumerate(pairwise(links.first)):
        for row, position in zip(links.rows[start:stop], links.positions[start:stop], strict=True):
            lag = min(layer.lag_steps[row], steps)
            total[lag:, :, position] += np.outer(senders[: steps - lag, sender], layer.weights[row])
    return total.reshape(steps, -1)


def summed_potentials(layer, dt_ms, sources, own, recovering, fired):
    """Of a piecewise-linear neuron."""
    ages = np.subtract.outer(*[np.arange(len(sources))] * 2)
    kernel = layer.neuron.kernel_by_step(len(sources) + 1, dt_ms)[(ages + 1).clip(0)]
    recovery = layer.neuron.recovery_by_step(len(sources), dt_ms)[ages.clip(0)]
    return kernel @ arrivals(layer, sources, own) + recovery @ recovering


def stepped_potentials(layer, dt_ms, sources, own, recovering, fired):
    """A reset follows the real spikes alone, and whatever a spike subtracts follows `recovering`."""
    decay, synapse_decay, coupling, refractory_decay = layer.one_step(dt_ms)
    on_spike, v, x, r, owed, found = layer.neuron.on_spike, 0, 0, 0, 0, []
    for step, arriving in enumerate(arrivals(layer, sources, own)):
        x = x * synapse_decay + layer.each("bias") + arriving
        v, r = v * decay + x * coupling + layer.each("potential_bias") - owed, r * refractory_decay
        found.append(v + r)
        drop = recovering[step] * layer.neuron.drop_in_thresholds * layer.each("threshold")
        if on_spike in ("reset", "clear"):
            v, x = np.where(fired[step], layer.each("reset_potential"), v), x * (on_spike == "reset" or 1 - fired[step])
        elif on_spike == "subtract":
            v = v - drop
        elif on_spike == "subtract-late":
            owed = drop
        else:
            r = r - drop
    return np.array(found)


def slopes(layer, dt_ms, potentials, fired):
    threshold, steps = layer.each("threshold"), len(fired)
    reach = surrogate.WIDTH * threshold
    slope = np.maximum(1 - np.abs(potentials - threshold) / reach, 0) / reach
    if layer.neuron.max_spikes_per_step > 1:
        slope = np.where(potentials > threshold, 1 / threshold, slope)
    if layer.neuron.on_spike not in ("reset", "clear"):
        slope = np.minimum(slope, 1 / (surrogate.RECOVERY_SHARE * layer.neuron.drop_in_thresholds * threshold))
    for step, neuron in zip(*np.nonzero(fired), strict=True):
        slope[step + 1 : step + layer.neuron.blocked_steps(dt_ms, steps), neuron] = 0
    return slope * layer.neuron.spiking


def smooth_loss(network, real, inputs, fired, factors):
    """Σ factors · the last layer's potentials, with `network`'s values around those of `real`."""
    sources = real_sources = inputs
    for layer, real_layer, spikes in zip(network.layers, real.layers, fired, strict=True):
        potentials_of = summed_potentials if layer.neuron.is_piecewise_linear else stepped_potentials
        before = potentials_of(real_layer, real.dt_ms, real_sources, spikes, spikes, spikes)
        slope, extra = slopes(real_layer, real.dt_ms, before, spikes), np.zeros(spikes.shape)
        # Each pass makes one more step right.
        for _ in range(real.steps):
            own, recovering = (spikes + share * extra for share in (surrogate.OWN_SHARE, surrogate.RECOVERY_SHARE))
            potentials = potentials_of(layer, real.dt_ms, sources, own, recovering, spikes)
            extra = slope * (potentials - before)
        sources, real_sources = spikes + extra, spikes
    return (factors * potentials).sum()


def swept(network, inputs, factors):
    """By layer: the gradients of the weights, and of (bias, decay, synapse's decay) by neuron."""
    levels = [inputs, *simulate(network, inputs, "float").layers]
    sweeps = [SurrogateSweep(network, index) for index in range(len(network.layers))]
    misses = [sweep.near_misses(*pair) for sweep, pair in zip(sweeps, pairwise(levels), strict=True)]
    step, neuron = np.indices(factors.shape)
    terms = PotentialTerms.at(levels[-1], 0 * step, step, neuron, factors)
    gradient, found = np.zeros(misses[-1].where.total, np.float32), []
    for index, layer in reversed(list(enumerate(network.layers))):
        weights, values = kernels.padded(0 * layer.weights, np.float32), np.zeros((3, layer.size), np.float32)
        before = misses[index - 1] if index else None
        gradient = sweeps[index].run(
            *levels[index : index + 2], misses[index], gradient, terms, weights, values, before
        )
        terms = None
        found.insert(0, (weights[:, : layer.columns], values))
    return found


def drawn(maker, rng):
    """A "replace" neuron forgets at each spike, which the sweep leaves out."""
    network = maker(rng).replace(steps=14)
    layers = [
        layer.replace(neuron=layer.neuron.replace(on_spike="add")) if layer.neuron.on_spike == "replace" else layer
        for layer in network.layers
    ]
    network = network.replace(layers=layers)
    return network, random_spikes(rng, network, 1), rng.normal(size=(network.steps, network.sizes[-1]))


def assert_follows_differences(network, inputs, factors, index, changed, expected, scale):
    fired = [raster(spikes)[0].astype(float) for spikes in simulate(network, inputs, "float").layers]
    losses = []
    for change in (CHANGE, -CHANGE):
        layers = [changed(change) if at == index else layer for at, layer in enumerate(network.layers)]
        losses.append(smooth_loss(network.replace(layers=layers), network, raster(inputs)[0], fired, factors))
    assert expected == pytest.approx((losses[0] - losses[1]) / (2 * CHANGE), abs=1e-3 * scale + 1e-5)


@settings(max_examples=25)
@given(rngs)
@pytest.mark.parametrize("maker", [general_network, random_knot_network])
def test_weights(maker, rng):
    network, inputs, factors = drawn(maker, rng)
    for index, (gradient, _) in enumerate(swept(network, inputs, factors)):
        layer, direction = network.layers[index], rng.normal(size=gradient.shape)

        def changed(change, layer=layer, direction=direction):
            return layer.replace(weights=layer.weights + change * direction)

        terms = gradient * direction
        assert_follows_differences(network, inputs, factors, index, changed, terms.sum(), np.abs(terms).sum())


@settings(max_examples=20)
@given(rngs)
def test_biases_and_time_constants(rng):
    network, inputs, factors = drawn(general_network, rng)
    for index, (_, gradients) in enumerate(swept(network, inputs, factors)):
        layer, neuron = network.layers[index], network.layers[index].neuron
        has = True, neuron.kernel == "lif", neuron.is_stepwise and neuron.has_current
        for name, gradient, is_there in zip(("bias", "tau_ms", "tau_synapse_ms"), gradients, has, strict=True):
            if not is_there:
                continue
            values, direction = layer.each(name), rng.normal(size=layer.size)

            def changed(change, layer=layer, name=name, values=values, direction=direction):
                return layer.replace(by_neuron=layer.by_neuron | {name: values + change * direction})

            by_value = 1 if name == "bias" else np.exp(-network.dt_ms / values) * network.dt_ms / values**2
            terms = gradient * by_value * direction
            assert_follows_differences(network, inputs, factors, index, changed, terms.sum(), np.abs(terms).sum())


@pytest.mark.parametrize("maker", [general_network, random_knot_network])
def test_instruction_sets_give_the_same_bits(monkeypatch, maker):
    cases, seen = [drawn(maker, np.random.default_rng(seed)) for seed in range(12)], set()
    for name in kernels.instruction_sets():
        monkeypatch.setenv("NEUROSNN_SIMD", name)
        first_layers = [swept(*case)[0] for case in cases]
        seen.add(b"".join(array.tobytes() for arrays in first_layers for array in arrays))
    assert len(seen) == 1
    assert sum(weights.any() for weights, _ in first_layers) > 6


def test_a_slow_neuron_is_looked_at_in_few_steps_for_nearly_the_same_gradient(monkeypatch):
    rng = np.random.default_rng(0)
    neuron = Neuron(kernel="lif", tau_ms=40, tau_synapse_ms=10, on_spike="subtract")
    network = random_network(rng, [neuron, neuron.replace(spiking=False)], [20, 30, 4], steps=900, dt_ms=1, plain=True)
    inputs, factors = random_spikes(rng, network, 1, each=600), np.tile(rng.normal(size=4), (900, 1))
    assert SurrogateSweep(network, 0).stride == 7
    sparse = swept(network, inputs, factors)[0][0]
    monkeypatch.setattr(surrogate, "_FEWEST_LOOKS", 900)
    full = swept(network, inputs, factors)[0][0]
    assert 0 < np.linalg.norm(sparse - full) < 0.15 * np.linalg.norm(full)
