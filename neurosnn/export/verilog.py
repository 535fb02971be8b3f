"""`--format verilog`: the core's sources, this model's sizes and memories, and a self-checking test bench."""

from collections.abc import Iterable, Sequence
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.compiled import engine_class
from neurosnn.backends.table.engine import TableEngine
from neurosnn.core.spec import ReadoutKind
from neurosnn.encoding.encoders import TableEncoder
from neurosnn.encoding.readouts import NO_ANSWER, CorrelationReadout, Readout, TrainReadout
from neurosnn.errors import NeurosnnError
from neurosnn.export import Settings
from neurosnn.export.text import TEMPLATES, json_file, memory_file, render
from neurosnn.export.vectors import CHECKSUM_FACTOR, Vectors, checksum
from neurosnn.export.verilog_core import CoreLayout, lay_out
from neurosnn.hw_models.formats import Signed
from neurosnn.support.files import Files

Defines = dict[str, int | str]
Memories = dict[str, tuple[Sequence[int], int]]
"""(words, bits) by file."""

# Icarus simulates this design at roughly 20,000 cycles a second.
_ICARUS_CYCLES = 400_000
_LAST, _NO_SPIKE = 1 << 65, 1 << 64


def _word(fields: Iterable[int], bits: int) -> int:
    """The first field in the low bits."""
    return sum((int(value) & ((1 << bits) - 1)) << (place * bits) for place, value in enumerate(fields))


def _by_layer(values: Sequence[int], bits: int) -> str:
    return "{" + ", ".join(f"{bits}'d{value}" for value in reversed(values)) + "}"


def _depth(words: int) -> int:
    """A memory has at least one address bit."""
    return max(2, words)


def _encoder(encoder: TableEncoder) -> tuple[Defines, Memories]:
    feature_bits, offset_bits = encoder.features.bit_length(), encoder.steps_per_frame.bit_length()
    pairs = [(0, encoder.feature, encoder.table), (1, encoder.delta_feature, encoder.delta_size)]
    channels = [
        (is_delta << feature_bits | int(feature)) << 16 | int(setting)
        for is_delta, features, settings in pairs
        for feature, setting in zip(features, settings, strict=True)
    ]
    spikes = encoder.tables.shape[2]
    bins = [_word(steps, offset_bits) for steps in encoder.tables.reshape(-1, spikes)]
    defines: Defines = {
        "encoder": "",
        "features": encoder.features,
        "feature_words": _depth(encoder.features),
        "feature_bits": feature_bits,
        "frames": encoder.frames,
        "steps_per_frame": encoder.steps_per_frame,
        "offset_bits": offset_bits,
        "channels": len(channels),
        "channel_words": _depth(len(channels)),
        "deltas": len(encoder.delta_feature),
        "bins": len(bins),
        "bin_bits": 16 - encoder.bin_shift,
        "spikes_per_bin": spikes,
    }
    return defines, {"channels.mem": (channels, feature_bits + 17), "bins.mem": (bins, spikes * offset_bits)}


def _readout(readout: Readout | None, steps: int) -> tuple[Defines, Memories]:
    classes = len(readout.classes) if readout else 1
    defines: Defines = {
        "readout": get_args(ReadoutKind).index(readout.kind) + 1 if readout else 0,
        "classes": classes,
        "class_words": _depth(classes),
        "floor": readout.exported()["floor"] if readout else 0,
        "margin": readout.exported()["margin"] if readout else 0,
    }
    if not isinstance(readout, TrainReadout):
        return defines | {"match_words": 2}, {}
    defines |= {
        "match_words": classes * steps,
        "reach": len(readout.overlap),
        "overlap_words": _depth(len(readout.overlap)),
    }
    return defines, {
        "match.mem": (readout.match.T.ravel().tolist(), 20),
        "overlap.mem": (readout.overlap.tolist(), 20),
    }


def _score_bits(readout: Readout | None, steps: int, least: int) -> int:
    """Even, for the square root. A correlation's sums are over pairs of spikes, and are shifted by up to 10."""
    largest = steps * (steps + 2)
    if isinstance(readout, TrainReadout):
        largest = max(int(readout.match.sum(axis=1).max()), 2 * steps * int(readout.overlap.sum())) << 10
    return 2 * ((max(largest.bit_length(), least, 20) + 2) // 2)


def _check_memories(vectors: Vectors) -> Memories:
    beats: list[int] = []
    spikes: list[int] = []
    expected = []
    for sample, answer in enumerate(vectors.answers.tolist()):
        result = vectors.overflows[sample] << 32 | (0 if answer == NO_ANSWER else 1 << 16 | answer)
        expected.append(result | _word([vectors.potential_checksums[sample], len(spikes), len(beats)], 32) << 64)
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
        spikes += [*(layer << 56 | step << 32 | neuron).tolist(), 0]
    return {
        "check_beats.hex": (beats, 66),
        "check_spikes.hex": (spikes, 64),
        "check_expected.hex": (expected, 160),
    }


def _cycles(vectors: Vectors, engine: TableEngine, core: CoreLayout) -> tuple[int, int]:
    """(a bound for any input, a rough figure for the test vectors), without stalls."""
    fixed, encoder, readout = vectors.model.require_fixed(), vectors.encoder, vectors.model.readout
    steps, classes = fixed.steps, len(readout.classes) if readout else 0
    around = core.input_queue * -(-steps // engine.history_steps(0)) + 4 + classes * (2 * steps + 2)
    if encoder:
        per_step = (3 + encoder.tables.shape[2]) * len(encoder.feature) + 4 * len(encoder.delta_feature)
        around += encoder.frames * (encoder.features + 2 + encoder.steps_per_frame * per_step)
    if isinstance(readout, CorrelationReadout):
        around += classes * (steps * (2 * len(readout.overlap) + 2) + 100)
    queues = [layer["last_source_queue"] - layer["first_source_queue"] + 1 for layer in core.layers]
    full = [count * layer["source_capacity"] for count, layer in zip(queues, core.layers, strict=True)]
    worst = core.cycles(steps, full, [layer["own_capacity"] for layer in core.layers])
    live = [
        round(spikes.total / len(spikes) * min(0.7, engine.history_steps(level) / steps))
        for level, spikes in enumerate((vectors.inputs, *vectors.run.layers))
    ]
    by_group = [entries * core.lanes // size for entries, size in zip(live[1:], fixed.sizes[1:], strict=True)]
    return around + worst, around + core.cycles(steps, live[:-1], by_group)


def files(vectors: Vectors, settings: Settings) -> Files:
    model, fixed = vectors.model, vectors.model.require_fixed()
    if "verilog" not in engine_class(fixed.profile).formats:
        raise NeurosnnError(
            f"format: verilog is a lookup-table core, and {fixed.profile.name} is not one; retrain with --hw lut8"
        )
    engine = TableEngine(fixed)
    profile = engine.profile
    core = lay_out(engine, settings.lanes, vectors.queue_entries)
    words: NDArray[np.int16] = np.concatenate(core.weights)
    table_bits = max(profile.table_bits, Signed.holding(min(core.tables), max(core.tables)).bits)
    exact_bits = engine.sum_format(core.input_queue).bits
    sum_bits = max(exact_bits, table_bits + 1, profile.weight_bits + profile.table_bits + 1)
    encoder_defines, encoder_memories = _encoder(vectors.encoder) if vectors.encoder else ({}, {})
    readout_defines, readout_memories = _readout(model.readout, fixed.steps)
    check_memories = _check_memories(vectors)
    memories: Memories = {
        "weights.mem": (
            [_word(lanes, profile.weight_bits) for lanes in words],
            core.lanes * profile.weight_bits,
        ),
        "delays.mem": (core.delays, fixed.steps.bit_length()),
        "tables.mem": (core.tables, table_bits),
        **encoder_memories,
        **readout_memories,
        **check_memories,
    }
    sizes: Defines = {
        "steps": fixed.steps,
        "inputs": fixed.inputs,
        "layers": len(fixed.layers),
        "lanes": core.lanes,
        "queues": core.queues,
        "input_queue": core.input_queue,
        "events": _depth(core.events),
        "weight_words": _depth(len(words)),
        "delays": _depth(len(core.delays)),
        "table_entries": len(core.tables),
    }
    counted = [
        *sizes.values(),
        *encoder_defines.values(),
        readout_defines["match_words"],
        readout_defines["classes"],
    ]
    largest = max(max(fixed.sizes) + core.lanes, *(value for value in counted if isinstance(value, int)))
    # One spare bit, so that every narrower field can be widened with zeros.
    count_bits = max(largest.bit_length(), 5) + 1
    widths: Defines = {
        "count_bits": count_bits,
        "step_bits": fixed.steps.bit_length(),
        "neuron_bits": max(fixed.sizes).bit_length(),
        "input_bits": 16 if vectors.encoder else 64,
        "weight_bits": profile.weight_bits,
        "kernel_bits": profile.table_bits,
        "table_bits": table_bits,
        "sum_bits": sum_bits,
        "state_bits": min(profile.state_bits, sum_bits),
        "wrap": int(profile.overflow == "wrap"),
        "score_bits": _score_bits(model.readout, fixed.steps, max(sum_bits, count_bits)),
    }
    by_layer: Defines = {name: _by_layer([layer[name] for layer in core.layers], count_bits) for name in core.layers[0]}
    by_layer["threshold"] = _by_layer([layer.threshold for layer in fixed.layers], sum_bits)
    worst_cycles, usual_cycles = _cycles(vectors, engine, core)
    bits = (words[:, :, None] >> np.arange(profile.weight_bits)) & 1
    bench: Defines = {
        "check_vectors": len(vectors),
        "check_beats": _depth(len(check_memories["check_beats.hex"][0])),
        "check_spikes": _depth(len(check_memories["check_spikes.hex"][0])),
        "check_factor": f"32'd{CHECKSUM_FACTOR}",
        "check_weight_sum": f"32'd{checksum(np.pad(bits, ((0, _depth(len(words)) - len(words)), (0, 0), (0, 0))))}",
        "check_patience": min(worst_cycles, (1 << 29) - 1),
    }
    sections = {"Sizes": sizes, "Widths": widths, "By layer": by_layer, "Readout": readout_defines}
    sections |= ({"Encoder": encoder_defines} if vectors.encoder else {}) | {"Test bench": bench}
    modules = ["top", "core", "readout", "memory", "rom"]
    if vectors.encoder:
        modules.append("encoder")
    if model.readout and model.readout.kind == "correlation":
        modules.append("correlation")
    sources = [f"snn_{module}.v" for module in modules]
    affordable = _ICARUS_CYCLES // usual_cycles
    return {
        **{name: (TEMPLATES / "verilog" / name).read_text("utf-8") for name in (*sources, "check.v", "synth_pins.v")},
        **{name: memory_file([*values, 0][: _depth(len(values))], bits) for name, (values, bits) in memories.items()},
        "snn_config.vh": render("verilog/snn_config.vh", sections=sections),
        "Makefile": render(
            "verilog/Makefile", sources=sources, vectors=len(vectors),
            quick_on_icarus=affordable >= 4, icarus_vectors=min(len(vectors), max(1, affordable)),
        ),
        "core.json": json_file(
            {"worst_case_cycles": worst_cycles, **model.model_dump(include={"features": True, "readout": {"classes"}})}
        ),
    }  # fmt: skip
