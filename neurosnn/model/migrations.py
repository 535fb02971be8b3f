"""Bringing a model file's tree from each earlier format version to the next."""

from collections.abc import Callable
from typing import Any

Tree = dict[str, Any]

_READOUT_KEYS = {
    "peak": ("kind", "classes"),
    "first-spike": ("kind", "classes", "trains"),
    "count": ("kind", "classes", "trains"),
    "template": ("kind", "classes", "trains", "match", "overlap"),
    "correlation": ("kind", "classes", "trains", "match", "overlap", "floor", "margin"),
}


def _from_version_1(tree: Tree) -> Tree:
    """Every readout had the keys of all five kinds."""
    if readout := tree.get("readout"):
        tree["readout"] = {key: readout[key] for key in _READOUT_KEYS[readout["kind"]]}
    return tree


_MIGRATIONS: list[Callable[[Tree], Tree]] = [_from_version_1]
"""In order, from version 1. Appending one raises the format version."""
FORMAT_VERSION = len(_MIGRATIONS) + 1


def migrate(tree: Tree, version: int) -> Tree:
    """The tree is not yet validated, so damage to it may raise any LookupError, TypeError or AttributeError."""
    for migration in _MIGRATIONS[version - 1 :]:
        tree = migration(tree)
    return tree
