"""`--format c`: C99 with no heap and no globals, holding encoder, network and readout."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.compiled import integer_engine
from neurosnn.backends.engine import IntegerEngine
from neurosnn.core.fixed import FixedNetwork
from neurosnn.data import fold
from neurosnn.data.text import GAP_WORDS
from neurosnn.encoding.columns import NumberColumn
from neurosnn.export import Settings
from neurosnn.export.text import render
from neurosnn.export.vectors import CHECKSUM_FACTOR, Vectors, checksum
from neurosnn.hw_models.formats import Signed
from neurosnn.support.files import Files


def _signed(bits: int) -> str:
    return f"int{next(width for width in (8, 16, 32, 64) if bits <= width)}_t"


def _unsigned(highest: int) -> str:
    return "u" + _signed(int(highest).bit_length())


def _packed(weights: NDArray[np.int16], bits: int) -> NDArray[np.integer]:
    """Below 8 bits: a stream of two's-complement fields from the low bit up, and a spare byte to read past."""
    if bits >= 8:
        return weights
    stream = (weights.reshape(-1, 1) >> np.arange(bits)) & 1
    return np.pad(np.packbits(stream.astype(np.uint8), bitorder="little"), (0, 1))


def _layer(fixed: FixedNetwork, index: int) -> dict[str, Any]:
    layer = fixed.layers[index]
    first, links = layer.fan_out(fixed.sizes[index])
    return {
        "number": index + 1,
        "fixed": layer,
        "sources": fixed.sizes[index],
        "weights": _packed(layer.weights, fixed.profile.weight_bits),
        "first": first,
        "links": links,
        "first_neuron": sum(fixed.sizes[1 : index + 1]),
    }


def _histories(engine: IntegerEngine) -> list[dict[str, int]]:
    """By level: a ring of `depth` steps, each `width` cells from `start`."""
    rings, start = [], 0
    for level in range(len(engine.fixed.sizes)):
        width, depth = engine.history_cells(level), engine.history_steps(level)
        rings.append({"start": start, "width": width, "depth": depth})
        start += width * depth
    return rings


def _columns(vectors: Vectors) -> dict[str, Any]:
    """Columns with equal scales, such as an image's pixels, share one."""
    assert vectors.model.features is not None
    scales: dict[bytes, tuple[int, NumberColumn]] = {}
    columns = []
    for column in vectors.model.features.columns:
        scale = None
        if isinstance(column, NumberColumn):
            scale = scales.setdefault(column.knots.tobytes() + column.codes.tobytes(), (len(scales), column))[0]
        columns.append({"column": column, "scale": scale, "name": fold(column.name)})
    return {"gap_words": sorted(GAP_WORDS), "columns": columns, "scales": [column for _, column in scales.values()]}


def files(vectors: Vectors, settings: Settings) -> Files:
    model, fixed = vectors.model, vectors.model.require_fixed()
    profile, engine = fixed.profile, integer_engine(fixed)
    rings = _histories(engine)
    # Without an encoder the user may choose any length of queue.
    sum_bits = max(32, engine.sum_format(vectors.queue_entries if vectors.encoder else None).bits)
    context = {
        "fixed": fixed,
        "profile": profile,
        "layers": [_layer(fixed, index) for index in range(len(fixed.layers))],
        "rings": rings,
        "ring_cells": rings[-1]["start"] + rings[-1]["width"] * rings[-1]["depth"],
        "encoder": vectors.encoder,
        "features": model.features,
        "readout": model.readout,
        "vectors": vectors,
        "weight_type": "uint8_t" if profile.weight_bits < 8 else _signed(profile.weight_bits),
        "index_type": _unsigned(
            max(fixed.steps, len(fixed.layers), *fixed.sizes, *(layer.rows for layer in fixed.layers))
        ),
        "delay_type": _unsigned(max(int(layer.delay_steps.max()) for layer in fixed.layers)),
        "offset_type": _signed(Signed.holding(-1, vectors.encoder.steps_per_frame if vectors.encoder else 0).bits),
        "potential_type": _signed(sum_bits),
        "queue_entries": vectors.queue_entries,
        "engine": engine,
        "weight_checksum": checksum(np.concatenate([layer.weights.ravel() for layer in fixed.layers])),
        "checksum_factor": CHECKSUM_FACTOR,
        "spikes": vectors.spikes[:, 1:],
        "spike_starts": vectors.spikes[:, 0].searchsorted(np.arange(len(vectors) + 1)),
        **(_columns(vectors) if vectors.encoder else {}),
    }

    def rename(source: str) -> str:
        return re.sub(
            r"\b(snn|SNN)(?=[_.])",
            lambda match: settings.prefix if match[0] == "snn" else settings.prefix.upper(),
            source,
        )

    names = ["snn.h", "snn.c", "snn_weights.h", "snn_data.h", "check.c", "vectors.h", "Makefile"]
    return {rename(name): render(f"c/{name}", rename, **context) for name in names}
