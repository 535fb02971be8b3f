"""Laying a model out in the Verilog core: its constants, and the contents and shapes of its memories."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from neurosnn.backends.table.engine import TableEngine
from neurosnn.core.fixed import TableLayer
from neurosnn.core.knots import second_differences
from neurosnn.core.spec import ReadoutKind
from neurosnn.encoding.encoders import TableEncoder
from neurosnn.encoding.movement import ROUGHEST, ROUGHNESS_UNIT, most_movement
from neurosnn.encoding.readouts import CorrelationReadout, EndlessReadout, TrainReadout, WindowReadout
from neurosnn.export.channels import SpikeLists
from neurosnn.export.rings import Ring, Wiring
from neurosnn.hw_models.formats import Signed
from neurosnn.model.batches import longest_run_steps
from neurosnn.model.model import Model
from neurosnn.quantization import ranges

Defines = dict[str, int | str]
_MATCH_BITS = 20


@dataclass(frozen=True)
class Memory:
    bits: int
    words: int
    contents: Sequence[int] | None = None
    is_written: bool = True

    @classmethod
    def constant(cls, bits: int, contents: Sequence[int]) -> "Memory":
        return cls(bits, len(contents), contents, is_written=False)

    @property
    def depth(self) -> int:
        """A memory has at least one address bit."""
        return max(2, self.words)


def packed(*fields: tuple[int, int]) -> int:
    """From (value, bits), with the first field in the high bits, as Verilog's braces have it."""
    word = 0
    for value, bits in fields:
        word = word << bits | int(value) & (1 << bits) - 1
    return word


def side_by_side(values: Iterable[int], bits: int) -> int:
    """With the first value in the low bits."""
    return packed(*((value, bits) for value in reversed(list(values))))


def _slope_changes(table: NDArray[np.int64], ages: int, first_age: int = 0) -> list[tuple[int, int]]:
    """(age, change). The core has no jumps: one is two changes of slope."""
    changes = second_differences(table, ages)
    return [(first_age + age, int(changes[age])) for age in np.flatnonzero(changes).tolist()]


@dataclass(frozen=True, eq=False)
class CoreLayer:
    fixed: TableLayer
    wiring: Wiring
    groups: int
    knots: list[tuple[int, int]]
    own_knots: list[tuple[int, int]]
    latest_recovery: list[int]
    """g·R by a spike's age from 1, where only the latest counts."""
    blocked_steps: int
    stops: bool

    @classmethod
    def of(cls, layer: TableLayer, engine: TableEngine, cell_bits: int, lanes: int) -> "CoreLayer":
        neuron, steps = layer.neuron, engine.steps
        recovery = layer.recovery(steps) if neuron.spiking else np.zeros(0, np.int64)
        blocked_steps = neuron.blocked_steps(engine.fixed.dt_ms, steps) if neuron.spiking else 0
        latest_only = neuron.on_spike == "replace"
        return cls(
            layer,
            Wiring.of(layer, cell_bits, steps, in_order_of_arrival=False),
            groups=-(-layer.size // lanes),
            knots=_slope_changes(layer.taps(steps), steps - neuron.input_latency_steps) or [(0, 0)],
            own_knots=[] if latest_only else _slope_changes(recovery, steps - 1, first_age=1),
            latest_recovery=recovery.tolist() if latest_only else [],
            blocked_steps=0 if blocked_steps >= steps else blocked_steps,
            stops=blocked_steps >= steps,
        )

    @property
    def oldest_since_steps(self) -> int:
        return max(1, self.blocked_steps, len(self.latest_recovery))

    @property
    def probes_per_knot(self) -> int:
        return len(self.wiring.taps) + len(self.wiring.bias_lag_steps)


class CoreLayout:
    """`defines` are by section of snn_config.vh. A memory called x has the depth SNN_X_WORDS and the file x.mem."""

    def __init__(self, model: Model, lanes: int, input_spikes_per_step: int = 1) -> None:
        self.model, self.fixed, self.lanes = model, model.require_fixed(), lanes
        self.engine = TableEngine(self.fixed, ranges.steps_to_prove(model))
        self.encoder = model.encoder if isinstance(model.encoder, TableEncoder) else None
        self.longest_steps = (
            longest_run_steps(model.network) if model.runs_longer and not model.is_endless else self.fixed.steps
        )
        self.coming_steps = self.encoder.steps_per_frame if self.encoder else 1
        self._most_spikes = ranges.spikes_per_step(model, input_spikes_per_step)
        self.layers = [
            CoreLayer.of(layer, self.engine, Ring.holding(1, most, 1).cell_bits, lanes)
            for layer, most in zip(self.engine.layers, self._most_spikes, strict=False)
        ]
        self.rings = [self._ring(level) for level in range(len(self.fixed.sizes))]
        self.memories: dict[str, Memory] = {}
        self._widths = self._sum_widths()
        by_layer = self._lay_out_network()
        sections = {"Sizes": self._sizes(), "Readout": self._lay_out_readout(), "Encoder": self._lay_out_encoder()}
        self.defines = sections | self._with_count_bits(by_layer)

    def _ring(self, level: int) -> Ring:
        oldest_steps = 0
        if level < len(self.layers):
            oldest_steps = self.layers[level].knots[-1][0] + self.layers[level].wiring.longest_lag_steps
        if level:
            oldest_steps = max([oldest_steps, *(age for age, _ in self.layers[level - 1].own_knots)])
        slots = oldest_steps + (1 if level else self.coming_steps)
        return Ring.holding(self.fixed.sizes[level], self._most_spikes[level], slots)

    def _sum_widths(self) -> dict[str, int]:
        """For any weights of the format, as they can be replaced."""
        profile = self.engine.profile
        heaviest = [
            layer.replace(weights=np.full_like(layer.weights, profile.weight_format.lowest))
            for layer in self.engine.layers
        ]
        bounds = ranges.sum_bounds(
            TableEngine(self.fixed.replace(layers=heaviest), self.engine.steps), self.rings[0].most_spikes
        )
        largest = max(*(bound.highest - bound.lowest for bound in bounds), *(layer.threshold for layer in heaviest))
        changes = [change for layer in self.layers for _, change in layer.knots]
        change_bits = Signed.holding(min(changes), max(changes)).bits
        sum_bits = max(Signed.holding(-largest, largest).bits, profile.weight_bits + change_bits + 1)
        return {
            "weight_bits": profile.weight_bits,
            "change_bits": change_bits,
            "sum_bits": sum_bits,
            "state_bits": min(profile.state_bits, sum_bits),
            "since_bits": max(layer.oldest_since_steps for layer in self.layers).bit_length(),
            "cell_bits": self.rings[0].cell_bits,
            "input_bits": 16 if self.encoder else 64,
        }

    def _lay_out_network(self) -> list[dict[str, int]]:
        """Returns each layer's constants."""
        knots: list[tuple[int, int]] = []
        taps: list[tuple[int, int, int, int, int]] = []
        recovery, constants, source_ring, own_ring = [0], [], 0, 0
        for layer, sources, own in zip(self.layers, self.rings, self.rings[1:], strict=False):
            wiring = layer.wiring
            constants.append(
                {
                    "size": layer.fixed.size,
                    "rows": layer.fixed.rows,
                    "source_slots": sources.slots,
                    "own_slots": own.slots,
                    "own_ring": own_ring,
                    "first_knot": len(knots),
                    "first_own_knot": len(knots) + len(layer.knots),
                    "last_knot": len(knots) + len(layer.knots) + len(layer.own_knots) - 1,
                    "first_tap": len(taps),
                    "last_tap": len(taps) + layer.probes_per_knot - 1,
                    "waits": int(any(tap.lag_steps + layer.knots[0][0] == 0 for tap in wiring.taps)),
                    "spiking": int(layer.fixed.neuron.spiking),
                    "stops": int(layer.stops),
                    "blocked_steps": layer.blocked_steps,
                    "oldest_since": layer.oldest_since_steps,
                    "first_recovery": len(recovery) if layer.latest_recovery else 0,
                }
            )
            knots += layer.knots + layer.own_knots
            taps += [
                (0, tap.lag_steps, source_ring + tap.word * sources.slots, tap.first_row, tap.mask)
                for tap in wiring.taps
            ]
            taps += [(1, lag, 0, row, 1) for row, lag in enumerate(wiring.bias_lag_steps, wiring.first_bias_row)]
            if layer.latest_recovery:
                recovery += [0, *layer.latest_recovery] + [0] * (layer.oldest_since_steps - len(layer.latest_recovery))
            source_ring, own_ring = own_ring, own_ring + own.words * own.slots
        age = max(1, *(age for age, _ in knots), *(tap[1] for tap in taps)).bit_length()
        place = Signed.holding(-32, max(max(tap[2:4]) for tap in taps)).bits
        self._widths |= {"age_bits": age, "place_bits": place}
        sum_bits, tap_bits = self._widths["sum_bits"], (1, age, place, place, 32)
        weights = self._weight_words()
        self.memories |= {
            "weights": Memory(self.lanes * self._widths["weight_bits"], len(weights), weights),
            "knots": Memory.constant(age + sum_bits, [packed((at, age), (change, sum_bits)) for at, change in knots]),
            "taps": Memory.constant(sum(tap_bits), [packed(*zip(tap, tap_bits, strict=True)) for tap in taps]),
            "recovery": Memory.constant(sum_bits, recovery),
            "neuron": Memory(2 * sum_bits + self._widths["since_bits"], sum(self.fixed.sizes[1:])),
            "input_ring": Memory(32, self.rings[0].words * self.rings[0].slots),
            "layer_ring": Memory(32, own_ring),
        }
        return constants

    def _weight_words(self) -> list[int]:
        """By layer, group and row."""
        words = []
        for layer in self.layers:
            rows = layer.fixed.weights[layer.wiring.order]
            for block in np.hsplit(
                np.pad(rows, ((0, 0), (0, layer.groups * self.lanes - layer.fixed.size))), layer.groups
            ):
                words += [side_by_side(row, self._widths["weight_bits"]) for row in block.tolist()]
        return words

    def _sizes(self) -> Defines:
        steps, encoder = self.fixed.steps, self.encoder
        return {
            "is_endless": f"1'b{int(self.model.is_endless)}",
            "steps": steps,
            "longest_steps": self.longest_steps,
            "tail_steps": steps - encoder.frames * encoder.steps_per_frame if encoder else steps // 4,
            "coming_steps": self.coming_steps,
            "inputs": self.fixed.inputs,
            "input_words": self.rings[0].words,
            "input_slots": self.rings[0].slots,
            "layers": len(self.layers),
            "lanes": self.lanes,
            "wrap": int(self.engine.profile.overflow == "wrap"),
        }

    def _lay_out_encoder(self) -> Defines:
        if (encoder := self.encoder) is None:
            return {}
        lists, bins = SpikeLists.of(encoder), encoder.tables.shape[1]
        entry_bits = (int(lists.entries.max(initial=0)) + 1).bit_length()
        index_bits = max(encoder.features, encoder.channels).bit_length()
        tables = sorted({(run.first_entry, run.entries_per_bin) for run in lists.runs})
        words = [
            side_by_side(entries, entry_bits)
            for first, each in tables
            for entries in (lists.entries[first : first + bins * each] + 1).reshape(bins, each).tolist()
        ]
        runs = [
            (0, run.feature, run.first_channel, tables.index((run.first_entry, run.entries_per_bin)))
            for run in lists.runs
        ]
        for delta, (feature, size) in enumerate(zip(encoder.delta_feature, encoder.delta_size, strict=True)):
            runs.append((1, feature, len(encoder.feature) + 2 * delta, size))
        run_bits, most_entries = (1, index_bits, index_bits, 16), max((each for _, each in tables), default=1)
        self._widths |= {"entry_bits": entry_bits, "index_bits": index_bits}
        self.memories |= {
            "runs": Memory.constant(sum(run_bits), [packed(*zip(run, run_bits, strict=True)) for run in runs]),
            "bins": Memory.constant(most_entries * entry_bits, words),
            "feature": Memory(16, encoder.features),
            "reference": Memory(16, len(encoder.delta_feature)),
        }
        return {
            "encoder": "",
            "features": encoder.features,
            "steps_per_frame": encoder.steps_per_frame,
            "runs": len(runs),
            "first_delta": len(lists.runs),
            "entries_per_bin": most_entries,
            "channel_bits": lists.channel_bits,
            "bin_bits": 16 - encoder.bin_shift,
        }

    def _score_bits(self) -> int:
        """Even, for the square root. A correlation's sums are over pairs of spikes, and are shifted by up to 10."""
        readout, steps, largest = self.model.readout, self.longest_steps, 0
        if isinstance(readout, TrainReadout):
            largest = max(int(readout.match.sum(axis=1).max()), 2 * steps * int(readout.overlap.sum())) << 10
            largest = max(largest, 1 << _MATCH_BITS)
        elif readout and not readout.needs_peaks:
            largest = steps * (steps + 2)
        return 2 * ((max(largest.bit_length(), steps.bit_length(), self._widths["sum_bits"]) + 2) // 2)

    def _lay_out_window(self, readout: EndlessReadout) -> Defines:
        limits = readout.limits if isinstance(readout, WindowReadout) else None
        shift, sum_bits = limits.shift if limits else 1, self._widths["sum_bits"]
        features = limits.features if limits else 1
        if limits:
            pairs = zip(limits.highest.ravel().tolist(), limits.lowest.ravel().tolist(), strict=True)
            self.memories |= {
                "movement": Memory(48 + shift, features),
                "limits": Memory.constant(2 * (16 + shift), [side_by_side(pair, 16 + shift) for pair in pairs]),
                "roughest": Memory.constant(ROUGHEST.bit_length(), limits.roughest.tolist()),
            }
        else:
            self.memories |= dict.fromkeys(("movement", "limits", "roughest"), Memory(1, 0))
        # No potential reaches the highest sum, so a score that is out of reach stays so.
        least = min(math.ceil(readout.least_score(self.fixed.layers[-1].potential_unit)), Signed(sum_bits).highest)
        return {
            "window": "",
            "classes": len(readout.classes),
            "first_answer_frames": readout.first_answer_frames,
            "least_score": f"{sum_bits}'d{least}",
            "has_limits": f"1'b{int(limits is not None)}",
            "movement_shift": shift,
            "roughness_shift": ROUGHNESS_UNIT.bit_length() - 1,
            "roughness_bits": (ROUGHEST * features * most_movement(shift)).bit_length() + 1,
        }

    def _lay_out_readout(self) -> Defines:
        if isinstance(self.model.readout, EndlessReadout):
            return self._lay_out_window(self.model.readout)
        readout, score_bits = self.model.readout, self._score_bits()
        classes = len(readout.classes) if readout else 1
        self._widths["score_bits"] = score_bits
        self.memories["class"] = Memory(score_bits, classes)
        defines: Defines = {
            "readout": get_args(ReadoutKind).index(readout.kind) + 1 if readout else 0,
            "classes": classes,
            "floor": readout.exported()["floor"] if readout else 0,
            "margin": readout.exported()["margin"] if readout else 0,
        }
        match = readout.match.T.ravel().tolist() if isinstance(readout, TrainReadout) else []
        self.memories["match"] = Memory.constant(_MATCH_BITS, match)
        if isinstance(readout, CorrelationReadout):
            self.memories |= {
                "overlap": Memory.constant(_MATCH_BITS, readout.overlap.tolist()),
                "total": Memory(score_bits, classes),
                "train": Memory(1, readout.match.size),
            }
            defines["reach"] = len(readout.overlap)
        return defines

    def _with_count_bits(self, by_layer: list[dict[str, int]]) -> dict[str, Defines]:
        depths: Defines = {f"{name}_words": memory.depth for name, memory in self.memories.items()}
        largest = max(
            2 * self.longest_steps,
            max(self.fixed.sizes) + self.lanes + 32,
            *(memory.depth for memory in self.memories.values()),
        )
        fields = [
            self._widths.get(name, 0) for name in ("age_bits", "place_bits", "since_bits", "entry_bits", "index_bits")
        ]
        # One spare bit, so that every narrower field can be widened with zeros, and two fields can be added.
        count_bits = self.count_bits = max(largest.bit_length(), *fields) + 1

        def listed(values: Sequence[int], bits: int) -> str:
            return "{" + ", ".join(f"{bits}'d{value}" for value in reversed(values)) + "}"

        lists: Defines = {name: listed([layer[name] for layer in by_layer], count_bits) for name in by_layer[0]}
        lists["threshold"] = listed([layer.threshold for layer in self.fixed.layers], self._widths["sum_bits"])
        return {"Widths": {"count_bits": count_bits, **self._widths}, "Depths of memories": depths, "By layer": lists}
