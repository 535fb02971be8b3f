"""Initial weights."""

import numpy as np
import pytest

import neurosnn
from neurosnn import (
    Spec,
    simulate,
)
from neurosnn.model.initialize import poisson_spikes


@pytest.mark.parametrize("fan_in", [2, 10, 100, 1000])
def test_default_weights_make_every_layer_fire(fan_in):
    for seed in range(20):
        spec = Spec(
            dt_ms=0.5, duration_ms=100, inputs=fan_in, seed=seed, layers=[{"size": 20}, {"size": 10}, {"size": 1}]
        )
        inputs = poisson_spikes(8, fan_in, 200, 0.5, 30, np.random.default_rng([seed, 99]))
        for layer in simulate(neurosnn.network_from_spec(spec), inputs, "float").layers:
            assert 0.5 < layer.counts().mean() < 25, (seed, layer)
