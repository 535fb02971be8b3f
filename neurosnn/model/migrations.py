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
    """Every readout had the keys of all five kinds, and the label and the unused columns stood in for a schema."""
    features, columns = tree.get("features"), []
    if features and features["kind"] != "images":
        columns += [{"name": column["name"], "role": "feature"} for column in features["columns"]]
    for name, reason in tree.pop("left_out", {}).items():
        role = {"the case": "case", "the time": "time"}.get(reason, "unused")
        columns.append({"name": name, "role": role, "reason": reason})
    if (label := tree.pop("label_name", None)) is not None:
        columns.append({"name": label, "role": "label"})
    if columns:
        tree["data_schema"] = {"kind": features["kind"] if features else "spikes", "columns": columns}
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
