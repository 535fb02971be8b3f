"""What the C costs on a Cortex-M3 with GCC -O2 and SNN_NO_FLOAT, worked out with no compiler.

The data and the state are counted exactly. Code and instructions are counted in pieces of the templates, each with a
price. `python benchmarks/prices.py` fits those prices to measurements, and must be run when a template changes.
"""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from neurosnn.export.c.layout import ROWS_AT_ONCE, CLayer, Layout
from neurosnn.export.traffic import Traffic, reaching

PRICES_FILE = Path(__file__).with_name("prices.json")
Pieces = dict[str, float]


def _priced(pieces: Pieces, what: str) -> float:
    prices = json.loads(PRICES_FILE.read_text("utf-8"))[what]
    return sum(prices[name] * count for name, count in pieces.items())


def _width(layout: Layout) -> str:
    return "leaky" if layout.is_leaky else f"{layout.potential_type.bits}-bit"


def _registers(layer: CLayer) -> int:
    """How many of a neuron's two accumulators the sums of rows go into."""
    return sum(layer.arrays[name].constant != 0 for name in ("knot_slope", "knot_jump"))


def _has_gains(layer: CLayer) -> bool:
    return layer.leaky is not None and layer.leaky.arrays["factor"].constant is None


def _weight_form(layout: Layout, layer: CLayer) -> str:
    if layer.fixed.convolution:
        return "a window"
    if layer.packing:
        return "bytes" if layer.packing.bits == 8 else "narrow fields"
    return "one by one" if layout.adds_one_by_one else "plain"


def _neuron_forms(layout: Layout, layer: CLayer) -> list[str]:
    """The pieces of one neuron's step."""
    profile, width = layout.leaky_profile, _width(layout)
    if profile is not None and layer.leaky:
        rule = layer.leaky.rule
        decays = layer.leaky.leaks + rule.has_current + rule.has_excess
        rounding = "floor" if profile.decay == "multiply" and profile.rounding == "floor" else profile.decay
        return [
            "leaky neuron",
            *[f"{rounding} decay"] * decays,
            *["current"] * rule.has_current,
            *["clamp"] * profile.clamp_increment,
            *["threshold"] * rule.can_fire,
            *["wait"] * layer.leaky.waits,
            *["leak pass"] * (layer.leaky.leaks and layer.leaky.leaks_first),
            *(
                "value by neuron"
                for name, array in layer.leaky.arrays.items()
                if array.constant is None and name != "factor"
            ),
        ]
    forms = [f"{width} {'spiking' if layer.fixed.neuron.spiking else 'silent'} neuron"]
    if layout.narrows[layer.number - 1]:
        forms.append(f"{width} narrowing")
    if len(layer.latest_recovery):
        forms.append(f"{width} latest recovery")
    return forms


def _readout_form(layout: Layout) -> str:
    kind = layout.readout.kind if layout.readout and not layout.readout.needs_peaks else "peak"
    return f"{'count' if kind == 'first-spike' else kind} readout"


def code_pieces(layout: Layout) -> Pieces:
    pieces: Pieces = defaultdict(float, {"run": 1, _readout_form(layout): 1})
    if encoder := layout.encoder:
        pieces |= {"table channels": len(encoder.feature) > 0, "delta channels": len(encoder.delta_feature) > 0}
    pieces |= {"movement": layout.movement is not None, "filter bank": layout.filter_bank is not None}
    pieces["endless"] = layout.model.is_endless
    for layer in layout.layers:
        pieces["layer"] += 1
        pieces["loop over taps"] += len(layer.arrays["tap_lag"].values) > 1
        pieces["own taps"] += layer.fixed.recurrent
        pieces["window"] += bool(layer.fixed.convolution) + bool(layer.fixed.pooling)
        pieces["loop over knots"] += len(layer.knots) > 1
        pieces["bias"] += bool(layer.wiring.bias_lag_steps)
        pieces[f"{_width(layout)} recovery"] += bool(len(layer.recovery))
        pieces["blocking"] += bool(layer.blocked_steps)
        if packing := layer.packing:
            written_out = min(layer.fixed.size, packing.block_size + layer.fixed.size % packing.block_size)
            pieces["neuron of a block"] += written_out
            pieces["gain in a block"] += written_out * _has_gains(layer)
            pieces[f"{_width(layout)} accumulator of a block"] += written_out * _registers(layer)
        for form in _neuron_forms(layout, layer):
            # Narrowing takes room only where a spiking layer's step is written out for eight neurons.
            pieces[form] += "narrowing" not in form or layer.fixed.neuron.spiking
    return pieces


def data_bytes(layout: Layout) -> int:
    arrays = [*layout.arrays.values(), *(array for layer in layout.layers for array in layer.arrays.values())]
    constants = sum(array.bytes for array in arrays if array.constant is None)
    return constants + sum(layer.weights.bytes for layer in layout.layers)


def flash_bytes(layout: Layout) -> int:
    """Of all that classifying int16 features or spikes needs."""
    return data_bytes(layout) + round(_priced(code_pieces(layout), "code_bytes"))


def _count_arrivals(layout: Layout, layer: CLayer, traffic: Traffic, pieces: Pieces) -> None:
    due, size = traffic.due_rows[layer.number - 1], layer.fixed.columns
    taps = len(layer.wiring.taps) + len(layer.wiring.own_taps)
    rows, lists = (reaching(counts, layer.knots.age_steps) for counts in (due, np.ceil(due / ROWS_AT_ONCE)))
    pieces[f"weight in {_weight_form(layout, layer)}"] += rows * size
    if layer.fixed.convolution:
        pieces["link of a window"] += rows
        return
    knot_steps = len(layer.knots) * traffic.steps
    pieces["gain"] += lists * size * _has_gains(layer)
    pieces["knot"] += knot_steps
    pieces["tap"] += knot_steps * taps * (taps > 1)
    pieces["bias row"] += knot_steps * len(layer.wiring.bias_lag_steps)
    pieces["listed row"] += rows
    pieces["list"] += lists
    pieces[f"{_width(layout)} accumulator"] += lists * size * _registers(layer)
    if layer.packing:
        pieces["row of a block"] += rows * -(-size // layer.packing.block_size)
        pieces["packed sum"] += lists * size
    else:
        pieces["plain sum"] += lists * size


def _count_windows(layout: Layout, layer: CLayer, traffic: Traffic, pieces: Pieces) -> None:
    spikes, rings = traffic.mean_spikes(layer.number - 1), (layout.rings, layout.sources)
    for window, by_layer in zip((layer.fixed.pooling, layer.fixed.convolution), rings, strict=True):
        if window:
            pieces["word under a window"] += traffic.steps * by_layer[layer.number - 1].words
            pieces["spike under a window"] += spikes
            pieces["place in a window"] += spikes * window.area / window.stride[0]


def instruction_pieces(layout: Layout, traffic: Traffic) -> Pieces:
    """How often each piece runs for the mean sample."""
    steps, classes = traffic.steps, len(layout.readout.classes) if layout.readout else 0
    pieces: Pieces = defaultdict(float, {"step": steps, _readout_form(layout): steps * classes})
    pieces["cleared word"] = layout.state_bytes / 4 + steps * layout.rings[0].words
    pieces["encoded spike" if layout.encoder else "pushed spike"] = traffic.mean_spikes(0)
    if layout.encoder and layout.spike_lists:
        pieces["run of channels"] = traffic.mean_frames * len(layout.spike_lists.runs)
        pieces["delta channel"] = traffic.mean_frames * len(layout.encoder.delta_feature)
    if layout.model.is_endless:
        pieces["class in a frame"] = traffic.mean_frames * classes
    if layout.movement:
        pieces["moving feature"] = traffic.mean_frames * layout.movement.features
    if bank := layout.filter_bank:
        pieces["filtered sample"] = traffic.mean_frames * bank.frame_samples * bank.bands
    for layer, ring in zip(layout.layers, layout.rings[1:], strict=True):
        _count_arrivals(layout, layer, traffic, pieces)
        _count_windows(layout, layer, traffic, pieces)
        pieces["layer"] += steps
        pieces["spike"] += traffic.mean_spikes(layer.number)
        pieces["recovery knot"] += steps * len(layer.recovery)
        pieces["word of own spikes"] += steps * ring.words * (len(layer.recovery) + 2 * bool(layer.blocked_steps))
        pieces[f"{_width(layout)} recovery"] += reaching(traffic.spikes[layer.number], layer.recovery.age_steps + 1)
        for form in _neuron_forms(layout, layer):
            pieces[form] += steps * layout.padded_size(layer.fixed)
    return pieces


def instructions(layout: Layout, traffic: Traffic) -> int:
    return round(_priced(instruction_pieces(layout, traffic), "instructions") / traffic.inferences)


def weights_read(layout: Layout, traffic: Traffic) -> int:
    """A row is read once at each knot of its kernel."""
    pairs = zip(layout.layers, traffic.due_rows, strict=True)
    total = sum(reaching(due, layer.knots.age_steps) * layer.fixed.columns for layer, due in pairs)
    return round(total / traffic.inferences)
