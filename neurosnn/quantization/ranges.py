"""The range proof: worst cases of every register, for any input that the encoder can make."""

from collections.abc import Sequence

from neurosnn.backends.bounds import Activity, Bound
from neurosnn.backends.compiled import integer_engine
from neurosnn.backends.engine import IntegerEngine
from neurosnn.encoding.encoders import TableEncoder
from neurosnn.model.model import Model
from neurosnn.support import limits

# Spikes of one input in one step that an export makes room for, unless its test vectors have more.
_USUAL_REPEATS = 15
_MOST_REPEATS = 255


def steps_to_prove(model: Model) -> int:
    """A run as long as this reaches every state that any of the model's runs can."""
    fixed = model.require_fixed()
    return (
        max(fixed.steps, min(integer_engine(fixed).memory_steps(), limits.STEPS)) if model.runs_longer else fixed.steps
    )


def assumption(model: Model) -> str:
    """The inputs that the proof covers, in words."""
    if isinstance(model.encoder, TableEncoder):
        return "any input to the encoder"
    return f"up to {input_activity(model)[0].per_window} spike(s) per input and step"


def input_activity(model: Model, steps: int | None = None) -> list[Activity]:
    """By input. Without a table encoder, it is what the engine takes."""
    fixed, encoder = model.require_fixed(), model.encoder
    if not isinstance(encoder, TableEncoder):
        return [integer_engine(fixed, steps).input_activity()] * fixed.inputs
    per_frame, per_step = encoder.spike_limits()
    frame = encoder.steps_per_frame
    frames = -(-steps // frame) if steps and model.runs_longer else encoder.frames
    if frames == 1:
        return [Activity(1, per_step, int(count)) for count in per_frame]
    # A window as long as a frame can straddle two frames.
    return [Activity(frame, min(2 * int(count), frame * per_step), int(count) * frames) for count in per_frame]


def _bounds(engine: IntegerEngine, sources: Sequence[Activity]) -> list[Bound]:
    bounds = []
    for index, layer in enumerate(engine.fixed.layers):
        bounds += engine.bounds(index, sources)
        sources = [engine.neuron_activity(index)] * layer.size
    return bounds


def prove_ranges(model: Model, steps: int | None = None) -> list[Bound]:
    """If every bound is `safe`, no input within `input_activity` can make a register overflow in `steps` steps."""
    steps = steps or steps_to_prove(model)
    return _bounds(integer_engine(model.require_fixed(), steps), input_activity(model, steps))


def sum_bounds(engine: IntegerEngine, input_spikes_per_step: int) -> list[Bound]:
    """For any input that an export can hold, whether its encoder made that or it was pushed by hand."""
    activity = Activity(1, input_spikes_per_step, input_spikes_per_step * engine.steps)
    return _bounds(engine, [activity] * engine.fixed.inputs)


def spikes_per_step(model: Model, wanted_input_spikes: int) -> list[int]:
    """For the inputs and then each layer: the most spikes of one neuron in one step that an export has to hold."""
    engine = integer_engine(model.require_fixed())
    inputs = max(_USUAL_REPEATS, wanted_input_spikes)
    if engine.fixed.profile.input_spike_limit is not None:
        inputs = engine.fixed.profile.input_spike_limit
    elif isinstance(model.encoder, TableEncoder):
        inputs = model.encoder.spike_limits()[1]
    limits.require_at_most("spikes of one input in one step, in an export", inputs, _MOST_REPEATS)
    return [inputs, *(engine.neuron_activity(index).per_window for index in range(len(engine.fixed.layers)))]
