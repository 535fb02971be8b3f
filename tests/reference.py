"""Slow, plain statements of docs/arithmetic.md. They share no code with the engines.

Spikes are lists of (step, neuron), for one sample.
"""

import math
from itertools import pairwise

import numpy as np


def events(spikes, sample=0):
    one = spikes[[sample]]
    return list(zip(one.step.tolist(), one.neuron.tolist(), strict=True))


def arrivals(layer, spikes):
    """(step at which it is due, row), in order of spike, with the bias last."""
    rows = list(enumerate(zip(layer.sources.tolist(), layer.delay_steps.tolist(), strict=True)))
    return [
        (step + delay, row) for step, sender in [*spikes, (0, -1)] for row, (source, delay) in rows if source == sender
    ]


def line_through(points, s, dt):
    """From (0, 0) through (ms, value), each on its nearest step. At a jump it still has the value from before."""
    values, age = np.zeros(len(s)), np.rint(s / dt)
    for (start, first), (end, last) in pairwise([(0, 0), *((whole_steps(time, dt), value) for time, value in points)]):
        inside = (start < age) & (age <= end)
        values[inside] = first + (last - first) * (age[inside] - start) / (end - start)
    return values


def rho(neuron, s, dt):
    drop, lasts = neuron.refractory_gain * neuron.threshold, neuron.tau_refractory_ms
    if neuron.kernel not in ("ramp", "triangle", "box", "piecewise-linear"):
        return -drop * np.exp(-s / lasts)
    return -drop * ((s == 0) + line_through([(0, 1), (max(lasts, dt), neuron.refractory_shape == "step")], s, dt))


def epsilon(neuron, s, dt):
    s, width = np.maximum(s, 0), max(1, whole_steps(neuron.tau_ms, dt)) * dt
    if neuron.kernel == "ramp":
        return s / neuron.tau_ms
    shapes = {"triangle": [(width, 1), (2 * width, 0)], "box": [(0, 1), (width, 1)], "piecewise-linear": neuron.knots}
    if neuron.kernel in shapes:
        return line_through(shapes[neuron.kernel], s, dt)
    if neuron.kernel == "non-leaky":
        return 1 - np.exp(-s / neuron.tau_ms)
    slow, fast = neuron.tau_ms, neuron.tau_synapse_ms or neuron.tau_ms
    if math.isclose(slow, fast, rel_tol=1e-7):
        return s / slow * np.exp(1 - s / slow)
    peak = slow * fast / (slow - fast) * math.log(slow / fast)
    return (np.exp(-s / slow) - np.exp(-s / fast)) / (math.exp(-peak / slow) - math.exp(-peak / fast))


def whole_steps(time_ms, dt_ms):
    return math.floor(time_ms / dt_ms + 0.5 + 1e-9)


def kernel_sum_layer(layer, spikes, steps, dt):
    neuron, n = layer.neuron, np.arange(steps)
    due = [(step + neuron.input_latency_steps, row) for step, row in arrivals(layer, spikes)]
    fired, potentials = [], np.zeros((steps, layer.size))
    for j in range(layer.size):
        terms = [(first, layer.weights[row, j] * epsilon(neuron, (n - first + 1) * dt, dt)) for first, row in due]
        drive, own, last = sum((term for _, term in terms), np.zeros(steps)), np.zeros(steps), None
        for now in range(steps):
            u = potentials[now, j] = drive[now] + own[now]
            for _ in range(neuron.max_spikes_per_step if neuron.spiking else 0):
                waiting = last is not None and (
                    neuron.on_spike == "stop" or now - last < whole_steps(neuron.absolute_refractory_ms, dt)
                )
                if waiting or u < neuron.threshold:
                    break
                fired.append((now, j))
                last, since = now, np.maximum(n - now, 0) * dt
                if neuron.on_spike == "clear":
                    drive = sum((term for first, term in terms if first > now), np.zeros(steps))
                elif neuron.on_spike == "reset":
                    own = own - u * (1 if neuron.kernel == "non-leaky" else np.exp(-since / neuron.tau_ms))
                else:
                    own = rho(neuron, since, dt) + (0 if neuron.on_spike == "replace" else own)
                u = drive[now] + own[now]
    return sorted(fired), potentials


def lookup(table, k):
    return int(table.entries[k >> table.hold_shift]) if k >> table.hold_shift < len(table.entries) else 0


def fit(value, lowest, highest, mode):
    return (value - lowest) % (highest - lowest + 1) + lowest if mode == "wrap" else min(max(value, lowest), highest)


def table_layer(fixed, index, spikes):
    layer, profile = fixed.layers[index], fixed.profile
    neuron, weights, due = layer.neuron, layer.weights.tolist(), arrivals(layer, spikes)
    highest = 2 ** (profile.state_bits - 1) - 1
    own, fired, potentials, overflows = [[] for _ in range(layer.size)], [], [], 0
    for n in range(fixed.steps):
        acting = [(weights[row], lookup(layer.kernel, n - m)) for m, row in due if n - m >= neuron.input_latency_steps]
        potentials.append([])
        for j, mine in enumerate(own):
            total = sum(row[j] * entry for row, entry in acting)
            counted = mine[-1:] if neuron.on_spike == "replace" else mine
            total += layer.refractory_gain * sum(lookup(layer.refractory, n - r) for r in counted)
            u = fit(total, -highest - 1, highest, profile.overflow)
            overflows += u != total
            potentials[-1].append(u)
            waiting = mine and (
                neuron.on_spike == "stop" or n - mine[-1] < whole_steps(neuron.absolute_refractory_ms, fixed.dt_ms)
            )
            if neuron.spiking and u >= layer.threshold and not waiting:
                mine.append(n)
                fired.append((n, j))
    return fired, potentials, overflows


def decay(x, setting, profile):
    if profile.decay == "shift":
        return x - ((x >> setting) or (x > 0))
    product, one = x * (2**profile.decay_bits - setting), 2**profile.decay_bits
    if profile.rounding == "toward-zero":
        return abs(product) // one * (1 if x > 0 else -1)
    return (product + (one // 2 if profile.rounding == "nearest" else 0)) // one


def leaky_layer(fixed, index, spikes):
    layer, profile, overflows = fixed.layers[index], fixed.profile, 0
    if index == 0:
        taken = [spike for at, spike in enumerate(spikes) if spikes[:at].count(spike) < profile.input_spikes_per_step]
        overflows, spikes = len(spikes) - len(taken), taken

    def store(value, name):
        nonlocal overflows
        fitted = fit(value, *getattr(profile, f"{name}_range"), getattr(profile, f"{name}_overflow"))
        overflows += fitted != value
        return fitted

    most = profile.output_spikes_per_step if index == len(fixed.layers) - 1 else profile.hidden_spikes_per_step
    due, fired, potentials = arrivals(layer, spikes), [], np.zeros((fixed.steps, layer.size), object)
    for j in range(layer.size):
        i = v = adaptation = 0
        for n in range(fixed.steps):
            adds = [
                int(layer.weights[row, j]) << layer.weight_shift
                for m, row in due
                if m + layer.neuron.input_latency_steps == n
            ]
            if profile.current_order == "add-then-decay":
                for add in adds:
                    i = store(i + add, "current")
                i = decay(i, layer.current_decay, profile)
            else:
                i = store(decay(i, layer.current_decay, profile) + sum(adds), "current")
            change = decay(v, layer.potential_decay, profile) - v + i
            v = store(v + (store(change, "potential") if profile.clamp_increment else change), "potential")
            if profile.reset == "adapt":
                adaptation = decay(adaptation, layer.adaptation_decay, profile)
            for _ in range(most):
                if v - adaptation < layer.threshold + (profile.comparison == ">"):
                    break
                fired.append((n, j))
                if profile.reset == "adapt":
                    adaptation += layer.threshold
                else:
                    v = 0 if profile.reset == "zero" else v - layer.threshold
            potentials[n, j] = v - adaptation
    return sorted(fired), potentials.tolist(), overflows


def assert_integer_run(fixed, inputs, run):
    """Every spike, potential (where recorded) and overflow of `run`, against Python's integers."""
    step_layer = table_layer if fixed.profile.engine == "table" else leaky_layer
    overflows = [0] * len(fixed.layers)
    for sample in range(len(inputs)):
        spikes = events(inputs, sample)
        for index in range(len(fixed.layers)):
            spikes, potentials, count = step_layer(fixed, index, spikes)
            overflows[index] += count
            assert events(run.layers[index], sample) == spikes
            assert run.potentials is None or run.potentials[index][sample].tolist() == potentials
    assert list(run.overflows_by_layer) == overflows


def assert_kernel_sums(network, inputs, run):
    for sample in range(len(inputs)):
        spikes = events(inputs, sample)
        for index, layer in enumerate(network.layers):
            spikes, potentials = kernel_sum_layer(layer, spikes, network.steps, network.dt_ms)
            assert events(run.layers[index], sample) == spikes
            np.testing.assert_allclose(run.potentials[index][sample], potentials, atol=1e-7)
