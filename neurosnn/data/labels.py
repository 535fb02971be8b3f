"""Class labels: their spelling, their gaps, and what cannot be trained on."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from neurosnn.data.dataset import Dataset, Stream
from neurosnn.data.numerals import is_number
from neurosnn.data.tables.cells import Cells, text_array
from neurosnn.data.text import NA_WORDS, NO_VALUE, NUMBER_GAPS, listed, one_spelling, quoted
from neurosnn.errors import NeurosnnError, notices
from neurosnn.support import limits

_LABEL_CHARACTERS = 200
_CHOOSE = "name the column of classes with --label"


def to_labels(cells: pa.Array) -> NDArray[np.str_]:
    """One spelling for each class, and "" for a row without one."""
    labels = one_spelling(cells)
    counts = Counter(labels.tolist())
    if len(longest := max(counts, key=len, default="")) > _LABEL_CHARACTERS:
        raise NeurosnnError(f"the label {quoted(longest)} is over {_LABEL_CHARACTERS} characters; {_CHOOSE}")
    classes = [name for name in counts if name.lower() not in NUMBER_GAPS]
    if len(classes) > 1 and all(map(is_number, classes)):
        gaps = counts.keys() - classes
    else:
        # NA is North America if it is about as common as the other classes.
        usual = sum(counts[name] for name in classes) / max(len(classes), 1)
        gaps = {name for name in counts if name in NO_VALUE or (name in NA_WORDS and 4 * counts[name] < usual)}
    if words := sorted(gaps - NO_VALUE):
        notices.warning("the label %s is taken to mean no label; rename it if it is a class", listed(words))
    if words := sorted((counts.keys() & NA_WORDS) - gaps):
        notices.warning("the label %s is taken as a class; empty those cells if it is not", listed(words))
    return np.array(["" if label in gaps else label for label in labels], np.str_)


def column_labels(cells: Cells, column: int) -> NDArray[np.str_]:
    """Declared levels hold as they are written."""
    if column not in cells.levels:
        return to_labels(cells.text(column))
    return np.array([label or "" for label in cells.as_written(column)], np.str_)


def array_labels(values: NDArray[Any]) -> NDArray[np.str_]:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or values.dtype.kind not in "biufSU":
        raise NeurosnnError(f"labels: one number or text per case is needed, not {values.dtype}{values.shape}")
    limits.require_at_most("labels", len(values), limits.SAMPLES)
    text = np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values.astype(str)
    if values.dtype.kind == "f":
        text[np.isnan(values)] = ""
    return to_labels(text_array(text.tolist()))


def labelled_rows(labels: NDArray[np.str_]) -> NDArray[np.bool_]:
    keep = labels != ""
    if not keep.any():
        raise NeurosnnError(f"no row has a label; {_CHOOSE}")
    if not keep.all():
        notices.warning("%d of %d rows have no label and are left out", (~keep).sum(), len(keep))
    return keep


def note_lookalikes(what: str, names: Iterable[str]) -> None:
    """Probable typing slips. They are not merged, because A and A. may really differ."""
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(re.sub(r"\s+", " ", name.casefold()).rstrip(".,;"), name)) != name:
            notices.warning("%s: %r and %r look alike but are kept apart", what, other, name)


def require_classes(labels: NDArray[np.str_], name: str | None) -> None:
    classes = np.unique(labels).tolist()
    what = f"the label {name!r}"
    if len(classes) == 1:
        raise NeurosnnError(f"{what} has only one class, {quoted(classes[0])}; add another, or {_CHOOSE}")
    numbers = [text for text in classes if is_number(text)]
    scattered = len(classes) > len(labels) / 2
    if len(numbers) >= 0.9 * len(classes):
        fractions = any(re.search("[.,]", text) for text in numbers)
        many = len(classes) > 20 and len(classes) ** 2 > 4 * len(labels)
        if (fractions and (len(classes) > 12 or (scattered and len(classes) > 3))) or many:
            raise NeurosnnError(
                f"{what} looks continuous ({len(classes):,} different numbers in {len(labels):,} rows), and "
                f"neurosnn predicts classes; {_CHOOSE}, or group the values into classes"
            )
    if len(classes) > limits.CLASSES or (scattered and len(classes) > 20):
        raise NeurosnnError(
            f"{what} has {len(classes):,} different values in {len(labels):,} rows, too many for classes "
            f"(at most {limits.CLASSES:,}, with two rows each on average); {_CHOOSE}"
        )


def only_labelled(data: Dataset) -> Dataset:
    if data.labels is None:
        raise NeurosnnError("has no labels, which training needs (a column 'class', or a key 'y' or 'labels')")
    if isinstance(data.samples, Stream):
        # The network hears those rows too, though they are neither learned nor scored.
        return data
    keep = labelled_rows(data.labels)
    return data if keep.all() else data.take(np.flatnonzero(keep))


def sorted_classes(labels: NDArray[np.str_]) -> tuple[str, ...]:
    """By value where all are numbers, so that 10 comes after 9."""
    distinct = np.setdiff1d(labels, [""])
    numbers = pd.to_numeric(distinct, errors="coerce")
    return tuple(distinct.tolist() if np.isnan(numbers).any() else distinct[np.argsort(numbers)].tolist())
