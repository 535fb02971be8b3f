"""The host's side of an exported model: features to input spikes, and outputs to a class.

It needs only Python and the host.json beside it.

    import host
    raster = host.encode([{"sepal_length": 5.1, "sepal_width": 3.5}])    # one row for each frame
    ...                                                                  # run the chip from rest
    name = host.classify(output_spikes, output_potentials)               # each [step][neuron]

With a peak readout the outputs' threshold is out of reach: read their potentials after every step.
"""

import json
import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

MODEL = json.loads(Path(__file__).with_name("host.json").read_text("utf-8"))
LOW, HIGH = -32767, 32767
Row = Mapping[str, Any] | Sequence[Any]


def _fold(text: str) -> str:
    return text.encode().strip().lower().decode()


def features(row: Row) -> list[int]:
    """One frame's int16 features, from values by column name or in column order. None and NaN are gaps."""
    columns = MODEL["features"]["columns"]
    if isinstance(row, Mapping):
        by_name = {_fold(name): value for name, value in row.items()}
        row = [by_name[_fold(column["name"])] for column in columns]
    codes = []
    for column, value in zip(columns, row, strict=True):
        if column["kind"] == "text":
            # A category is its text, or its position in the list.
            given = _fold(value) if isinstance(value, str) else value
            codes += [HIGH if given in (name, at) else LOW for at, name in enumerate(column["categories"])]
            continue
        gap = value is None or math.isnan(value)
        knots, levels = column["knots"], column["codes"]
        value = min(max(column["fill"] if gap else float(value), knots[0]), knots[-1])
        at = bisect_right(knots[1:-1], value)
        slope = (levels[at + 1] - levels[at]) / (knots[at + 1] - knots[at])
        codes += [levels[at] + int((value - knots[at]) * slope)] + [HIGH if gap else LOW] * column["flags_gaps"]
    return codes


def encode(frames: Sequence[Row]) -> list[list[int]]:
    """Spike counts by [step][channel]. The bias spikes are the last channels."""
    encoder, inputs = MODEL["encoder"], MODEL["inputs"]
    raster = [[0] * inputs + [int(step == at) for at in MODEL["bias_steps"]] for step in range(MODEL["steps"])]
    references: dict[int, int] = {}
    for frame, row in enumerate(frames[: encoder["frames"]]):
        codes, start = features(row), frame * encoder["steps_per_frame"]
        for channel, (feature, table) in enumerate(zip(encoder["feature"], encoder["table"], strict=True)):
            bins = encoder["tables"][table]
            for offset in bins[(codes[feature] + 32768) * len(bins) >> 16]:
                raster[start + max(offset, 0)][channel] += offset >= 0
        for delta, (feature, size) in enumerate(zip(encoder["delta_feature"], encoder["delta_size"], strict=True)):
            change = codes[feature] - references.setdefault(delta, codes[feature])
            for offset in range(min(abs(change) // size, encoder["steps_per_frame"])):
                references[delta] += size if change > 0 else -size
                raster[start + offset][len(encoder["feature"]) + 2 * delta + (change < 0)] += 1
    return raster


def _score(index: int, spikes: Sequence[Sequence[int]], potentials: Sequence[Sequence[float]]) -> float:
    readout, steps = MODEL["readout"], MODEL["steps"]
    if readout["kind"] == "peak":
        return max(row[index] for row in potentials)
    neuron = 0 if readout["kind"] == "template" else index
    train = [step for step, row in enumerate(spikes) for _ in range(int(row[neuron]))]
    if readout["match"] is None:
        return steps - min(train, default=steps) + len(train) * (steps + 1) * (readout["kind"] == "count")
    matched, overlap = sum(readout["match"][index][step] for step in train), readout["overlap"]
    if readout["kind"] == "template":
        return matched
    own = sum(overlap[abs(a - b)] for a in train for b in train if abs(a - b) < len(overlap))
    return (matched << 10) // max(math.isqrt(own << 8), 1)


def classify(spikes: Sequence[Sequence[int]], potentials: Sequence[Sequence[float]]) -> str | None:
    """The class, or None for silence, a tie or a reject."""
    readout = MODEL["readout"]
    scores = [_score(index, spikes, potentials) for index in range(len(readout["classes"]))]
    second, best = sorted(scores)[-2:]
    leads = best > max(second, 0) and best >= max(second, readout["floor"]) + readout["margin"]
    return readout["classes"][scores.index(best)] if leads else None
