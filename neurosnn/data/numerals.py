"""The ways in which people write numbers."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neurosnn.data.text import NUMBER_GAPS


def _pattern(mark: str, group: str) -> str:
    plain = rf"([0-9]+([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][+-]?[0-9]+)?"
    grouped = rf"[1-9][0-9]{{0,2}}([{group} '’][0-9]{{3}})+([{mark}][0-9]*)?"
    return rf"[+−-]?({plain}|{grouped})"


BY_MARK = {".": _pattern(".", ","), ",": _pattern(",", ".")}
"""A number, by its decimal mark. 1,234 and 1.234 fit both."""
NUMBER = f"({BY_MARK['.']}|{BY_MARK[',']})"
INFINITY = "[+−-]?((?i:inf|infinity)|∞)"
DECORATED = rf"[(<>~≤≥$€£-]+ ?{NUMBER}\)?|{NUMBER} ?[%$€£-]|{NUMBER} [\pL°/]{{1,4}}|[0-9]+\.[0-9]+[\pL°/]{{1,4}}"
"""A number with a unit, a currency, a bound or an accountant's minus."""

_NUMBER = re.compile(NUMBER)
_GAPS = pa.array(sorted(NUMBER_GAPS))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def matching(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return pc.match_substring_regex(cells, f"^({pattern})$").to_numpy(zero_copy_only=False)


def gaps(cells: pa.Array) -> NDArray[np.bool_]:
    return pc.is_in(pc.ascii_lower(cells), _GAPS).to_numpy(zero_copy_only=False)


def plain_numbers(cells: pa.Array) -> NDArray[np.float64] | None:
    """The usual case, quickly: every cell is a finite number as programs write them."""
    try:
        values = cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values).all() else None


def may_be_grouped(cells: pa.Array) -> bool:
    """Whether there are points, and every one could be a thousands separator."""
    pointed = cells.filter(pc.match_substring(cells, "."))
    return len(pointed) > 0 and all(matching(part, BY_MARK[","]).all() for part in (pointed[:20], pointed))


def to_floats(cells: pa.Array, mark: str) -> NDArray[np.float64]:
    """For cells that fit `BY_MARK[mark]`."""
    cells = pc.replace_substring_regex(cells, "[, '’]" if mark == "." else "[. '’]", "")
    cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-")
    return cells.cast(pa.float64()).to_numpy()
