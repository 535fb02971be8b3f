"""The `predict` command's job: rows of CSV for files of any length, a bounded number at a time."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neurosnn.data import Sounds
from neurosnn.data.streams.pieces import read_pieces
from neurosnn.encoding.filter_bank import FRAMES_PER_SECOND
from neurosnn.encoding.readouts import NO_ANSWER, softmax
from neurosnn.errors import NeurosnnError
from neurosnn.model.events import Event, EventFinder
from neurosnn.model.inference import class_scores
from neurosnn.model.inputs import read_for
from neurosnn.model.listening import Listener
from neurosnn.model.model import Model
from neurosnn.support.spreadsheets import csv_text

_SAMPLES_AT_ONCE = 1 << 20


def _class_lines(classes: Sequence[str], answers: NDArray[np.intp], logits: NDArray[np.float64]) -> str:
    """Each name is quoted once, as a stream has millions of rows."""
    templates = [csv_text([(name, "")]).removesuffix("\n") for name in classes]
    shares = softmax(logits)[np.arange(len(answers)), answers].tolist()
    return "".join(
        ",\n" if answer == NO_ANSWER else f"{templates[answer]}{share:.4f}\n"
        for answer, share in zip(answers.tolist(), shares, strict=True)
    )


def _with_header(names: Sequence[str], texts: Iterable[str]) -> Iterator[str]:
    """The header waits for the first rows, so that a file that is refused leaves no output."""
    header = csv_text([names])
    for text in texts:
        yield header + text
        header = ""


def _stream_classes(model: Model, sources: Sequence[str]) -> Iterator[str]:
    listener = Listener(model)
    run = listener.run
    for piece in read_pieces([Path(source) for source in sources], model.input_schema):
        answers = listener.answers(piece.stream)
        yield _class_lines(run.readout.classes, answers.classes, run.readout.logits(answers.scores, run.unit, 1))
    run.tell_of_overflows()


def class_text(model: Model, sources: Sequence[str], threads: int | None) -> Iterator[str]:
    classes = model.require_readout().classes
    if model.input_schema.kind == "stream":
        return _with_header(("class", "probability"), _stream_classes(model, sources))
    answers, logits = class_scores(model, read_for(model, sources).samples, threads)
    return _with_header(("class", "probability"), [_class_lines(classes, answers, logits)])


def _stream_events(listener: Listener, sources: Sequence[str]) -> Iterator[list[tuple[Any, Any, int]]]:
    """An answer is about the window before it, so its time is that of the window's middle."""
    finder, lag_rows = EventFinder(listener.run.readout), listener.run.readout.window_frames // 2
    earlier: pa.Array | None = None

    def rows(events: list[Event]) -> list[tuple[Any, Any, int]]:
        return [(event.first_stamp.as_py(), event.last_stamp.as_py(), event.answer) for event in events]

    for piece in read_pieces([Path(source) for source in sources], listener.model.input_schema):
        own = piece.stamps.cast(pa.string())
        stamps = pa.concat_arrays([own.take([0] * lag_rows) if earlier is None else earlier, own])
        earlier = stamps[len(own) :]
        yield rows(finder.push(listener.answers(piece.stream).classes, stamps))
    yield rows(finder.finish())


def _sound_events(listener: Listener, sources: Sequence[str]) -> Iterator[list[tuple[Any, Any, int]]]:
    """In seconds. Several files follow one another, and a window of silence follows the last."""
    model, readout = listener.model, listener.run.readout
    sounds, bank = read_for(model, sources).samples, model.filter_bank
    assert isinstance(sounds, Sounds) and bank is not None
    clips = [bank.whole_frames(*pair) for pair in zip(sounds.clips, sounds.rates_hz, strict=True)]
    finder, last_frame, events = EventFinder(readout), sum(map(len, clips)) // bank.frame_samples, []
    for pcm in (*clips, np.zeros(readout.window_frames * bank.frame_samples, np.int16)):
        for start in range(0, len(pcm), _SAMPLES_AT_ONCE):
            events += finder.push(listener.answers(pcm[start : start + _SAMPLES_AT_ONCE]).classes)

    def seconds(frame: int) -> str:
        # The hidden layer's delays come on top of half the window.
        return f"{np.clip(frame - 3 * readout.window_frames // 4, 0, last_frame) / FRAMES_PER_SECOND:.2f}"

    yield [(seconds(event.start), seconds(event.stop), event.answer) for event in events + finder.finish()]


def event_text(model: Model, sources: Sequence[str]) -> Iterator[str]:
    if not model.is_endless:
        raise NeurosnnError("--events: this model classifies whole samples; events come from a stream or audio model")
    listener, classes = Listener(model), model.require_readout().classes
    batches = (_stream_events if model.input_schema.kind == "stream" else _sound_events)(listener, sources)
    texts = (csv_text([(start, end, classes[answer]) for start, end, answer in batch]) for batch in batches)
    yield from _with_header(("start", "end", "class"), texts)
    listener.run.tell_of_overflows()
