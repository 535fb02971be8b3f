"""What a data set or a model is, as plain data for `inspect` and summary.json."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosnn.core.network import Layer
from neurosnn.core.spec import Spec, read_spec
from neurosnn.data import (
    Dataset,
    Hints,
    Images,
    Schema,
    Sequences,
    Sounds,
    Stream,
    as_dataset,
    holds_spikes,
    kind_of,
    read_samples,
)
from neurosnn.data.labels import sorted_classes
from neurosnn.data.splits import Splitter
from neurosnn.data.streams.timing import frame_period
from neurosnn.encoding.readouts import EndlessReadout
from neurosnn.hw_models.catalog import describe_profile, load_profile, profile_keys
from neurosnn.model import storage
from neurosnn.model.model import Model
from neurosnn.support.records import read_toml


def describe_data(data: Dataset) -> dict[str, Any]:
    samples, details = data.samples, {}
    if isinstance(samples, pd.DataFrame):
        features = list(samples.columns)
        text = [name for name in features if not pd.api.types.is_numeric_dtype(samples[name])]
        details = {"categorical": text, "missing_cells": int(samples.isna().sum().sum())}
    elif isinstance(samples, Sequences):
        features, details = list(samples.channels), {"frames": samples.values.shape[1]}
    elif isinstance(samples, Stream):
        features, period = list(samples.channels), frame_period(samples)
        details = {
            "stretches": int(samples.starts.sum()),
            "rate_hz": 1 / period if period and samples.is_in_seconds else None,
        }
    elif isinstance(samples, Sounds):
        seconds = [len(clip) / rate_hz for clip, rate_hz in zip(samples.clips, samples.rates_hz, strict=True)]
        features, details = [], {"rates_hz": sorted(set(samples.rates_hz)), "longest_s": round(max(seconds), 3)}
    elif isinstance(samples, Images):
        features = [f"pixel {index + 1}" for index in range(samples.values[0].size)]
        details = {"shape": samples.values.shape[1:]}
    else:
        features = [f"neuron {index}" for index in range(samples.neuron.max(initial=-1) + 1)]
        details = {"spikes": len(samples.neuron), "last_spike_ms": round(float(samples.time_ms.max(initial=0)), 6)}
    classes = () if data.labels is None else sorted_classes(data.labels)
    return {
        "kind": kind_of(samples),
        "rows": len(data),
        "test_rows": len(data.test) if data.test is not None else None,
        "features": features,
        **details,
        "left_out": dict(data.left_out),
        "label": data.label_name,
        "columns": data.schema.model_dump()["columns"] if data.schema else [],
        "classes": list(classes),
        "rows_per_class": [int(np.count_nonzero(data.labels == name)) for name in classes],
    }


def _describe_layer(layer: Layer) -> dict[str, Any]:
    ranges = {name: [float(values.min()), float(values.max())] for name, values in layer.by_neuron.items()}
    wiring = layer.model_dump(include={"recurrent", "pooling", "convolution"}) | {"by_neuron": ranges}
    return vars(layer.shape) | layer.neuron.model_dump(exclude_none=True) | wiring


def describe_model(model: Model) -> dict[str, Any]:
    network, fixed, history = model.network, model.fixed, model.history
    return {
        "kind": "model",
        "sizes": list(network.sizes),
        "dt_ms": network.dt_ms,
        "steps": network.steps,
        "duration_ms": network.duration_ms,
        "layers": [_describe_layer(layer) for layer in network.layers],
        "weights": network.weight_count,
        "profile": fixed and fixed.profile.name,
        "weight_bits": fixed and fixed.profile.weight_bits,
        "weight_bytes": fixed and fixed.weight_bytes,
        "takes": model.features.kind if model.features else "spikes",
        "features": model.features and model.features.names,
        "left_out": model.input_schema.left_out,
        "label": model.input_schema.label_name,
        "columns": model.input_schema.model_dump()["columns"],
        "frame_period": model.features and model.features.frame_period,
        "window_frames": model.readout.window_frames if isinstance(model.readout, EndlessReadout) else None,
        "rate_hz": model.filter_bank and model.filter_bank.rate_hz,
        "readout": model.readout and model.readout.kind,
        "classes": model.readout and list(model.readout.classes),
        "training": history
        and history.model_dump(exclude={"score"}) | {"epochs": len(history.score), "score": history.kept_score},
    }


def describe_path(sources: Sequence[str], hints: Hints) -> dict[str, Any]:
    """Whatever the files are: a model, a spec, a NIR graph, a profile, labelled data or a spike file."""
    path = Path(sources[0])
    if storage.is_graph_file(path):
        from neurosnn.model.imported import describe_graph

        return describe_graph(path)
    if path.suffix.casefold() == ".toml":
        keys = read_toml(path).keys()
        if keys & profile_keys() and not keys & Spec.model_fields.keys():
            return describe_profile(load_profile(path))
        if keys and not keys >= {"dt_ms", "duration_ms", "inputs", "layers"}:
            return {
                "kind": "settings",
                **read_spec(path).model_dump(exclude_unset=True, exclude={"layers": {"__all__": {"weights"}}}),
            }
    if path.suffix.casefold() in (".toml", ".snn") or (path.is_file() and storage.is_model_file(path)):
        return describe_model(storage.load(path))
    if hints.label is None and holds_spikes(sources):
        data = read_samples(sources, Schema(kind="spikes"))
        if data.labels is None:
            return describe_data(data)
    data = as_dataset(sources, hints)
    if data.test is not None:
        return describe_data(data)
    splitter = Splitter(data)
    return describe_data(data) | {
        "split": {"by": splitter.found.by, "method": splitter.masks(seed=0)[2], "caveats": splitter.caveats}
    }
