"""The C and the Verilog, compiled and run against the emulator's test vectors."""

import json
import re

import generated
import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import assume, given, settings
from makers import (
    LEAKY_NETWORKS,
    TABLE_NETWORKS,
    arbitrary_leaky_network,
    model_of,
    quantized_dense_network,
    quantized_table_network,
    random_spikes,
    recurrent_chip_network,
    rngs,
    spikes_of,
    table_network,
)
from tools import import_host, make, require, shell

import neurosnn
from neurosnn import (
    Neuron,
    NeurosnnError,
    Spec,
    emulate,
    export_model,
)
from neurosnn.data import Dataset, Images, Sequences
from neurosnn.export.verilog.layout import refusal

SANITIZED = "CFLAGS=-O1 -fsanitize=address,undefined -fno-sanitize-recover=all"

NASTY = ["*/ int x; /*", '"', "back\\slash\\", "é??/", "`define X\n%s", "snn_reset {{ 7 }}"]


READOUTS = ["peak", "first-spike", "count", "template", "correlation"]


def assert_exports_pass(fixed, inputs, folder):
    require("iverilog")
    for format in ("c", "verilog"):
        export_model(model_of(fixed), format, folder / format, samples=inputs)
        assert "PASS" in make(folder / format, "check")


@pytest.mark.parametrize("overflow", ["saturate", "wrap"])
def test_past_both_limits_with_the_widest_product(tmp_path, overflow):
    fixed = table_network(
        [[-32768, 32767]], [0, -32768, 32767], 5, weight_bits=16, table_bits=16, state_bits=30, overflow=overflow
    )
    inputs = spikes_of(fixed, [(0, 0)] * 3)
    run = emulate(fixed, inputs, potentials=True)
    reference.assert_integer_run(fixed, inputs, run)
    assert run.overflows == 4
    assert_exports_pass(fixed, inputs, tmp_path)


def test_one_rule_at_the_threshold(tmp_path):
    fixed = table_network([[99, 100, 101, -101]], [0, 1], 100)
    inputs = spikes_of(fixed, [(0, 0)])
    assert reference.events(emulate(fixed, inputs).output) == [(1, 1), (1, 2)]
    assert_exports_pass(fixed, inputs, tmp_path)


@pytest.fixture(scope="module")
def iris():
    return neurosnn.train(neurosnn.read_data("iris"), epochs=20)


def messy_table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            NASTY[0]: np.where(rng.random(60) < 0.2, np.nan, rng.normal(size=60)),
            NASTY[2]: np.exp(3 * rng.normal(size=60)),
            NASTY[3]: rng.choice(NASTY, 60).astype(object),
            "Colour": rng.choice(["Red", "green"], 60).astype(object),
        }
    )
    return Dataset(frame, np.array(NASTY * 10))


def series():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20, 12, 2)).cumsum(axis=1)
    values[::3, 8:] = np.nan
    return Dataset(Sequences(values, ("x", "y")), np.array(["a", "b"] * 10))


def images():
    return Dataset(Images(np.random.default_rng(0).integers(256, size=(20, 3, 3))), np.array(["a", "b"] * 10))


def small(data, **spec):
    return neurosnn.train(data, spec=Spec(layers=[{"size": 10}, {}], **spec), epochs=2)


ENCODED = {
    "mixed": lambda: small(messy_table()),
    "fields": lambda: small(messy_table(), encoder={"kind": "fields", "scaling": "range"}),
    "linear-rate": lambda: small(messy_table(), encoder={"kind": "linear-rate", "rate_hz": (100, 900)}),
    "latency": lambda: small(images()),
    "delta-level": lambda: small(series(), encoder={"kind": "delta-level"}),
    "delta": lambda: small(series(), dt_ms=1, encoder={"kind": "delta", "frame_ms": 3}),
}


def readout_model(kind):
    rng = np.random.default_rng(1)
    fixed = quantized_table_network(
        rng, neurons=[Neuron(), Neuron(tau_refractory_ms=5)], sizes=[5, 9, 1 if kind == "template" else 3]
    )
    return model_of(fixed, kind), random_spikes(rng, fixed, 16)


def assert_host_agrees(model, folder, samples=None):
    export_model(model, "weights", folder, samples=samples)
    host, vectors = import_host(folder), np.load(folder / "vectors.npz")
    last = f"layer{len(model.network.layers)}"
    for index, answer in enumerate(vectors["classes"]):
        if "rows" in vectors:
            assert host.encode(vectors["rows"][index, : vectors["frames"][index]]) == vectors["inputs"][index].tolist()
        given = host.classify(vectors[f"{last}_spikes"][index], vectors[f"{last}_potentials"][index])
        assert given == (model.readout.classes[answer] if answer >= 0 else None)
    return vectors["classes"]


@settings(max_examples=15)
@given(rngs)
@pytest.mark.parametrize("maker", TABLE_NETWORKS + LEAKY_NETWORKS)
def test_c_on_random_networks(tmp_path_factory, maker, rng):
    fixed, folder = maker(rng), tmp_path_factory.mktemp("c")
    export_model(model_of(fixed), "c", folder, samples=random_spikes(rng, fixed, 3))
    assert "PASS" in make(folder, "check", "CFLAGS=-O0 -fsanitize=undefined -fsanitize-undefined-trap-on-error")


@settings(max_examples=12)
@given(rngs)
@pytest.mark.parametrize(
    "maker", [*TABLE_NETWORKS, arbitrary_leaky_network, recurrent_chip_network, quantized_dense_network]
)
def test_verilog_on_random_networks(tmp_path_factory, maker, rng):
    require("iverilog", "verilator")
    fixed, folder = maker(rng), tmp_path_factory.mktemp("verilog")
    assume(refusal(model_of(fixed)) is None)
    export_model(
        model_of(fixed),
        "verilog",
        folder,
        samples=random_spikes(rng, fixed, 2, 12),
        lanes=int(rng.choice([1, 3, 4, 8])),
    )
    assert "PASS" in assert_within_worst_case(folder)
    assert make(folder, "lint") == ""


def assert_within_worst_case(folder, simulator="icarus"):
    printed = make(folder, "check", f"SIM={simulator}")
    cycles = int(re.search(r"vector 0: (\d+) cycles", printed)[1])
    assert cycles <= json.loads((folder / "core.json").read_text())["worst_case_cycles"]
    return printed


@pytest.mark.parametrize("code", ENCODED)
def test_every_encoder_in_c_and_on_the_host(tmp_path, code):
    model = ENCODED[code]()
    export_model(model, "c", tmp_path / "c")
    assert "PASS" in make(tmp_path / "c", "check", SANITIZED)
    assert "PASS" in make(tmp_path / "c", "check", "CFLAGS=-O2 -ffast-math")
    assert_host_agrees(model, tmp_path / "host")


@pytest.mark.parametrize("code", ENCODED)
def test_every_encoder_in_verilog(tmp_path, code):
    require("iverilog", "verilator")
    samples = series().take(np.arange(3)).samples if "delta" in code else None
    export_model(ENCODED[code](), "verilog", tmp_path, samples=samples)
    assert "PASS" in make(tmp_path, "check", "SIM=icarus", "VECTORS=3")
    assert make(tmp_path, "lint") == ""


@pytest.mark.parametrize("kind", READOUTS)
def test_every_readout_in_c_and_on_the_host(tmp_path, kind):
    model, spikes = readout_model(kind)
    export_model(model, "c", tmp_path / "c", samples=spikes)
    assert "PASS" in make(tmp_path / "c", "check", SANITIZED)
    assert len(set(assert_host_agrees(model, tmp_path / "host", spikes))) > 1


@pytest.mark.parametrize("kind", READOUTS)
def test_every_readout_in_verilog(tmp_path, kind):
    require("iverilog", "verilator")
    model, spikes = readout_model(kind)
    export_model(model, "verilog", tmp_path, samples=spikes[:8])
    assert "PASS" in assert_within_worst_case(tmp_path)
    assert make(tmp_path, "lint") == ""


@pytest.mark.parametrize("name", ["iris", "wdbc", "series"])
def test_trained_models_under_verilator(tmp_path, name):
    require("verilator", "g++")
    data = series() if name == "series" else neurosnn.read_data(name)
    export_model(neurosnn.train(data, epochs=4), "verilog", tmp_path, samples=data.samples)
    assert "PASS: 16 vectors" in assert_within_worst_case(tmp_path, "verilator")


def test_one_changed_weight_fails_the_c_check(tmp_path, iris):
    export_model(iris, "c", tmp_path)
    path = tmp_path / "snn_weights.h"
    path.write_text(re.sub(r"0x\w+", lambda found: hex(int(found[0], 16) ^ 1), path.read_text(), count=1))
    assert "FAIL" in make(tmp_path, "check", succeeds=False)


def test_one_changed_weight_fails_the_verilog_check(tmp_path, iris):
    require("iverilog")
    export_model(iris, "verilog", tmp_path)
    first, *rest = (tmp_path / "weights.mem").read_text().split()
    (tmp_path / "weights.mem").write_text("\n".join([f"{int(first, 16) ^ 1:016x}", *rest]))
    assert "FAIL" in make(tmp_path, "check", "SIM=icarus", "VECTORS=1", succeeds=False)


def test_a_weight_that_no_vector_reaches_still_counts(tmp_path):
    require("iverilog")
    layer = neurosnn.Layer(weights=[[2.0], [1.0]])
    model = neurosnn.quantize(neurosnn.Network(dt_ms=1, steps=10, inputs=2, layers=[layer]))
    for format, name, old, new in (
        ("c", "snn_weights.h", "808080c0", "808080c1"),
        ("verilog", "weights.mem", "40", "41"),
    ):
        export_model(model, format, tmp_path / format, samples=neurosnn.SpikeTimes([0], [0], [0]))
        path = tmp_path / format / name
        path.write_text(path.read_text().replace(old, new))
        assert "a weight differs" in make(tmp_path / format, "check", succeeds=False)


def test_names_stay_text_and_two_models_link_together(tmp_path, iris):
    messy = ENCODED["mixed"]()
    export_model(messy, "c", tmp_path, prefix="messy")
    export_model(iris, "c", tmp_path, prefix="iris")
    (tmp_path / "main.c").write_text(
        """
        #include <stdio.h>
        #include "messy.h"
        #include "iris.h"
        int main(void) {
            static iris_state state;
            const double row[IRIS_COLUMNS] = {5.1, 3.5, 1.4, 0.2};
            const int colour = messy_column(" COLOUR ");
            for (int index = 0; index < MESSY_CLASSES; index++) printf("%s|", messy_class_name(index));
            printf("%s|%d %d %g %g", iris_class_name(iris_classify(&state, row, 1)), colour, messy_column("none"),
                   messy_category(colour, "RED "), messy_category(colour, "blue"));
            return iris_push(&state, 0) != -1 || iris_step(&state) || iris_spikes(&state, 9, 0);
        }
        """
    )
    shell(
        "cc",
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-pedantic",
        "main.c",
        "messy.c",
        "iris.c",
        cwd=tmp_path,
    )
    assert shell(tmp_path / "a.out").split("|") == [*messy.readout.classes, "setosa", "3 -1 1 nan"]
    assert sorted(messy.readout.classes) == sorted(NASTY)


@pytest.mark.parametrize("prefix", ["", "9a", "a b", "a*/", "check"])
def test_a_prefix_must_be_an_identifier(tmp_path, iris, prefix):
    with pytest.raises(NeurosnnError, match="prefix"):
        export_model(iris, "c", tmp_path, prefix=prefix)


@pytest.mark.parametrize("name", ["series", "spikes"])
def test_samples_longer_than_in_training(tmp_path, saved, name):
    require("iverilog")
    if name == "series":
        model, longer = small(series()), np.random.default_rng(1).normal(size=(2, 50, 2)).cumsum(axis=1)
    else:
        model = small(neurosnn.read_data(saved(generated.sweeps(0))))
        times_ms = np.linspace(0, 2.9 * model.network.duration_ms, 40)
        longer = neurosnn.SpikeTimes(np.arange(40) % 2, np.arange(40) // 2 % 8, times_ms)
    for format in ("c", "verilog"):
        export_model(model, format, tmp_path / format, samples=longer)
        assert "PASS" in make(tmp_path / format, "check")
    steps = int(re.search(r"VECTOR_STEPS (\d+)", (tmp_path / "c" / "vectors.h").read_text())[1])
    assert steps == emulate(model, longer).inputs.steps > 2 * model.network.steps


def test_the_verilog_from_another_folder(tmp_path, iris):
    require("iverilog")
    export_model(iris, "verilog", tmp_path / "core")
    for path in (tmp_path / "core").glob("*.hex"):
        path.rename(tmp_path / path.name)
    bench = (tmp_path / "core" / "check.v").read_text().replace('"weights.mem"', '"core/weights.mem"')
    (tmp_path / "check.v").write_text(bench.replace("snn_top top", 'snn_top #(.MEMORY_FOLDER("core")) top'))
    shell("iverilog", "-g2012", "-Icore", "check.v", *(tmp_path / "core").glob("snn_*.v"), cwd=tmp_path)
    assert "PASS" in shell("vvp", "-n", "a.out", "+vectors=1", cwd=tmp_path)
