"""The lookup-table integer engine."""

import numpy as np

from neurosnn import kernels
from neurosnn.backends.runner import LayerResult, Runner
from neurosnn.backends.table.screen import screen_for
from neurosnn.core.fixed import FixedNetwork, TableLayer
from neurosnn.core.spikes import Spikes
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.profile import TableProfile


class TableRunner(Runner):
    def __init__(self, network: FixedNetwork, index: int, layer: TableLayer, profile: TableProfile) -> None:
        super().__init__(network, index)
        self.unit = layer.potential_unit
        self.weights = kernels.padded(layer.weights, np.int16)
        taps, recovery = layer.taps(self.steps), layer.recovery(self.steps)
        # From the format and not from the weights, which training changes in place.
        self._largest_weight = -profile.weight_format.lowest
        self._largest_term = self._largest_weight * int(np.abs(taps).max())
        self._largest_recovery = int(np.abs(recovery).sum(dtype=np.float64))
        self._arithmetic = (
            self.weights, self._largest_weight, taps, recovery, layer.threshold,
            profile.state_bits, profile.overflow == "wrap",
        )  # fmt: skip
        self.screen = screen_for(layer, profile.state_format, self.steps, self.dt_ms) if layer.neuron.spiking else None

    def _check_exact(self, inputs: Spikes) -> None:
        """The kernels add one step's weights in int32, and hold whole sums in doubles."""
        arrivals = self.check(inputs)
        if arrivals * self._largest_term + self._largest_recovery >= 1 << 53:
            raise NeurosnnError(f"layer {self.number}: {arrivals} spikes in one sample could pass 53-bit sums")
        if arrivals * self._largest_weight >= 1 << 31:
            key = (inputs.sample.astype(np.int64) * inputs.size + inputs.neuron) * inputs.steps + inputs.step
            repeats = int(np.unique_counts(key).counts.max(initial=1))
            if (at_once := min(arrivals, repeats * self.layer.rows)) * self._largest_weight >= 1 << 31:
                raise NeurosnnError(
                    f"layer {self.number}: up to {at_once} spikes can arrive in one step, and the limit at this "
                    f"weight width is {((1 << 31) - 1) // self._largest_weight}"
                )

    def run(self, inputs: Spikes, *, potentials: bool = False, peaks: bool = False) -> LayerResult:
        self._check_exact(inputs)
        if self.screen is None or potentials or peaks:
            engine = self.kernels.DirectTableRun(self._common(inputs), self._arithmetic)
        else:
            engine = self.kernels.ScreenedTableRun(self._common(inputs), self._arithmetic, self.screen)
        return self._finish(engine, len(inputs), potentials, peaks)
