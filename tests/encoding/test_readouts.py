"""Readouts, against the real-valued measures that they stand for."""

import numpy as np
import pytest
from hypothesis import given
from makers import one_layer, rngs, spikes_of

import neurosnn
from neurosnn import (
    Spikes,
    metrics,
    quantize,
)
from neurosnn.core.spec import ReadoutSpec
from neurosnn.encoding.readouts import NO_ANSWER, make_readout


@given(rngs)
def test_integer_readouts_follow_the_real_correlation(rng):
    desired_ms = [[10, 40, 70], [20, 50], [14, 90]]
    readout = make_readout(ReadoutSpec(kind="correlation", trains_ms=desired_ms), tuple("abc"), 0.5, 200, 0)
    count = rng.integers(12)
    spikes = Spikes(
        [0] * count, rng.integers(200, size=count), rng.integers(3, size=count), samples=1, size=3, steps=200, dt_ms=0.5
    )
    exact = np.array([metrics.correlation(spikes.train_ms(0, j), desired_ms[j]) for j in range(3)])
    scores = readout.scores(spikes, None)
    np.testing.assert_allclose(scores[0] / 4096, exact, atol=0.003)
    between = np.mean([metrics.correlation(desired_ms[a], desired_ms[b]) for a, b in ((0, 1), (0, 2), (1, 2))])
    lead = exact.max() - max(np.sort(exact)[-2], between) - 0.05
    assert abs(lead) < 0.01 or readout.decide(scores)[0] == (exact.argmax() if lead > 0 else NO_ANSWER)

    one = Spikes(spikes.sample, spikes.step, 0 * spikes.neuron, samples=1, size=1, steps=200, dt_ms=0.5)
    template = make_readout(ReadoutSpec(kind="template", trains_ms=desired_ms), tuple("abc"), 0.5, 200, 0)
    matches = np.array([metrics.correlation(one.time_ms, train) for train in desired_ms])
    assert np.diff(np.sort(matches))[-1] < 0.01 or template.decide(template.scores(one, None))[0] == matches.argmax()


@pytest.mark.parametrize("kind", ["peak", "first-spike", "count"])
def test_silence_and_ties_are_never_class_zero(kind):
    network, readout = (
        one_layer([[0.0, 0.0], [3.0, 3.0], [2.0, 3.0]]),
        make_readout(ReadoutSpec(kind=kind), ("a", "b"), 0.1, 100, 0),
    )
    model = quantize(neurosnn.Model(network=network, readout=readout))
    inputs = spikes_of(network, [], [(0, 0)], [(0, 1)], [(0, 2)])
    answers = neurosnn.predict(model, inputs)
    assert answers[:3] == [None] * 3
    assert answers[3] is not None
    assert readout.decide(np.zeros((1, 2))).tolist() == [NO_ANSWER]
