"""Exports. Each format is a function from a model's test vectors to files."""

import pkgutil
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from neurosnn.errors import NeurosnnError, nearest
from neurosnn.export.endless_vectors import vectors_for
from neurosnn.export.vectors import Vectors
from neurosnn.hw_models.profile import Format
from neurosnn.model.batches import Inputs
from neurosnn.model.model import Model, as_model
from neurosnn.support import files

FORMATS = get_args(Format)
"""Each is a module of this package with a function `files(vectors, settings)`."""


@dataclass(frozen=True)
class Settings:
    prefix: str = "snn"
    """Starts every name and file of the C export, so that two models link together."""
    lanes: int = 8
    """Multipliers in the Verilog core."""
    counts_per_unit: tuple[float, ...] = (1.0,)
    """For the C's integer input: a sensor's counts in one unit of a column. One for all columns, or one for each."""

    def __post_init__(self) -> None:
        if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,19}", self.prefix) or self.prefix.casefold() in (
            "check",
            "vectors",
        ):
            raise NeurosnnError(
                f"prefix: {self.prefix!r} must be a letter and up to 19 letters, digits or _, and not check or vectors"
            )
        if not all(1e-12 <= counts <= 1e12 for counts in self.counts_per_unit):
            raise NeurosnnError(f"counts_per_unit: {self.counts_per_unit} must lie from 1e-12 to 1e12")
        if not 1 <= self.lanes <= 256:
            raise NeurosnnError(f"lanes: {self.lanes} is outside 1 to 256")


def export_files(vectors: Vectors, format: str, settings: Settings) -> files.Files:
    if format.casefold() not in FORMATS:
        raise NeurosnnError(f"format: {format!r} is unknown; {nearest(format, FORMATS)}")
    return pkgutil.resolve_name(f"{__name__}.{format.casefold()}:files")(vectors, settings)


def export_model(
    model: Model,
    format: str,
    out: str | Path,
    *,
    samples: Inputs | None = None,
    prefix: str = "snn",
    lanes: int = 8,
    counts_per_unit: float | Sequence[float] = 1.0,
) -> list[Path]:
    """Write one format into the folder `out`. Test vectors come from `samples`, or else are made up."""
    settings = Settings(prefix, lanes, tuple(np.ravel(counts_per_unit).tolist()))
    contents = export_files(vectors_for(as_model(model), samples), format, settings)
    files.write_folder(Path(out), contents)
    return [Path(out, name) for name in contents]
