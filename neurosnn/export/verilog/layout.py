"""Laying a model out in the Verilog core: its constants, and the contents and shapes of its memories."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from neurosnn.core.fixed import FixedLayer
from neurosnn.core.spec import ReadoutKind
from neurosnn.encoding.encoders import TableEncoder
from neurosnn.encoding.movement import ROUGHEST, ROUGHNESS_UNIT, most_movement
from neurosnn.encoding.readouts import CorrelationReadout, EndlessReadout, TrainReadout, WindowReadout
from neurosnn.errors import NeurosnnError
from neurosnn.export.channels import SpikeLists
from neurosnn.export.rings import Ring, Wiring, cell_bits_for
from neurosnn.export.verilog.leaky import LeakyNeurons
from neurosnn.export.verilog.memory import Defines, Memory, packed, side_by_side
from neurosnn.export.verilog.neurons import CoreNeurons, Knot
from neurosnn.export.verilog.table import TableNeurons
from neurosnn.hw_models.formats import Signed
from neurosnn.hw_models.profile import LeakyProfile, Profile, TableProfile
from neurosnn.model.batches import longest_run_steps
from neurosnn.model.model import Model
from neurosnn.quantization import ranges

_MATCH_BITS = 20


_NEURONS: dict[type[Profile], type[CoreNeurons]] = {TableProfile: TableNeurons, LeakyProfile: LeakyNeurons}


def refusal(model: Model) -> str | None:
    """Why the core cannot run this model, if it cannot."""
    fixed = model.require_fixed()
    one_by_one = _NEURONS[type(fixed.profile)](fixed, fixed.steps).adds_one_by_one
    for number, layer in enumerate(fixed.layers, 1):
        if layer.convolution or layer.pooling:
            return f"layer {number}: the Verilog core has no convolution or pooling; the C has"
        rows = np.stack([layer.sources, layer.delay_steps])[:, layer.is_input]
        if one_by_one and np.unique(rows, axis=1).size < rows.size:
            return f"layer {number}: a core that adds weights one by one takes one row for each source and delay"
    if isinstance(model.readout, CorrelationReadout) and ranges.spikes_per_step(model, 1)[-1] > 1:
        return "readout: the core's correlation takes at most one spike of an output in a step"
    return None


@dataclass(frozen=True, eq=False)
class CoreLayer:
    fixed: FixedLayer
    wiring: Wiring
    groups: int
    knots: list[Knot]
    own_knots: list[Knot]

    @property
    def probes_per_knot(self) -> int:
        return len(self.wiring.taps) + len(self.wiring.bias_lag_steps) + len(self.wiring.own_taps)


class CoreLayout:
    """`defines` are by section of snn_config.vh. A memory called x has the depth SNN_X_WORDS and the file x.mem."""

    def __init__(self, model: Model, lanes: int, input_spikes_per_step: int = 1) -> None:
        if reason := refusal(model):
            raise NeurosnnError(reason)
        self.model, self.fixed = model, model.require_fixed()
        self.neurons = _NEURONS[type(self.fixed.profile)](self.fixed, ranges.steps_to_prove(model))
        self.lanes = 1 if self.neurons.adds_one_by_one else lanes
        self.encoder = model.encoder if isinstance(model.encoder, TableEncoder) else None
        self.longest_steps = (
            longest_run_steps(model.network) if model.runs_longer and not model.is_endless else self.fixed.steps
        )
        self.coming_steps = self.encoder.steps_per_frame if self.encoder else 1
        self.most_spikes = ranges.spikes_per_step(model, input_spikes_per_step)
        """By level: the inputs, and then each layer."""
        self.layers = [self._layer(index) for index in range(len(self.fixed.layers))]
        self.rings = [self._ring(level) for level in range(len(self.fixed.sizes))]
        parts = self.neurons.parts([self.rings[0].most_spikes, *self.most_spikes[1:-1]])
        self.memories = dict(parts.memories)
        self._widths = parts.widths | {
            "weight_bits": self.fixed.profile.weight_bits,
            "cell_bits": self.rings[0].cell_bits,
            "spike_bits": self.rings[1].cell_bits,
            "output_spike_bits": self.most_spikes[-1].bit_length(),
            "input_bits": 16 if self.encoder else 64,
        }
        by_layer = [ours | theirs for ours, theirs in zip(self._lay_out_network(), parts.by_layer, strict=True)]
        sections = {"Sizes": self._sizes(), "Neurons": parts.defines, "Readout": self._lay_out_readout()}
        sections["Encoder"] = self._lay_out_encoder()
        self.defines = sections | self._with_count_bits(by_layer, parts.sums_by_layer)

    def _most_in_a_cell(self, level: int) -> int:
        """All layers' rings have cells of one width."""
        return max(self.most_spikes[1:]) if level else self.most_spikes[0]

    def _layer(self, index: int) -> CoreLayer:
        fixed = self.fixed.layers[index]
        cell_bits, own_cell_bits = (cell_bits_for(self._most_in_a_cell(level)) for level in (index, index + 1))
        wiring = Wiring.of(fixed, cell_bits, own_cell_bits, self.neurons.steps, in_order_of_arrival=False)
        return CoreLayer(fixed, wiring, -(-fixed.size // self.lanes), *self.neurons.knots(index))

    def _ring(self, level: int) -> Ring:
        oldest_steps = 0
        if level < len(self.layers):
            oldest_steps = self.layers[level].knots[-1][0] + self.layers[level].wiring.longest_lag_steps
        if level:
            own = self.layers[level - 1]
            oldest_steps = max([oldest_steps, own.wiring.longest_own_lag_steps, *(age for age, _ in own.own_knots)])
        slots = oldest_steps + (1 if level else self.coming_steps)
        return Ring.holding(f"ring{level}", self.fixed.sizes[level], self._most_in_a_cell(level), slots)

    def _lay_out_network(self) -> list[dict[str, int]]:
        """Returns each layer's constants. A tap is (is a bias, is on the own ring, lag, address, first row, mask)."""
        knots: list[Knot] = []
        taps: list[tuple[int, ...]] = []
        constants, source_ring, own_ring = [], 0, 0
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
                }
            )
            knots += layer.knots + layer.own_knots
            for tap in wiring.taps:
                taps.append((0, 0, tap.lag_steps, source_ring + tap.word * sources.slots, tap.first_row, tap.mask))
            taps += [(1, 0, lag, 0, row, 1) for row, lag in enumerate(wiring.bias_lag_steps, wiring.first_bias_row)]
            for tap in wiring.own_taps:
                taps.append((0, 1, tap.lag_steps, own_ring + tap.word * own.slots, tap.first_row, tap.mask))
            source_ring, own_ring = own_ring, own_ring + own.words * own.slots
        age = max(1, *(age for age, _ in knots), *(tap[2] for tap in taps)).bit_length()
        place = Signed.holding(-32, max(max(tap[3:5]) for tap in taps)).bits
        self._widths |= {"age_bits": age, "place_bits": place}
        lane_bits, tap_bits = self._widths["lane_bits"], (1, 1, age, place, place, 32)
        weights = self._weight_words()
        self.memories |= {
            "weights": Memory(self.lanes * self._widths["weight_bits"], len(weights), weights),
            "knots": Memory.constant(age + lane_bits, [packed((at, age), (change, lane_bits)) for at, change in knots]),
            "taps": Memory.constant(sum(tap_bits), [packed(*zip(tap, tap_bits, strict=True)) for tap in taps]),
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
            "one_by_one": f"1'b{int(self.neurons.adds_one_by_one)}",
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
        largest *= self.most_spikes[-1]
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

    def _with_count_bits(self, by_layer: list[dict[str, int]], sums: dict[str, list[int]]) -> dict[str, Defines]:
        depths: Defines = {f"{name}_words": memory.depth for name, memory in self.memories.items()}
        largest = max(
            2 * self.longest_steps,
            self.rings[1].most_spikes,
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
        lists |= {name: listed(values, self._widths["sum_bits"]) for name, values in sums.items()}
        masks = {
            f"{name}_mask": f"{count_bits}'d{(1 << count.bit_length()) - 1}"
            for name, count in (("layer", len(self.layers)), ("neuron", max(self.fixed.sizes[1:])))
        }
        return {
            "Widths": {"count_bits": count_bits, **self._widths, **masks},
            "Depths of memories": depths,
            "By layer": lists,
        }
