"""Piecewise-linear kernels give tables with few knots, which follow them closely."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import one_layer, random_knot_neuron, rngs

from neurosnn import Neuron, NeurosnnError, Spec, quantize
from neurosnn.core.knots import Knots
from neurosnn.quantization.diagnostics import findings


@given(st.lists(st.integers(-(2**40), 2**40) | st.integers(0, 2), max_size=12), st.integers(1, 16))
def test_knots_give_any_table_back(values, ages):
    assert Knots.of_table(np.array(values, np.int64), ages).values(ages).tolist() == (values + [0] * ages)[:ages]


@pytest.mark.parametrize(("kernel", "knots"), [("ramp", 1), ("triangle", 3), ("box", 2)])
@pytest.mark.parametrize("weight_bits", [2, 8])
def test_the_named_kernels_are_exact(kernel, knots, weight_bits):
    model = quantize(one_layer([[0.7]], neuron=Neuron(kernel=kernel, tau_refractory_ms=4)), weight_bits=weight_bits)
    layer = model.fixed.layers[0]
    assert (len(Knots.of_table(layer.taps(100), 99)), len(Knots.of_table(layer.recovery(100), 99))) == (knots, 2)
    assert findings(model)["layers"][0]["tables"]["kernel"]["largest_error"] < 1e-12


@given(rngs)
def test_any_knots_stay_few_and_close(rng):
    model = quantize(one_layer([[0.7]], steps=60, dt_ms=0.5, neuron=random_knot_neuron(rng)))
    assert len(Knots.of_table(model.fixed.layers[0].taps(60), 59)) <= 5
    assert max(table["largest_error"] for table in findings(model)["layers"][0]["tables"].values()) < 0.02


@pytest.mark.parametrize(
    ("neuron", "message"),
    [
        ({"kernel": "piecewise-linear"}, "knots: go with"),
        ({"kernel": "piecewise-linear", "knots": [[2, 1], [1, 0]]}, "go back"),
        ({"kernel": "piecewise-linear", "knots": [[0.1, 1], [0.2, 0]]}, "zero throughout"),
        ({"kernel": "box", "on_spike": "reset"}, "on_spike is"),
        ({"refractory_shape": "step"}, "always has an exponential one"),
    ],
)
def test_neurons_that_make_no_sense(neuron, message):
    with pytest.raises(NeurosnnError, match=message):
        quantize(Spec(dt_ms=1, duration_ms=9, inputs=1, neuron=neuron, layers=[{"weights": [[1]]}]).network())
