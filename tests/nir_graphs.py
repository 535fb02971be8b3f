"""Writing NIR files from plain dicts, and running such a graph node by node. It shares no code with the importer."""

from itertools import pairwise, product

import h5py
import numpy as np

from neurosnn import Spikes

DT_S = 0.001


def graph(*chain, edges=(), **others):
    """The nodes of `chain` are called input, 1, 2, … and output."""
    names = ["input", *map(str, range(1, len(chain) - 1)), "output"]
    nodes = dict(zip(names, chain, strict=True)) | others
    return {"type": "NIRGraph", "nodes": nodes, "edges": [*pairwise(names), *edges]}


def node(type, **fields):
    return {"type": type, **fields}


def start(*shape):
    return node("Input", shape=np.array(shape))


END = node("Output", shape=np.array([1]))


def affine(rng, inputs, outputs):
    return node("Affine", weight=rng.normal(0.2, 1, (outputs, inputs)), bias=rng.normal(0, 0.1, outputs))


def lif(rng, *shape, type="LIF"):
    tau, threshold = rng.uniform(2, 6, shape) * DT_S, rng.uniform(0.5, 1, shape)
    fields = {"v_threshold": threshold, "v_reset": -0.2 * threshold, "v_leak": rng.normal(0, 0.2, shape)}
    if type.startswith("Cuba"):
        return node(
            type, tau_mem=tau, tau_syn=rng.uniform(1, 4, shape) * DT_S, w_in=2 * threshold, r=tau / DT_S, **fields
        )
    return node(type, tau=tau, r=np.ones(shape) if type in ("IF", "I") else tau / DT_S, **fields)


def write(path, tree):
    def fill(group, members):
        for name, value in members.items():
            if isinstance(value, dict):
                fill(group.create_group(name), value)
            else:
                group[name] = np.array(value, h5py.string_dtype()) if isinstance(value, str | list) else value

    with h5py.File(path, "w") as file:
        fill(file, {"version": "1.0", "node": tree})
    return path


def spikes_from(counts, dt_ms=1000 * DT_S):
    """By (sample, step, input)."""
    columns = (np.repeat(index, counts[counts > 0].astype(int)) for index in np.nonzero(counts))
    return Spikes(*columns, samples=len(counts), size=counts.shape[2], steps=counts.shape[1], dt_ms=dt_ms)


def _correlate(x, weight, stride, padding, dilation=1, groups=1):
    """Channels first. A 1-D input is one row."""
    if weight.ndim == 3:
        padding = padding if isinstance(padding, str) else (0, padding)
        return _correlate(x[:, None], weight[:, :, None], (1, stride), padding, (1, dilation), groups)[:, 0]
    stride, dilation = np.broadcast_to(stride, 2), np.broadcast_to(dilation, 2)
    spans = dilation * (np.array(weight.shape[2:]) - 1)
    margins = (
        [(span // 2, span - span // 2) for span in spans]
        if isinstance(padding, str)
        else np.broadcast_to(padding, 2)[:, None].repeat(2, 1)
    )
    x = np.pad(x, [(0, 0), *margins])
    result = np.zeros((len(weight), *((x.shape[1:] - spans - 1) // stride + 1)))
    for channel, y, along in product(*map(range, result.shape)):
        own = np.split(x, groups)[channel * groups // len(weight)]
        patch = own[:, y * stride[0] :: dilation[0], along * stride[1] :: dilation[1]]
        result[channel, y, along] = (patch[:, : weight.shape[2], : weight.shape[3]] * weight[channel]).sum()
    return result


def _apply(one, x, memory, reset):
    kind = one["type"]
    if kind in ("Affine", "Linear"):
        return one["weight"] @ x.ravel() + one.get("bias", 0)
    if kind.startswith("Conv"):
        sums = _correlate(x, *(one[key] for key in ("weight", "stride", "padding", "dilation", "groups")))
        return (sums.T + one["bias"]).T
    if kind.endswith("Pool2d"):
        window = np.ones((len(x), 1, *one["kernel_size"]))
        return _correlate(
            x, window / (1 if kind == "SumPool2d" else window[0].size), one["stride"], one["padding"], 1, len(x)
        )
    if kind == "Delay":
        memory.setdefault("past", []).append(x.ravel())
        steps, past = np.rint(np.broadcast_to(one["delay"], x.shape).ravel() / DT_S).astype(int), memory["past"]
        return np.reshape([past[-1 - late][at] if late < len(past) else 0 for at, late in enumerate(steps)], x.shape)
    if kind in ("Scale", "Threshold"):
        return x * one["scale"] if kind == "Scale" else 1.0 * (x > one["threshold"])
    if kind in ("Input", "Output", "Flatten"):
        return x
    i, v = memory.get("i", 0), memory.get("v", 0)
    i = i + DT_S / one["tau_syn"] * (one["w_in"] * x - i) if kind.startswith("Cuba") else x
    change = (
        one["r"] * i
        if kind in ("IF", "I")
        else DT_S / one.get("tau_mem", one.get("tau")) * (one["v_leak"] - v + one["r"] * i)
    )
    v = v + change - memory.pop("owed", 0)
    fired = (v > one["v_threshold"]) & kind.endswith("F")
    memory.update(i=i, v=np.where(fired, one["v_reset"], v) if reset == "zero" else v)
    if reset != "zero":
        memory.update(
            {"v": v - fired * one["v_threshold"]} if reset == "subtract" else {"owed": fired * one["v_threshold"]}
        )
    return 1.0 * fired if kind.endswith("F") else v


def euler(tree, counts, order=None, reset="zero"):
    """The Output's values by step. Nodes run in `order`, so an edge from a later node carries the step before."""
    nodes, outputs = tree["nodes"], []
    latest, memories = {}, {name: {} for name in nodes}
    for row in counts:
        for name in order or nodes:
            arriving = [latest.get(before, 0) for before, after in tree["edges"] if after == name]
            x = (
                row.reshape(nodes[name]["shape"])
                if name == "input"
                else sum(arriving) + np.zeros(nodes[name].get("size", ()))
            )
            latest[name] = _apply(nodes[name], x, memories[name], reset)
        outputs.append(latest["output"].ravel())
    return np.array(outputs)
