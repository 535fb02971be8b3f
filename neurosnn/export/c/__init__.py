"""`--format c`: C99 with no heap and no globals, holding encoder, network and readout."""

import math
import re
from typing import Any

import numpy as np

from neurosnn.encoding.confidence import SHARES, Confidence
from neurosnn.encoding.filter_bank import STEPS_PER_OCTAVE
from neurosnn.encoding.movement import ROUGHNESS_UNIT
from neurosnn.encoding.readouts import EndlessReadout
from neurosnn.export import Settings
from neurosnn.export.c.columns import by_column, column_tables, count_vectors
from neurosnn.export.c.layout import NEURONS_AT_ONCE, ROWS_AT_ONCE, Layout
from neurosnn.export.c.memory import Integer
from neurosnn.export.text import render
from neurosnn.export.vectors import CHECKSUM_FACTOR, Vectors, checksum
from neurosnn.model.batches import longest_run_steps
from neurosnn.support.files import Files

SOURCES = ("snn.h", "snn.c", "snn_weights.h", "snn_data.h")
_AROUND_THEM = ("check.c", "vectors.h", "Makefile", "CMakeLists.txt", "zephyr/module.yml")


def _readout(vectors: Vectors) -> dict[str, Any]:
    readout, unit = vectors.model.readout, vectors.run.units[-1]
    if readout is None:
        return {}
    least_score = math.ceil(readout.least_score(unit)) if isinstance(readout, EndlessReadout) else 1
    return {"confidence": Confidence.of(readout, unit), "shares": SHARES, "least_score": least_score}


def _columns(vectors: Vectors, settings: Settings) -> dict[str, Any]:
    if vectors.encoder is None or vectors.model.features is None:
        return {}
    columns = vectors.model.features.columns
    per_unit = by_column(settings.counts_per_unit, columns)
    counts, features = count_vectors(columns, per_unit, vectors.rows[:, 0])
    return column_tables(columns, per_unit) | {
        "counts_per_unit": per_unit,
        "counts": counts,
        "count_features": features,
    }


def template_context(vectors: Vectors, settings: Settings) -> dict[str, Any]:
    model, layout = vectors.model, Layout(vectors.model, vectors.input_spikes_per_step)
    return {
        "layout": layout,
        "fixed": layout.fixed,
        "profile": layout.fixed.profile,
        "layers": layout.layers,
        "rings": layout.rings,
        "packing": next((layer.packing for layer in layout.layers if layer.packing), None),
        "encoder": layout.encoder,
        "features": model.features,
        "readout": model.readout,
        "runs_longer": model.runs_longer and not model.is_endless,
        "endless": model.is_endless,
        "bank": layout.filter_bank,
        "movement": layout.movement,
        "roughness_unit": ROUGHNESS_UNIT,
        "steps_per_octave": STEPS_PER_OCTAVE,
        "longest_steps": longest_run_steps(model.network),
        "neurons_at_once": NEURONS_AT_ONCE,
        "rows_at_once": ROWS_AT_ONCE,
        "type_holding": Integer.holding,
        "vectors": vectors,
        "prefix": settings.prefix,
        "weight_checksum": checksum(np.concatenate([layer.weights.values for layer in layout.layers])),
        "checksum_factor": CHECKSUM_FACTOR,
        "spikes": vectors.spikes[:, 1:],
        "spike_starts": vectors.spikes[:, 0].searchsorted(np.arange(len(vectors) + 1)),
        "is_arduino": False,
        **_readout(vectors),
        **_columns(vectors, settings),
    }


def rendered(template: str, context: dict[str, Any]) -> tuple[str, str]:
    """(the file's name, its text), with the prefix in place of snn in both."""

    def rename(source: str) -> str:
        prefix = context["prefix"]
        return re.sub(r"\b(snn|SNN)(?=[_.])", lambda match: prefix if match[0] == "snn" else prefix.upper(), source)

    return rename(template.partition("/")[2]), render(template, rename, **context)


def files(vectors: Vectors, settings: Settings) -> Files:
    context = template_context(vectors, settings)
    return dict(rendered(f"c/{name}", context) for name in (*SOURCES, *_AROUND_THEM))
