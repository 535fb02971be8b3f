"""Data in several files: which files, and what their names and folders say about them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from neurosnn.data.files import guards
from neurosnn.data.text import quoted
from neurosnn.errors import NeurosnnError, notices
from neurosnn.support.limits import require_at_most

_DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".dat", ".arff", ".xlsx", ".parquet", ".ts", ".npz", ".mat", ".h5"}
_DATA_SUFFIXES |= {".hdf5", ".bin", ".gdf", ".wav", ".flac"}
_NOTES = re.compile(r"readme|licen[cs]e|copying|notes?|changelog", re.IGNORECASE)
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_TAKE_NUMBER = re.compile(r"[\s_.-]*\(?\d+\)?$")


@dataclass(frozen=True)
class Member:
    """One file of several."""

    path: Path
    label: str
    group: str | None = None
    label_is_stated: bool = False
    """By a pattern or a subfolder. A file's own name is only a guess, which a column of labels overrules."""


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _files_in(folder: Path) -> list[Path]:
    found: list[Path] = []
    others: list[Path] = []
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__"))]
        for path in (Path(parent, name) for name in names if not name.startswith((".", "~$"))):
            suffix = Path(path.name.lower().removesuffix(".gz")).suffix
            is_data = suffix in _DATA_SUFFIXES and not _NOTES.fullmatch(_stem(path))
            (found if is_data else others).append(path)
        require_at_most(f"{folder}: files", len(found) + len(others), guards.FILES)
    if not found:
        raise NeurosnnError(f"{folder}: is a folder without data files")
    if others:
        notices.info("%s: %d file(s) are not data and are left out, such as %s", folder, len(others), min(others).name)
    return sorted(found)


def split_files(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """(training files, test files). Subfolders or files called train and test, or NAME_TRAIN, are the split."""
    files = [file for path in paths for file in (_files_in(path) if path.is_dir() else [path])]
    common = Path(os.path.commonpath([file.absolute().parent for file in files]))

    def side(file: Path) -> str | None:
        first = file.absolute().relative_to(common).parts[0]
        word = re.split(r"[_.\s-]", _stem(file))[-1] if first == file.name else first
        return _SPLITS.get(word.lower())

    sides = [side(file) for file in files]
    if not {"train", "test"} <= set(sides):
        return files, []
    if None in sides:
        notices.warning("%s is in neither train nor test, so it and its like are left out", files[sides.index(None)])
    training = [file for file, which in zip(files, sides, strict=True) if which == "train"]
    return training, [file for file, which in zip(files, sides, strict=True) if which == "test"]


def _pattern(names: str) -> re.Pattern[str]:
    parts = {"{label}": "(?P<label>[^/]+?)", "{group}": "(?P<group>[^/]+?)", "*": "[^/]*"}
    pieces = re.split(r"(\{\w*\}|\*)", names)
    fields = [piece for piece in pieces if piece.startswith("{")]
    if not fields or len(set(fields)) < len(fields) or not set(fields) <= parts.keys() or len(pieces) > 15:
        raise NeurosnnError(f"names: {quoted(names)} needs {{label}} or {{group}}, each once, and a few * for the rest")
    return re.compile("(?:.*/)?" + "".join(parts.get(piece, re.escape(piece)) for piece in pieces))


def members(files: Sequence[Path], names: str | None) -> list[Member]:
    """A file's class is where `names` says, or else its subfolder's name, or its own without a closing number."""
    in_subfolders = len({file.absolute().parent for file in files}) > 1
    labels = [file.absolute().parent.name if in_subfolders else _stem(file) for file in files]
    unnumbered = [_TAKE_NUMBER.sub("", label) for label in labels]
    if not in_subfolders and all(unnumbered) and 1 < len(set(unnumbered)) < len(files):
        labels = unnumbered
    if names is None:
        return [Member(file, label, None, in_subfolders) for file, label in zip(files, labels, strict=True)]
    pattern, found = _pattern(names), []
    for file, label in zip(files, labels, strict=True):
        path = file.absolute()
        match = pattern.fullmatch(path.with_name(_stem(path)).as_posix()) or pattern.fullmatch(path.as_posix())
        if match is None:
            raise NeurosnnError(f"{file}: its name does not fit the pattern {quoted(names)}")
        stated = match.groupdict()
        found.append(Member(file, stated.get("label", label), stated.get("group"), in_subfolders or "label" in stated))
    return found
