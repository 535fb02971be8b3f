"""What stands between a file and its reader: size limits, and errors that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neurosnn.errors import NeurosnnError

TABLE_BYTES = 1 << 30
TABLE_CELLS = 100_000_000
COLUMNS = 50_000
LINE_CHARACTERS = 4 << 20
WORKBOOK_BYTES = 512 << 20
WORKBOOK_PACKING = 100
SHEET_CELLS = 20_000_000
ARRAY_BYTES = 1 << 30
SERIES_VALUES = 100_000_000
SOUND_SAMPLES = 500_000_000
SPIKE_ROWS = 60_000_000
GZIP_BYTES = 512 << 20
EVENT_FILE_BYTES = 5 * SPIKE_ROWS
FILES = 200_000


@contextmanager
def reading(source: str | Path) -> Iterator[None]:
    """Whatever is wrong with the file comes out as one error that starts with its name."""
    try:
        yield
    except NeurosnnError as error:
        raise NeurosnnError(f"{source}: {error}") from None
    except UnicodeDecodeError as error:
        raise NeurosnnError(f'{source}: is not {error.encoding} text throughout; save it as "CSV UTF-8"') from None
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
