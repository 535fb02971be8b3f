"""Checks a way of running the network against the test vectors beside this file."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import host
import numpy as np

HERE = Path(__file__).parent


def check(run: Callable[[Any], tuple[Any, Any]]) -> None:
    """`run` takes spike counts by [step][input], and gives the outputs' spikes and potentials by [step][output]."""
    vectors, readout = np.load(HERE / "vectors.npz"), json.loads((HERE / "host.json").read_text("utf-8"))["readout"]
    layers = sum(name.endswith("_spikes") for name in vectors)
    has_classes = readout is not None and "window_frames" not in readout
    for number, (inputs, expected) in enumerate(zip(vectors["inputs"], vectors[f"layer{layers}_spikes"], strict=True)):
        spikes, potentials = run(inputs)
        if not np.array_equal(spikes, expected):
            sys.exit(f"FAIL: vector {number}: the output spikes differ")
        peaks = vectors[f"layer{layers}_potentials"][number].max(axis=0)
        if not expected.any() and not np.allclose(np.max(potentials, axis=0), peaks, rtol=1e-3, atol=1e-3):
            sys.exit(f"FAIL: vector {number}: the outputs' peak potentials differ")
        if has_classes:
            answer = vectors["classes"][number]
            if host.classify(spikes, potentials) != (readout["classes"][answer] if answer >= 0 else None):
                sys.exit(f"FAIL: vector {number}: the class differs")
    print(f"PASS: {len(vectors['inputs'])} vectors; the outputs equal those of neurosnn's float engine")
