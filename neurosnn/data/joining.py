"""Joining what several files hold into one table or one data set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neurosnn.core.spikes import SpikeTimes
from neurosnn.data.dataset import Dataset, Images, Samples, Sequences, Sounds, kind_of
from neurosnn.data.files import guards
from neurosnn.data.files.folders import Member
from neurosnn.data.labels import array_labels
from neurosnn.data.roles.names import is_label_name, is_person_name
from neurosnn.data.schema import Column, Hints, only_a_label
from neurosnn.data.series.layout import padded_series
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.margins import without_padding, without_units_and_totals
from neurosnn.data.tabular import label_place
from neurosnn.data.text import listed, name_key
from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most

# The columns that a file's name adds to its table.
FILE, RECORDING, LABEL, GROUP = "(file)", "(recording)", "(class)", "(group)"
_FEWEST_FRAMES = 4


def _joined_samples(parts: Sequence[Samples]) -> Samples:
    spikes = [part for part in parts if isinstance(part, SpikeTimes)]
    if spikes:
        starts = np.cumsum([0, *map(len, spikes)])
        sample = np.concatenate([part.sample + start for part, start in zip(spikes, starts, strict=False)])
        neuron, time_ms = (np.concatenate([getattr(part, name) for part in spikes]) for name in ("neuron", "time_ms"))
        return SpikeTimes(sample, neuron, time_ms, int(starts[-1]))
    if sounds := [part for part in parts if isinstance(part, Sounds)]:
        return Sounds(
            tuple(clip for part in sounds for clip in part.clips),
            tuple(rate for part in sounds for rate in part.rates_hz),
        )
    arrays = [part.values for part in parts if isinstance(part, Sequences | Images)]
    is_series = isinstance(parts[0], Sequences)
    if len({array.shape[2 if is_series else 1 :] for array in arrays}) > 1:
        raise NeurosnnError("the files differ in their number of channels, or in the shape of their images")
    return (
        padded_series([list(case.T) for array in arrays for case in array])
        if is_series
        else Images(np.concatenate(arrays))
    )


def joined_data(parts: Sequence[Dataset], members: Sequence[Member]) -> Dataset:
    """A file without labels of its own has the class that its name gives."""
    labels: list[str] = []
    groups: list[str | None] = []
    for part, member in zip(parts, members, strict=True):
        if kind_of(part.samples) != kind_of(parts[0].samples):
            raise NeurosnnError(f"{member.path}: holds {kind_of(part.samples)}, unlike {members[0].path}")
        labels += [member.label] * len(part) if part.labels is None else part.labels.tolist()
        groups += [member.group] * len(part) if part.groups is None or member.group else part.groups.tolist()
    samples = _joined_samples([part.samples for part in parts])
    return Dataset(
        samples,
        array_labels(np.array(labels)),
        only_a_label(kind_of(samples), parts[0].label_name or LABEL),
        groups=None if None in groups else np.array(groups, np.object_),
        sensor_size=parts[0].sensor_size,
    )


def recordings_of(cells: Cells) -> NDArray[np.intp]:
    """By row: which of the file's blocks between blank lines it is in. A blank after every row makes no blocks."""
    blocks = np.concatenate([[0], np.cumsum(np.diff(cells.lines) > 1)]).astype(np.intp)
    return blocks if np.median(np.bincount(blocks)) >= _FEWEST_FRAMES else np.zeros_like(blocks)


def _has_label_column(cells: Cells, hints: Hints, member: Member) -> bool:
    if hints.label is not None or cells.label is not None or any(map(is_label_name, cells.names)):
        return True
    last = len(cells.names) - 1
    if member.label_is_stated:
        return False
    if not cells.is_numeric(last):
        return True
    # Numbers are classes if they are few and whole, where a channel before them is not.
    values = np.nan_to_num(cells.numbers(last))
    return bool((values % 1 == 0).all() and values.min() >= -1 and len(np.unique(values)) <= min(20, len(values) / 4))


def _stacked(parts: Sequence[Cells], members: Sequence[Member]) -> Cells:
    first = parts[0]
    for part, member in zip(parts, members, strict=True):
        if differing := set(map(name_key, part.names)) ^ set(map(name_key, first.names)):
            raise NeurosnnError(
                f"{member.path}: its columns differ from {members[0].path}'s in {listed(sorted(differing))}"
            )
    require_at_most("cells", sum(map(len, parts)) * len(first.names), guards.TABLE_CELLS)
    columns = []
    for name in first.names:
        places = [(part, part.place(name, "column")) for part in parts]
        if all(part.is_numeric(place) for part, place in places):
            numbers = []
            for (part, place), member in zip(places, members, strict=True):
                # Each file may have its own decimal mark, and an error must name the file.
                with guards.reading(member.path):
                    numbers.append(part.numbers(place))
            columns.append(pa.array(np.concatenate(numbers), from_pandas=True))
        else:
            columns.append(pa.concat_arrays([part.text(place) for part, place in places]))
    return replace(first, columns=columns, lines=np.concatenate([part.lines for part in parts]), levels={})


def joined_table(parts: Sequence[Cells], members: Sequence[Member], hints: Hints) -> tuple[Cells, dict[str, Column]]:
    """(one table with columns for what the files' names say, the roles of those columns)."""
    parts = [without_units_and_totals(without_padding(part)) for part in parts]
    cells, rows = _stacked(parts, members), [len(part) for part in parts]
    blocks = [recordings_of(part) for part in parts]

    def by_row(texts: Sequence[str]) -> pa.Array:
        return pa.array(texts, pa.string()).take(np.repeat(np.arange(len(parts)), rows))

    roles, recordings = {}, sum(int(block[-1]) + 1 for block in blocks)
    if _has_label_column(cells, hints, members[0]):
        label = label_place(cells, hints)[0]
        cells, name = replace(cells, label=label), cells.names[label]
        one_class_each = all(len(part.text(part.place(name, "label")).unique()) == 1 for part in parts)
        classes = len(cells.text(label).unique()) if one_class_each else recordings
    else:
        cells = replace(cells.with_column(LABEL, by_row([member.label for member in members])), label=len(cells.names))
        classes = len({member.label for member in members})
    if members[0].group is not None:
        cells = cells.with_column(GROUP, by_row([member.group or "" for member in members]))
        roles[GROUP] = Column(name=GROUP, role="group", reason="from the files' names")
    is_open = hints.kind is None and hints.window is None
    if hints.kind == "series" or (is_open and recordings >= 2 * classes and _is_recorded(parts[0])):
        starts = np.cumsum([0, *(block[-1] + 1 for block in blocks)])
        numbers = np.concatenate([block + start for block, start in zip(blocks, starts, strict=False)])
        cells = cells.with_column(RECORDING, pa.array(numbers).cast(pa.string()))
        roles[RECORDING] = Column(name=RECORDING, role="case", reason="a file, or a block between blank lines")
    else:
        cells = cells.with_column(FILE, by_row([str(member.path) for member in members]))
        if roles or hints.group is not None or any(is_person_name(name) for name in cells.names):
            roles[FILE] = Column(name=FILE, role="unused", reason="the group says more")
        else:
            roles[FILE] = Column(name=FILE, role="group", reason="each file was recorded on its own")
    return cells, roles


def _is_recorded(cells: Cells) -> bool:
    return len(cells) >= _FEWEST_FRAMES and any(map(cells.is_numeric, range(len(cells.names))))
