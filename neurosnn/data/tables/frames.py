"""From cells to the table that a trained model takes."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurosnn.data import numerals
from neurosnn.data.schema import Schema
from neurosnn.data.tables import matching
from neurosnn.data.tables.cells import Cells
from neurosnn.data.tables.margins import used_width
from neurosnn.data.text import listed, name_position
from neurosnn.errors import notices

_TRUTHS = {"True": 1.0, "False": 0.0, "": np.nan}


def _numbers(cells: Cells, place: int) -> "pd.Series[Any]":
    if cells.is_text(place) and set(cells.columns[place].unique().to_pylist()) <= _TRUTHS.keys():
        return pd.Series([_TRUTHS[text] for text in cells.columns[place].to_pylist()], dtype=np.float64)
    return pd.Series(cells.numbers(place))


def wanted_columns(
    cells: Cells, places: Sequence[int], names: Sequence[str], text_columns: Collection[str]
) -> pd.DataFrame:
    """Categories stay as they were written: the model's own rule compares them, as it does in the exports."""
    text = set(text_columns)
    columns = {
        name: pd.Series(cells.as_written(place), dtype=object) if name in text else _numbers(cells, place)
        for name, place in zip(names, places, strict=True)
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(len(cells)))


def find_columns(cells: Cells, schema: Schema) -> tuple[list[int], int | None]:
    """Where the model's features are, and its label if that is there."""
    features, label_name = schema.named("feature"), schema.label_name
    if cells.from_array:
        width = sum(name_position(name) is not None for name in cells.names)
        if found := matching.by_position(width, features, None, schema.left_out.keys() & set(cells.names[:width])):
            return found[0], cells.label
        raise matching.wrong_count(width, features)
    if cells.has_header:
        return matching.by_name(cells.names, features), None if label_name is None else cells.find(label_name)
    for width in (len(cells.names), used_width(cells)):
        if found := matching.by_position(width, features, label_name, schema.left_out):
            if name_position(features[0]) is None:
                # Measurements in the label's place mean that the extra column is somewhere else.
                if found[1] is not None and numerals.matching(cells.text(found[1]), r"-?\d*[.,]\d*[1-9]\d*").any():
                    break
                notices.warning("no header: the columns are taken to be %s, in that order", listed(features))
            return found
    raise matching.wrong_count(len(cells.names), features)
