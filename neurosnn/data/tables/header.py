"""Where a table starts among a file's first rows, and whether that row holds names."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from neurosnn.data.files import guards
from neurosnn.data.numerals import is_number
from neurosnn.data.tables.cells import Row
from neurosnn.data.text import NUMBER_GAPS, clean, name_key, name_position, position_name, quoted
from neurosnn.errors import NeurosnnError, notices
from neurosnn.support.limits import require_at_most

HEAD_ROWS = 200
_HEAD_CELLS = 200_000
_LABEL_NAMES = frozenset({"class", "label", "target", "category", "species", "outcome", "diagnosis"})


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _extent(row: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _is_word(cell: str) -> bool:
    return cell.lower() not in NUMBER_GAPS and not is_number(cell)


@dataclass(frozen=True)
class _Body:
    """What the data looks like, judged by rows far enough down to be past any title."""

    width: int
    used: int
    numeric: list[int]

    @classmethod
    def of(cls, rows: list[list[str]]) -> "_Body":
        rows = rows[len(rows) // 2 :]
        width = Counter(map(len, rows)).most_common(1)[0][0]
        columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
        numeric = [
            index
            for index, cells in enumerate(columns)
            if (numbers := sum(map(is_number, cells))) and numbers >= sum(map(_is_word, cells))
        ]
        return cls(width, sum(map(any, columns)), numeric)

    def is_header(self, row: list[str], rows: list[list[str]]) -> bool:
        """Words stand over the numbers, and are not levels, such as 5more, that other rows have too."""
        places = [index for index in self.numeric if index < len(row)]
        words = [index for index in places if _is_word(row[index])]
        if len(words) <= sum(is_number(row[index]) for index in places):
            return False
        others = [other for other in rows[len(rows) // 2 :] if len(other) == len(row) and other != row]
        return not all(any(other[index] == row[index] for other in others) for index in words)

    def is_title(self, row: list[str]) -> bool:
        return any(map(_is_word, row)) and _filled(row) <= 2 and 2 * _filled(row) < self.used + (len(row) == 1)


def _recurs(rows: list[list[str]], column: int) -> bool:
    return any(row[column : column + 1] == [rows[0][column]] for row in rows[1:])


def _numbered_header(rows: list[list[str]]) -> bool:
    """Names that are numbers: 0, 1, 2 from pandas, or wavelengths beside the label's name."""
    first = rows[0]
    words = [index for index, cell in enumerate(first) if _is_word(cell)]
    if len(rows) < 2 or any(_recurs(rows, index) for index in words):
        return False
    if any(first[index].lower() in _LABEL_NAMES for index in words):
        return True
    numbers = [cell for cell in first if is_number(cell)]
    if len(numbers) >= 3 and numbers == [str(index) for index in range(len(numbers))]:
        # Among small whole numbers, 0, 1, 2 is as likely to be data.
        return len(numbers) > 5 or not all(cell.isdigit() for row in rows[1:] for cell in row if is_number(cell))
    rising = all(cell.isdecimal() and len(cell) < 10 for cell in numbers) and all(
        int(low) < int(high) for low, high in pairwise(numbers)
    )
    return len(words) == 1 and len(numbers) >= 8 and rising


def _locate(rows: list[list[str]], known: Collection[str]) -> tuple[int, bool]:
    """The index of the table's first row, and whether it is a header."""
    keys = set(map(name_key, known))
    hits = [len(keys.intersection(map(str.casefold, row))) for row in rows] if keys else [0]
    best = hits.index(max(hits))
    # Names that are all numbers, as pandas gives by default, could be values as well.
    if 2 * hits[best] > len(keys) and (not all(map(is_number, keys)) or (best == 0 and hits[0] == len(keys))):
        return best, True
    body = _Body.of(rows)
    lead = []
    for index, row in enumerate(rows):
        if body.is_header(row, rows) and not body.is_title(row):
            lead.append(index)
        elif _extent(row) >= body.used and _filled(row) > body.used // 2:
            break
    if lead:
        return max(lead, key=lambda index: (len(rows[index]) == body.width, _filled(rows[index]))), True
    start = next((index for index, row in enumerate(rows) if not body.is_title(row)), 0)
    rows = rows[start:]
    if not any(map(_is_word, rows[0])) and not body.numeric:
        return start, False
    if known and all(name_position(name) is not None for name in known):
        return start, False
    if body.numeric:
        return start, _numbered_header(rows)
    return start, not any(_recurs(rows, index) for index, cell in enumerate(rows[0]) if cell)


def take_head(rows: Iterator[Row]) -> list[Row]:
    """The first rows, cleaned: as many as it takes to judge the table."""
    head, cells, filled = [], 0, 0
    for line, row in islice(rows, 50 * HEAD_ROWS):
        require_at_most(f"columns on line {line}", len(row), guards.COLUMNS)
        head.append((line, [clean(cell) for cell in row]))
        cells, filled = cells + len(row), filled + any(head[-1][1])
        if filled >= HEAD_ROWS or cells > _HEAD_CELLS:
            break
    return head


def column_names(header: Sequence[str]) -> list[str]:
    """A blank name becomes the position, and a repeated one gains it."""
    names: dict[str, str] = {}
    for index, cell in enumerate(header):
        name = clean(cell) or position_name(index)
        while name_key(name) in names:
            name = f"{name} ({position_name(index)})"
        names[name_key(name)] = name
    return list(names.values())


@dataclass(frozen=True)
class Layout:
    names: list[str]
    has_header: bool
    first_data_line: int


def find_layout(rows: Iterator[Row], known: Collection[str], *, sheet: bool = False) -> Layout:
    """Of the table in these rows. `known` are names that its header is expected to hold."""
    head = take_head(rows)
    filled = [(line, row) for line, row in head if any(row)] or [row for row in head if len(row[1]) > 1]
    if not filled:
        raise NeurosnnError("has no rows")
    # A sheet leaves out the empty cells that end a row.
    widest = max(_extent(row) for _, row in filled) if sheet else 0
    judged = [row[:widest] + [""] * (widest - len(row)) if sheet else row for _, row in filled]
    start, has_header = _locate(judged, known)
    first_line, first = filled[start][0], judged[start]
    if start:
        notices.warning(
            "the table starts on %s %d; what is above it (%s) is left out",
            "row" if sheet else "line", first_line, quoted(" ".join(filled[0][1]).strip()),
        )  # fmt: skip
    if not has_header:
        width = Counter(map(len, judged[start:])).most_common(1)[0][0]
        return Layout([position_name(index) for index in range(width)], False, first_line if start else 1)
    width = max(_extent(row) for row in judged[start:] if len(row) == len(first))
    # A name may hold line breaks, so the data starts where the next row does.
    following = next((line for line, _ in head if line > first_line), None)
    if following is None:
        raise NeurosnnError(f"has no rows of data, only its header: {quoted(' | '.join(first))}")
    return Layout(column_names(first[:width]), True, following)
