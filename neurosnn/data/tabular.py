"""From a table's cells to a data set, by the roles of its columns."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.data import labels as class_labels
from neurosnn.data.dataset import Dataset
from neurosnn.data.roles.clocks import Rhythm, holds_dates
from neurosnn.data.roles.likeness import Codes
from neurosnn.data.roles.names import is_case_name, is_id_name, is_label_name, is_time_name, units_per_second
from neurosnn.data.roles.proposal import Proposal
from neurosnn.data.schema import Column, Hints, Role, Schema
from neurosnn.data.series import long_form
from neurosnn.data.series.layout import numbered_channels
from neurosnn.data.streams.logs import looks_like_a_stream, training_stream
from neurosnn.data.tables import matching
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.frames import find_columns, wanted_columns
from neurosnn.data.tables.margins import refuse_second_header, without_padding, without_units_and_totals
from neurosnn.data.text import listed
from neurosnn.errors import NeurosnnError, notices


def label_place(cells: Cells, hints: Hints) -> tuple[int, str]:
    """(its column, why)."""
    if hints.label is not None:
        return cells.place(hints.label, "label"), "given"
    if cells.label is not None:
        return cells.label, "the file says so"
    last = len(cells.names) - 1
    named = [at for name in ("class", "label") if (at := cells.find(name)) is not None]
    if named and not is_label_name(cells.names[last]) and _is_no_label(cells, last):
        return named[0], "its name says so"
    return last, "the last column"


def _is_no_label(cells: Cells, column: int) -> bool:
    """A log's label often stands before its channels, its clock or a remark."""
    is_long_form = any(map(is_case_name, cells.names)) and any(map(is_time_name, cells.names))
    values = cells.values(column)
    if is_long_form or values.nunique() < 2 or holds_dates(values) or is_id_name(cells.names[column]):
        return True
    if not cells.is_numeric(column):
        return False
    numbers = values.dropna()
    return bool((numbers % 1 != 0).any() or numbers.min() < -1 or numbers.nunique() > 20)


def _hinted_roles(cells: Cells, hints: Hints) -> dict[str, Column]:
    wanted: list[tuple[str, Role, Collection[str | int | None]]] = [
        ("use", "feature", hints.use),
        ("ignore", "unused", hints.ignore),
        ("time", "time", [hints.time]),
        ("group", "group", [hints.group]),
    ]
    roles: dict[str, Column] = {}
    for option, role, keys in wanted:
        for name in (cells.names[cells.place(key, option)] for key in keys if key is not None):
            if name in roles and roles[name].role != role:
                raise NeurosnnError(f"{option}: the column {name!r} is also given as {roles[name].role}")
            roles[name] = Column(name=name, role=role, reason="given")
    return roles


def _moments(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rows of a clock that mostly rises are in order as they stand, even where it starts again."""
    if Rhythm.of(times).rises:
        goes_back = np.nansum(np.sign(np.diff(times))) < 0
        return np.arange(len(times), dtype=np.float64) * (-1 if goes_back else 1)
    return np.asarray(pd.Series(times).ffill().bfill(), np.float64)


def _propose(cells: Cells, labels: NDArray[np.str_] | None, given: Mapping[str, Column], hints: Hints) -> Proposal:
    skipped = {name for name, column in given.items() if column.role in ("label", "unused")}
    values = {name: cells.values(place) for place, name in enumerate(cells.names) if name not in skipped}
    codes = np.full(len(cells), -1) if labels is None else np.where(labels == "", -1, pd.factorize(labels)[0])
    proposal = Proposal(pd.DataFrame(values, index=pd.RangeIndex(len(cells))), codes, given, hints.kind)
    if proposal.times is not None and np.isnan(proposal.times).all():
        raise NeurosnnError(f"time: the column {hints.time!r} holds neither numbers nor dates")
    return proposal


def _as_series(cells: Cells, proposal: Proposal, cases: Codes, schema: Schema, by_row: Dataset) -> Dataset:
    channels, times = proposal.frame[schema.named("feature")], proposal.times
    if text := [name for name in channels if not pd.api.types.is_numeric_dtype(channels[name])]:
        raise NeurosnnError(f"a series' channels hold numbers, and {listed(map(str, text))} does not")
    for name in schema.named("case"):
        if not (filled := cells.filled(place := cells.place(name, "case"))).all():
            raise cells.error(place, filled.argmin(), "is empty; every row needs its case")
    if times is not None:
        time = schema.named("time")[0]
        long_form.require_ordered(cells, cells.place(time, "time"), times, cases)
        times = times / (units_per_second(time) or 1)
    samples = long_form.to_sequences(channels, cases, times)
    first_rows, labels, moments = np.unique(cases, return_index=True)[1], None, None
    if by_row.labels is not None:
        labels = long_form.case_labels(cells, cells.place(schema.named("label")[0], "label"), by_row.labels, cases)
    if samples.times is not None and len(np.unique(samples.times[:, 0])) == len(samples) > 1:
        # Cases that start at different times lie on one clock, if that spans far more than one of them.
        spans = np.nanmax(samples.times, axis=1) - samples.times[:, 0]
        moments = samples.times[:, 0] if np.ptp(samples.times[:, 0]) > 2 * np.median(spans) else None
    groups = None if by_row.groups is None else by_row.groups[first_rows]
    return Dataset(samples, labels, schema, groups=groups, moments=moments, sample_of_row=cases)


def assemble(cells: Cells, labels: NDArray[np.str_] | None, given: Mapping[str, Column], hints: Hints) -> Dataset:
    """`given` are the roles that are settled before the hints and the proposal have their say."""
    roles = _hinted_roles(cells, hints)
    if clashes := [name for name in roles if name in given and given[name].role == "label"]:
        raise NeurosnnError(f"the column {clashes[0]!r} is the label; name another with --label")
    if hints.window is not None and hints.kind is None:
        hints = hints.replace(kind="stream")
    proposal = _propose(cells, labels, {**given, **roles}, hints)
    kind = "table" if proposal.cases is None else "series"
    schema = Schema(kind=kind, columns=[proposal.columns[name] for name in cells.names])
    if not schema.named("feature"):
        reasons = listed(f"{name}: {reason}" for name, reason in schema.left_out.items())
        raise NeurosnnError(f"has no column to learn from besides the label ({reasons}); --use makes one a feature")
    groups = next((proposal.frame[name].astype(object).to_numpy() for name in schema.named("group")), None)
    by_row = Dataset(proposal.frame[schema.named("feature")], labels, schema, groups=groups)
    if proposal.cases is not None:
        return _as_series(cells, proposal, proposal.cases, schema, by_row)
    if hints.kind == "stream" or (hints.kind is None and looks_like_a_stream(cells, by_row)):
        return training_stream(cells, by_row)
    return replace(by_row, moments=None if proposal.times is None else _moments(proposal.times))


def training_data(cells: Cells, hints: Hints, given: Mapping[str, Column] | None = None) -> Dataset:
    """With every row that has no label still in it."""
    cells = without_padding(cells)
    if len(cells.names) < 2:
        raise NeurosnnError("has only one column; separate cells by commas, semicolons, tabs or spaces")
    refuse_second_header(cells)
    cells = without_units_and_totals(cells)
    place, reason = label_place(cells, hints)
    labels = class_labels.column_labels(cells, place)
    if not (labels != "").any():
        raise NeurosnnError("no row has a label; name the column of classes with --label")
    # The label comes first: when it is the wrong column, faults in the others are beside the point.
    class_labels.require_classes(labels[labels != ""], cells.names[place])
    # A line of text under the table, such as its source, is no row.
    filled_cells = sum(cells.filled(column).astype(int) for column in range(len(cells.names)))
    is_remark = (labels == "") & (filled_cells == 1) & (len(cells.names) > 2)
    label = Column(name=cells.names[place], role="label", reason=reason)
    data = assemble(cells.where(~is_remark), labels[~is_remark], {**(given or {}), label.name: label}, hints)
    if hints.kind == "series" and len(data) == 1:
        raise NeurosnnError("kind: series need a column that names each row's case, or a time that starts again")
    if isinstance(data.samples, pd.DataFrame):
        for name, column in data.samples.items():
            if column.dtype == object:
                class_labels.note_lookalikes(f"column {name!r}", column.dropna().unique())
    return data


def model_table(cells: Cells, schema: Schema, text_columns: Collection[str]) -> Dataset:
    """For a trained model: a sample for each row, in order."""
    cells = without_units_and_totals(cells)
    places, label = find_columns(cells, schema)
    if empty := len(cells) - cells.filled_rows().sum():
        notices.warning("%d row(s) hold only separators and count as samples with every value missing", empty)
    samples = wanted_columns(cells, places, schema.named("feature"), text_columns)
    data = Dataset(samples, None if label is None else class_labels.column_labels(cells, label), schema)
    for place in (found for name in schema.named("group") if (found := cells.find(name)) is not None):
        data = replace(data, groups=cells.categories(place))
    if any(cells.find(name) is not None for name in schema.named("time")):
        data = replace(data, moments=np.arange(len(cells), dtype=np.float64))
    return data


def model_series(cells: Cells, schema: Schema, given: Mapping[str, Column] | None = None) -> Dataset:
    """For a trained model: the columns keep the roles that they had in training. A file without cases is one case."""
    cells, channels = without_units_and_totals(without_padding(cells)), schema.named("feature")
    roles = dict(given or {})
    for column in schema.columns:
        if (place := cells.find(column.name)) is not None and column.role != "unused":
            roles.setdefault(cells.names[place], column.replace(name=cells.names[place]))
    if channels != list(numbered_channels(len(channels))):
        matching.by_name(cells.names, channels, "channel")
    label = next((cells.place(name, "label") for name, column in roles.items() if column.role == "label"), None)
    if label is None and (label := cells.find("class")) is not None:
        roles[cells.names[label]] = Column(name=cells.names[label], role="label")
    labels = None if label is None else class_labels.column_labels(cells, label)
    return assemble(cells, labels, roles, Hints(kind="series"))
