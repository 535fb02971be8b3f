"""The figures for a device, against a cross compiler, QEMU, a Verilog simulator and place and route."""

import json
import re

import generated
import numpy as np
import pytest
from cortex_m3 import measure_model
from prices import random_model, some_samples
from tools import make, require

import neurosnn
from neurosnn import NeurosnnError
from neurosnn.data import Dataset, Sequences
from neurosnn.export.device import device_figures, processor_figures
from neurosnn.workflows.search import Space, search


@pytest.fixture
def cross_tools():
    require("arm-none-eabi-gcc", "qemu-system-arm")


def six_channels():
    rng = np.random.default_rng(0)
    swings = np.sin(np.arange(100)[:, None] * rng.uniform(0.05, 1, (4, 1, 6)))[np.arange(40) % 4]
    return Dataset(
        Sequences(swings + 0.2 * rng.normal(size=swings.shape), tuple("abcdef")), (np.arange(40) % 4).astype(str)
    )


@pytest.mark.parametrize("seed", range(1000, 1012))
def test_figures_of_models_that_the_prices_were_not_fitted_on(cross_tools, seed):
    model, data = random_model(seed)
    samples = some_samples(data)
    figures, measured = processor_figures(model, samples), measure_model(model, samples)
    assert figures["ram_bytes"] == measured.ram_bytes
    assert figures["flash_bytes"] == pytest.approx(measured.flash_bytes, rel=0.2)
    assert figures["instructions"] == pytest.approx(measured.instructions, rel=0.2)


@pytest.mark.parametrize(
    ("name", "limits"),
    [("iris", (20_000, 6_000, 1_000)), ("wdbc", (40_000, 12_000, 2_000)), ("series", (10**6, 24_000, 4_000))],
)
def test_the_defaults_are_cheap(cross_tools, name, limits):
    data = six_channels() if name == "series" else neurosnn.read_data(name)
    measured = measure_model(neurosnn.train(data), data.take(np.arange(0, len(data), len(data) // 8)).samples)
    assert np.less_equal((measured.instructions, measured.flash_bytes, measured.ram_bytes), limits).all()


@pytest.mark.parametrize("name", ["iris", "series"])
def test_the_default_cores_fit_an_ice40_up5k_as_their_figures_say(tmp_path, name):
    require("yosys", "nextpnr-ice40", "iverilog", "verilator")
    data = six_channels() if name == "series" else neurosnn.read_data(name)
    model, samples = neurosnn.train(data), data.take(np.arange(0, len(data), len(data) // 4)).samples
    neurosnn.export_model(model, "verilog", tmp_path, samples=samples)
    figures, routed = device_figures(model, samples)["fpga"], make(tmp_path, "synth")
    assert "PASS at 12.00 MHz" in routed
    assert figures["ram_blocks"] == pytest.approx(int(re.search(r"RAM: +(\d+)", routed)[1]), abs=1)
    cycles = list(map(int, re.findall(r"(\d+) cycles", make(tmp_path, "cycles"))))
    assert figures["cycles"] == pytest.approx(np.mean(cycles), rel=0.15)
    assert name != "iris" or max(cycles) <= 2000


@pytest.mark.parametrize(
    ("option", "figure", "limit"),
    [
        ("--max-flash", "flash_bytes", 4000),
        ("--max-ram", "ram_bytes", 450),
        ("--max-instructions", "instructions", 12_000),
    ],
)
def test_build_meets_a_budget(cross_tools, cli, option, figure, limit):
    summary = json.loads(cli("build", "wdbc", "--out", "out", option, limit, "--epochs", 40, "--json").stdout)
    measured = measure_model(neurosnn.load("out/model.snn"), neurosnn.read_data("wdbc").samples[::50])
    assert max(summary["device"][figure], getattr(measured, figure)) <= limit
    assert summary["accuracy"]["fixed"] > 0.9


def test_a_budget_that_cannot_be_met_names_what_would_do(tmp_path):
    with pytest.raises(NeurosnnError, match="the nearest needs") as refusal:
        neurosnn.build("iris", tmp_path / "out", max_ram=40)
    assert not (tmp_path / "out").exists()
    needed = int(re.search(r"needs (\d+) bytes of RAM", str(refusal.value))[1])
    assert neurosnn.build("iris", tmp_path / "out", max_ram=needed, epochs=8)["device"]["ram_bytes"] == needed


def test_search_meets_a_budget(tmp_path):
    options = {"space": Space(hidden=(8, 64), weight_bits=(8,), step_factors=(1,)), "epochs": 8, "jobs": 1}
    summary = search(neurosnn.read_data("wine"), tmp_path, max_instructions=15_000, **options)
    assert (summary["chosen"]["hidden"], summary["device"]["instructions"] < 15_000) == (8, True)
    with pytest.raises(NeurosnnError, match="no model fits in 900 instructions"):
        search(neurosnn.read_data("wine"), tmp_path, max_instructions=900, **options)


def test_latency_is_in_the_signals_own_time(saved):
    frame = generated.swinging(0, period_ms=20)
    for time, latency_ms in (("time_ms", 400), ("time", None)):
        data = neurosnn.read_data(saved(frame.rename(columns={"time": time})))
        cost = neurosnn.compare(neurosnn.train(data, epochs=2), data, brian2_samples=0).cost
        assert (cost.latency_frames, cost.latency_ms) == (20, latency_ms)
