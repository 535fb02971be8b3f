"""Slow, plain statements of docs/arithmetic.md. They share no code with the engines.

Spikes are lists of (step, neuron), for one sample.
"""

import math
import operator
from collections import defaultdict
from itertools import pairwise, product
from types import SimpleNamespace

import numpy as np


def events(spikes, sample=0):
    one = spikes[[sample]]
    return list(zip(one.step.tolist(), one.neuron.tolist(), strict=True))


def arrivals(layer, spikes):
    """(step at which it is due, row), in order of spike, with the bias last."""
    rows = list(enumerate(zip(layer.sources.tolist(), layer.delay_steps.tolist(), strict=True)))
    rows = rows[: len(rows) - layer.recurrent * layer.size]
    return [
        (step + delay, row) for step, sender in [*spikes, (0, -1)] for row, (source, delay) in rows if source == sender
    ]


def covering(window, site):
    """(channel, place in the window, position, positions) wherever the window covers a site."""
    _, height, width = window.input_shape
    channel, place = site // (height * width), (site // width % height, site % width)
    starts = [
        range(-pad, length + pad + far - gap * (size - 1), stride)
        for length, size, stride, gap, pad, far in zip(
            (height, width),
            window.size,
            window.stride,
            window.dilation,
            window.padding,
            window.far_padding,
            strict=True,
        )
    ]
    for position, (top, left) in enumerate(product(*starts)):
        for within, (y, x) in enumerate(product(*map(range, window.size))):
            if (top + y * window.dilation[0], left + x * window.dilation[1]) == place:
                yield channel, within, position, len(starts[0]) * len(starts[1])


def input_terms(layer, spikes):
    """(step at which it acts, neuron, row, column) for each weight that spikes of the layer before bring."""
    if layer.pooling:
        spikes = [(n, c * count + p) for n, site in spikes for c, _, p, count in covering(layer.pooling, site)]
    due = [(n, row, 0, 1) for n, row in arrivals(layer, spikes)]
    if window := layer.convolution:
        due = [
            (n + layer.delay_steps[0], c * math.prod(window.size) + within, p, count)
            for n, site in spikes
            for c, within, p, count in covering(window, site)
        ]
    latency, columns = layer.neuron.input_latency_steps, range(layer.weights.shape[1])
    return [(n + latency, column * count + p, row, column) for n, row, p, count in due for column in columns]


def step_layer(layer, spikes, steps, advance):
    """`advance(step, neuron, [(row, column)])` gives (its spikes, the potential to record)."""
    due, fired, potentials = defaultdict(list), [], []
    for n, j, row, column in input_terms(layer, spikes):
        due[n, j].append((row, column))
    for n in range(steps):
        counts, recorded = zip(*(advance(n, j, due[n, j]) for j in range(layer.size)), strict=True)
        potentials.append(list(recorded))
        for j in np.repeat(np.arange(layer.size), counts).tolist():
            fired.append((n, j))
            row = layer.rows - layer.size + j
            for target in range(layer.size * layer.recurrent):
                due[n + 1 + layer.delay_steps[row], target].append((row, target))
    return fired, potentials


def respond(cell, on_spike, drop, reset_potential):
    """What a spike does to a neuron's i, v and excess."""
    if on_spike in ("reset", "clear"):
        cell.v, cell.i = reset_potential, cell.i * (on_spike == "reset")
    elif on_spike == "subtract":
        cell.v -= drop
    elif on_spike == "subtract-late":
        cell.owed = drop
    else:
        cell.excess = drop + cell.excess * (on_spike != "replace")


def cells_of(layer):
    return [SimpleNamespace(i=0, v=0, excess=0, owed=0, ready=0) for _ in range(layer.size)]


def float_layer(layer, spikes, steps, dt):
    """Any layer with exponential kernels, by their recursion."""
    neuron, cells = layer.neuron, cells_of(layer)

    def advance(n, j, terms):
        cell, own = cells[j], SimpleNamespace(**dict(neuron) | {key: at[j] for key, at in layer.by_neuron.items()})
        beta = 1 if own.kernel in ("if", "non-leaky") else math.exp(-dt / own.tau_ms)
        alpha, first = math.exp(-dt / (own.tau_synapse_ms or own.tau_ms)), 1
        if own.kernel in ("lif", "if"):
            alpha *= own.tau_synapse_ms is not None
        else:
            first = float(epsilon(own, dt, dt))
        cell.i = alpha * cell.i + sum(layer.weights[term] for term in terms) + own.bias
        cell.v, cell.owed = beta * cell.v + first * cell.i + own.potential_bias - cell.owed, 0
        cell.excess *= math.exp(-dt / own.tau_refractory_ms)
        before, count = cell.v - cell.excess, 0
        while own.spiking and count < own.max_spikes_per_step and n >= cell.ready:
            if not (operator.gt if own.comparison == ">" else operator.ge)(cell.v - cell.excess, own.threshold):
                break
            count += 1
            cell.ready = steps if own.on_spike == "stop" else n + whole_steps(own.absolute_refractory_ms, dt)
            gain = 1 if own.on_spike.startswith("subtract") else own.refractory_gain
            respond(cell, own.on_spike, gain * own.threshold, own.reset_potential)
        return count, before

    return step_layer(layer, spikes, steps, advance)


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
    neuron, cells, general = layer.neuron, cells_of(layer), profile.reset == "any"
    on_spike = neuron.on_spike if general else {"zero": "reset", "adapt": "add", "subtract": "subtract"}[profile.reset]
    strict = (neuron.comparison if profile.comparison == "any" else profile.comparison) == ">"
    if general:
        most = min(most, neuron.max_spikes_per_step) * neuron.spiking

    def advance(n, j, terms):
        cell, own = cells[j], SimpleNamespace(**dict(layer) | {key: int(at[j]) for key, at in layer.by_neuron.items()})
        gains = [1] * layer.size if layer.gains is None else layer.gains.tolist()
        adds = [int(layer.weights[row, column]) * gains[column] << layer.weight_shift for row, column in terms]
        if profile.current_order == "add-then-decay":
            for add in adds:
                cell.i = store(cell.i + add, "current")
            cell.i = decay(cell.i, own.current_decay, profile)
        elif general and neuron.kernel in ("lif", "if") and neuron.tau_synapse_ms is None:
            cell.i = sum(adds) + own.bias
        else:
            cell.i = store(decay(cell.i, own.current_decay, profile) + sum(adds) + own.bias, "current")
        change = decay(cell.v, own.potential_decay, profile) - cell.v + cell.i + own.potential_bias - cell.owed
        cell.v = store(cell.v + (store(change, "potential") if profile.clamp_increment else change), "potential")
        cell.excess, cell.owed, count = cell.excess and decay(cell.excess, layer.adaptation_decay, profile), 0, 0
        while count < most and n >= cell.ready and cell.v - cell.excess >= own.threshold + strict:
            count += 1
            if general:
                waits = whole_steps(neuron.absolute_refractory_ms, fixed.dt_ms)
                cell.ready = fixed.steps if on_spike == "stop" else n + waits
            respond(cell, on_spike, own.threshold if own.drop is None else own.drop, own.reset_potential)
        return count, cell.v - cell.excess

    return *step_layer(layer, spikes, fixed.steps, advance), overflows


def assert_integer_run(fixed, inputs, run):
    """Every spike, potential (where recorded) and overflow of `run`, against Python's integers."""
    run_layer = table_layer if fixed.profile.engine == "table" else leaky_layer
    overflows = [0] * len(fixed.layers)
    for sample in range(len(inputs)):
        spikes = events(inputs, sample)
        for index in range(len(fixed.layers)):
            spikes, potentials, count = run_layer(fixed, index, spikes)
            overflows[index] += count
            assert events(run.layers[index], sample) == spikes
            assert run.potentials is None or run.potentials[index][sample].tolist() == potentials
    assert list(run.overflows_by_layer) == overflows


def assert_kernel_sums(network, inputs, run, run_layer=kernel_sum_layer):
    for sample in range(len(inputs)):
        spikes = events(inputs, sample)
        for index, layer in enumerate(network.layers):
            spikes, potentials = run_layer(layer, spikes, network.steps, network.dt_ms)
            assert events(run.layers[index], sample) == spikes
            np.testing.assert_allclose(run.potentials[index][sample], potentials, atol=1e-7)
