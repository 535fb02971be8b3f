"""The exports of models that never reset."""

import json
import re
import runpy
import subprocess
import sys

import generated
import numpy as np
import pytest
from inputs import logged_stream, whistles
from tools import import_host, make, require, shell
from xylo_peer import XyloPeer

import neurosnn
from neurosnn import Listener, export_model
from neurosnn.data import Dataset, Sequences
from neurosnn.quantization.ranges import prove_ranges

SANITIZED = "CFLAGS=-O1 -fsanitize=address,undefined -fno-sanitize-recover=all"
LOG = logged_stream(generated.logger(2, people=3, rows=150), window=0.6)
ALWAYS_ON = """
#include <stdio.h>
#include "snn.h"
int main(void)
{
    static snn_state state;
    int16_t features[SNN_FEATURES];
    double row[SNN_COLUMNS];
    snn_reset(&state);
    state.step = UINT32_MAX - 100000;
    while (fread(row, sizeof row, 1, stdin)) {
        snn_scale(row, features);
        if (snn_push_frame(&state, features) || !snn_push_frame(&state, features)) return 1;
        for (int step = 0; step < SNN_STEPS_PER_FRAME; step++) snn_step(&state);
        putchar(snn_result(&state));
    }
    return 0;
}
"""


def host_listener(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "host", import_host(folder))
    return runpy.run_path(folder / "listen.py")["Listener"]()


def test_the_c_gives_pythons_answers_over_a_million_frames_and_a_wrap(stream_model, tmp_path):
    rng = np.random.default_rng(0)
    rows = (
        np.resize(LOG.samples.values, (1_000_001, 3))
        * np.repeat(rng.choice([1, 1, 1, 0, 30], 1001), 1000)[:1_000_001, None]
    )
    export_model(stream_model, "c", tmp_path)
    (tmp_path / "main.c").write_text(ALWAYS_ON)
    shell(
        "cc", "-O2", "-fsanitize=undefined", "-fno-sanitize-recover=all", "main.c", "snn.c", "-o", "main", cwd=tmp_path
    )
    printed = subprocess.run([tmp_path / "main"], input=rows.tobytes(), capture_output=True, check=True).stdout
    expected = Listener(stream_model).answers(rows).classes
    np.testing.assert_array_equal(np.frombuffer(printed, np.int8), expected)
    assert set(expected) == {-1, 0, 1, 2}


VARIANTS = {
    "default": {},
    "no limits": {"spec": {"readout": {"rejects": False}}, "weight_bits": 4},
    "slow frames": {"spec": {"encoder": {"frame_ms": 3}, "layers": [{"size": 9}, {"size": 5}, {}]}},
    "alpha": {"spec": {"neuron": {"kernel": "alpha"}, "layers": [{"size": 4, "on_spike": "replace"}, {}]}},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_c_and_the_verilog_across_a_wrap(tmp_path, variant):
    require("verilator")
    model = neurosnn.train(LOG, epochs=6, **VARIANTS[variant])
    for format in ("c", "verilog"):
        export_model(model, format, tmp_path / format, samples=LOG.samples)
    count_bits = int(re.search(r"COUNT_BITS (\d+)", (tmp_path / "verilog" / "snn_config.vh").read_text())[1])
    assert len(LOG) > 2**count_bits
    assert "PASS" in make(tmp_path / "c", "check", SANITIZED)
    assert "PASS" in make(tmp_path / "verilog", "lint", "check", "SIM=verilator")


def test_made_up_frames_are_answered_and_rejected_alike(stream_model, tmp_path):
    require("iverilog")
    export_model(stream_model, "verilog", tmp_path, lanes=32)
    assert len(set((tmp_path / "check_answers.hex").read_text().split())) >= 3
    assert "PASS" in make(tmp_path, "check", "SIM=icarus")


@pytest.mark.parametrize("hw", ["lut8", "xylo-audio3"])
def test_the_c_hears_as_python_does(audio_model, tmp_path, hw):
    require("clang")
    model = audio_model if hw == "lut8" else neurosnn.train(whistles(0, 30), hw=hw, epochs=4)
    for samples in (None, whistles(1, 3).samples):
        export_model(model, "c", tmp_path, samples=samples)
        assert "PASS" in make(tmp_path, "check", SANITIZED)
    assert shell("clang++", "-x", "c++", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "snn.c", cwd=tmp_path) == ""


def test_the_verilog_of_an_audio_model_takes_its_bands(audio_model, tmp_path):
    require("verilator")
    export_model(audio_model, "verilog", tmp_path, samples=whistles(1, 6).samples)
    assert "PASS" in make(tmp_path, "lint", "check", "SIM=verilator")


def test_the_range_proof_holds_for_the_wildest_endless_input(stream_model):
    rows = np.random.default_rng(0).choice([-9.0, 9.0], (300, 3)).repeat(np.arange(300) % 40 + 1, axis=0)
    traces = neurosnn.emulate(stream_model, rows, potentials=True).potentials
    for bound, trace in zip(prove_ranges(stream_model), traces, strict=True):
        assert bound.safe and bound.lowest <= trace.min() < trace.max() <= bound.highest
    assert prove_ranges(stream_model) == prove_ranges(stream_model, 100_000)


@pytest.mark.parametrize("kind", ["stream", "audio"])
def test_xylosim_and_the_host_give_the_same_answers_with_no_reset(tmp_path, monkeypatch, kind):
    pytest.importorskip("xylosim")
    if kind == "stream":
        model, signal = neurosnn.train(LOG, hw="xylo-imu", epochs=25), LOG.samples.values[:900]
    else:
        model = neurosnn.train(whistles(0, 60), hw="xylo-audio3", epochs=25)
        signal = np.concatenate([np.pad(clip, 2000) for clip in whistles(1, 6).samples.clips])
        assert model.network.inputs == 16
    export_model(model, "xylo", tmp_path)
    listener, peer, answers = host_listener(tmp_path, monkeypatch), XyloPeer(tmp_path / "xylo.json"), []
    for row in signal if kind == "stream" else listener.hear(signal):
        peer.layer.evolve(listener.encode(row))
        answers.append(listener.answer([trace[-1] for trace in peer.layer.rec_v_mem_out]))
    assert answers == Listener(model).push(signal)
    assert len(set(answers)) == 4


def test_after_the_settling_gap_xylosim_needs_no_reset(tmp_path):
    pytest.importorskip("xylosim")
    export_model(neurosnn.train("iris", hw="xylo-imu", epochs=10), "xylo", tmp_path)
    host, peer, vectors = import_host(tmp_path), XyloPeer(tmp_path / "xylo.json"), np.load(tmp_path / "vectors.npz")
    assert len(host.settle()) == json.loads((tmp_path / "host.json").read_text())["settling_steps"]
    for inputs, expected in zip(vectors["inputs"][:4], vectors["layer2_potentials"], strict=False):
        peer.layer.evolve(np.full_like(inputs, 15).tolist() + host.settle())
        peer.layer.evolve(inputs.tolist())
        np.testing.assert_array_equal(np.array(peer.layer.rec_v_mem_out).T[-len(inputs) :], expected)


@pytest.mark.parametrize("channels", [9, 16])
def test_a_series_with_many_channels_is_learned_on_sixteen_inputs(channels):
    rng, labels = np.random.default_rng(0), np.arange(160) % 4
    values = rng.uniform(size=(4, 1, channels))[labels] + 0.1 * rng.normal(size=(160, 20, channels))
    data = Dataset(Sequences(values, tuple(map(str, range(channels)))), labels.astype(str))
    model = neurosnn.train(data.take(np.arange(120)), hw="xylo-audio3", epochs=40)
    assert np.mean(neurosnn.predict(model, data.samples[np.arange(120, 160)]) == data.labels[120:]) > 0.85
