"""Writing results: atomically, and never over something that neurosnn did not write."""

import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from neurosnn.errors import NeurosnnError

Files = Mapping[str, str | bytes]
"""File contents by path, relative to a folder."""

LEDGER = ".neurosnn-files.json"
_STAGING_PREFIX = ".neurosnn-partial-"


def _require_writable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if not folder.is_dir():
        raise NeurosnnError(f"{folder}: exists and is not a folder; choose another name")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise NeurosnnError(f"{folder}: no permission to write here")


def check_file(path: Path, is_ours: Callable[[Path], bool]) -> None:
    """Refuse, before any long work, a path that `atomic_file` would refuse after it."""
    _require_writable(path)
    if os.path.lexists(path) and not (
        path.is_file() and not path.is_symlink() and (path.stat().st_size == 0 or is_ours(path))
    ):
        raise NeurosnnError(f"{path}: exists and is not an earlier result of this kind; choose another name")


def _remove_abandoned(folder: Path) -> None:
    """Remove the scratch folders of runs that were killed. A live run holds the lock beside its own."""
    for staging in folder.glob(f"{_STAGING_PREFIX}*"):
        if staging.is_symlink() or not staging.is_dir():
            continue
        # Another user's folder, or one in use, is left alone.
        with suppress(OSError, Timeout), FileLock(f"{staging}.lock", timeout=0):
            if all(re.fullmatch(r"file|\d+", path.name) for path in staging.iterdir()):
                shutil.rmtree(staging)
            Path(f"{staging}.lock").unlink(missing_ok=True)


@contextmanager
def _staging(folder: Path, target: Path) -> Iterator[Path]:
    """A scratch folder on the target's file system. A failure in it is reported under the target's name."""
    staging = folder / f"{_STAGING_PREFIX}{secrets.token_hex(8)}"
    lock = Path(f"{staging}.lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(folder)
        with FileLock(lock):
            try:
                staging.mkdir()
                yield staging
            finally:
                shutil.rmtree(staging, ignore_errors=True)
                lock.unlink(missing_ok=True)
    except OSError as error:
        raise NeurosnnError(f"{target}: cannot write: {error.strerror or error}") from None


@contextmanager
def _durable(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


@contextmanager
def atomic_file(path: Path, is_ours: Callable[[Path], bool]) -> Iterator[BinaryIO]:
    """A stream whose contents appear at `path` whole, or not at all."""
    check_file(path, is_ours)
    with _staging(path.parent, path) as staging:
        with _durable(staging / "file") as stream:
            yield stream
        (staging / "file").replace(path)


def _read_ledger(folder: Path) -> dict[str, list[str]]:
    """The checksums under which each file in the folder counts as ours."""
    if not (folder / LEDGER).exists():
        return {}
    try:
        ledger = {name: list(sums) for name, sums in json.loads((folder / LEDGER).read_bytes()).items()}
    except (ValueError, AttributeError, TypeError):
        raise NeurosnnError(f"{folder / LEDGER}: damaged; choose another folder") from None
    inside = folder.resolve()
    return {name: sums for name, sums in ledger.items() if (folder / name).resolve().is_relative_to(inside)}


def _unchanged(path: Path, sums: list[str]) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() in sums


def check_folder(folder: Path, names: Iterable[str], *, all_earlier: bool = False) -> None:
    """Refuse a folder in which one of these files is someone else's or edited; with `all_earlier`, any file of ours."""
    ledger = _read_ledger(folder)
    _require_writable(folder / LEDGER)
    for name in [*names, *(ledger if all_earlier else ())]:
        path = folder / name
        _require_writable(path)
        if os.path.lexists(path) and (path.is_symlink() or not _unchanged(path, ledger.get(name, []))):
            reason = "was edited after neurosnn wrote it" if name in ledger else "was not written by neurosnn"
            raise NeurosnnError(f"{path}: {reason}; move it, or choose another folder")


def write_folder(folder: Path, files: Files, *, replace_all: bool = False) -> None:
    """Write `files`. With `replace_all`, unedited files of an earlier result that these omit are removed."""
    contents = {name: body.encode() if isinstance(body, str) else body for name, body in files.items()}
    check_folder(folder, contents)
    before = _read_ledger(folder)
    written = {name: [hashlib.sha256(body).hexdigest()] for name, body in contents.items()}
    # While files are being swapped both versions are ours, so the run after a kill is not refused.
    during = {name: before.get(name, []) + written.get(name, []) for name in before | written}
    after = written if replace_all else before | written
    moves = [(LEDGER, json.dumps(during).encode()), *contents.items(), (LEDGER, json.dumps(after).encode())]
    with _staging(folder, folder) as staging:
        # Everything is on disk before anything is replaced, so a full disk leaves the earlier result whole.
        for index, (_, body) in enumerate(moves):
            with _durable(staging / str(index)) as stream:
                stream.write(body)
        for index, (name, _) in enumerate(moves):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / str(index)).replace(folder / name)
        for name in before.keys() - after.keys():
            if _unchanged(folder / name, before[name]):
                (folder / name).unlink()
                if (folder / name).parent != folder and not any((folder / name).parent.iterdir()):
                    (folder / name).parent.rmdir()
