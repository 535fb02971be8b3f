"""Running a model: `simulate` in real numbers, `emulate` in the hardware's integers."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neurosnn import data
from neurosnn.backends.compiled import integer_engine, run_compiled
from neurosnn.backends.engine import IntegerEngine
from neurosnn.backends.floating import FloatEngine
from neurosnn.backends.results import Run
from neurosnn.backends.state import State
from neurosnn.core import grid
from neurosnn.core.fixed import FixedNetwork
from neurosnn.core.network import Layered, Network
from neurosnn.core.spikes import Spikes, SpikeTimes
from neurosnn.encoding.features import Features
from neurosnn.encoding.readouts import NO_ANSWER
from neurosnn.errors import NeurosnnError, nearest, notices
from neurosnn.model.batches import Inputs, Prepared, chunks_of, input_spikes
from neurosnn.model.inputs import read_for, samples_for
from neurosnn.model.listening import EndlessRun, Listener
from neurosnn.model.model import Model, as_model
from neurosnn.support import limits

BACKENDS = ("brian2", "brian2-cython", "brian2-standalone", "float")


def on_grid(spikes: Spikes | SpikeTimes, network: Layered, size: int | None = None, steps: int | None = None) -> Spikes:
    if not isinstance(spikes, Spikes | SpikeTimes):
        raise NeurosnnError(f"spikes: Spikes or SpikeTimes are needed, not {type(spikes).__name__}")
    return spikes.on_grid(size or network.inputs, steps or network.steps, network.dt_ms)


def _run_length(
    network: Layered, inputs: Inputs, steps: int | None, state: State | None, keep_state: bool
) -> int | None:
    """None leaves it to the model. A piece of a longer run is as long as its spikes, if they are on the grid."""
    if state is not None and not isinstance(state, State):
        raise NeurosnnError(f"state: the `state` of an earlier run is needed, not {type(state).__name__}")
    if state is not None and not isinstance(inputs, Spikes | SpikeTimes | Run):
        raise NeurosnnError("state: only spikes can go on from a state, as an encoder starts each sample anew")
    if steps is None:
        piece = inputs.output if isinstance(inputs, Run) else inputs
        is_piece = (keep_state or state is not None) and isinstance(piece, Spikes)
        steps = max(1, int(grid.to_steps(piece.steps * piece.dt_ms, network.dt_ms))) if is_piece else None
    if steps is None:
        return None
    if not isinstance(steps, int | np.integer) or steps < 1:
        raise NeurosnnError(f"steps: {steps!r} is not a whole number of 1 or more")
    limits.require_at_most("steps", int(steps), limits.STEPS)
    limits.require_at_most("neurons × steps", sum(network.sizes[1:]) * int(steps), limits.NEURON_STEPS)
    return int(steps)


def _check_recording(network: Layered, spikes: Spikes) -> None:
    values = len(spikes) * spikes.steps * sum(network.sizes[1:])
    limits.require_at_most("potentials to record (samples × steps × neurons)", values, limits.RECORDED_POTENTIALS)


def simulate(
    net: Model | Network, spikes: Inputs, backend: str = "brian2", *,
    potentials: bool = False, threads: int | None = None,
    steps: int | None = None, state: State | None = None, keep_state: bool = False,
) -> Run:  # fmt: skip
    """Run the float network, as equations in Brian2 or on the float engine.

    `steps`, `state` and `keep_state` are as in `emulate`. Brian2 always starts from rest.
    """
    if backend not in BACKENDS:
        raise NeurosnnError(f"backend: {backend!r} is unknown; {nearest(backend, BACKENDS)}")
    model = as_model(net)
    inputs = input_spikes(model, spikes, _run_length(model.network, spikes, steps, state, keep_state))
    if potentials:
        _check_recording(model.network, inputs)
    engine = FloatEngine(model.network, inputs.steps)
    if keep_state or state is not None:
        if backend != "float":
            raise NeurosnnError('state: Brian2 runs each batch from rest; use backend="float"')
        return engine.go_on(inputs, state, potentials=potentials, peaks=model.needs_peaks)
    if backend == "float" or not len(inputs):
        return engine.run(inputs, potentials=potentials, peaks=model.needs_peaks, threads=threads)
    from neurosnn.backends.brian_targets import run_brian2

    return run_brian2(model.network, inputs, backend, potentials=potentials, peaks=model.needs_peaks)


def emulate(
    model: Model | FixedNetwork, spikes: Inputs, threads: int | None = None, *,
    potentials: bool = False, steps: int | None = None, state: State | None = None, keep_state: bool = False,
) -> Run:  # fmt: skip
    """Run the quantized network on its profile's integer engine. The result does not depend on `threads`.

    The run lasts `steps`, by default the network's own. With `keep_state` it has a `state`. Passing that to the next
    call goes on from there, and keeps the state again.
    """
    fixed = model if isinstance(model, FixedNetwork) else as_model(model).require_fixed()
    steps = _run_length(fixed, spikes, steps, state, keep_state)
    if isinstance(model, FixedNetwork):
        peaks, inputs = (
            not fixed.layers[-1].neuron.spiking,
            on_grid(spikes.output if isinstance(spikes, Run) else spikes, fixed, steps=steps),
        )
    else:
        peaks, inputs = model.needs_peaks, input_spikes(model, spikes, steps)
    if potentials:
        _check_recording(fixed, inputs)
    engine = integer_engine(fixed, inputs.steps)
    if keep_state or state is not None:
        run = engine.go_on(inputs, state, potentials=potentials, peaks=peaks)
    else:
        run = engine.run(inputs, potentials=potentials, peaks=peaks, threads=threads)
    _tell_of_overflows(fixed, run)
    _tell_of_short_tables(engine, steps_before=0 if state is None else state.steps_run)
    return run


def _tell_of_overflows(fixed: FixedNetwork, run: Run) -> None:
    if run.overflows:
        by_layer = ", ".join(f"{count} in layer {n}" for n, count in enumerate(run.overflows_by_layer, 1) if count)
        notices.warning("%d overflows on %s: %s", run.overflows, fixed.profile.name, by_layer)


def _tell_of_short_tables(engine: IntegerEngine, steps_before: int) -> None:
    outlasted = engine.outlasted_tables(steps_before + engine.steps)
    if outlasted and not engine.outlasted_tables(steps_before):
        notices.warning(
            "the tables of layer %d end with the network's %d steps, before their kernels have faded; to follow the "
            "float network for longer, quantize a network with more steps",
            outlasted[0],
            engine.fixed.steps,
        )


def emulate_batches(
    model: Model | FixedNetwork, batches: Iterable[Inputs], threads: int | None = None
) -> Iterator[Run]:
    """`emulate` on one batch after another, for more samples than fit in memory."""
    return (emulate(model, batch, threads) for batch in batches)


def read_batches(model: Model, source: str | Path, steps: int | None = None) -> Iterator[Spikes]:
    """A file's samples as input spikes, a bounded batch at a time. A spike file may be of any length."""
    streams = (model.features is None and not Path(source).is_dir()) or data.holds_spikes(source)
    for samples in data.iter_spikes(source) if streams else [read_for(model, source).samples]:
        yield from chunks_of(model, input_spikes(model, samples, steps))


def run_as_shipped(model: Model, spikes: Spikes, threads: int | None = None) -> Run:
    """On the integer engine if the model is quantized, and else on the float engine."""
    if model.fixed is None:
        return run_compiled(model.network, spikes, peaks=model.needs_peaks, threads=threads)
    run = run_compiled(model.fixed, spikes, peaks=model.needs_peaks, threads=threads)
    _tell_of_overflows(model.fixed, run)
    return run


def _stream_scores(model: Model, features: Features, inputs: Inputs) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """After each row of a stream, or after the last frame of each of several series."""
    samples = read_for(model, inputs).samples if data.is_source(inputs) else samples_for(model, inputs)
    if isinstance(samples, data.Stream):
        listener = Listener(model)
        run, answers = listener.run, listener.answers(samples)
    else:
        run = EndlessRun(model, len(samples))
        answers = run.push(features.codes(samples).values)[:, -1]
    run.tell_of_overflows()
    return answers.classes, run.readout.logits(answers.scores, run.unit, 1)


def class_scores(
    model: Model, inputs: Inputs, threads: int | None = None
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """(each sample's class number or NO_ANSWER, logits by sample and class)."""
    if model.features and model.features.kind == "stream":
        return _stream_scores(model, model.features, inputs)
    readout, prepared = model.require_readout(), Prepared(model, inputs)
    answers, logits = np.full(len(prepared), NO_ANSWER), np.zeros((len(prepared), len(readout.classes)))
    for batch in prepared.batches():
        run = run_as_shipped(model, batch.spikes, threads)
        scores = readout.scores(run.output, run.peaks)
        answers[batch.numbers] = readout.decide(scores, run.units[-1])
        logits[batch.numbers] = readout.logits(scores, run.units[-1], batch.spikes.steps)
    return answers, logits


def decisions(model: Model, run: Run) -> NDArray[np.intp]:
    """The class number of each sample of a run, or NO_ANSWER."""
    readout = model.require_readout()
    return readout.decide(readout.scores(run.output, run.peaks), run.units[-1])


def predict(model: Model, inputs: Inputs, threads: int | None = None) -> list[str | None]:
    """The class of each sample, or None where the readout gives no answer."""
    readout = as_model(model).require_readout()
    answers = class_scores(model, inputs, threads)[0]
    return [None if answer == NO_ANSWER else readout.classes[answer] for answer in answers]
