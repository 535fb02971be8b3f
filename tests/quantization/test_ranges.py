"""The range proof against runs on the worst input."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from makers import (
    LEAKY_NETWORKS,
    TABLE_NETWORKS,
    model_of,
    random_network,
    rngs,
    spikes_of,
)

from neurosnn import Neuron, Spec, emulate, quantize, train
from neurosnn.backends.compiled import integer_engine
from neurosnn.data import Dataset, Sequences
from neurosnn.quantization import ranges


def worst_inputs(rng, fixed):
    """Within what the proof assumes: no input fires twice in a step. Some follow a neuron's signs."""
    layer, every = fixed.layers[0], range(fixed.steps)
    batch = [[(n, i) for n in every for i in range(fixed.inputs) if rng.random() < share] for share in (0.1, 0.5, 1)]
    for sign in (1, -1):
        sources = {
            int(source)
            for source in layer.sources[sign * layer.weights[:, 0].astype(int) > 0]
            if 0 <= source < fixed.inputs
        }
        batch.append([(n, i) for n in every for i in sources])
    return spikes_of(fixed, *batch)


@settings(max_examples=80)
@given(rngs)
@pytest.mark.parametrize("maker", TABLE_NETWORKS + LEAKY_NETWORKS)
def test_no_run_exceeds_a_proved_bound(maker, rng):
    fixed = maker(rng)
    engine = integer_engine(fixed).unnarrowed()
    fixed = engine.fixed
    run, bounds = (
        emulate(fixed, worst_inputs(rng, fixed), potentials=True),
        ranges.prove_ranges(model_of(fixed)),
    )
    for index in range(len(fixed.layers)):
        own = [bound for bound in bounds if bound.layer == index + 1]
        if all(bound.safe for bound in own):
            assert run.overflows_by_layer[index] == 0
        if not run.overflows_by_layer[index]:
            has_excess = hasattr(engine, "step_rule") and engine.step_rule(index).has_excess
            traces = {
                "current": run.currents,
                "potential": None if has_excess else run.potentials,
            }
            for bound in own:
                if trace := traces.get(bound.register):
                    assert bound.lowest <= trace[index].min() <= trace[index].max() <= bound.highest
        window = 7
        spikes = run.layers[index]
        first_neuron = spikes.step[(spikes.sample == 2) & (spikes.neuron == 0)]
        busiest = (np.arange(len(first_neuron)) - first_neuron.searchsorted(first_neuron - window, "right") + 1).max(
            initial=0
        )
        assert busiest <= engine.neuron_activity(index).within(window)


def test_the_proved_bound_can_be_reached():
    network = random_network(np.random.default_rng(0), [Neuron(spiking=False)], [6, 1], plain=True)
    model = quantize(network)
    potentials = emulate(model, worst_inputs(np.random.default_rng(0), model.fixed), potentials=True).potentials[0]
    (bound,) = ranges.prove_ranges(model)
    assert (bound.lowest, bound.highest) == (potentials.min(), potentials.max())


def with_weights_of_one(model):
    """With no weight against another, the input that fires most is the worst."""
    network = model.network.with_weights([np.ones_like(layer.weights) for layer in model.network.layers])
    return quantize(model.replace(network=network))


@pytest.mark.parametrize("kind", ["mixed", "latency", "linear-rate"])
def test_the_bound_from_a_table_encoder_holds_for_every_row_and_is_near(kind):
    data = Dataset(pd.DataFrame({"x": [0.0, 1.0] * 3, "y": [0.0, 0.0, 1.0] * 2}), np.array(list("ababab")))
    spec = Spec(encoder={"kind": kind}, layers=[{"spiking": False}])
    model = with_weights_of_one(train(data, spec=spec, epochs=1))
    rows = np.array(list(itertools.product(np.linspace(-0.1, 1.1, 40), repeat=2)))
    highest = emulate(model, rows, potentials=True).potentials[0].max()
    (bound,) = ranges.prove_ranges(model)
    assert 0.7 * bound.highest < highest <= bound.highest


@pytest.mark.parametrize("kind", ["delta", "delta-level", "mixed"])
def test_the_bound_from_a_series_encoder_holds_for_every_swing(kind):
    """A short kernel sees the late spike of one frame and the early spike of the next together."""
    swings = np.array(list(itertools.product([0.0, 0.5, 1.0], repeat=5)))[:, :, None]
    data = Dataset(Sequences(swings, ("x",)), np.array(list("abc") * 81))
    layer = {"spiking": False, "tau_ms": 0.7, "bias_ms": [], "terminals_ms": [0]}
    spec = Spec(encoder={"kind": kind, "frame_ms": 8, "fields": 1, "scaling": "range"}, layers=[layer])
    model = with_weights_of_one(train(data, spec=spec, epochs=1))
    run = emulate(model, swings, potentials=True)
    assert 0 < run.potentials[0].max() <= ranges.prove_ranges(model)[0].highest
