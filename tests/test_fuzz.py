"""Whatever a model, spec or profile file holds, it is refused with a message or it runs. tests/data fuzzes the rest."""

import contextlib
import copy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from makers import rngs

import neurosnn
from neurosnn import NeurosnnError, archive
from neurosnn.export.vectors import Vectors
from neurosnn.findings import findings

FORMAT1 = Path(__file__).parent / "fixtures" / "format1"
ODD = [None, -1, 0, 1, 2, 31, 70, 2**31, 2**70, 0.5, 1e-300, 1e300, "", "peak", [], [1], {}, True]
TOML_ODD = [
    "-1",
    "0",
    "1",
    "2",
    "17",
    "999999999999",
    "0.5",
    "1e-300",
    "1e300",
    "nan",
    "inf",
    '""',
    '"stop"',
    "[]",
    "[1]",
    "[[1]]",
    "{}",
    "true",
    "1979-05-27",
]


def use(model):
    vectors = Vectors(model)
    assert len(neurosnn.simulate(model, vectors.inputs[:2], "float")) > 0
    model = model if model.fixed else neurosnn.quantize(model)
    findings(model, vectors.inputs[:2])
    if model.readout:
        neurosnn.predict(model, vectors.inputs[:2])


def places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


@settings(max_examples=150)
@given(rngs)
@pytest.mark.parametrize("name", ["table", "series", "chip"])
def test_a_model_with_one_odd_value(tmp_path_factory, name, rng):
    tree = copy.deepcopy(archive.unpack("model", 1, FORMAT1 / f"{name}.snn"))
    every = list(places(tree))
    holder, key = every[rng.integers(len(every))]
    if isinstance(old := holder[key], np.ndarray):
        holder[key] = [old[:-1], old[:0], old.T, old + 1, -old, old * 1000, old.astype(str), old[..., None], old + 0.5][
            rng.integers(9)
        ]
    else:
        holder[key] = ODD[rng.integers(len(ODD))]
    path = tmp_path_factory.getbasetemp() / "odd.snn"
    path.write_bytes(archive.pack("model", 1, tree))
    with contextlib.suppress(NeurosnnError):
        use(neurosnn.load(path))


@settings(max_examples=200)
@given(st.data())
def test_a_model_with_damaged_bytes(tmp_path_factory, data):
    whole, path = (FORMAT1 / "table.snn").read_bytes(), tmp_path_factory.getbasetemp() / "damaged.snn"
    at = data.draw(st.integers(0, len(whole)))
    path.write_bytes(whole[:at] + data.draw(st.binary(max_size=4)) + whole[at + data.draw(st.integers(0, 4)) :])
    with contextlib.suppress(NeurosnnError):
        assert neurosnn.load(path) == neurosnn.load(FORMAT1 / "table.snn")


@settings(max_examples=200)
@given(rngs)
@pytest.mark.parametrize("name", ["spec", "profile"])
def test_toml_with_one_odd_line(tmp_path_factory, name, rng):
    lines, path = (FORMAT1 / f"{name}.toml").read_text().splitlines(), tmp_path_factory.getbasetemp() / "odd.toml"
    at = rng.integers(len(lines))
    lines[at] = f"{lines[at].partition('=')[0]}= {TOML_ODD[rng.integers(len(TOML_ODD))]}" if "=" in lines[at] else ""
    path.write_text("\n".join(lines))
    with contextlib.suppress(NeurosnnError):
        use(neurosnn.load(path) if name == "spec" else neurosnn.quantize(neurosnn.load(FORMAT1 / "spec.toml"), path))
