"""A tree of plain data and arrays as one zip file: JSON and .npy members, and never pickle."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.errors import NeurosnnError
from neurosnn.support import limits

_ARRAY = "$array"
_JSON_BYTES = 64 << 20
# zipfile reports damage under many names, RuntimeError and its subclasses among them.
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, EOFError, OSError, RuntimeError, TypeError, ValueError)


def npy_bytes(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def zip_bytes(members: Mapping[str, bytes]) -> bytes:
    """Without dates, so that equal contents give equal bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, body in members.items():
            archive.writestr(zipfile.ZipInfo(name), body, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def pack(kind: str, version: int, tree: Mapping[str, Any]) -> bytes:
    names: dict[bytes, str] = {}

    def store(array: NDArray[Any]) -> dict[str, str]:
        # Equal arrays, such as the scales of an image's pixels, are stored once.
        return {_ARRAY: names.setdefault(npy_bytes(array), f"arrays/{len(names)}.npy")}

    text = json.dumps({"format": f"neurosnn {kind}", "version": version, **tree}, default=store, indent=1)
    arrays = {name: body for body, name in names.items()}
    return zip_bytes({f"{kind}.json": text.encode(), **arrays})


def holds(kind: str, path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{kind}.json") as member:
            return f'"neurosnn {kind}"'.encode() in member.read(100)
    except _DAMAGE:
        return False


def _read_array(body: bytes) -> NDArray[Any]:
    stream = io.BytesIO(body)
    try:
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    except Exception as error:  # NumPy parses the header as Python source, and lets any error of that through.
        raise ValueError(error) from None
    if math.prod(shape) * dtype.itemsize > len(body):
        raise ValueError("an array is shorter than its header says")
    return np.load(io.BytesIO(body), allow_pickle=False)


def unpack(kind: str, newest_version: int, path: Path) -> tuple[int, dict[str, Any]]:
    """(the file's format version, its tree)."""
    with path.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                limits.require_at_most("bytes", sum(item.file_size for item in archive.filelist), limits.MODEL_BYTES)
                limits.require_at_most("bytes of JSON", archive.getinfo(f"{kind}.json").file_size, _JSON_BYTES)
                text = archive.read(f"{kind}.json")
                header = json.loads(text)
                if header["format"] != f"neurosnn {kind}":
                    raise ValueError(f"its format is {header['format']!r}")
                if header["version"] not in range(1, newest_version + 1):
                    raise NeurosnnError(
                        f"format version {header['version']} is not one of 1 to {newest_version}; upgrade neurosnn"
                    )
                arrays = {name: _read_array(archive.read(name)) for name in archive.namelist() if name.endswith(".npy")}
                tree = json.loads(
                    text, object_hook=lambda node: arrays[node[_ARRAY]] if set(node) == {_ARRAY} else node
                )
        except NeurosnnError as error:
            raise NeurosnnError(f"{path}: {error}") from None
        except _DAMAGE as error:
            raise NeurosnnError(f"{path}: not a neurosnn {kind}, or a damaged one ({error})") from None
    return int(header["version"]), {key: value for key, value in tree.items() if key not in ("format", "version")}
