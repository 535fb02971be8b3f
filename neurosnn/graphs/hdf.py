"""Reading an HDF5 file into a tree of plain values, within limits.

The HDF5 library can crash or loop for ever on a damaged file, so it runs in a process of its own.
"""

import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from neurosnn.errors import NeurosnnError
from neurosnn.support import archive, limits

Tree = dict[str, Any]
_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MOST_TEXTS = 100_000
_DEEPEST = 24
# What the library may take for the file's structure. Reading its numbers gets further time by their count.
_SECONDS, _NUMBERS_PER_SECOND = 3, 2_000_000


def is_hdf(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_SIGNATURE)) == _SIGNATURE


class _Reader:
    """First finds every array and counts its numbers, and only then reads any."""

    def __init__(self) -> None:
        self.entries = self.numbers = 0
        self.arrays: list[tuple[Tree, str, Any]] = []

    def group(self, group: Any, depth: int = 0) -> Tree:
        import h5py

        limits.require_at_most("levels of nesting", depth, _DEEPEST)
        self.entries += len(group)
        limits.require_at_most("entries", self.entries, limits.GRAPH_ENTRIES)
        tree: Tree = {}
        for name in group:
            if not isinstance(group.get(name, getlink=True), h5py.HardLink):
                raise NeurosnnError(f"{group.name}/{name} is a link, which a NIR graph never has")
            item = group[name]
            if isinstance(item, h5py.Group):
                tree[name] = self.group(item, depth + 1)
            else:
                self._dataset(tree, name, item)
        return tree

    def _dataset(self, tree: Tree, name: str, dataset: Any) -> None:
        if dataset.is_virtual or dataset.external:
            raise NeurosnnError(f"{dataset.name} is kept in another file, which is not read")
        if dataset.shape is None:
            return
        if dataset.dtype.kind in "biuf":
            self.numbers += dataset.size
            limits.require_at_most("numbers", self.numbers, limits.GRAPH_NUMBERS)
            limits.require_at_most(f"{dataset.name}: numbers in a chunk", math.prod(dataset.chunks or ()), 2**28)
            self.arrays.append((tree, name, dataset))
        elif dataset.dtype.kind in "OS":
            limits.require_at_most(
                f"{dataset.name}: texts", dataset.size * max(dataset.dtype.itemsize // 64, 1), _MOST_TEXTS
            )
            tree[name] = np.asarray(dataset.asstr("utf-8")[()]).tolist()


def _serve(path: Path, out: Path) -> None:
    import faulthandler

    import h5py

    faulthandler.dump_traceback_later(_SECONDS, exit=True)
    try:
        with h5py.File(path, "r", locking=False) as file:
            reader = _Reader()
            result = {"tree": reader.group(file)}
            faulthandler.dump_traceback_later(_SECONDS + reader.numbers / _NUMBERS_PER_SECOND, exit=True)
            for tree, name, dataset in reader.arrays:
                tree[name] = np.asarray(dataset[()])
    except NeurosnnError as error:
        result = {"error": {"message": str(error)}}
    except Exception as error:  # h5py reports damage under many names.
        result = {"error": {"message": f"is cut short or damaged ({error!s:.200})"}}
    faulthandler.cancel_dump_traceback_later()
    out.write_bytes(archive.pack("tree", 1, result))


def read_tree(path: Path) -> Tree:
    """Groups are dicts, numbers are arrays, and texts are strings or lists of them."""
    limits.require_at_most("bytes", path.stat().st_size, limits.MODEL_BYTES)
    if not is_hdf(path):
        raise NeurosnnError("is not a NIR graph, which would be an HDF5 file")
    with tempfile.TemporaryDirectory(prefix="neurosnn-graph-") as folder:
        out = Path(folder, "tree")
        if subprocess.run([sys.executable, "-P", "-m", __name__, path, out], capture_output=True).returncode:
            raise NeurosnnError("is damaged: the HDF5 library crashed on it, or did not finish")
        result = archive.unpack("tree", 1, out)[1]
    if "error" in result:
        raise NeurosnnError(result["error"]["message"])
    return result["tree"]


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), Path(sys.argv[2]))
