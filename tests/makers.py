"""Seeded random networks, profiles and spikes, and small networks written out."""

from itertools import pairwise

import numpy as np
from hypothesis import strategies as st

import neurosnn
from neurosnn import Layer, Model, Network, Neuron, Spikes
from neurosnn.core.fixed import FixedNetwork, LeakyLayer, Table, TableLayer
from neurosnn.core.spec import ReadoutSpec
from neurosnn.encoding.readouts import make_readout
from neurosnn.model.initialize import calibrated

rngs = st.integers(0, 2**32).map(np.random.default_rng)


def pick(rng, *options):
    return options[rng.integers(len(options))]


def spikes_of(network, *samples):
    """Each sample is a list of (step, neuron)."""
    rows = np.array([(number, *spike) for number, sample in enumerate(samples) for spike in sample], int).reshape(-1, 3)
    return Spikes(*rows.T, samples=len(samples), size=network.inputs, steps=network.steps, dt_ms=network.dt_ms)


def random_spikes(rng, network, samples=2, each=25):
    """With some spikes repeated within their step."""
    batch = [
        list(zip(rng.integers(network.steps, size=each), rng.integers(network.inputs, size=each), strict=True))
        for _ in range(samples)
    ]
    return spikes_of(network, *(sample + sample[:3] + sample[:1] for sample in batch))


def random_wiring(rng, sources, plain=False):
    if plain or rng.random() < 0.3:
        return {"sources": np.arange(sources), "delay_steps": np.zeros(sources, int)}
    rows = rng.permutation([*range(sources), *rng.integers(sources, size=rng.integers(4)), *[-1] * rng.integers(3)])
    return {"sources": rows, "delay_steps": rng.integers(pick(rng, 1, 3, 12), size=len(rows))}


def random_neuron(rng, on_spike=("add", "add", "replace", "stop"), kernels=("alpha", "double-exponential")):
    kernel = pick(rng, *kernels)
    return Neuron(
        kernel=kernel,
        tau_ms=rng.uniform(1, 6),
        tau_synapse_ms=rng.uniform(0.5, 6) if kernel == "double-exponential" else None,
        tau_refractory_ms=rng.uniform(2, 40),
        absolute_refractory_ms=pick(rng, 0, 0.5, 1, 2.3),
        threshold=pick(rng, 1, 0.3, 7),
        refractory_gain=pick(rng, 1, 1, 2, 0.5),
        on_spike=pick(rng, *on_spike),
        input_latency_steps=pick(rng, 0, 1, 1),
    )


def random_knot_neuron(rng):
    kernel = pick(rng, "ramp", "triangle", "box", "piecewise-linear")
    knots = np.stack(
        [np.sort(pick(rng, [0, 2, 2, 9], [1, 3, 5, 7.2], rng.uniform(1, 40, 4))), rng.uniform(0.1, 1, 4)], 1
    )
    return random_neuron(rng, kernels=["alpha"]).replace(
        kernel=kernel,
        knots=knots.tolist() if kernel == "piecewise-linear" else None,
        tau_refractory_ms=pick(rng, 0.1, 2, 7.3, 100),
        refractory_shape=pick(rng, None, "step"),
    )


def random_knot_network(rng, layers=2):
    return random_network(rng, [random_knot_neuron(rng) for _ in range(layers)])


def random_network(rng, neurons=None, sizes=None, steps=60, dt_ms=0.5, plain=False):
    """Scaled so that every spiking layer fires a few times."""
    neurons = neurons or [random_neuron(rng) for _ in range(rng.integers(1, 4))]
    sizes = sizes or rng.integers(1, 9, size=len(neurons) + 1).tolist()
    layers = []
    for neuron, sources, size in zip(neurons, sizes, sizes[1:], strict=False):
        wiring = random_wiring(rng, sources, plain)
        layers.append(Layer(neuron=neuron, weights=np.zeros((len(wiring["sources"]), size)), **wiring))
    network = Network(dt_ms=dt_ms, steps=steps, inputs=sizes[0], layers=layers)
    return calibrated(network, random_spikes(rng, network, 4), rng, [False] * len(layers), 4)


def any_float_network(rng, layers=2):
    """With every reset and kernel, also those that no integer engine runs."""
    resets = "add", "add", "replace", "reset", "clear", "stop"
    kernels = "alpha", "alpha", "double-exponential", "non-leaky"
    neurons = [random_neuron(rng, resets, kernels) for _ in range(layers)]
    if rng.random() < 0.3:
        neurons[0] = neurons[0].replace(
            on_spike="add", absolute_refractory_ms=0, max_spikes_per_step=5, refractory_gain=0.1
        )
    return random_network(rng, neurons)


def _extreme_integers(rng, bits, shape):
    limit = 2 ** (bits - 1)
    return np.where(
        rng.random(shape) < 0.2,
        rng.choice([-limit, limit - 1], shape),
        rng.integers(-limit // 2, limit, shape),
    )


def arbitrary_table_network(rng):
    """Any widths, tables and overflow mode, with values at the ends of their formats."""
    weight_bits, table_bits = (int(bits) for bits in rng.integers(2, 17, 2))
    profile = neurosnn.load_profile(
        "lut8",
        weight_bits=weight_bits,
        table_bits=table_bits,
        overflow=pick(rng, "saturate", "wrap"),
        state_bits=max(4, weight_bits + table_bits + pick(rng, -2, 0, 1, 3, 16)),
    )
    sizes, layers, term = (
        rng.integers(1, 12, size=rng.integers(2, 5)).tolist(),
        [],
        2 ** (weight_bits + table_bits - 2),
    )
    for sources, size in pairwise(sizes):
        wiring = random_wiring(rng, sources)
        kernel, refractory = (_extreme_integers(rng, table_bits, rng.integers(1, 20)) for _ in range(2))
        layers.append(
            TableLayer(
                neuron=random_neuron(rng).replace(spiking=rng.random() < 0.9),
                **wiring,
                weights=_extreme_integers(rng, weight_bits, (len(wiring["sources"]), size)),
                kernel=Table(entries=kernel, hold_shift=pick(rng, 0, 0, 1, 3)),
                refractory=Table(entries=-1 - refractory, hold_shift=pick(rng, 0, 2)),
                refractory_gain=int(rng.integers(2**weight_bits)),
                threshold=int(rng.integers(1, term + 1)),
                weight_step=1,
                potential_unit=1,
            )
        )
    return FixedNetwork(profile=profile, dt_ms=0.5, steps=int(rng.integers(1, 50)), inputs=sizes[0], layers=layers)


def _with_few_knots(rng, table):
    """Straight pieces, some with a jump between them, within the table's own range."""
    lowest, highest, pieces = table.entries.min(), table.entries.max(), []
    for length in rng.integers(1, 12, rng.integers(1, 4)):
        start, end = rng.integers(lowest, highest + 1, 2)
        pieces.append(start + int((end - start) / length) * np.arange(length))
    return Table(entries=np.concatenate(pieces))


def arbitrary_knot_network(rng):
    fixed = arbitrary_table_network(rng)
    layers = [
        layer.replace(kernel=_with_few_knots(rng, layer.kernel), refractory=_with_few_knots(rng, layer.refractory))
        for layer in fixed.layers
    ]
    return fixed.replace(layers=layers)


def quantized_knot_network(rng):
    return quantized_table_network(rng, neurons=[random_knot_neuron(rng) for _ in range(2)])


def quantized_table_network(rng, **shape):
    """Tables that follow their kernels, which is what the screened engine takes."""
    weight_bits, table_bits = int(rng.integers(2, 17)), int(rng.integers(7, 17))
    profile = neurosnn.load_profile(
        "lut8",
        weight_bits=weight_bits,
        table_bits=table_bits,
        overflow=pick(rng, "saturate", "wrap"),
        table_entries=pick(rng, 40, 1024),
        state_bits=weight_bits + table_bits + pick(rng, 1, 2, 3, 20),
    )
    return neurosnn.quantize(random_network(rng, **shape), profile).fixed


def arbitrary_leaky_network(rng, profile=None, sizes=None, steps=40, plain=False):
    """On a given chip, or on one with random rules. Large shifts make many of them saturate."""
    if profile is None:
        reset, bits = pick(rng, "subtract", "zero", "adapt"), int(rng.integers(10, 20))
        profile = neurosnn.load_profile(
            "loihi",
            decay=pick(rng, "shift", "multiply"),
            decay_bits=pick(rng, 3, 8, 15),
            rounding=pick(rng, "toward-zero", "floor", "nearest"),
            reset=reset,
            comparison=pick(rng, ">", ">="),
            current_order=pick(rng, "add-then-decay", "decay-then-add"),
            clamp_increment=pick(rng, True, False),
            current_range=(-(2**bits), 2**bits - 1),
            potential_range=(1 - 2**bits, 2**bits),
            current_overflow=pick(rng, "wrap", "saturate"),
            potential_overflow=pick(rng, "wrap", "saturate"),
            weight_shift_range=(0, 9),
            threshold_shift=0,
            input_spikes_per_step=pick(rng, 1, 2, 15),
            hidden_spikes_per_step=1 if reset == "zero" else pick(rng, 1, 5),
            weight_bits=pick(rng, 3, 8),
        )
    sizes, layers = sizes or rng.integers(1, 12, size=rng.integers(2, 5)).tolist(), []
    shifts = rng.integers(profile.weight_shift_range[0], profile.weight_shift_range[1] + 1, 3).tolist()
    for index, (sources, size) in enumerate(pairwise(sizes)):
        wiring, shift = random_wiring(rng, sources, plain), shifts[(index > 0) + (index == len(sizes) - 2)]
        settings = profile.decay_settings[: pick(rng, 6, 400, None)]
        grain = 2**profile.threshold_shift
        threshold = min(int(2 ** rng.uniform(0, 6)) << (shift + profile.weight_bits - 2), profile.highest_threshold)
        layers.append(
            LeakyLayer(
                neuron=Neuron(
                    input_latency_steps=profile.later_layer_latency_steps
                    if index
                    else profile.first_layer_latency_steps
                ),
                weights=_extreme_integers(rng, profile.weight_bits, (len(wiring["sources"]), size)),
                **wiring,
                weight_shift=shift,
                threshold=max(1, threshold // grain) * grain,
                weight_step=1,
                potential_unit=1,
                **{f"{name}_decay": pick(rng, *settings) for name in ("current", "potential", "adaptation")},
            )
        )
    return FixedNetwork(profile=profile, dt_ms=1, steps=steps, inputs=sizes[0], layers=layers)


def model_of(fixed, readout=None):
    """A model around integers that no float network gave."""
    layers = [
        Layer(neuron=own.neuron, weights=own.weights, sources=own.sources, delay_steps=own.delay_steps)
        for own in fixed.layers
    ]
    network = Network(dt_ms=fixed.dt_ms, steps=fixed.steps, inputs=fixed.inputs, layers=layers)
    if readout is not None:
        classes = tuple("abcdefghijklmnop"[: 3 if readout == "template" else fixed.sizes[-1]])
        readout = make_readout(ReadoutSpec(kind=readout), classes, fixed.dt_ms, fixed.steps, 0)
    return Model(network=network, fixed=fixed.replace(), readout=readout)


def one_layer(weights, steps=100, dt_ms=0.1, **layer):
    return Network(dt_ms=dt_ms, steps=steps, inputs=len(weights), layers=[Layer(weights=weights, **layer)])


def table_network(weights, kernel, threshold, steps=4, **profile):
    layer = TableLayer(
        neuron=Neuron(absolute_refractory_ms=0),
        weights=weights,
        kernel=Table(entries=kernel),
        refractory=Table(entries=[0]),
        refractory_gain=0,
        threshold=threshold,
        weight_step=1,
        potential_unit=1,
    )
    return FixedNetwork(
        profile=neurosnn.load_profile("lut8", **profile), dt_ms=1, steps=steps, inputs=len(weights), layers=[layer]
    )


TABLE_NETWORKS = [arbitrary_table_network, quantized_table_network, arbitrary_knot_network, quantized_knot_network]
