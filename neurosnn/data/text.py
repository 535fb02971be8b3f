"""How names, labels and categories are spelt and compared."""

import math
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

NO_VALUE = frozenset({"", "?"})
NA_WORDS = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
"""Gaps among text. Case matters, and None is absent, because Na and None are ordinary categories."""
GAP_WORDS = NO_VALUE | NA_WORDS
NUMBER_GAPS = NO_VALUE | {word.lower() for word in NA_WORDS} | {"none", "missing", "-", "--", ".", "–", "—"}
"""Gaps among numbers, in lower case."""

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_FULL_WIDTH = {ord(plain) + 0xFEE0: plain for plain in string.ascii_letters + string.digits + ".+-"}
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u2060\ufeff]")
# An exponent needs a point or a sign here, so that a code such as 2E5 stays as it is.
_DECIMAL = re.compile(r"[+-]?(\d+\.\d*([eE][+-]?\d+)?|\d+[eE][+-]\d+|\d+,00?)", re.ASCII)


def fold(text: str) -> str:
    """The form under which labels and categories are compared. ASCII only, so that C can do the same."""
    return text.strip(string.whitespace).translate(_LOWER)


def clean(text: str) -> str:
    """Text without the differences that nobody can see."""
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text).translate(_FULL_WIDTH))
    return re.sub(r"\s", " ", text.replace("\r\n", " ")).strip()


def name_key(name: str) -> str:
    """The form under which column names are compared."""
    return clean(name).casefold()


def position_name(index: int) -> str:
    return f"column {index + 1}"


def name_position(name: str) -> int | None:
    """The inverse of `position_name`."""
    match = re.fullmatch(r"column ([1-9][0-9]{0,8})", name)
    return int(match[1]) - 1 if match else None


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Iterable[str]) -> str:
    shown = [quoted(name) for name in names]
    return ", ".join(shown[:8]) + (f" and {len(shown) - 8} more" if len(shown) > 8 else "")


def plain_number(text: str) -> str:
    """1.0 as 1. It depends on nothing but the cell, so every file spells a value the same way."""
    if not _DECIMAL.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
        return text
    return str(int(value)) if value.is_integer() else repr(value)


def category_key(text: str) -> str:
    """The form under which categories are compared. The exported C and host.py follow the same rule."""
    return fold(plain_number(text.strip(string.whitespace)))


def words_of(name: str) -> str:
    """A column's name in lower case, with single spaces where it has marks or capitals between words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.:/()\[\]-]+", " ", name).strip().lower()


def one_spelling(cells: pa.Array, gaps: frozenset[str] = frozenset()) -> NDArray[np.object_]:
    """Each cell in the commonest spelling of those that fold alike, or None for a gap."""
    encoded = cells.dictionary_encode()
    codes = encoded.indices.to_numpy()
    spellings = [None if text in gaps else plain_number(text) for text in encoded.dictionary.to_pylist()]
    counts: Counter[str] = Counter()
    for spelling, count in zip(spellings, np.bincount(codes).tolist(), strict=True):
        if spelling is not None:
            counts[spelling] += count
    commonest = {fold(spelling): spelling for spelling, _ in reversed(counts.most_common())}
    return np.array([None if text is None else commonest[fold(text)] for text in spellings], object)[codes]
