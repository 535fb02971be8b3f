"""Running a model: `simulate` in real numbers, `emulate` in the hardware's integers."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn import data
from neurosnn.backends.compiled import run_compiled
from neurosnn.backends.results import Run
from neurosnn.core.fixed import FixedNetwork
from neurosnn.core.network import Layered, Network
from neurosnn.core.spikes import Spikes, SpikeTimes
from neurosnn.encoding.readouts import NO_ANSWER
from neurosnn.errors import NeurosnnError, nearest, notices
from neurosnn.model.inputs import read_for, samples_for
from neurosnn.model.model import Model, as_model
from neurosnn.support import limits

BACKENDS = ("brian2", "brian2-cython", "brian2-standalone", "float")
Inputs = Any
"""Spikes, SpikeTimes, a run's output or a file; or, for a model with an encoder, a DataFrame or an array."""
_NEURON_STEPS_PER_CHUNK = 200_000_000


def on_grid(spikes: Spikes | SpikeTimes, network: Layered, size: int | None = None) -> Spikes:
    wanted = (size or network.inputs, network.steps, network.dt_ms)
    if isinstance(spikes, Spikes):
        if (spikes.size, spikes.steps, spikes.dt_ms) == wanted:
            return spikes
        spikes = SpikeTimes(spikes.sample, spikes.neuron, spikes.time_ms, len(spikes))
    return spikes.on_grid(*wanted)


def input_spikes(model: Model, inputs: Inputs) -> Spikes:
    """What enters the first layer."""
    network, samples = model.network, inputs.output if isinstance(inputs, Run) else inputs
    if isinstance(samples, str | Path):
        samples = read_for(model, samples).samples
    if not isinstance(samples, Spikes | SpikeTimes):
        samples = samples_for(model, samples)
    if isinstance(samples, Spikes | SpikeTimes):
        return on_grid(samples, network)
    if model.features is None or model.encoder is None:
        raise NeurosnnError("data: this model has no encoder, so it takes spikes (sample, neuron, time_ms)")
    return model.encoder.encode(model.features.codes(samples), network.steps, network.dt_ms)


def _check_recording(network: Layered, spikes: Spikes, potentials: bool) -> None:
    values = len(spikes) * network.steps * sum(network.sizes[1:]) * potentials
    limits.require_at_most("potentials to record (samples × steps × neurons)", values, limits.RECORDED_POTENTIALS)


def simulate(
    net: Model | Network,
    spikes: Inputs,
    backend: str = "brian2",
    *,
    potentials: bool = False,
    threads: int | None = None,
) -> Run:
    """Run the float network, as equations in Brian2 or on the float engine."""
    if backend not in BACKENDS:
        raise NeurosnnError(f"backend: {backend!r} is unknown; {nearest(backend, BACKENDS)}")
    model = as_model(net)
    inputs = input_spikes(model, spikes)
    _check_recording(model.network, inputs, potentials)
    if backend == "float" or not len(inputs):
        return run_compiled(model.network, inputs, potentials=potentials, peaks=model.needs_peaks, threads=threads)
    from neurosnn.backends.brian_targets import run_brian2

    return run_brian2(model.network, inputs, backend, potentials=potentials, peaks=model.needs_peaks)


def emulate(
    model: Model | FixedNetwork, spikes: Inputs, threads: int | None = None, *, potentials: bool = False
) -> Run:
    """Run the quantized network on its profile's integer engine. The result does not depend on `threads`."""
    if isinstance(model, FixedNetwork):
        fixed, peaks, inputs = model, not model.layers[-1].neuron.spiking, on_grid(spikes, model)
    else:
        fixed, peaks, inputs = as_model(model).require_fixed(), model.needs_peaks, input_spikes(model, spikes)
    _check_recording(fixed, inputs, potentials)
    run = run_compiled(fixed, inputs, potentials=potentials, peaks=peaks, threads=threads)
    if run.overflows:
        by_layer = ", ".join(f"{count} in layer {n}" for n, count in enumerate(run.overflows_by_layer, 1) if count)
        notices.warning("%d overflows on %s: %s", run.overflows, fixed.profile.name, by_layer)
    return run


def emulate_batches(
    model: Model | FixedNetwork, batches: Iterable[Inputs], threads: int | None = None
) -> Iterator[Run]:
    """`emulate` on one batch after another, for more samples than fit in memory."""
    return (emulate(model, batch, threads) for batch in batches)


def read_batches(model: Model, source: str | Path) -> Iterator[Spikes]:
    """A file's samples as input spikes, a bounded batch at a time. A spike file may be of any length."""
    streams = model.features is None or data.holds_spikes(source)
    for samples in data.iter_spikes(source) if streams else [read_for(model, source).samples]:
        yield from chunks_of(model, input_spikes(model, samples))


def class_scores(
    model: Model, inputs: Inputs, threads: int | None = None
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """(each sample's class number or NO_ANSWER, logits by sample and class).

    From the integer engine if the model is quantized, and in chunks, so that hidden spikes are never all held.
    """
    readout, spikes, answers, logits = model.require_readout(), input_spikes(model, inputs), [], []
    for chunk in chunks_of(model, spikes):
        run = emulate(model, chunk, threads) if model.fixed else simulate(model, chunk, "float", threads=threads)
        scores = readout.scores(run.output, run.peaks)
        answers.append(readout.decide(scores))
        logits.append(readout.logits(scores, run.units[-1], spikes.steps))
    return np.concatenate(answers), np.concatenate(logits)


def chunks_of(model: Model, spikes: Spikes) -> list[Spikes]:
    return spikes.split(1 + len(spikes) * spikes.steps * sum(model.network.sizes[1:]) // _NEURON_STEPS_PER_CHUNK)


def decisions(model: Model, run: Run) -> NDArray[np.intp]:
    """The class number of each sample of a run, or NO_ANSWER."""
    readout = model.require_readout()
    return readout.decide(readout.scores(run.output, run.peaks))


def predict(model: Model, inputs: Inputs, threads: int | None = None) -> list[str | None]:
    """The class of each sample, or None where the readout gives no answer."""
    readout = as_model(model).require_readout()
    answers = class_scores(model, inputs, threads)[0]
    return [None if answer == NO_ANSWER else readout.classes[answer] for answer in answers]
