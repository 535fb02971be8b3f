"""`FixedNetwork`: the integers that the integer engines and every exporter read."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PrivateAttr, model_validator

from neurosnn.core.network import Layered, Network, WiredLayer
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.formats import Signed
from neurosnn.hw_models.profile import LeakyProfile, Profile, TableProfile
from neurosnn.support.records import Int16Matrix, Ints, Record


def _require_within(name: str, values: NDArray[np.integer], allowed: Signed) -> None:
    if len(outside := values[(values < allowed.lowest) | (values > allowed.highest)]):
        raise NeurosnnError(f"{name}: {outside[0]} does not fit {allowed}")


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

    @property
    def tables(self) -> dict[str, Table]:
        """Its lookup tables, by name."""
        return {}

    def table_values(self, steps: int) -> dict[str, NDArray[np.float64]]:
        """What each table in use stands for by elapsed steps: ε, or ρ in thresholds."""
        return {}


class TableLayer(_FixedLayer):
    """Of its `neuron`, only what a spike does, the latency, the refractory time and `spiking` affect results."""

    engine: Literal["table"] = "table"
    kernel: Table
    refractory: Table
    refractory_gain: int = Field(ge=0, lt=1 << 36)

    @property
    def tables(self) -> dict[str, Table]:
        return {"kernel": self.kernel, "refractory": self.refractory}

    def table_values(self, steps: int) -> dict[str, NDArray[np.float64]]:
        age, unit = np.arange(steps), self.potential_unit
        kernel = np.where(age >= self.neuron.input_latency_steps, self.kernel.at(age), 0)
        values = {"kernel": kernel * unit / self.weight_step}
        if self.neuron.spiking:
            refractory = np.where(age > 0, self.refractory.at(age), 0)
            values["refractory"] = refractory * self.refractory_gain * unit / self.neuron.threshold
        return values

    def check(self, profile: Profile) -> None:
        if not isinstance(profile, TableProfile):
            raise NeurosnnError(f"engine: {self.engine}, but the profile's is {profile.engine}")
        if self.neuron.on_spike not in ("add", "replace", "stop") or self.neuron.max_spikes_per_step > 1:
            raise NeurosnnError("neuron: a table engine neither resets nor fires more than once per step")
        for name, table in self.tables.items():
            if not 1 <= len(table.entries) <= profile.table_entries:
                raise NeurosnnError(f"{name}: {len(table.entries)} entries is outside 1 to {profile.table_entries}")
            _require_within(name, table.entries, profile.table_format)

    def taps(self, steps: int) -> NDArray[np.int64]:
        """E from the step at which an arrival first acts."""
        latency = self.neuron.input_latency_steps
        return self.kernel.at(np.arange(latency, max(latency + 1, min(self.kernel.span_steps, steps + latency))))

    def recovery(self, steps: int) -> NDArray[np.int64]:
        """g·R from the step after a spike."""
        return self.refractory_gain * self.refractory.at(np.arange(1, min(self.refractory.span_steps, steps)))


class LeakyLayer(_FixedLayer):
    """A layer that is not `spiking` has the highest threshold the chip can hold, and fires if it gets there."""

    engine: Literal["recursive"] = "recursive"
    weight_shift: int
    current_decay: int
    potential_decay: int
    adaptation_decay: int | None = None

    def check(self, profile: Profile) -> None:
        if not isinstance(profile, LeakyProfile):
            raise NeurosnnError(f"engine: {self.engine}, but the profile's is {profile.engine}")
        grain = 1 << profile.threshold_shift
        allowed = {
            "current_decay": profile.decay_settings,
            "potential_decay": profile.decay_settings,
            "weight_shift": range(profile.weight_shift_range[0], profile.weight_shift_range[1] + 1),
            "threshold": range(grain, profile.highest_threshold + 1, grain),
        }
        if profile.adapts:
            allowed["adaptation_decay"] = profile.decay_settings
        for name, values in allowed.items():
            value = getattr(self, name)
            if value is None or value not in values:
                raise NeurosnnError(
                    f"{name}: {value} is not one of {values[0]} to {values[-1]} in steps of {values.step}"
                )


FixedLayer = TableLayer | LeakyLayer


class FixedNetwork(Layered):
    profile: Annotated[Profile, Field(discriminator="engine")]
    layers: tuple[Annotated[FixedLayer, Field(discriminator="engine")], ...]
    _stands_for: Network | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _fits_profile(self) -> Self:
        for number, layer in enumerate(self.layers, 1):
            try:
                _require_within("weights", layer.weights, self.profile.weight_format)
                layer.check(self.profile)
            except NeurosnnError as error:
                raise NeurosnnError(f"layers {number}: {error}") from None
        return self

    def pair_with(self, network: Network) -> None:
        """Refuse a float network other than the first one that these integers shared a model with.

        Comparing the weights instead would forbid editing the integers on purpose, say to study flipped bits.
        """
        if (self.dt_ms, self.steps, self.sizes) != (network.dt_ms, network.steps, network.sizes):
            raise NeurosnnError("fixed: its grid or sizes are not those of the float network")
        if self._stands_for is None:
            self._stands_for = network
        elif self._stands_for is not network and self._stands_for != network:
            raise NeurosnnError("fixed: its integers were made from another network; quantize this one")

    @property
    def weight_bytes(self) -> int:
        """Packed, layer by layer."""
        return sum(-(-layer.weights.size * self.profile.weight_bits // 8) for layer in self.layers)
