"""Opening a file: unpacking it, telling its format by its contents, and reading its text."""

import codecs
import gzip
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Literal, TextIO

from neurosnn.data.files import guards
from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most

Format = Literal["text", "xlsx", "npz", "hdf5", "mat", "parquet", "nmnist", "sound"]

_BY_START: dict[bytes, Format] = {b"\x89HDF": "hdf5", b"MATLAB ": "mat", b"PAR1": "parquet", b"fLaC": "sound"}
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Excel file; save it as .xlsx or CSV",
    b"\x93NUMPY": "is a single .npy array; save it with numpy.savez(path, X=..., y=...)",
}
_BINARY_SUFFIXES = (".xlsx", ".npz", ".h5", ".hdf5", ".parquet", ".wav", ".flac")
# Text has next to none of these, and packed or random bytes have 8%.
_CONTROL_BYTES = re.compile(b"[\x00-\x08\x0e-\x19]")
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_BYTES_THAT_TELL_THE_ENCODING = 64 << 20
_BLOCK_CHARACTERS = 4 << 20
_HEAD_CHARACTERS = 1 << 18


@dataclass(frozen=True)
class Source:
    """A file. One that is packed with gzip is held unpacked."""

    path: Path
    unpacked: bytes | None = None

    @classmethod
    def of(cls, path: Path) -> "Source":
        if path.exists() and not path.is_file():
            raise NeurosnnError("is a folder, not a file" if path.is_dir() else "is not a regular file")
        with path.open("rb") as stream:
            if stream.read(2) != b"\x1f\x8b":
                return cls(path)
        with guards.parsing("a gzip file"), gzip.open(path) as stream:
            unpacked = stream.read(guards.GZIP_BYTES + 1)
        if len(unpacked) > guards.GZIP_BYTES:
            raise NeurosnnError(f"unpacks to more than the limit of {guards.GZIP_BYTES:,} bytes; unpack it first")
        return cls(path, unpacked)

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.unpacked is None else io.BytesIO(self.unpacked)

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.unpacked is None else len(self.unpacked)

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def format(self) -> Format:
        """By contents, since files get renamed. N-MNIST's files have no mark, so they go by their name."""
        with self.open() as stream:
            start = stream.read(4096)
        if not start:
            raise NeurosnnError("is empty")
        if start.startswith(b"PK\x03\x04"):
            return self._archive_format()
        if start[8:12] == b"WAVE":
            return "sound"
        for mark, advice in _UNREAD.items():
            if start.startswith(mark):
                raise NeurosnnError(advice)
        for mark, known in _BY_START.items():
            if start.startswith(mark) and (known != "mat" or start[7:8].isdigit()):
                return known
        if self.suffix in _BINARY_SUFFIXES:
            raise NeurosnnError(f"is not the {self.suffix} file that its name says; if it is text, name it .csv")
        if self.suffix in (".bin", ".mat"):
            return "nmnist" if self.suffix == ".bin" else "mat"
        if len(_CONTROL_BYTES.findall(start)) > 2 + len(start) / 25 and not start.startswith(_UTF_16_MARKS):
            raise NeurosnnError("is a binary file of a kind that is not read")
        return "text"

    def _archive_format(self) -> Format:
        with guards.parsing("an .xlsx or .npz file"), self.open() as stream, zipfile.ZipFile(stream) as archive:
            # zipfile never returns more than a member's declared size, so the declared sizes can be trusted.
            unpacked, names = sum(member.file_size for member in archive.infolist()), archive.namelist()
        if "xl/workbook.xml" in names:
            limit = min(guards.WORKBOOK_BYTES, max(self.size * guards.WORKBOOK_PACKING, 4 << 20))
            require_at_most("bytes when unpacked", unpacked, limit)
            return "xlsx"
        if any(name.endswith(".npy") for name in names):
            require_at_most("bytes when unpacked", unpacked, guards.ARRAY_BYTES)
            return "npz"
        raise NeurosnnError("is a zip archive but neither .xlsx nor .npz; unpack it")

    @cached_property
    def _encoding(self) -> str | None:
        """One of those that Excel writes. A statistical detector mistakes one short table in fifty."""
        from bs4.dammit import UnicodeDammit

        with self.open() as stream:
            start = stream.read(_BYTES_THAT_TELL_THE_ENCODING) + stream.readline(guards.LINE_CHARACTERS)[:-1]
        return UnicodeDammit(start, user_encodings=["utf-8", "windows-1252"]).original_encoding

    def text_blocks(self, characters: int | None = None) -> Iterator[str]:
        """The text in blocks of whole lines, without ever holding an endless line."""
        with io.TextIOWrapper(self.open(), self._encoding) as stream:
            while text := stream.read(characters or _BLOCK_CHARACTERS):
                yield (text + _rest_of_line(stream)).removeprefix("\ufeff")

    def lines(self) -> Iterator[str]:
        for block in self.text_blocks():
            yield from io.StringIO(block)

    @cached_property
    def first_lines(self) -> list[str]:
        """Those that are not blank."""
        text = next(self.text_blocks(_HEAD_CHARACTERS), "")
        lines = [line for line in text.split("\n") if line.strip()]
        if not lines:
            raise NeurosnnError("is empty" if len(text) < _HEAD_CHARACTERS else "starts with nothing but blanks")
        if lines[0].lstrip().startswith(("{", "[{", "[[", "<?xml", "<!DOCTYPE", "<html")):
            raise NeurosnnError("is JSON or markup, not a table; save the data as CSV")
        return lines


def _rest_of_line(stream: TextIO) -> str:
    line = stream.readline(guards.LINE_CHARACTERS + 1)
    require_at_most("characters in one line", len(line), guards.LINE_CHARACTERS)
    return line
