"""From a table file of any format to its cells."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from neurosnn.data.files import guards
from neurosnn.data.files.opening import Source
from neurosnn.data.tables.arff import read_arff
from neurosnn.data.tables.cells import Block, Cells, joined
from neurosnn.data.tables.delimited import DelimitedText
from neurosnn.data.tables.header import Layout, find_layout
from neurosnn.data.tables.typed import read_parquet
from neurosnn.data.tables.workbook import read_workbook
from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most


@dataclass(frozen=True)
class TextTable:
    """A delimited file whose header has been read, and whose rows have not."""

    text: DelimitedText
    layout: Layout

    @classmethod
    def of(cls, source: Source, known: Collection[str] = ()) -> "TextTable":
        text = DelimitedText.of(source)
        return cls(text, find_layout(text.rows(), known))

    def _cells(self, block: Block) -> Cells:
        return Cells(self.layout.names, *block, self.layout.has_header, localised=self.text.separator == ";")

    def parts(self, *, needed: int) -> Iterator[Cells]:
        """A bounded part at a time. A row may stop after `needed` cells."""
        return map(self._cells, self.text.blocks(self.layout.first_data_line, len(self.layout.names), needed))

    def whole(self) -> Cells:
        require_at_most("bytes in a table", self.text.source.size, guards.TABLE_BYTES)
        parts = self.parts(needed=len(self.layout.names))
        blocks = ((list(part.columns), part.lines) for part in parts)
        cells = self._cells(joined(blocks))
        if not len(cells):
            raise NeurosnnError("has no rows of data")
        return cells


def first_directive(source: Source) -> str:
    """The word after @ with which an ARFF or a .ts file starts, or else nothing."""
    lines = (line.strip() for line in source.first_lines)
    opening = next((line for line in lines if not line.startswith(("%", "#"))), "")
    return opening.split()[0].lower()[1:] if opening.startswith("@") and len(source.first_lines) > 1 else ""


def open_table(source: Source, known: Collection[str] = ()) -> Cells | TextTable:
    """`known` are names that the header is expected to hold."""
    if source.format == "xlsx":
        return read_workbook(source, known)
    if source.format == "parquet":
        return read_parquet(source)
    if first_directive(source) == "relation":
        require_at_most("bytes in a table", source.size, guards.TABLE_BYTES)
        return read_arff(source.lines())
    return TextTable.of(source, known)
