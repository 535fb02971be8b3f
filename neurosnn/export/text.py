"""Writing numbers and users' text into source files."""

import json
import re
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from numpy.typing import ArrayLike

TEMPLATES = Path(__file__).parent / "templates"


def c_string(text: str) -> str:
    """A literal in which nothing but letters, digits and spaces stands as itself, so no text can end it."""
    plain = (chr(byte) if byte == 32 or bytes([byte]).isalnum() else f"\\{byte:03o}" for byte in text.encode())
    return '"' + "".join(plain) + '"'


def c_comment(text: str) -> str:
    """Only letters, digits and spaces, so that no text can end the comment or run on into the next line."""
    return re.sub(r"[^A-Za-z0-9]+", " ", text).strip()


def c_whole(value: int) -> str:
    """The lowest int32 has no literal, and a negative number must not run into an operator before it."""
    return "INT32_MIN" if value == -(1 << 31) else f"({value})" if value < 0 else str(value)


def c_doubles(values: ArrayLike) -> str:
    """By their bits, with one pattern for every NaN."""
    return c_list(np.where(np.isnan(values), np.nan, values).view(np.uint64), "UINT64_C({:#018x})".format)


def c_list(values: ArrayLike, spell: Callable[[Any], str] = str) -> str:
    """The inside of an initializer. C has no empty arrays, so an empty list is one zero."""
    text = ", ".join(map(spell, np.ravel(values).tolist())) or "0"
    return (
        text
        if len(text) < 90
        else "\n"
        + textwrap.fill(text, 110, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
        + "\n"
    )


def hex_words(values: Iterable[int], bits: int) -> list[str]:
    """Two's complement."""
    return [f"{value & ((1 << bits) - 1):0{-(-bits // 4)}x}" for value in map(int, values)]


def memory_file(values: Iterable[int], bits: int) -> str:
    """For $readmemh."""
    return "".join(f"{word}\n" for word in hex_words(values, bits))


def json_file(tree: object) -> str:
    return json.dumps(tree, default=np.ndarray.tolist) + "\n"


def render(name: str, rename: Callable[[str], str] = str, /, **context: Any) -> str:
    """Fill a template. `rename` works on the template's own text, never on what is filled in."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda path: rename((TEMPLATES / path).read_text("utf-8"))),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "string": c_string,
        "list_of": c_list,
        "words": lambda values: c_list(values, "{:#010x}".format),
        "doubles": c_doubles,
        "whole": c_whole,
        "comment": c_comment,
        "python": json.dumps,
    }
    return environment.get_template(name).render(context)
