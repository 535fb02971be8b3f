"""Model files: every released format opens, and a damaged file gets one message."""

import contextlib
import copy

import numpy as np
import pytest
from fixtures.record_format import probe_potentials
from hypothesis import given, settings
from hypothesis import strategies as st
from inputs import FIXTURES
from makers import model_of, rngs, table_network

import neurosnn
from neurosnn import NeurosnnError
from neurosnn.export.vectors import Vectors
from neurosnn.model.migrations import FORMAT_VERSION
from neurosnn.quantization.diagnostics import findings
from neurosnn.support import archive

FORMAT1 = FIXTURES / "format1"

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


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_version_opens_whole(tmp_path, version):
    """These files are never written again after their release: they stand for what users have stored."""
    folder = FIXTURES / f"format{version}"
    for name, expected in np.load(folder / "expected.npz").items():
        assert archive.unpack("model", FORMAT_VERSION, folder / f"{name}.snn")[0] == version
        model = neurosnn.load(folder / f"{name}.snn")
        np.testing.assert_array_equal(probe_potentials(model), expected)
        neurosnn.save(model, tmp_path / "again.snn")
        assert neurosnn.load(tmp_path / "again.snn") == model


@pytest.mark.parametrize("kind", ["peak", "first-spike", "count", "template", "correlation"])
def test_every_readout_of_format_version_1_is_migrated(tmp_path, kind):
    model = model_of(table_network([[1] if kind == "template" else [1, 2]], [1], 1, steps=50), kind)
    absent = {"trains": [], "match": None, "overlap": None, "floor": 0, "margin": 0}
    tree = model.model_dump()
    (tmp_path / "m.snn").write_bytes(archive.pack("model", 1, tree | {"readout": absent | tree["readout"]}))
    assert neurosnn.load(tmp_path / "m.snn") == model


def test_a_spec_and_a_profile_of_format_version_1():
    network = neurosnn.load(FIXTURES / "format1" / "spec.toml").network
    assert (network.sizes, network.layers[0].delay_steps.tolist()) == ((2, 3, 1), [10, 30, 15, 35, 40])
    assert neurosnn.load_profile(FIXTURES / "format1" / "profile.toml").state_bits == 24


def test_bad_models(cli, tmp_path):
    whole = (FIXTURES / "format1" / "table.snn").read_bytes()
    np.savez("arrays.npz", x=[1])
    cases = {
        b"": "not a neurosnn model",
        whole[: len(whole) // 2]: "not a neurosnn model, or a damaged one",
        b"a,b\n1,2\n": "not a neurosnn model",
        (tmp_path / "arrays.npz").read_bytes(): "not a neurosnn model",
        archive.pack("model", 99, {}): "format version 99.*upgrade",
        archive.pack("model", 1, {}): "network: is required",
    }
    for body, message in cases.items():
        (tmp_path / "m.snn").write_bytes(body)
        cli("predict", "m.snn", "iris", fails=f"m.snn: {message}")
    cli("predict", "absent.snn", "iris", fails="absent.snn: No such file")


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
    tree = copy.deepcopy(archive.unpack("model", 1, FORMAT1 / f"{name}.snn")[1])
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


def test_weight_limits_survive_and_one_more_is_refused_on_load(tmp_path):
    model = model_of(table_network([[-128], [127]], [1], 1))
    neurosnn.save(model, tmp_path / "m.snn")
    assert neurosnn.load(tmp_path / "m.snn") == model
    tree = model.model_dump()
    tree["fixed"]["layers"][0]["weights"] = np.array([[-128], [128]], np.int16)
    (tmp_path / "m.snn").write_bytes(archive.pack("model", 1, tree))
    with pytest.raises(NeurosnnError, match=r"weights: 128 does not fit 8 bits \(-128 to 127\)"):
        neurosnn.load(tmp_path / "m.snn")
