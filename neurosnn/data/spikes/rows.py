"""Tables with a row for each spike: which columns they have, and their rows as checked numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.roles import names as column_names
from neurosnn.data.roles.likeness import codes_of
from neurosnn.data.schema import Column, Hints, Role, Schema
from neurosnn.data.tables.cells import Cells
from neurosnn.data.text import listed, name_key, name_position, words_of
from neurosnn.errors import NeurosnnError, notices
from neurosnn.support import limits

USUAL_NAMES = ("sample", "neuron", "time_ms")
_NEURON = re.compile(r"(neurons?|senders?|gid|i|cell|unit)( (id|index|idx))?")
_TIME = re.compile(r"(spike )?(time|times|t|timestamp)( ?(s|sec|seconds|ms|us|µs))?")


@dataclass(frozen=True)
class SpikeColumns:
    """Places among a table's columns."""

    names: Sequence[str]
    neuron: int
    time: int
    ms_per_unit: float
    sample: int | None = None
    """Numbers the samples from 0."""
    keys: tuple[int, ...] = ()
    """Without `sample`: the columns, such as a subject and a trial, whose values together name a sample."""
    layer: int | None = None
    label: int | None = None
    group: int | None = None

    def schema(self) -> Schema:
        roles: dict[int | None, tuple[Role, str]] = dict.fromkeys((self.sample, *self.keys), ("case", "the sample"))
        roles |= {
            self.neuron: ("feature", "the neuron that fired"),
            self.time: ("time", "when it fired"),
            self.group: ("group", "it has several samples"),
            self.label: ("label", ""),
        }
        columns = []
        for place, name in enumerate(self.names):
            role, reason = roles.get(place, ("unused", "not part of a spike"))
            columns.append(Column(name=name, role=role, reason=reason))
        return Schema(kind="spikes", columns=columns)


def _first(names: Sequence[str], pattern: re.Pattern[str] | str) -> int | None:
    places = [at for at, name in enumerate(names) if re.fullmatch(pattern, words_of(name).lstrip("# "))]
    if twice := [name for name in names if places and name_key(name).startswith(f"{name_key(names[places[0]])} (col")]:
        raise NeurosnnError(f"two columns are named {twice[0].partition(' (')[0]!r}")
    return places[0] if places else None


def _ms_per_unit(time_name: str, neuron_name: str) -> float:
    if per_second := column_names.units_per_second(re.sub("(?i)(?<=time)ms$", " ms", time_name)):
        return 1000 / per_second
    if (neuron_name.lower(), time_name.lower()) == ("i", "t"):
        notices.info("the columns i and t are taken to be a Brian2 monitor's, with times in seconds")
        return 1000.0
    if neuron_name.lower().startswith("sender"):
        return 1.0
    raise NeurosnnError(f"the spike times in {time_name!r} have no unit; name the column time_ms, time_s or time_us")


def _without_names(head: Cells, suffix: str, is_wanted: bool) -> SpikeColumns | None:
    """NEST's two columns: the neuron, and its time in ms. Only their being in order tells them from a table."""
    filled = [at for at in range(len(head.names)) if head.filled(at).any()]
    if len(filled) != 2 or not all(map(head.is_numeric, filled)):
        return None
    for neuron, time in (filled, filled[::-1]):
        neurons, times = head.numbers(neuron), head.numbers(time)
        if (neurons % 1 == 0).all() and min(neurons.min(), times.min()) >= 0:
            # With the neuron last, a sorted measurement and its class would look the same.
            in_order = neuron < time and (times % 1 != 0).any() and (np.diff(times) >= 0).mean() > 0.9
            if is_wanted or in_order or suffix == ".gdf":
                return SpikeColumns(head.names, neuron, time, ms_per_unit=1.0)
    return None


def find_spike_columns(head: Cells, hints: Hints, suffix: str = "") -> SpikeColumns | None:
    """None unless these, the first rows of a table, are spikes."""
    names, is_wanted = head.names, hints.kind == "spikes"
    if hints.kind is not None and not is_wanted:
        return None
    if all(name_position(name) is not None for name in names):
        found = _without_names(head, suffix, is_wanted)
    else:
        found = _with_names(head, hints)
    if found is None and is_wanted:
        raise NeurosnnError(f"a spike file needs the columns {','.join(USUAL_NAMES)}, but this one has {listed(names)}")
    return found


def _with_names(head: Cells, hints: Hints) -> SpikeColumns | None:
    names = head.names
    neuron = _first(names, _NEURON)
    time = _first(names, _TIME) if hints.time is None else head.place(hints.time, "time")
    if neuron is None or time is None:
        return None
    sample, layer = _first(names, "sample"), _first(names, "layer")
    label = next((at for at, name in enumerate(names) if column_names.is_label_name(name)), None)
    if hints.label is not None:
        label = head.place(hints.label, "label")
    group = next((at for at, name in enumerate(names) if column_names.is_person_name(name)), None)
    if hints.group is not None:
        group = head.place(hints.group, "group")
    keys = [
        at for at, name in enumerate(names) if column_names.is_case_name(name) or column_names.is_recording_name(name)
    ]
    keys = [at for at in (group, *keys) if at not in (None, neuron, time, label)]
    rest = [at for at in range(len(names)) if at not in (neuron, time, sample, layer, label, group, *keys)]
    rest = [at for at in rest if head.filled(at).any()]
    if hints.kind is None and not words_of(names[neuron]).startswith(("neuron", "sender")):
        # A current i, or an engine's unit number, is one channel among others.
        is_number = head.is_numeric(neuron) and (np.nan_to_num(head.numbers(neuron)) % 1 == 0).all()
        if not is_number or any(map(head.is_numeric, rest)):
            return None
    if label is None and rest and rest[-1] == len(names) - 1 and not head.is_numeric(rest[-1]):
        label = rest[-1]
    numbers_samples = sample is not None and head.is_numeric(sample) and group is None
    return SpikeColumns(
        names,
        neuron,
        time,
        _ms_per_unit(names[time], names[neuron]),
        sample=sample if numbers_samples else None,
        keys=() if numbers_samples else tuple(at for at in keys if at is not None),
        layer=layer,
        label=label,
        group=group,
    )


@dataclass(frozen=True)
class Block:
    """Consecutive rows. The neuron is -1 in a row that holds no spike."""

    sample: NDArray[np.int32]
    neuron: NDArray[np.int32]
    time_ms: NDArray[np.float64]
    layer: NDArray[np.int8]


def _checked(cells: Cells, place: int, bound: float, may_be_empty: NDArray[np.bool_] | bool) -> NDArray[np.float64]:
    """Numbers from 0 up to `bound`, which are whole unless they are times."""
    values, is_time = cells.numbers(place), bound == np.inf
    if (marked := np.isnan(values) & cells.filled(place)).any():
        raise cells.error(place, marked.argmax(), "is not a number")
    good = (values >= 0) & (values < bound) & (is_time or values == np.floor(values))
    if not (good := good | (may_be_empty & np.isnan(values))).all():
        needed = "a time of 0 or more" if is_time else f"a whole number from 0 to {bound - 1:,}"
        raise cells.error(place, good.argmin(), f"is not {needed}")
    return values


def to_block(cells: Cells, columns: SpikeColumns, numbers_by_key: dict[tuple[str, ...], int]) -> Block:
    """Samples that are named by `keys` get their numbers in order of first appearance, kept in `numbers_by_key`."""
    silent = ~cells.filled(columns.neuron) & ~cells.filled(columns.time)
    sample = np.zeros(len(cells))
    if columns.sample is not None:
        sample = _checked(cells, columns.sample, limits.SAMPLES, False)
    elif columns.keys:
        spellings = [cells.categories(place) for place in columns.keys]
        codes = codes_of(*spellings)
        keys = [tuple(str(column[row]) for column in spellings) for row in np.unique(codes, return_index=True)[1]]
        sample = np.array([numbers_by_key.setdefault(key, len(numbers_by_key)) for key in keys])[codes]
    neuron = _checked(cells, columns.neuron, limits.NEURONS, silent)
    time_ms = _checked(cells, columns.time, np.inf, silent) * columns.ms_per_unit
    layer = np.zeros(len(cells)) if columns.layer is None else _checked(cells, columns.layer, limits.LAYERS + 1, silent)
    return Block(
        sample.astype(np.int32), np.fmax(neuron, -1).astype(np.int32), time_ms, np.fmax(layer, 0).astype(np.int8)
    )
