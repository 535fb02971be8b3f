"""`FixedNetwork`: the integers that the integer engines and every exporter read."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PrivateAttr, model_validator

from neurosnn.core.network import Layered, Network, WiredLayer
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.formats import Signed
from neurosnn.hw_models.profile import HIGHEST_GAIN, LeakyProfile, Profile, TableProfile
from neurosnn.support.records import Floats, Int16Matrix, Ints, Record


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
    column_scales: Floats | None = None
    """Where the columns have grids of their own: each one's step, in units of `weight_step`."""

    @model_validator(mode="after")
    def _scaled(self) -> Self:
        if (scales := self.column_scales) is not None and (len(scales) != self.columns or scales.min() <= 0):
            raise NeurosnnError(f"column_scales: {self.columns} positive values are needed")
        return self

    @property
    def column_steps(self) -> NDArray[np.float64]:
        """The real weight that an integer weight of 1 stands for, by column."""
        return self.weight_step * (np.ones(self.columns) if self.column_scales is None else self.column_scales)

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
        if not self.neuron.has_refractory_kernel or self.neuron.max_spikes_per_step > 1:
            raise NeurosnnError("neuron: a table engine neither resets nor fires more than once per step")
        if self.recurrent or self.pooling or self.convolution:
            raise NeurosnnError("weights: a table engine has no recurrence, pooling or convolution")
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


LeakyValue = Literal[
    "current_decay", "potential_decay", "threshold", "drop", "reset_potential", "bias", "potential_bias"
]
"""The integers that may differ within a leaky layer."""


class LeakyLayer(_FixedLayer):
    """On a chip, a layer that is not `spiking` has the highest threshold there is, and fires if it gets there."""

    engine: Literal["recursive"] = "recursive"
    weight_shift: int
    current_decay: int
    potential_decay: int
    adaptation_decay: int | None = None
    by_neuron: dict[LeakyValue, Ints] = Field(default_factory=dict)
    """Values that take the place of the layer's own."""

    # Only a general profile has these.
    gains: Ints | None = None
    """By column: a factor on its weights."""
    drop: int | None = None
    """What a spike takes off the potential or adds to the excess, if that is not the threshold."""
    reset_potential: int = 0
    bias: int = 0
    potential_bias: int = 0

    def each(self, name: LeakyValue) -> NDArray[np.int32]:
        """By neuron."""
        if name in self.by_neuron:
            return np.broadcast_to(self.by_neuron[name], self.size)
        value = getattr(self, name)
        return self.each("threshold") if value is None else np.full(self.size, value, np.int32)

    @property
    def factors(self) -> NDArray[np.int32]:
        """By column: what a weight of 1 adds to the current."""
        return (np.ones(self.columns, np.int32) if self.gains is None else self.gains) << self.weight_shift

    def _allowed(self, profile: LeakyProfile) -> dict[str, range]:
        grain = 1 << profile.threshold_shift
        currents, potentials = (range(low, high + 1) for low, high in (profile.current_range, profile.potential_range))
        allowed = {
            "current_decay": profile.decay_settings,
            "potential_decay": profile.decay_settings,
            "weight_shift": range(profile.weight_shift_range[0], profile.weight_shift_range[1] + 1),
            "threshold": range(grain, profile.highest_threshold + 1, grain),
            "drop": range(potentials.stop),
            "reset_potential": potentials if profile.is_general else range(1),
            "bias": currents if profile.is_general else range(1),
            # Without a current, the two biases are one.
            "potential_bias": potentials if profile.is_general and self.neuron.has_current else range(1),
        }
        if profile.adapts or (profile.is_general and self.neuron.has_refractory_kernel):
            allowed["adaptation_decay"] = profile.decay_settings
        return allowed

    def check(self, profile: Profile) -> None:
        if not isinstance(profile, LeakyProfile):
            raise NeurosnnError(f"engine: {self.engine}, but the profile's is {profile.engine}")
        has_own_drop = self.drop is not None or "drop" in self.by_neuron
        if not profile.is_general and (self.pooling or self.convolution or self.gains is not None or has_own_drop):
            raise NeurosnnError('pooling, convolution, gains and drop need a profile with reset = "any"')
        if (gains := self.gains) is not None and (
            len(gains) != self.columns or not 1 <= gains.min() <= gains.max() <= HIGHEST_GAIN
        ):
            raise NeurosnnError(f"gains: {self.columns} values from 1 to {HIGHEST_GAIN} are needed")
        for name, values in self.by_neuron.items():
            if len(values) != self.size:
                raise NeurosnnError(f"{name}: {len(values)} values for {self.size} neurons")
        by_neuron = {str(name): np.unique(values).tolist() for name, values in self.by_neuron.items()}
        for key, allowed in self._allowed(profile).items():
            own = self.drop or 0 if key == "drop" else getattr(self, key)
            for value in (own, *by_neuron.get(key, ())):
                if value is None or value not in allowed:
                    raise NeurosnnError(
                        f"{key}: {value} is not one of {allowed[0]} to {allowed[-1]} in steps of {allowed.step}"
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
