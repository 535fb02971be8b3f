"""Whether a network's shape fits a profile's capacities."""

from collections.abc import Sequence
from dataclasses import dataclass

from neurosnn.hw_models.profile import Profile


@dataclass(frozen=True)
class LayerShape:
    size: int
    rows: int
    columns: int
    bias_rows: int
    own_rows: int
    terminals: int
    longest_delay_steps: int


@dataclass(frozen=True)
class Capacity:
    name: str
    needed: float
    available: int
    is_minimum: bool = False

    @property
    def fits(self) -> bool:
        return self.needed >= self.available if self.is_minimum else self.needed <= self.available

    def __str__(self) -> str:
        if self.is_minimum:
            return f"{self.name}: {self.available} needed, the network has {self.needed:g}"
        return f"{self.name}: {round(self.needed, 2):.12g} needed, {self.available} available"


def capacities(profile: Profile, inputs: int, layers: Sequence[LayerShape], neuron_settings: int) -> list[Capacity]:
    """Needed against available, for every limit that the profile states. Connections count as dense.

    `neuron_settings` is the most combinations of time constants and threshold in one layer.
    """
    hidden = layers[:-1]
    hidden_neurons = sum(layer.size for layer in hidden)
    fan_outs = [
        layer.own_rows + later for layer, later in zip(hidden, [*(one.size for one in hidden[1:]), 0], strict=False)
    ]
    between_hidden = sum(layer.rows * layer.size for layer in hidden[1:]) + sum(one.own_rows**2 for one in hidden[:1])
    needed = {
        # A chip has no clock of its own to make bias spikes: the host sends them as inputs.
        "inputs": inputs + layers[0].bias_rows,
        "hidden_neurons": hidden_neurons,
        "outputs": layers[-1].size,
        "neurons": hidden_neurons + layers[-1].size,
        "weight_memory_bits": sum(layer.rows * layer.columns for layer in layers) * profile.weight_bits,
        "fan_in": max(layer.rows for layer in layers),
        "hidden_fan_out": max(fan_outs, default=0),
        "mean_hidden_fan_out": between_hidden / max(hidden_neurons, 1),
        "neurons_wired_to_inputs": layers[0].size,
        "neurons_wired_to_outputs": hidden[-1].size if hidden else 0,
        "delay_steps": max(layer.longest_delay_steps for layer in layers),
        "terminals": max(layer.terminals for layer in layers),
        "bias_rows_after_first_layer": sum(layer.bias_rows for layer in layers[1:]),
        "recurrent_outputs": layers[-1].own_rows,
        "neuron_settings_in_a_layer": neuron_settings,
    }
    found = [
        Capacity(name, amount, available)
        for name, amount in needed.items()
        if (available := getattr(profile.limits, name)) is not None
    ]
    if least := profile.limits.least_hidden_layers:
        found.append(Capacity("least_hidden_layers", len(hidden), least, is_minimum=True))
    return found
