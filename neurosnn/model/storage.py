"""The model file, and opening either a model or a spec."""

from pathlib import Path

import numpy as np

from neurosnn.backends.rounding import round_weights
from neurosnn.core.network import Network
from neurosnn.core.spec import read_spec
from neurosnn.errors import NeurosnnError, notices
from neurosnn.model.initialize import network_from_spec
from neurosnn.model.migrations import FORMAT_VERSION, migrate
from neurosnn.model.model import Model, as_model
from neurosnn.support import archive, files
from neurosnn.support.records import parse


def is_model_file(path: Path) -> bool:
    return archive.holds("model", path)


def _is_spec_file(path: Path) -> bool:
    """By content, except that a name ending in .snn is never a spec."""
    with path.open("rb") as stream:
        return stream.read(2) != b"PK" and path.suffix.casefold() != ".snn"


def is_graph_file(path: Path) -> bool:
    return path.suffix.casefold() == ".nir"


def model_bytes(model: Model) -> bytes:
    return archive.pack("model", FORMAT_VERSION, model.model_dump())


def save(model: Model | Network, path: str | Path) -> None:
    """Atomic. It replaces an earlier model, and no other kind of file."""
    with files.atomic_file(Path(path), is_model_file) as stream:
        stream.write(model_bytes(as_model(model)))


def _integers_follow_floats(model: Model) -> bool:
    if model.fixed is None:
        return True
    allowed = model.fixed.profile.weight_format
    return all(
        np.array_equal(round_weights(layer.weights, rounded.column_steps, allowed), rounded.weights)
        for layer, rounded in zip(model.network.layers, model.fixed.layers, strict=True)
    )


def _load_model(path: Path) -> Model:
    version, tree = archive.unpack("model", FORMAT_VERSION, path)
    try:
        tree = migrate(tree, version)
    except (LookupError, TypeError, AttributeError) as error:
        raise NeurosnnError(f"{path}: a damaged model of format version {version} ({error!r})") from None
    model = parse(Model, tree, path)
    if not _integers_follow_floats(model):
        notices.warning(
            "%s: its integer weights are not its float weights rounded; emulating and exporting use the integers, "
            "and quantizing makes them anew from the floats",
            path,
        )
    return model


def load(path: str | Path) -> Model:
    """A saved model, a spec, or a NIR graph that states its time step.

    Layers for which a spec gives no weights get seeded ones that make them fire.
    """
    path = Path(path)
    if path.is_dir():
        inside = f"; its model is {path / 'model.snn'}" if (path / "model.snn").exists() else ""
        raise NeurosnnError(f"{path}: is a folder, not a model or a spec{inside}")
    if path.suffix.casefold() in (".csv", ".tsv", ".data", ".arff", ".xlsx", ".npz", ".h5") and not is_model_file(path):
        raise NeurosnnError(f"{path}: looks like data, not a model or a spec; those come first, and the data second")
    if is_graph_file(path):
        from neurosnn.model.imported import import_nir

        return import_nir(path)
    if not _is_spec_file(path):
        return _load_model(path)
    spec = read_spec(path)
    try:
        return Model(network=network_from_spec(spec))
    except NeurosnnError as error:
        raise NeurosnnError(f"{path}: {error}") from None
