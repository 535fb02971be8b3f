"""The one error that a user's mistake raises, and the channel for notices."""

import difflib
import importlib
import logging
from collections.abc import Iterable
from typing import Any

notices = logging.getLogger("neurosnn")


class NeurosnnError(ValueError):
    """Bad input. The message starts with the file or field, and gives the value and the limit."""


def nearest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest known one, or else the choices."""
    choices = {choice.casefold(): choice for choice in known}
    if close := difflib.get_close_matches(name.casefold(), choices, n=1):
        return f"did you mean {choices[close[0]]!r}?"
    names = list(choices.values())
    return "choose from " + ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")


def optional_module(name: str, *, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise NeurosnnError(
            f'{name} is not installed; add it with pip install ".[{extra}]" in a checkout of neurosnn'
        ) from None
