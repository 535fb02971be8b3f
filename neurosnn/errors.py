"""The one error that a user's mistake raises, and the channel for notices."""

import difflib
import importlib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

notices = logging.getLogger("neurosnn")


class NeurosnnError(ValueError):
    """Bad input. The message starts with the file or field, and gives the value and the limit."""


def closest(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one is probably a misspelling of."""
    choices = {choice.casefold(): choice for choice in known}
    close = difflib.get_close_matches(name.casefold(), choices, n=1)
    return choices[close[0]] if close else None


def nearest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest known one, or else the choices."""
    names = list(dict.fromkeys(known))
    if close := closest(name, names):
        return f"did you mean {close!r}?"
    return "choose from " + ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")


def optional_module(name: str, *, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise NeurosnnError(
            f'{name} is not installed; add it with pip install ".[{extra}]" in a checkout of neurosnn'
        ) from None


@contextmanager
def quiet() -> Iterator[None]:
    """For a first look at something whose notices will come when it is really read."""
    was_disabled, notices.disabled = notices.disabled, True
    try:
        yield
    finally:
        notices.disabled = was_disabled


@contextmanager
def each_notice_once() -> Iterator[None]:
    """For a job that goes over the same data several times."""
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        known = len(seen)
        seen.add(record.getMessage())
        return len(seen) > known

    notices.addFilter(is_new)
    try:
        yield
    finally:
        notices.removeFilter(is_new)
