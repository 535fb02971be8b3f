"""`FixedNetwork`: the integers that the integer engines and every exporter read."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from neurosnn.core.network import Layered, WiredLayer
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.formats import Signed
from neurosnn.hw_models.profile import Profile, RecursiveProfile, TableProfile
from neurosnn.support.records import Int16Matrix, Ints, Record


class Table(Record):
    """A kernel by elapsed steps k: `entries[k >> hold_shift]`, and zero past the end."""

    entries: Ints
    hold_shift: int = Field(0, ge=0, le=21)

    @property
    def span_steps(self) -> int:
        return len(self.entries) << self.hold_shift

    def at(self, elapsed_steps: NDArray[np.integer]) -> NDArray[np.int64]:
        index = np.minimum(elapsed_steps >> self.hold_shift, len(self.entries))
        return np.pad(self.entries, (0, 1)).astype(np.int64)[index]


class _FixedLayer(WiredLayer):
    weights: Int16Matrix
    threshold: int = Field(ge=1, lt=1 << 52)
    weight_step: PositiveFloat
    """The real weight that an integer weight of 1 stands for."""
    potential_unit: PositiveFloat
    """The real potential that an integer potential of 1 stands for."""


class TableLayer(_FixedLayer):
    """Of its `neuron`, only what a spike does, the latency, the refractory time and `spiking` affect results."""

    engine: Literal["table"] = "table"
    kernel: Table
    refractory: Table
    refractory_gain: int = Field(ge=0, lt=1 << 36)

    def taps(self, steps: int) -> NDArray[np.int64]:
        """E from the step at which an arrival first acts."""
        latency = self.neuron.input_latency_steps
        return self.kernel.at(np.arange(latency, max(latency + 1, min(self.kernel.span_steps, steps + latency))))

    def recovery(self, steps: int) -> NDArray[np.int64]:
        """g·R from the step after a spike."""
        return self.refractory_gain * self.refractory.at(np.arange(1, min(self.refractory.span_steps, steps)))


class RecursiveLayer(_FixedLayer):
    """A layer that is not `spiking` has the highest threshold the chip can hold, and fires if it gets there."""

    engine: Literal["recursive"] = "recursive"
    weight_shift: int
    current_decay: int
    potential_decay: int
    adaptation_decay: int | None = None


FixedLayer = TableLayer | RecursiveLayer


def _require_within(name: str, values: NDArray[np.integer], allowed: Signed) -> None:
    if len(outside := values[(values < allowed.lowest) | (values > allowed.highest)]):
        raise NeurosnnError(f"{name}: {outside[0]} does not fit {allowed}")


def _check_table_layer(layer: TableLayer, profile: TableProfile) -> None:
    if layer.neuron.on_spike not in ("add", "replace", "stop") or layer.neuron.max_spikes_per_step > 1:
        raise NeurosnnError("neuron: a table engine neither resets nor fires more than once per step")
    for name, table in (("kernel", layer.kernel), ("refractory", layer.refractory)):
        if not 1 <= len(table.entries) <= profile.table_entries:
            raise NeurosnnError(f"{name}: {len(table.entries)} entries is outside 1 to {profile.table_entries}")
        _require_within(name, table.entries, profile.table_format)


def _check_recursive_layer(layer: RecursiveLayer, profile: RecursiveProfile) -> None:
    decays = ["current_decay", "potential_decay"] + ["adaptation_decay"] * (profile.reset == "adapt")
    allowed = dict.fromkeys(decays, profile.decay_settings) | {
        "weight_shift": range(profile.weight_shift_range[0], profile.weight_shift_range[1] + 1),
        "threshold": range(1 << profile.threshold_shift, profile.highest_threshold + 1, 1 << profile.threshold_shift),
    }
    for name, values in allowed.items():
        if (value := getattr(layer, name)) is None or value not in values:
            raise NeurosnnError(f"{name}: {value} is not one of {values[0]} to {values[-1]} in steps of {values.step}")


class FixedNetwork(Layered):
    profile: Annotated[Profile, Field(discriminator="engine")]
    layers: tuple[Annotated[FixedLayer, Field(discriminator="engine")], ...]

    @model_validator(mode="after")
    def _fits_profile(self) -> Self:
        for number, layer in enumerate(self.layers, 1):
            try:
                _require_within("weights", layer.weights, self.profile.weight_format)
                if isinstance(layer, TableLayer) and isinstance(self.profile, TableProfile):
                    _check_table_layer(layer, self.profile)
                elif isinstance(layer, RecursiveLayer) and isinstance(self.profile, RecursiveProfile):
                    _check_recursive_layer(layer, self.profile)
                else:
                    raise NeurosnnError(f"engine: {layer.engine}, but the profile's is {self.profile.engine}")
            except NeurosnnError as error:
                raise NeurosnnError(f"layers {number}: {error}") from None
        return self

    @property
    def weight_bytes(self) -> int:
        """Packed, layer by layer."""
        return sum(-(-layer.weights.size * self.profile.weight_bits // 8) for layer in self.layers)
