"""Seeded random networks, profiles and spikes, and small networks written out."""

import math
import string
from contextlib import suppress
from itertools import pairwise

import numpy as np
from hypothesis import strategies as st

import neurosnn
from neurosnn import Layer, Model, Network, Neuron, Spikes
from neurosnn.core.fixed import FixedNetwork, LeakyLayer, Table, TableLayer
from neurosnn.core.network import WiredLayer
from neurosnn.core.spec import ReadoutSpec
from neurosnn.core.windows import Window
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


def _random_window(rng, shape):
    while True:
        keys = {key: rng.integers(1, top, 2).tolist() for key, top in (("size", 4), ("stride", 3), ("dilation", 3))}
        keys |= {key: rng.integers(2, size=2).tolist() for key in ("padding", "far_padding")}
        with suppress(neurosnn.NeurosnnError):
            return Window(input_shape=shape, **keys)


def _general_neuron(rng):
    kernel = pick(rng, "lif", "lif", "lif", "if", "alpha", "double-exponential", "non-leaky")
    on_spike = pick(rng, "reset", "subtract", "subtract-late", "subtract", "add", "replace", "clear", "stop")
    bursts = on_spike in ("add", "subtract") and rng.random() < 0.4
    has_synapse = kernel == "double-exponential" or (kernel in ("lif", "if") and rng.random() < 0.5)
    return random_neuron(rng, [on_spike], ["alpha"]).replace(
        kernel=kernel,
        tau_synapse_ms=rng.uniform(0.3, 3) if has_synapse else None,
        comparison=pick(rng, ">", ">="),
        absolute_refractory_ms=0 if bursts else pick(rng, 0, 0, 1.5),
        max_spikes_per_step=pick(rng, 2, 5) if bursts else 1,
        bias=pick(rng, 0, 0.01),
    )


def _values_by_neuron(rng, neuron, columns, positions):
    spans = {
        "threshold": (0.5, 1.5),
        "reset_potential": (-0.4, 0.2),
        "bias": (-0.03, 0.03),
        "potential_bias": (-0.02, 0.04),
    }
    spans = {name: np.multiply(span, neuron.threshold) for name, span in spans.items()}
    if neuron.is_stepwise or positions == 1:
        spans |= {name: (0.5, 8) for name in ("tau_ms", "tau_synapse_ms") if getattr(neuron, name)}
    repeats = pick(rng, 1, positions)
    return {
        name: rng.uniform(*span, columns * positions // repeats).repeat(repeats)
        for name, span in spans.items()
        if rng.random() < 0.4
    }


def general_network(rng, windows=True, steps=30):
    """With recurrence, biases, values by neuron, every reset, and perhaps pooling and convolution."""
    shape, layers = (int(rng.integers(1, 4)), pick(rng, 1, 3), int(rng.integers(2, 6))), []
    inputs = math.prod(shape)
    for _ in range(rng.integers(1, 4)):
        keys, neuron = {}, _general_neuron(rng)
        if windows and rng.random() < 0.3:
            keys["pooling"] = _random_window(rng, shape)
            shape = (shape[0], *keys["pooling"].output_plane)
        if windows and rng.random() < 0.4:
            window = keys["convolution"] = _random_window(rng, shape)
            rows, shape = window.rows, (pick(rng, 1, 2, 3, 17 if window.positions < 5 else 2), *window.output_plane)
            keys["delay_steps"] = np.full(rows, pick(rng, 0, 0, 2))
        else:
            keys |= random_wiring(rng, math.prod(shape))
            shape = (pick(rng, 2, 3, 7, 19, 35), 1, 1)
            if rng.random() < 0.5:
                keys = with_own_rows(rng, keys, shape[0])
            rows = len(keys["sources"])
        by_neuron = _values_by_neuron(rng, neuron, shape[0], shape[1] * shape[2])
        weights = (
            neuron.threshold * rng.normal(0.5, 1.5, (rows, shape[0])) / math.sqrt(rows) * rng.uniform(0.3, 2, shape[0])
        )
        layers.append(Layer(neuron=neuron, weights=weights, by_neuron=by_neuron, **keys))
    if rng.random() < 0.2:
        layers[-1] = layers[-1].replace(neuron=layers[-1].neuron.replace(spiking=False))
    return Network(dt_ms=0.5, steps=steps, inputs=inputs, layers=layers)


def with_own_rows(rng, wiring, size, plain=False):
    own_delays = rng.integers(1 if plain else pick(rng, 1, 1, 4), size=size)
    return wiring | {
        "recurrent": True,
        "sources": np.append(wiring["sources"], np.arange(size)),
        "delay_steps": np.append(wiring["delay_steps"], own_delays),
    }


def quantized_general_network(rng, windows=True):
    """On lif8 or lif16, or on a variant of them whose narrow registers overflow."""
    network, profile = general_network(rng, windows), neurosnn.load_profile("lif8", weight_bits=pick(rng, 8, 8, 16, 4))
    if rng.random() < 0.3:
        profile = profile.replace(rounding=pick(rng, "nearest", "toward-zero"), input_spikes_per_step=pick(rng, 1, 2))
    fixed = neurosnn.quantize(network, profile).fixed
    if rng.random() < 0.6:
        return fixed
    names = "threshold", "drop", "bias", "potential_bias", "reset_potential"
    firing = [layer for layer in fixed.layers if layer.neuron.spiking]
    largest = max(int(np.abs(layer.each(name)).max()) for layer in firing or fixed.layers for name in names)
    if len(firing) < len(fixed.layers):
        return fixed
    narrow = {
        f"{name}_range": (-(2 ** largest.bit_length()), 2 ** largest.bit_length() - 1)
        for name in ("current", "potential")
    }
    modes = {f"{name}_overflow": pick(rng, "saturate", "saturate", "wrap") for name in ("current", "potential")}
    return fixed.replace(profile=profile.replace(**narrow, **modes))


def quantized_dense_network(rng):
    return quantized_general_network(rng, windows=False)


def recurrent_chip_network(rng, profile=None, sizes=None, steps=40, plain=False):
    """A chip's network whose hidden layers feed themselves, with decays and thresholds by neuron."""
    fixed, layers = arbitrary_leaky_network(rng, profile, sizes, steps, plain), []
    for layer in fixed.layers[:-1]:
        wiring = with_own_rows(rng, layer.model_dump(include={"sources", "delay_steps"}), layer.size, plain)
        own = -_extreme_integers(rng, fixed.profile.weight_bits - 1, (layer.size, layer.size))
        by_neuron = {
            name: rng.choice(fixed.profile.decay_settings[:6], layer.size)
            for name in ("current_decay", "potential_decay")
        }
        by_neuron["threshold"] = np.maximum(layer.threshold >> rng.integers(2, size=layer.size), 1)
        shift = fixed.layers[0].weight_shift
        layers.append(
            layer.replace(weights=np.vstack([layer.weights, own]), by_neuron=by_neuron, weight_shift=shift, **wiring)
        )
    return fixed.replace(layers=[*layers, fixed.layers[-1]])


def model_of(fixed, readout=None):
    """A model around integers that no float network gave."""
    layers = [Layer(**{name: getattr(own, name) for name in WiredLayer.model_fields}) for own in fixed.layers]
    network = Network(dt_ms=fixed.dt_ms, steps=fixed.steps, inputs=fixed.inputs, layers=layers)
    if readout is not None:
        classes = tuple(string.ascii_letters[: 3 if readout == "template" else fixed.sizes[-1]])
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
LEAKY_NETWORKS = [arbitrary_leaky_network, recurrent_chip_network, quantized_general_network]
