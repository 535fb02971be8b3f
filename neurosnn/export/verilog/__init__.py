"""`--format verilog`: the core's sources, this model's sizes and memories, and a self-checking test bench."""

import numpy as np

from neurosnn.encoding.readouts import NO_ANSWER
from neurosnn.errors import NeurosnnError
from neurosnn.export import Settings
from neurosnn.export.endless_vectors import EndlessVectors
from neurosnn.export.text import TEMPLATES, json_file, memory_file, render
from neurosnn.export.traffic import Traffic
from neurosnn.export.vectors import CHECKSUM_FACTOR, Vectors, checksum
from neurosnn.export.verilog.cost import most_cycles, usual_cycles
from neurosnn.export.verilog.layout import CoreLayout
from neurosnn.export.verilog.memory import Defines, Memory, side_by_side
from neurosnn.support.files import Files

# Icarus simulates this design at roughly 20,000 cycles a second.
_ICARUS_CYCLES = 400_000
_LAST, _NO_SPIKE = 1 << 65, 1 << 64


def _result(answer: int) -> int:
    return 0 if answer == NO_ANSWER else 1 << 16 | answer


def _check_memories(vectors: Vectors, core: CoreLayout) -> dict[str, Memory]:
    by_frame = vectors.by_frame.classes.tolist() if isinstance(vectors, EndlessVectors) else []
    beats: list[int] = []
    spikes: list[int] = []
    expected = []
    for sample, answer in enumerate(by_frame[-1:] or vectors.answers.tolist()):
        result = vectors.overflows[sample] << 32 | _result(answer)
        expected.append(result | side_by_side([vectors.potential_checksums[sample], len(spikes), len(beats)], 32) << 64)
        if vectors.encoder:
            frames = vectors.codes.values[sample, : vectors.codes.lengths[sample]]
            if not len(frames):
                raise NeurosnnError("data: a series with no frames cannot be a test vector of the Verilog core")
            beats += frames.astype(np.uint16).ravel().tolist()
        else:
            inputs = vectors.inputs[[sample]]
            beats += [
                *(inputs.step.astype(np.int64) << 32 | inputs.neuron).tolist(),
                _NO_SPIKE | (inputs.steps - 1) << 32,
            ]
        beats[-1] |= _LAST
        _, step, layer, neuron = vectors.spikes[vectors.spikes[:, 0] == sample].T
        spikes += [*(layer << 56 | step % (1 << core.count_bits) << 32 | neuron).tolist(), 0]
    return {
        "check_beats.hex": Memory.constant(66, beats),
        "check_spikes.hex": Memory.constant(64, spikes),
        "check_answers.hex": Memory.constant(32, [_result(answer) for answer in by_frame] or [0]),
        "check_expected.hex": Memory.constant(160, expected),
    }


def _words(memory: Memory) -> list[int]:
    return [*(memory.contents or ()), 0, 0][: memory.depth]


def _bit_checksum(memory: Memory) -> int:
    length = -(-memory.bits // 8)
    octets = np.frombuffer(b"".join(word.to_bytes(length, "little") for word in _words(memory)), np.uint8)
    return checksum(np.unpackbits(octets.reshape(-1, length), axis=1, count=memory.bits, bitorder="little"))


def files(vectors: Vectors, settings: Settings) -> Files:
    model, fixed = vectors.model, vectors.model.require_fixed()
    core = CoreLayout(model, settings.lanes, vectors.input_spikes_per_step)
    checks = _check_memories(vectors, core)
    bench: Defines = {
        "check_vectors": len(vectors),
        "check_beats": checks["check_beats.hex"].depth,
        "check_spikes": checks["check_spikes.hex"].depth,
        "check_answers": checks["check_answers.hex"].words,
        "check_factor": f"32'd{CHECKSUM_FACTOR}",
        "check_weight_sum": f"32'd{_bit_checksum(core.memories['weights'])}",
        "check_patience": min(most_cycles(core, vectors.inputs.steps), (1 << 29) - 1),
    }
    modules = [
        "top",
        "core",
        "arrivals",
        *core.neurons.modules,
        "window" if model.is_endless else "readout",
        "memory",
        "rom",
    ]
    if vectors.encoder:
        modules.append("encoder")
    if model.readout and model.readout.kind == "correlation":
        modules.append("correlation")
    sources = [f"snn_{module}.v" for module in modules]
    memories = checks | {f"{name}.mem": memory for name, memory in core.memories.items() if memory.contents is not None}
    affordable = _ICARUS_CYCLES // usual_cycles(core, Traffic(model, vectors.run))
    inference_steps = core.coming_steps if model.is_endless else fixed.steps
    described = model.model_dump(include={"features": True, "readout": {"classes"}})
    return {
        **{name: (TEMPLATES / "verilog" / name).read_text("utf-8") for name in (*sources, "check.v", "synth_pins.v")},
        **{name: memory_file(_words(memory), memory.bits) for name, memory in memories.items()},
        "snn_config.vh": render("verilog/snn_config.vh", sections=core.defines | {"Test bench": bench}),
        "Makefile": render(
            "verilog/Makefile", sources=sources, vectors=len(vectors),
            quick_on_icarus=affordable >= 4, icarus_vectors=min(len(vectors), max(1, affordable)),
        ),
        "core.json": json_file({"worst_case_cycles": most_cycles(core, inference_steps), **described}),
    }  # fmt: skip
