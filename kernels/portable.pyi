from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.kernels import SpikeArrays

_Ints = NDArray[np.int32]
_Singles = NDArray[np.float32]
_Doubles = NDArray[np.float64]
_Common = tuple[Wiring, SpikeArrays, int, bool, int, int]
_Arithmetic = tuple[NDArray[np.int16], int, NDArray[np.int64], NDArray[np.int64], int, int, bool]

def instruction_sets() -> list[str]: ...
def sort_spikes(offsets: NDArray[np.int64], step: _Ints, neuron: _Ints, size: int, steps: int) -> SpikeArrays: ...
def take_samples(starts: NDArray[np.int64], offsets: NDArray[np.int64], values: _Ints) -> _Ints: ...
def cap_spikes(offsets: NDArray[np.int64], step: _Ints, neuron: _Ints, most: int) -> SpikeArrays: ...

class Wiring:
    def __init__(self, first: _Ints, rows: _Ints, lag: _Ints, steps: int) -> None: ...

class LayerRun:
    def run(
        self, potentials: _Doubles | None, peaks: _Doubles | None, peak_steps: _Ints | None
    ) -> tuple[SpikeArrays, int]: ...

class FloatRun(LayerRun):
    def __init__(
        self,
        common: _Common,
        weights: _Doubles,
        propagator: tuple[float, ...],
        threshold: float,
        drop: float,
        most_spikes: int,
    ) -> None: ...

class DirectTableRun(LayerRun):
    def __init__(self, common: _Common, arithmetic: _Arithmetic) -> None: ...

class ScreenedTableRun(LayerRun):
    def __init__(self, common: _Common, arithmetic: _Arithmetic, screen: tuple[float, ...]) -> None: ...

class RecursiveRun(LayerRun):
    def __init__(
        self,
        common: _Common,
        weights: NDArray[np.int16],
        largest_weight: int,
        currents: _Ints | None,
        **rule: int,
    ) -> None: ...

class BackwardSweep:
    def __init__(
        self,
        wiring: Wiring,
        inputs: SpikeArrays,
        weights: _Singles,
        size: int,
        powers: _Singles,
        rates: tuple[float, ...],
        on_spike: int,
        refractory_steps: int,
    ) -> None: ...
    def run(
        self,
        outputs: SpikeArrays,
        spike_gradient: _Singles,
        terms: SpikeArrays,
        term_gradient: _Singles,
        weight_gradient: _Singles,
        input_gradient: _Singles | None,
        delay_gradient: _Singles | None,
    ) -> None: ...

def adam_step(
    weights: _Doubles,
    gradient: _Singles,
    mean: _Singles,
    square: _Singles,
    lowest: _Doubles,
    highest: _Doubles,
    rate: float,
    keep: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> None: ...
def round_weights(
    weights: _Doubles,
    weight_step: float,
    lowest: int,
    highest: int,
    integers: NDArray[np.int16],
    rounded: _Singles,
) -> None: ...
def encode(
    codes: NDArray[Any],
    lengths: _Ints,
    steps: int,
    steps_per_frame: int,
    feature: _Ints,
    table: _Ints,
    tables: _Ints,
    bin_shift: int,
    delta_feature: _Ints,
    delta_size: _Ints,
) -> SpikeArrays: ...
def damp_modes(gradient: _Singles, modes: _Singles, share: float) -> None: ...

_Fed = tuple[Wiring, SpikeArrays, _Doubles, int]

class LeastSquaresStep:
    def __init__(
        self, output: _Fed, hidden: _Fed | None, sources: _Ints, signs: _Ints, desired: SpikeArrays
    ) -> None: ...

class RepairedStep(LeastSquaresStep):
    def run(
        self,
        kernel: _Doubles,
        hidden_kernel: _Doubles,
        hidden_potentials: _Doubles | None,
        propagator: tuple[float, ...],
        threshold: float,
        drop: float,
        margin: float,
        spacing_steps: int,
        lead_steps: int,
        rate: float,
        hidden_rate: float,
    ) -> None: ...

class PublishedStep(LeastSquaresStep):
    def run(
        self, actual: SpikeArrays, fading: _Doubles, hidden_fading: _Doubles, hit_steps: int, rate: float
    ) -> None: ...
