"""The label leak, on purpose. This is the only place in neurosnn where an input depends on a label.

Baagyere et al.'s two bias neurons fire one step before the desired spikes, and those depend on the sample's class.
If test samples get them too, the network can read the class from its input, even when the labels are shuffled.
"""

from dataclasses import replace

import numpy as np

from neurosnn.core.spec import Spec
from neurosnn.core.spikes import SpikeTimes
from neurosnn.data import Dataset
from neurosnn.experiments import baagyere
from neurosnn.experiments.datasets import halves
from neurosnn.experiments.protocol import Output, Protocol, bars, mean, method_options
from neurosnn.learners.least_squares import LeastSquares
from neurosnn.model.batches import input_spikes
from neurosnn.model.inputs import class_numbers
from neurosnn.model.model import Model
from neurosnn.support.trials import Result
from neurosnn.training.fit import train
from neurosnn.training.prepare import untrained_classifier

_BIAS_NEURONS = 2
_PAPER = {"iris": 98.47, "bupa": 98.77}


def _with_bias_neurons(model: Model, data: Dataset, leaks: bool) -> Dataset:
    """The encoded rows plus two inputs, which fire before the class's desired spikes or else before every class's."""
    assert data.labels is not None
    readout, spikes = model.require_readout(), input_spikes(model, data.samples)
    every = sorted(step for train in readout.desired_trains for step in train)
    extra = [
        (sample, spikes.size + bias, (step - 1) * spikes.dt_ms)
        for sample, label in enumerate(class_numbers(data.labels, readout.classes))
        for step in (readout.desired_trains[label] if leaks else every)
        for bias in range(_BIAS_NEURONS)
    ]
    sample, neuron, time_ms = np.vstack([np.column_stack([spikes.sample, spikes.neuron, spikes.time_ms]), extra]).T
    return Dataset(SpikeTimes(sample, neuron, time_ms, len(data)), data.labels)


def leak(leaks: bool, shuffled: bool, epochs: int, seed: int, data: Dataset) -> Result:
    assert data.labels is not None
    rng = np.random.default_rng([seed, 5])
    training, test = halves(replace(data, labels=rng.permutation(data.labels)) if shuffled else data, rng)
    untrained = untrained_classifier(training, LeastSquares, Spec(), None, seed)
    encoding = untrained.model
    # Noise moves features, and this network is given spikes.
    spec = untrained.spec.replace(inputs=encoding.network.inputs + _BIAS_NEURONS, training={"noise": 0})
    training, test = (_with_bias_neurons(encoding, part, leaks) for part in (training, test))
    model = train(training, spec=spec, epochs=epochs, seed=seed, **method_options("least-squares"))
    strict, forced, _, _ = baagyere.scores(model, test)
    return {"strict": strict, "forced": forced}


def run(protocol: Protocol) -> Output:
    rows = []
    for name, paper in _PAPER.items():
        cases = [{"leaks": leaks, "shuffled": shuffled} for shuffled in (False, True) for leaks in (False, True)]
        settings = [case | {"epochs": protocol.epochs(baagyere.EPOCHS["least-squares"])} for case in cases]
        for case, trials in zip(
            cases, protocol.repeat(leak, settings, baagyere.TRIALS, data=protocol.data(name)), strict=True
        ):
            rows.append(
                {"data": f"{name}, {'shuffled' if case['shuffled'] else 'true'} labels"}
                | {
                    "bias_spikes": "depend on the label" if case["leaks"] else "same for every class",
                    "trials": len(trials),
                }
                | {key: mean(trials, key) for key in ("strict", "forced")}
                | {"paper_test": None if case["shuffled"] else paper}
            )
    return Output(rows, bars(rows, "data", "bias_spikes", "forced", "forced test accuracy (%)", "paper_test"))
