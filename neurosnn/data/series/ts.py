"""The .ts files of the UCR and UEA archives: a line for each case, with colons between its channels and its label."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.dataset import Dataset
from neurosnn.data.files import guards
from neurosnn.data.labels import array_labels
from neurosnn.data.schema import only_a_label
from neurosnn.data.series.layout import padded_series
from neurosnn.data.text import quoted
from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most

DIRECTIVES = ("problemname", "timestamps", "missing", "univariate", "dimensions", "equallength", "classlabel")
_STAMPED_VALUE = re.compile(r"\([^(),]*,([^(),]*)\)")


def _channel(text: str, number: int) -> NDArray[np.float64]:
    try:
        values = np.array(text.replace("?", "nan").split(","), np.float64)
    except ValueError:
        raise NeurosnnError(f"line {number}: {quoted(text)} is not a list of numbers") from None
    if np.isinf(values).any():
        raise NeurosnnError(f"line {number}: holds infinity")
    return values


def read_ts(lines: Iterable[str]) -> Dataset:
    header: dict[str, list[str]] = {}
    cases: list[list[NDArray[np.float64]]] = []
    labels, count = [], 0
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith(("#", "%")):
            continue
        if "@data" not in header:
            directive, *words = line.lower().split()
            header[directive] = words
            continue
        if header.get("@targetlabel") == ["true"]:
            raise NeurosnnError("holds a number to predict for each case, and neurosnn predicts classes")
        count += line.count(",") + line.count(":")
        require_at_most("values", count, guards.SERIES_VALUES)
        parts = _STAMPED_VALUE.sub(r"\1", line).split(":")
        if header.get("@classlabel", ["false"])[:1] == ["true"]:
            labels.append(parts.pop().strip())
        cases.append([_channel(part, number) for part in parts])
        if not parts or len(parts) != len(cases[0]):
            raise NeurosnnError(f"line {number}: has {len(parts)} channel(s), and the first case has {len(cases[0])}")
    if not cases:
        raise NeurosnnError("has no cases after an @data line")
    if not labels:
        return Dataset(padded_series(cases))
    return Dataset(padded_series(cases), array_labels(np.array(labels)), only_a_label("series", "class"))
