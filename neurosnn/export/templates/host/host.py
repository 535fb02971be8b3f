"""The host's side of an exported model: features to input spikes, and outputs to a class.

It needs only Python and the host.json beside it.

    import host
    raster = host.encode([{"sepal_length": 5.1, "sepal_width": 3.5}])    # one row for each frame
    ...                                                                  # run the chip from rest
    name = host.classify(output_spikes, output_potentials)               # each [step][neuron]

A chip that cannot be reset is given host.settle() between samples.
With a peak readout the outputs' threshold is out of reach: read their potentials after every step.
"""

import json
import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

MODEL = json.loads(Path(__file__).with_name("host.json").read_text("utf-8"))
LOW, HIGH = -32767, 32767
DECIMAL = re.compile(r"[+-]?(\d+\.\d*([eE][+-]?\d+)?|\d+[eE][+-]\d+|\d+,00?)", re.ASCII)
Row = Mapping[str, Any] | Sequence[Any]


def _fold(text: str) -> str:
    return text.encode().strip().lower().decode()


def _category_key(text: str) -> str:
    """2.0, 2,00 and 2e+0 are all 2."""
    if DECIMAL.fullmatch(text) and math.isfinite(value := float(text.replace(",", "."))):
        return str(int(value)) if value.is_integer() else repr(value)
    return _fold(text)


def _category(column: Mapping[str, Any], value: Any) -> int | None:
    """Its position in the column's list. A number is the category that reads as it, if any does, or else a position."""
    if value is None or (not isinstance(value, str) and math.isnan(value)):
        return None
    text, categories = str(value).encode().strip().decode(), column["categories"]
    if text in categories:
        return categories.index(text)
    keys = [_category_key(category) for category in categories]
    if text not in MODEL["gap_words"]["text"] and _category_key(text) in keys:
        return keys.index(_category_key(text))
    has_numbers = any(DECIMAL.fullmatch(key) or key.lstrip("-").isdecimal() for key in keys)
    return None if isinstance(value, str | bool) or has_numbers else int(value)


def _number(value: Any) -> float:
    if not isinstance(value, str):
        return math.nan if value is None else float(value)
    if _fold(value) in MODEL["gap_words"]["number"]:
        return math.nan
    if re.fullmatch(r"\s*[+-]?[1-9]\d{0,2},\d{3}\s*", value):
        raise ValueError(f"{value!r} may have a decimal comma or a thousands separator")
    return float(value.replace(",", "."))


def _in_column_order(row: Row) -> Sequence[Any]:
    if not isinstance(row, Mapping):
        return row
    by_name = {_fold(name): value for name, value in row.items()}
    return [by_name[_fold(column["name"])] for column in MODEL["features"]["columns"]]


def features(row: Row) -> list[int]:
    """One frame's int16 features, from numbers or text as written, by column name or in column order."""
    codes = []
    for column, given in zip(MODEL["features"]["columns"], _in_column_order(row), strict=True):
        if column["kind"] == "text":
            position = _category(column, given)
            codes += [HIGH if at == position else LOW for at in range(len(column["categories"]))]
            continue
        value = _number(given)
        gap = math.isnan(value)
        knots, levels = column["knots"], column["codes"]
        value = min(max(column["fill"] if gap else value, knots[0]), knots[-1])
        at = bisect_right(knots[1:-1], value)
        slope = (levels[at + 1] - levels[at]) / (knots[at + 1] - knots[at])
        codes += [levels[at] + int((value - knots[at]) * slope)]
        if column["flags_gaps"]:
            codes.append(HIGH if gap else LOW)
    return codes


def frame_spikes(codes: Sequence[int], references: dict[int, int]) -> list[list[int]]:
    """One frame's spike counts by [step][channel]. `references` keeps where the delta channels stand."""
    encoder = MODEL["encoder"]
    raster = [[0] * MODEL["inputs"] for _ in range(encoder["steps_per_frame"])]
    for channel, (feature, table) in enumerate(zip(encoder["feature"], encoder["table"], strict=True)):
        bins = encoder["tables"][table]
        for offset in bins[(codes[feature] + 32768) * len(bins) >> 16]:
            raster[max(offset, 0)][channel] += offset >= 0
    for delta, (feature, size) in enumerate(zip(encoder["delta_feature"], encoder["delta_size"], strict=True)):
        change = codes[feature] - references.setdefault(delta, codes[feature])
        for offset in range(min(abs(change) // size, encoder["steps_per_frame"])):
            references[delta] += size if change > 0 else -size
            raster[offset][len(encoder["feature"]) + 2 * delta + (change < 0)] += 1
    return raster


def encode(frames: Sequence[Row]) -> list[list[int]]:
    """Spike counts by [step][channel]. The bias spikes are the last channels.

    Frames of nothing but gaps at the end of a series are padding. A longer series than usual gets more steps.
    """
    encoder, frames = MODEL["encoder"], [_in_column_order(row) for row in frames]
    while MODEL["features"]["kind"] == "series" and frames and all(math.isnan(_number(value)) for value in frames[-1]):
        frames.pop()
    steps = MODEL["steps"] + max(0, len(frames) - encoder["frames"]) * encoder["steps_per_frame"]
    references: dict[int, int] = {}
    raster = [counts for row in frames for counts in frame_spikes(features(row), references)]
    raster += [[0] * MODEL["inputs"]] * (steps - len(raster))
    return [counts + [int(step == at) for at in MODEL["bias_steps"]] for step, counts in enumerate(raster)]


def settle() -> list[list[int]]:
    """Steps without a spike, after which a chip that cannot be reset is at rest again, whatever came before."""
    if MODEL["settling_steps"] is None:
        raise ValueError("this arithmetic may never come to rest by itself; reset it instead")
    return [[0] * (MODEL["inputs"] + len(MODEL["bias_steps"])) for _ in range(MODEL["settling_steps"])]


def _score(index: int, spikes: Sequence[Sequence[int]], potentials: Sequence[Sequence[float]]) -> float:
    readout, steps = MODEL["readout"], len(spikes)
    if readout["kind"] in ("peak", "spotting"):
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
    if readout["kind"] == "window":
        raise ValueError("this model never resets; use listen.py")
    scores = [_score(index, spikes, potentials) for index in range(len(readout["classes"]))]
    second, best = sorted(scores)[-2:]
    least = max(max(second, readout["floor"]) + readout["margin"], readout.get("least_score", 0))
    leads = best > max(second, 0) and best >= least
    return readout["classes"][scores.index(best)] if leads else None
