"""The range proof against runs on the worst input."""

import numpy as np
import pytest
from hypothesis import given, settings
from makers import (
    arbitrary_recursive_network,
    arbitrary_table_network,
    model_of,
    quantized_table_network,
    random_network,
    rngs,
    spikes_of,
)

from neurosnn import Neuron, emulate, quantize
from neurosnn.quantization import ranges


def worst_inputs(rng, fixed):
    """Within what the proof assumes: no input fires twice in a step. Some follow a neuron's signs."""
    layer, every = fixed.layers[0], range(fixed.steps)
    batch = [[(n, i) for n in every for i in range(fixed.inputs) if rng.random() < share] for share in (0.1, 0.5, 1)]
    for sign in (1, -1):
        sources = {int(source) for source in layer.sources[sign * layer.weights[:, 0].astype(int) > 0] if source >= 0}
        batch.append([(n, i) for n in every for i in sources])
    return spikes_of(fixed, *batch)


@settings(max_examples=80)
@given(rngs)
@pytest.mark.parametrize("maker", [arbitrary_table_network, quantized_table_network, arbitrary_recursive_network])
def test_no_run_exceeds_a_proved_bound(maker, rng):
    fixed = maker(rng)
    if fixed.profile.engine == "table":
        fixed = fixed.replace(profile=fixed.profile.model_copy(update={"state_bits": 53}))
    run, bounds = (
        emulate(fixed, worst_inputs(rng, fixed), potentials=True),
        ranges.prove_ranges(model_of(fixed)),
    )
    for index in range(len(fixed.layers)):
        own = [bound for bound in bounds if bound.layer == index + 1]
        if all(bound.safe for bound in own):
            assert run.overflows_by_layer[index] == 0
        if not run.overflows_by_layer[index]:
            traces = {
                "current": run.currents,
                "potential": None if getattr(fixed.profile, "reset", "") == "adapt" else run.potentials,
            }
            for bound in own:
                if trace := traces.get(bound.register):
                    assert bound.lowest <= trace[index].min() <= trace[index].max() <= bound.highest
        window = ranges.history_steps(fixed, index + 1)
        spikes = run.layers[index]
        first_neuron = spikes.step[(spikes.sample == 2) & (spikes.neuron == 0)]
        busiest = (np.arange(len(first_neuron)) - first_neuron.searchsorted(first_neuron - window, "right") + 1).max(
            initial=0
        )
        assert busiest <= ranges.neuron_activity(fixed, index).within(window)


def test_the_proved_bound_can_be_reached():
    network = random_network(np.random.default_rng(0), [Neuron(spiking=False)], [6, 1], plain=True)
    model = quantize(network)
    potentials = emulate(model, worst_inputs(np.random.default_rng(0), model.fixed), potentials=True).potentials[0]
    (bound,) = ranges.prove_ranges(model)
    assert (bound.lowest, bound.highest) == (potentials.min(), potentials.max())
