"""The range proof: worst cases of every register and queue, for any input that the encoder can make."""

from neurosnn.backends.bounds import Activity, Bound
from neurosnn.backends.compiled import integer_engine
from neurosnn.encoding.encoders import TableEncoder
from neurosnn.model.model import Model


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
    if encoder.frames == 1:
        return [Activity(1, per_step, int(count)) for count in per_frame]
    # A window as long as a frame can straddle two frames.
    return [Activity(frame, min(2 * int(count), frame * per_step), int(count) * encoder.frames) for count in per_frame]


def prove_ranges(model: Model, steps: int | None = None) -> list[Bound]:
    """If every bound is `safe`, no input within `input_activity` can make a register overflow in `steps` steps."""
    engine = integer_engine(model.require_fixed(), steps)
    sources, bounds = input_activity(model, steps), []
    for index, layer in enumerate(engine.fixed.layers):
        bounds += engine.bounds(index, sources)
        sources = [engine.neuron_activity(index)] * layer.size
    return bounds


def input_queue_entries(model: Model) -> int:
    """The most input spikes that can matter at one time."""
    window = integer_engine(model.require_fixed()).history_steps(0)
    return sum(activity.within(window) for activity in input_activity(model))
