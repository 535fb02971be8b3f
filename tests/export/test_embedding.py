"""The C in other people's projects: their compilers, their processors and their build systems."""

import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from inputs import FIXTURES, IRIS
from makers import TABLE_NETWORKS, arbitrary_leaky_network, model_of, random_spikes, rngs
from tools import make, require, shell

import neurosnn
from neurosnn import export_model
from neurosnn.encoding.columns import NumberColumn
from neurosnn.encoding.readouts import softmax
from neurosnn.export.c.counts import count_segments
from neurosnn.export.text import c_list
from neurosnn.model.inference import class_scores

BOARD = FIXTURES / "cortex_m3"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-O2"]
COMPILERS = [
    ["gcc", "-std=c99"],
    ["clang", "-std=c99"],
    ["g++", "-std=c++17", "-x", "c++"],
    ["clang++", "-std=c++17", "-x", "c++"],
]


@pytest.fixture(scope="module")
def iris():
    return neurosnn.train(IRIS)


@pytest.fixture
def exported(iris, tmp_path):
    export_model(iris, "c", tmp_path, counts_per_unit=10)
    return tmp_path


@pytest.mark.parametrize("compiler", COMPILERS, ids=lambda compiler: compiler[0])
def test_no_warning_as_c_or_as_c_plus_plus(exported, compiler):
    require(compiler[0])
    assert shell(*compiler, *STRICT, "snn.c", "check.c", cwd=exported) == ""
    assert "PASS" in shell(exported / "a.out")


@pytest.mark.parametrize("maker", [*TABLE_NETWORKS, arbitrary_leaky_network])
@pytest.mark.parametrize("seed", range(3))
def test_no_warning_for_odd_networks(tmp_path, maker, seed):
    require("clang++")
    fixed = maker(rng := np.random.default_rng(seed))
    export_model(model_of(fixed), "c", tmp_path, samples=random_spikes(rng, fixed))
    assert shell(*COMPILERS[-1], *STRICT, "-fsyntax-only", "snn.c", "check.c", cwd=tmp_path) == ""


def test_options_that_change_doubles_change_no_bit_or_do_not_compile(exported):
    assert "PASS" in make(exported, "check", "CFLAGS=-O2 -fsingle-precision-constant")
    assert "Define SNN_NO_FLOAT" in make(exported, "check", "CFLAGS=-mfpmath=387", succeeds=False)
    assert "PASS" in make(exported, "check", "CFLAGS=-mfpmath=387 -DSNN_NO_FLOAT")


def test_an_atmega328p(exported):
    require("avr-gcc", "simavr")
    assert "PASS: 16 vectors" in make(exported, "check-avr")
    assert "Define SNN_NO_FLOAT" in shell("avr-gcc", "-mmcu=atmega328p", "-c", "snn.c", cwd=exported, succeeds=False)


@pytest.mark.parametrize("defines", [[], ["-DSNN_NO_FLOAT"]])
def test_a_cortex_m3(exported, defines):
    require("arm-none-eabi-gcc", "qemu-system-arm")
    compiler = ["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-std=c99", *STRICT, *defines]
    linking = [
        "-nostartfiles",
        "-T",
        BOARD / "board.ld",
        BOARD / "start.c",
        "--specs=nano.specs",
        "--specs=rdimon.specs",
    ]
    shell(*compiler, *linking, "snn.c", "check.c", "-o", "check.elf", cwd=exported)
    board = ["-M", "mps2-an385", "-nographic", "-monitor", "none", "-serial", "none", "-nic", "none", "-semihosting"]
    assert "PASS" in shell("qemu-system-arm", *board, "-kernel", "check.elf", cwd=exported)
    assert ("__aeabi_d" in shell("arm-none-eabi-nm", "check.elf", cwd=exported)) == (not defines)


def test_cmake(iris, tmp_path):
    require("cmake")
    export_model(iris, "c", tmp_path / "model", prefix="flower")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(firmware C)\nadd_subdirectory(model)\n"
        "add_executable(firmware model/check.c)\ntarget_link_libraries(firmware flower)\n"
    )
    shell("cmake", "-B", "out", cwd=tmp_path)
    shell("cmake", "--build", "out", cwd=tmp_path)
    assert "PASS" in shell(tmp_path / "out" / "firmware")


def test_the_arduino_sketch_runs_on_an_uno(iris, tmp_path):
    require("arduino-builder", "simavr")
    export_model(iris, "arduino", tmp_path / "libraries" / "snn", counts_per_unit=10)
    sketch = tmp_path / "libraries" / "snn" / "examples" / "Classify" / "Classify.ino"
    counts = list(map(int, re.findall(r"counts\[\d\] = (\d+)", sketch.read_text())))
    # Sleeping with no interrupts ends the simulation.
    sketch.write_text(sketch.read_text().replace("delay(1000);", 'Serial.flush(); cli(); asm("sleep");'))
    (tmp_path / "out").mkdir()
    places = [
        "-hardware",
        "/usr/share/arduino/hardware",
        "-hardware",
        "/usr/share/arduino-builder",
        "-tools",
        "/usr/bin",
    ]
    # Debian's Arduino core uses a constant that its compiler defines only for C.
    board = ["-fqbn", "arduino:avr:uno", "-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=9"]
    shell(
        "arduino-builder",
        *places,
        *board,
        "-libraries",
        "libraries",
        "-build-path",
        tmp_path / "out",
        sketch,
        cwd=tmp_path,
    )
    printed = shell("simavr", "-m", "atmega328p", "-f", "16000000", "out/Classify.ino.elf", cwd=tmp_path)
    assert re.search(rf"{neurosnn.predict(iris, np.array([counts]) / 10)[0]} \d+%", printed)


def test_counts_give_the_emulators_classes_and_probabilities(iris, exported):
    counts = np.rint(10 * IRIS.samples.to_numpy()).astype(int)
    (exported / "main.c").write_text(
        f"""
        #include <stdio.h>
        #include "snn.h"
        static const int32_t counts[] = {{{c_list(counts)}}};
        int main(void) {{
            static snn_state state;
            for (int row = 0; row < 150; row++) {{
                const int answer = snn_classify_counts(&state, counts + 4 * row, 1);
                printf("%d %d\\n", answer, snn_confidence(&state));
            }}
        }}
        """
    )
    shell("cc", "-DSNN_NO_FLOAT", "main.c", "snn.c", cwd=exported)
    in_c, (answers, logits) = np.loadtxt(shell(exported / "a.out").splitlines()), class_scores(iris, IRIS.samples)
    assert in_c[:, 0].tolist() == answers.tolist()
    np.testing.assert_allclose(in_c[:, 1], 100 * softmax(logits).max(axis=1), atol=1)


@settings(max_examples=40)
@given(rngs)
def test_integer_scaling_equals_float64_for_every_count(rng):
    """Round knots and decimal units put many exact products on whole numbers, where float64 falls either way."""
    per_unit, reach = rng.choice([1, 10, 16384, 0.5, 1e6]), rng.choice([7, 1000, 2**16, 2**24, 2**33])
    knots = np.unique(np.append(rng.uniform(-reach, reach, 3).round(rng.choice([0, 5])), [0, 7])) / per_unit
    column = NumberColumn(name="x", fill=0, knots=knots, codes=np.linspace(-32767, 32767, len(knots)).round())
    segments = count_segments(column, per_unit)
    near = [segment.first_count + offset for segment in segments for offset in range(-2, 3)]
    counts = np.concatenate([near, np.arange(-20, 20), rng.integers(-reach, reach, 2000)]).clip(1 - 2**31, 2**31 - 1)
    for count, code in zip(counts.tolist(), next(column.features(counts / per_unit)).tolist(), strict=True):
        segment = [one for one in segments if one.first_count <= count][-1]
        above = count - segment.first_count
        fraction = Fraction(above * segment.high + (above * segment.low >> 32) + segment.offset, 2**32)
        assert segment.code + above * segment.whole + int(fraction) == code
