"""Weka's ARFF, and KEEL's variant of it.

SciPy's reader refuses string attributes and non-ASCII categories, and names no line in its errors.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neurosnn.data.tables.cells import Cells, blocks_of, joined
from neurosnn.data.tables.delimited import split_rows
from neurosnn.data.tables.header import column_names
from neurosnn.data.text import NO_VALUE, clean, fold, quoted
from neurosnn.errors import NeurosnnError

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\S.*)""", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(r"""(?:'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|(?<=[^\s,])%(?=\s*(?:,|\}|$))|[^%])*+""")
_LEVEL = re.compile(r"""\s*(?:'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|([^,]+))""")


def _without_comment(line: str) -> str:
    """A per cent sign starts a comment, unless it is in quotes or ends a value."""
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (match[0] if match else line).strip()


def _levels(declaration: str) -> list[str]:
    inside = declaration.strip().removeprefix("{").removesuffix("}")
    return [clean(re.sub(r"\\(.)", r"\1", "".join(parts))) for parts in _LEVEL.findall(inside)]


def _as_declared(cells: Cells, column: int) -> pa.Array:
    """A value in another letter case is the one level that it can be. Any other is a mistake."""
    levels, encoded = cells.levels[column], cells.columns[column].dictionary_encode()
    spellings = []
    for index, value in enumerate(encoded.dictionary.to_pylist()):
        fitting = (
            [value] if value in {*levels, *NO_VALUE} else [level for level in levels if fold(level) == fold(value)]
        )
        if len(fitting) != 1:
            row = np.argmax(encoded.indices.to_numpy() == index)
            raise cells.error(column, row, "is not one of the attribute's declared levels")
        spellings += fitting
    return pa.array(spellings, pa.string()).take(encoded.indices)


def read_arff(text_lines: Iterable[str]) -> Cells:
    lines = [_without_comment(line) for line in text_lines]
    start = next((number for number, line in enumerate(lines, 1) if line.lower() == "@data"), None)
    if start is None:
        raise NeurosnnError("is ARFF without an @data line")
    names: list[str] = []
    categorical, levels, output = set(), {}, None
    for number, line in enumerate(lines[: start - 1], 1):
        if match := _ATTRIBUTE.fullmatch(line):
            if match[4].lower().startswith("relational"):
                raise NeurosnnError(f"line {number}: relational ARFF is not read; use the data set's .ts file")
            if not match[4].lower().startswith(("numeric", "real", "integer")):
                categorical.add(len(names))
            if match[4].startswith("{"):
                levels[len(names)] = _levels(match[4])
            names.append(match[1] or match[2] or match[3] or "")
        elif line.lower().startswith("@output"):
            output = line.split()[-1]
        elif line and not line.lower().startswith(("@relation", "@input")):
            raise NeurosnnError(f"line {number}: {quoted(line)} is not an ARFF attribute")
    data = lines[start:]
    if not names or not any(data):
        raise NeurosnnError("has no attributes, or no rows of data")
    if any(line.startswith("{") for line in data):
        raise NeurosnnError("is sparse ARFF, which is not read; save it as dense ARFF or CSV")
    quote = '"' if any(re.search(r'(^|,)\s*"', line) for line in data) else "'"
    separator = "," if any("," in line for line in data) else " "
    rows = split_rows(data, separator, start, quotechar=quote, escapechar="\\")
    columns, numbers = joined(blocks_of(rows, len(names), needed=len(names)))
    columns = [pc.if_else(pc.equal(column, "<null>"), "?", column) for column in columns]
    label = names.index(output) if output in names else None
    cells = Cells(column_names(names), columns, numbers, categorical=frozenset(categorical), levels=levels, label=label)
    return replace(
        cells, columns=[_as_declared(cells, at) if at in levels else cells.columns[at] for at in range(len(names))]
    )
