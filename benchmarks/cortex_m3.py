"""Measuring C on a Cortex-M3: instructions in QEMU, and flash and RAM from the linker.

It needs gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm.
"""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import neurosnn
from neurosnn import Model
from neurosnn.export.text import c_list
from neurosnn.model.batches import Inputs, input_spikes

BOARD = Path(__file__).parents[1] / "tests" / "fixtures" / "cortex_m3"
COMPILER = [
    "arm-none-eabi-gcc",
    "-mcpu=cortex-m3",
    "-mthumb",
    "-O2",
    "-DSNN_NO_FLOAT",
    "--specs=nano.specs",
    "-nostartfiles",
]
# With -icount shift=0 an instruction takes a nanosecond, and the board's timer counts down at 25 MHz.
INSTRUCTIONS_PER_TICK = 40
MAIN = """
#include <stdint.h>
#include <stdio.h>
int answer(int sample);
int main(void)
{
    static int answers[SAMPLES];
    volatile struct { uint32_t control, value, reload; } *timer = (void *)0x40000000;
    timer->reload = timer->value = UINT32_MAX;
    timer->control = 1;
    for (int sample = 0; sample < SAMPLES; sample++) answers[sample] = answer(sample);
    printf("ticks %lu\\n", (unsigned long)(UINT32_MAX - timer->value));
    for (int sample = 0; sample < SAMPLES; sample++) printf("class %d\\n", answers[sample]);
    return 0;
}
"""


@dataclass(frozen=True)
class Measured:
    instructions: int
    """The mean for one sample."""
    flash_bytes: int
    ram_bytes: int
    answers: list[int]


def _run(*command: object, folder: Path) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, timeout=600)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout + done.stderr


def measure(folder: Path, sources: list[str], entries: list[str], driver: str, samples: int) -> Measured:
    """Sizes are of what `entries` need from `sources`. The C text `driver` defines int answer(int sample)."""
    (folder / "main.c").write_text(MAIN)
    (folder / "driver.c").write_text(driver)
    board = ["-T", BOARD / "board.ld", BOARD / "start.c", "--specs=rdimon.specs", f"-DSAMPLES={samples}"]
    _run(*COMPILER, *board, "main.c", "driver.c", *sources, "-lm", "-o", "run.elf", folder=folder)
    machine = ["-M", "mps2-an385", "-nographic", "-monitor", "none", "-serial", "none", "-nic", "none"]
    printed = _run(
        "qemu-system-arm", *machine, "-semihosting", "-icount", "shift=0", "-kernel", "run.elf", folder=folder
    )
    kept = [
        "-ffunction-sections",
        "-fdata-sections",
        f"-Wl,--gc-sections,-e,{entries[0]}",
        *(f"-Wl,-u,{name}" for name in entries),
    ]
    _run(*COMPILER, *kept, *sources, "-lm", "-o", "size.elf", folder=folder)
    code, data = map(int, _run("arm-none-eabi-size", "size.elf", folder=folder).splitlines()[1].split()[:2])
    # By section, as the total also counts the linker's padding of sections that hold nothing.
    sections = _run("arm-none-eabi-size", "-A", "size.elf", folder=folder)
    zeroed = sum(map(int, re.findall(r"^\.bss +(\d+)", sections, re.MULTILINE)))
    ticks, answers = int(re.findall(r"ticks (\d+)", printed)[0]), re.findall(r"class (-?\d+)", printed)
    return Measured(INSTRUCTIONS_PER_TICK * ticks // samples, code + data, data + zeroed, list(map(int, answers)))


def _features_driver(model: Model, samples: Inputs) -> str:
    assert model.features is not None
    codes = model.features.codes(samples)
    return f"""
        static const int16_t features[] = {{{c_list(codes.values)}}}, frames[] = {{{c_list(codes.lengths)}}};
        int answer(int sample)
        {{
            return snn_classify_features(&state, features + sample * {codes.values[0].size}, frames[sample]);
        }}
    """


def _spikes_driver(model: Model, samples: Inputs) -> str:
    spikes = input_spikes(model, samples, model.network.steps)
    return f"""
        static const int32_t starts[] = {{{c_list(spikes.offsets)}}};
        static const int32_t spikes[] = {{{c_list(np.stack([spikes.step, spikes.neuron], axis=1))}}};
        int answer(int sample)
        {{
            const int32_t *spike = spikes + 2 * starts[sample], *end = spikes + 2 * starts[sample + 1];
            snn_reset(&state);
            do {{
                for (; spike != end && spike[0] == state.step; spike += 2) snn_push(&state, spike[1]);
            }} while (snn_step(&state));
            return snn_result(&state);
        }}
    """


def _endless_driver(model: Model, samples: Inputs) -> tuple[str, int]:
    """(its text, how many frames it has). Clips follow one another with no pause."""
    assert model.features is not None
    if bank := model.filter_bank:
        values = np.concatenate(
            [bank.whole_frames(*pair) for pair in zip(samples.clips, samples.rates_hz, strict=True)]
        )
        frames, push = (
            len(values) // bank.frame_samples,
            "snn_push_audio(&state, values + frame * SNN_FRAME_SAMPLES, SNN_FRAME_SAMPLES);",
        )
    else:
        values = model.features.codes(samples).values[0]
        frames = len(values)
        push = """snn_push_frame(&state, values + frame * SNN_FEATURES);
            for (int step = 0; step < SNN_STEPS_PER_FRAME; step++) snn_step(&state);"""
    text = f"""
        static const int16_t values[] = {{{c_list(values)}}};
        int answer(int frame)
        {{
            if (!frame) snn_reset(&state);
            {push}
            return snn_result(&state);
        }}
    """
    return text, frames


def measure_model(model: Model, samples: Inputs) -> Measured:
    """From int16 features, spikes or sound to a class. For a model that never resets, a sample is one frame."""
    entries, count = ["snn_reset", "snn_push", "snn_step", "snn_result"], len(samples)
    if model.is_endless:
        entries[1] = "snn_push_audio" if model.filter_bank else "snn_push_frame"
        driver, count = _endless_driver(model, samples)
    elif model.encoder:
        entries, driver = ["snn_classify_features"], _features_driver(model, samples)
    else:
        driver = _spikes_driver(model, samples)
    with tempfile.TemporaryDirectory() as name:
        neurosnn.export_model(model, "c", name, samples=samples)
        Path(name, "state.c").write_text('#include "snn.h"\nsnn_state state;\n')
        driver = f'#include "snn.h"\nextern snn_state state;\n{driver}'
        return measure(Path(name), ["snn.c", "state.c"], [*entries, "state"], driver, count)
