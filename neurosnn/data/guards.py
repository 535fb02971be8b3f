"""What stands between a file and its reader: size limits, the file's format, and errors that name it."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most

TABLE_BYTES = 1 << 30
TABLE_CELLS = 100_000_000
COLUMNS = 50_000
LINE_CHARACTERS = 4 << 20
WORKBOOK_BYTES = 512 << 20
WORKBOOK_PACKING = 100
SHEET_CELLS = 20_000_000
ARRAY_BYTES = 1 << 30
SERIES_VALUES = 100_000_000
SPIKE_ROWS = 60_000_000

Format = Literal["text", "xlsx", "npz", "hdf5"]

_SUFFIXES: dict[str, Format] = {".xlsx": "xlsx", ".npz": "npz", ".h5": "hdf5", ".hdf5": "hdf5"}
_UNREAD = {
    b"\x1f\x8b": "is compressed with gzip; unpack it first",
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Excel file; save it as .xlsx or CSV UTF-8",
    b"\x93NUMPY": "is a single .npy array; save it with numpy.savez(path, X=..., y=...)",
    b"PAR1": "is a Parquet file; save it as CSV",
}


@contextmanager
def reading(source: str | Path) -> Iterator[None]:
    """Whatever is wrong with the file comes out as one error that starts with its name."""
    try:
        yield
    except NeurosnnError as error:
        raise NeurosnnError(f"{source}: {error}") from None
    except UnicodeDecodeError:
        raise NeurosnnError(
            f'{source}: is not UTF-8 text; if it is a table, save it with the encoding UTF-8 ("CSV UTF-8")'
        ) from None
    except OSError as error:
        raise NeurosnnError(f"{source}: cannot read: {error.strerror or error}") from None
    except MemoryError:
        raise NeurosnnError(f"{source}: too large for the memory available") from None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Around a library's parser: on a damaged file these raise nearly any type of exception."""
    try:
        yield
    except (NeurosnnError, MemoryError):
        raise
    except Exception as error:
        raise NeurosnnError(f"damaged, cut short or not {kind} ({error})") from None


def file_format(path: Path) -> Format:
    """By contents, since files get renamed."""
    if path.exists() and not path.is_file():
        raise NeurosnnError("is a folder, not a file" if path.is_dir() else "is not a regular file")
    with path.open("rb") as stream:
        start = stream.read(8)
    if not start:
        raise NeurosnnError("is empty")
    if start.startswith(b"\x89HDF"):
        return "hdf5"
    if start.startswith(b"PK\x03\x04"):
        with parsing("an .xlsx or .npz file"), zipfile.ZipFile(path) as archive:
            return _archive_format(archive, path.stat().st_size)
    for magic, advice in _UNREAD.items():
        if start.startswith(magic):
            raise NeurosnnError(advice)
    if path.suffix.lower() in _SUFFIXES:
        raise NeurosnnError(f"is not the {path.suffix} file that its name says; if it is text, name it .csv")
    return "text"


def _archive_format(archive: zipfile.ZipFile, packed: int) -> Format:
    # zipfile never returns more than a member's declared size, so the declared sizes can be trusted.
    unpacked = sum(member.file_size for member in archive.infolist())
    if "xl/workbook.xml" in archive.namelist():
        limit = min(WORKBOOK_BYTES, max(packed * WORKBOOK_PACKING, 4 << 20))
        require_at_most("bytes when unpacked", unpacked, limit)
        return "xlsx"
    if any(name.endswith(".npy") for name in archive.namelist()):
        require_at_most("bytes when unpacked", unpacked, ARRAY_BYTES)
        return "npz"
    raise NeurosnnError("is a zip archive but neither .xlsx nor .npz; unpack it, or save the table as CSV")
