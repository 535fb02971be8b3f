"""The backward sweep against finite differences, and against the forward recursions of Lin et al."""

from itertools import pairwise

import numpy as np
import pytest
from makers import spikes_of

from neurosnn import Layer, Network, Neuron, kernels, simulate
from neurosnn.learners.backward import PotentialTerms, ShardGradient, Sweep

PROBE_MS = 17.0


def small_network(dt_ms, neuron, sizes=(4, 3, 2), seed=0):
    rng = np.random.default_rng(seed)
    layers = [
        Layer(
            neuron=neuron,
            weights=rng.uniform(0.5, 1.0, (pre + 1, post)) * 2.2 / pre,
            sources=[*range(pre), -1],
            delay_steps=np.rint(rng.uniform(0.2, 1, pre + 1) / dt_ms),
        )
        for pre, post in pairwise(sizes)
    ]
    network = Network(dt_ms=dt_ms, steps=round(20 / dt_ms), inputs=sizes[0], layers=layers)
    times_ms = rng.uniform(0, 10, (sizes[0], 2))
    return network, spikes_of(network, [(round(time / dt_ms), i) for i, train in enumerate(times_ms) for time in train])


def sweep_gradients(network, inputs, on_potential=False):
    """Of E = Σ output spike times, or of E = output 0's potential at PROBE_MS. By layer: (weights, delays)."""
    spikes = [inputs, *simulate(network, inputs, "float").layers]
    gradient = np.full(spikes[-1].total, 0 if on_potential else 1, np.float32)
    terms = PotentialTerms.at(spikes[-1], [0], [round(PROBE_MS / network.dt_ms)], [0], [1]) if on_potential else None
    results = []
    for index, layer in reversed(list(enumerate(network.layers))):
        weights, delays = kernels.padded(0 * layer.weights, np.float32), np.zeros(layer.rows, np.float32)
        shards = [ShardGradient(1, weights, delays)]
        gradient = Sweep(network, index, 1e-9).run(spikes[index], spikes[index + 1], gradient, terms, shards)
        terms = None
        results.insert(0, (weights[:, : layer.size], delays))
    return results


def central_difference(network, inputs, index, field, where, change, on_potential):
    losses, counts = [], []
    for sign in (1, -1):
        values, layers = getattr(network.layers[index], field).copy(), list(network.layers)
        values[where] += sign * change
        layers[index] = layers[index].replace(**{field: values})
        run = simulate(network.replace(layers=layers), inputs, "float", potentials=on_potential)
        losses.append(
            run.potentials[-1][0, round(PROBE_MS / network.dt_ms), 0] if on_potential else run.output.time_ms.sum()
        )
        counts.append([layer.counts().tolist() for layer in run.layers])
    assert counts[0] == counts[1], "a spike appeared or vanished, so there is no derivative here"
    return (losses[0] - losses[1]) / (2 * change)


CASES = {
    "long-term memory": (Neuron(absolute_refractory_ms=0), (4, 3, 2)),
    "released by the refractory time": (Neuron(absolute_refractory_ms=2.5), (4, 3, 2)),
    "three layers": (Neuron(absolute_refractory_ms=0), (4, 3, 3, 2)),
    "double-exponential": (
        Neuron(kernel="double-exponential", tau_ms=5, tau_synapse_ms=1.5, absolute_refractory_ms=0),
        (4, 3, 2),
    ),
    "latest spike only": (
        Neuron(on_spike="replace", refractory_gain=3, tau_refractory_ms=4, absolute_refractory_ms=2),
        (4, 3, 2),
    ),
    "ramp with a refractory step": (
        Neuron(kernel="ramp", tau_ms=11, refractory_shape="step", absolute_refractory_ms=0),
        (4, 3, 2),
    ),
    "triangle": (Neuron(kernel="triangle", tau_ms=7, tau_refractory_ms=9, absolute_refractory_ms=0), (4, 3, 2)),
    "knots, latest spike only": (
        Neuron(
            kernel="piecewise-linear",
            knots=[(3, 0.6), (9, 1), (20, 0)],
            on_spike="replace",
            refractory_gain=3,
            tau_refractory_ms=6,
            absolute_refractory_ms=2,
        ),
        (4, 3, 2),
    ),
    "reset": (
        Neuron(on_spike="reset", threshold=1.6, absolute_refractory_ms=0, input_latency_steps=0),
        (4, 3, 2),
    ),
}


@pytest.mark.parametrize("on_potential", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_finite_differences(case, on_potential):
    # In the reset case an input arrives 0.002 ms from a spike. That is a kink, and smaller steps must stay inside it.
    dt_ms = 0.00001 if case == "reset" else 0.00005
    # Every knot of a triangle is a kink too.
    weight_change, delay_change = (0.0005, 100) if case == "triangle" else (0.002, 200)
    network, inputs = small_network(dt_ms, *CASES[case])
    assert all(layer.counts().min() >= 2 for layer in simulate(network, inputs, "float").layers)
    for index, (weights, delays) in enumerate(sweep_gradients(network, inputs, on_potential)):
        for where in [(0, 0), (2, 1), (-1, 0)]:
            measured = central_difference(network, inputs, index, "weights", where, weight_change, on_potential)
            assert weights[where] == pytest.approx(measured, abs=0.02 * float(np.abs(weights).max()))
        measured = central_difference(network, inputs, index, "delay_steps", 1, delay_change, on_potential) / dt_ms
        assert delays[1] == pytest.approx(measured, abs=0.03 * float(np.abs(delays).max()))


@pytest.mark.parametrize("case", ["long-term memory", "released by the refractory time", "triangle"])
def test_a_loss_that_ends_early_loses_none_of_its_gradient(instruction_set, case):
    """The sweep leaves out what follows the loss's last step. A term at the very end, of no weight, prevents that."""
    network, inputs = small_network(0.1, *CASES[case])
    outputs, sweep = simulate(network, inputs, "float").layers[0], Sweep(network, 0, 0.01)

    def gradients(spike_gradient, term_steps, term_gradient):
        weights, zeros = np.zeros_like(sweep.weights), [0] * len(term_steps)
        terms = PotentialTerms.at(outputs, zeros, term_steps, zeros, term_gradient)
        return weights, sweep.run(inputs, outputs, spike_gradient, terms, [ShardGradient(1, weights)])

    for only_one in np.eye(outputs.total, dtype=np.float32):
        for step in (0, 60, 120):
            early, whole = gradients(only_one, [step], [1]), gradients(only_one, [step, network.steps - 1], [1, 0])
            assert early[0].any()
            assert all(map(np.array_equal, early, whole))


@pytest.mark.parametrize("size", [16, 17, 32, 33, 270])
@pytest.mark.parametrize("case", ["released by the refractory time", "triangle"])
def test_a_layer_of_any_width_has_the_gradients_of_its_single_neurons(instruction_set, case, size):
    """The sweep is compiled apart for some widths, and finite differences check only the narrowest."""
    network, inputs = small_network(0.1, CASES[case][0], (4, size))
    [layer], [(weights, delays)] = network.layers, sweep_gradients(network, inputs)
    singles = [network.replace(layers=[layer.replace(weights=layer.weights[:, [j]])]) for j in range(size)]
    single_weights, single_delays = zip(*(sweep_gradients(single, inputs)[0] for single in singles), strict=True)
    assert weights.any(axis=0).all(), "every neuron has a gradient to compare"
    assert np.array_equal(weights, np.hstack(single_weights))
    assert delays == pytest.approx(np.sum(single_delays, axis=0), abs=1e-4 * float(np.abs(delays).max()))


def test_the_papers_forward_recursion(instruction_set):
    """Eqs. 17, 23 and 30, with eq. 9 restored and the slope of ε as ε·(1/s − 1/τ)."""
    tau, tau_r = 3.0, 35.0
    wired, inputs = small_network(0.01, Neuron(absolute_refractory_ms=0))
    network = wired.replace(
        layers=[Layer(neuron=layer.neuron, weights=1.2 * layer.weights[:-1]) for layer in wired.layers]
    )
    run = simulate(network, inputs, "float")
    trains = [[spikes.train_ms(0, j) for j in range(spikes.size)] for spikes in (inputs, *run.layers)]
    assert min(len(train) for layer in trains for train in layer) >= 2

    def eps(s):
        return np.where(s > 0, s / tau * np.exp(1 - s / tau), 0)

    def eps_slope(s):
        return np.where(s > 0, eps(s) * (1 / np.where(s > 0, s, 1) - 1 / tau), 0)

    def spike_time_derivatives(level, j, direct):
        """∂t_f/∂p for each spike of neuron j, where `direct(t)` is ∂u(t)/∂p with the neuron's own spikes held."""
        weights, own, found = network.layers[level - 1].weights[:, j], trains[level][j], []
        for f, t in enumerate(own):
            rho = -np.exp(-(t - own[:f]) / tau_r)
            slope = sum(w * eps_slope(t - pre).sum() for w, pre in zip(weights, trains[level - 1], strict=True))
            found.append(-(direct(t) + (rho * found).sum() / tau_r) / (slope - rho.sum() / tau_r))
        return np.array(found)

    w_out = network.layers[1].weights
    output, hidden = np.zeros((3, 2)), np.zeros((4, 3))
    for h, own in enumerate(trains[1]):
        for o in range(2):
            output[h, o] = spike_time_derivatives(2, o, lambda t, own=own: eps(t - own).sum()).sum()
        by_hidden_spike = [
            sum(
                spike_time_derivatives(2, o, lambda t, g=g, w=w_out[h, o]: -w * eps_slope(t - g)).sum()
                for o in range(2)
            )
            for g in own
        ]
        for i, pre in enumerate(trains[0]):
            hidden[i, h] = by_hidden_spike @ spike_time_derivatives(1, h, lambda t, pre=pre: eps(t - pre).sum())
    (swept_hidden, _), (swept_output, _) = sweep_gradients(network, inputs)
    np.testing.assert_allclose(swept_output, output, rtol=1e-4)
    np.testing.assert_allclose(swept_hidden, hidden, rtol=1e-4)


def test_instruction_sets_give_the_same_gradient_bits(monkeypatch):
    network, inputs = small_network(0.1, Neuron(), (4, 40, 37))
    seen = set()
    for name in kernels.instruction_sets():
        monkeypatch.setenv("NEUROSNN_SIMD", name)
        seen.add(sweep_gradients(network, inputs)[0][0].tobytes())
    assert len(seen) == 1
