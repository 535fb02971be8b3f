"""The small compiled jobs between the kernels of a training step, against plain Python."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from makers import pick, random_network, random_spikes, rngs

from neurosnn import NeurosnnError, Spikes
from neurosnn.learners.backward import PotentialTerms


def no_spikes(samples, size, steps):
    return Spikes([], [], [], samples=samples, size=size, steps=steps, dt_ms=1)


@given(rngs)
def test_spikes_are_counted_by_neuron(rng):
    spikes = random_spikes(rng, random_network(rng), each=pick(rng, 0, 3, 200))
    counted = Counter(spikes.neuron.tolist())
    assert spikes.counts_by_neuron().tolist() == [counted[neuron] for neuron in range(spikes.size)]


@given(rngs)
def test_a_term_for_each_neuron_comes_in_the_order_of_spikes(rng):
    samples, size, steps = pick(rng, 0, 1, 5), pick(rng, 1, 2, 40), pick(rng, 1, 3, 1000)
    step, gradient = rng.integers(steps, size=(size, samples)).T, rng.integers(-99, 99, (size, samples)).T / 4
    terms = PotentialTerms.for_each_neuron(no_spikes(samples, size, steps), step, gradient)
    expected = sorted((sample, step[sample, j], j, gradient[sample, j]) for sample, j in np.ndindex(samples, size))
    assert list(zip(terms.where.sample, terms.where.step, terms.where.neuron, terms.gradient, strict=True)) == expected


@pytest.mark.parametrize(
    ("step", "gradient", "message"),
    [
        ([[0, 10]], [[1, 1]], "from 0 to 9"),
        ([[-1, 0]], [[1, 1]], "from 0 to 9"),
        ([[0, 0]], [[1]], "do not suit"),
        ([[0, 0, 0]], [[1, 1, 1]], "do not suit"),
    ],
)
def test_terms_outside_the_batch_are_refused(step, gradient, message):
    with pytest.raises(NeurosnnError, match=message):
        PotentialTerms.for_each_neuron(no_spikes(1, 2, 10), np.array(step), np.array(gradient, float))
