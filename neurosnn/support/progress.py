"""Progress bars on stderr. The library is quiet unless a caller turns them on, as the commands do."""

from contextvars import ContextVar
from typing import NoReturn

from tqdm import tqdm

enabled = ContextVar("enabled", default=False)


def bar(description: str, total: int | None, unit: str) -> "tqdm[NoReturn]":
    """Appears only on a terminal, and only once the work has taken half a second."""
    hidden = None if enabled.get() else True
    return tqdm(desc=description, total=total, unit=unit, disable=hidden, delay=0.5, leave=False)
