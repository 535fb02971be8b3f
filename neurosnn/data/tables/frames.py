"""From cells to a table for training or for prediction."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.data.dataset import Dataset
from neurosnn.data.labels import note_lookalikes, to_labels
from neurosnn.data.numerals import matching as cells_matching
from neurosnn.data.tables import matching
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.columns import unusable_columns
from neurosnn.data.text import listed, name_key, name_position
from neurosnn.errors import NeurosnnError, nearest, notices


def to_frame(columns: Mapping[str, NDArray[Any]], rows: int) -> pd.DataFrame:
    # Stated dtypes keep text as objects on every version of pandas.
    series = {name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()}
    return pd.DataFrame(series, index=pd.RangeIndex(rows))


def label_position(names: Sequence[str], label: str | int | None) -> int:
    if label is None:
        return len(names) - 1
    keys = [name_key(name) for name in names]
    if isinstance(label, str):
        if name_key(label) in keys:
            return keys.index(name_key(label))
        if not label.strip().isdecimal():
            raise NeurosnnError(f"no column {label!r} to take the label from; {nearest(label, names)}")
    if not 1 <= int(label) <= len(names):
        raise NeurosnnError(f"label: {label} is outside the columns, 1 to {len(names)}")
    return int(label) - 1


def without_padding(cells: Cells) -> Cells:
    """Without the empty rows, and the unnamed empty columns at the end, that spreadsheets leave."""
    width = _used_width(cells)
    cells = replace(cells, names=cells.names[:width], columns=cells.columns[:width])
    cells = cells.where(cells.filled_rows())
    if not len(cells):
        raise NeurosnnError("has no rows of data")
    return cells


def _used_width(cells: Cells) -> int:
    width = len(cells.names)
    while width > 1 and name_position(cells.names[width - 1]) is not None and not cells.filled(width - 1).any():
        width -= 1
    return width


def refuse_second_header(cells: Cells) -> None:
    """Joined files repeat their header, which would otherwise become a class or a category."""
    if not cells.has_header or len(cells.names) < 2:
        return
    same = np.ones(len(cells), bool)
    for name, column in zip(cells.names, cells.columns, strict=True):
        if name_position(name) is None and not name.isdigit():
            same &= column.to_numpy(zero_copy_only=False) == name
            if not same.any():
                return
    if not same.all():
        raise NeurosnnError(f"{cells.unit} {cells.lines[same.argmax()]}: repeats the header; delete it")


def features(cells: Cells, label: int) -> pd.DataFrame:
    columns = {name: cells.values(index) for index, name in enumerate(cells.names) if index != label}
    return to_frame(columns, len(cells))


def only_usable(data: Dataset) -> Dataset:
    """A table, and its test split, without the columns that are not features."""
    if not isinstance(frame := data.samples, pd.DataFrame):
        return data
    left_out = unusable_columns(frame)
    if len(left_out) == frame.shape[1]:
        reasons = listed(f"{name}: {reason}" for name, reason in left_out.items())
        raise NeurosnnError(f"has no column to learn from besides the label ({reasons or 'only one column'})")
    frame, test = frame.drop(columns=list(left_out)), data.test
    for name, column in frame.items():
        if column.dtype == object:
            note_lookalikes(f"column {name!r}", column.dropna().unique())
    if test is not None and isinstance(test.samples, pd.DataFrame):
        test = replace(test, samples=test.samples[frame.columns], left_out=left_out)
    return replace(data, samples=frame, left_out=left_out, test=test)


def model_table(
    cells: Cells,
    columns: Sequence[str],
    text_columns: Collection[str],
    label_name: str | None,
    left_out: Collection[str],
) -> Dataset:
    if cells.has_header:
        places = matching.by_name(cells.names, columns)
        label = None if label_name is None else cells.find(label_name)
    else:
        places, label = _unnamed_places(cells, columns, label_name, left_out)
    if empty := len(cells) - cells.filled_rows().sum():
        notices.warning("%d row(s) hold only separators and count as samples with every value missing", empty)
    text = set(text_columns)
    values = {
        name: cells.categories(place) if name in text else cells.numbers(place)
        for name, place in zip(columns, places, strict=True)
    }
    labels = None if label is None else to_labels(cells.columns[label])
    return Dataset(to_frame(values, len(cells)), labels, None if label is None else label_name)


def _unnamed_places(
    cells: Cells, columns: Sequence[str], label_name: str | None, left_out: Collection[str]
) -> tuple[list[int], int | None]:
    for width in (len(cells.names), _used_width(cells)):
        if found := matching.by_position(width, columns, label_name, left_out):
            if name_position(columns[0]) is None:
                # Measurements in the label's place mean that the extra column is somewhere else.
                if found[1] is not None and cells_matching(cells.columns[found[1]], r"-?\d*[.,]\d*[1-9]\d*").any():
                    break
                notices.warning("no header: the columns are taken to be %s, in that order", listed(columns))
            return found
    raise matching.wrong_count(len(cells.names), columns)
