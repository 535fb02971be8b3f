"""Reading a logger's files as streams."""

import generated
import numpy as np
import pandas as pd
import pytest
from inputs import logged_stream

import neurosnn
from neurosnn import NeurosnnError
from neurosnn.data import Stream
from neurosnn.data.splits import hold_out
from neurosnn.data.streams.timing import at_period, frame_period
from neurosnn.data.streams.windows import window_ends, window_statistics

LOG = generated.logger(1, people=2, rows=100)


def with_clock(name, times):
    return LOG.assign(time_ms=times).rename(columns={"time_ms": name})


CLOCKS = {
    "jitter": LOG,
    "unix seconds": with_clock("stamp", 1.7e9 + LOG.time_ms / 1000),
    "unix milliseconds": with_clock("timestamp", 1_700_000_000_000 + LOG.time_ms),
    "seconds": with_clock("t", LOG.time_ms / 1000),
    "dates": with_clock("when", pd.Timestamp("2024-03-01") + pd.to_timedelta(LOG.time_ms + 2, "ms")),
    "batches": with_clock("time_ms", np.arange(len(LOG)) // 8 * 160),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_any_clock_gives_the_same_stream(clock):
    stream = logged_stream(CLOCKS[clock]).samples
    assert isinstance(stream, Stream) and stream.is_in_seconds
    assert frame_period(stream) == pytest.approx(0.02, rel=0.01)
    assert np.flatnonzero(stream.starts).tolist() == [0, 600]
    np.testing.assert_array_equal(stream.values, LOG[["ax", "ay", "az"]])


def test_steady_rows_need_no_clock():
    assert logged_stream(generated.logger(1, period_ms=5).drop(columns="time_ms")).schema.kind == "stream"


def test_a_table_that_is_sorted_by_class_is_no_stream():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 3)), columns=["a", "b", "c"])
    assert logged_stream(frame.assign(label=np.arange(900) // 300)).schema.kind == "table"
    assert logged_stream(LOG, kind="table").schema.kind == "table"


def test_a_window_crosses_no_gap_group_label_or_unlabelled_row():
    frame = LOG.assign(time_ms=LOG.time_ms + 5000 * (LOG.index >= 250), label=LOG.label.mask(LOG.index.isin([30, 31])))
    ends = window_ends(logged_stream(frame), 40)

    def is_whole(window):
        is_one = window.label.nunique(dropna=False) == window.subject.nunique() == 1
        return is_one and window.label.notna().all() and window.time_ms.diff().max() < 100

    assert ends.tolist() == [end for end in range(39, len(frame)) if is_whole(frame[end - 39 : end + 1])]


def test_several_files_are_one_stream_with_breaks(saved):
    for number, part in enumerate(np.array_split(LOG.index, 3)):
        path = saved(LOG.loc[part].drop(columns="subject"), f"logs/day{number}.csv")
    data = neurosnn.read_data(path.parent)
    assert np.flatnonzero(data.samples.starts).tolist() == [0, 400, 800]
    assert len(set(data.groups)) == 3


def test_another_rate_is_interpolated_and_each_frame_knows_its_row():
    times = np.arange(100) * 0.05
    frames, rows = at_period(Stream(10 * times[:, None], ("x",), times == 0, times, True), 0.02)
    np.testing.assert_allclose(frames.values[:, 0], 0.2 * np.arange(len(frames)), atol=1e-9)
    assert len(frames) == 248 and rows[:4].tolist() == [0, 1, 1, 2]


def test_window_statistics():
    codes = np.random.default_rng(0).integers(-30000, 30000, (50, 1)).astype(np.int16)
    window = codes[20:30, 0].astype(float)
    expected = [window.mean(), window.std(), np.abs(np.diff(codes[19:30, 0].astype(float))).mean()]
    np.testing.assert_allclose(window_statistics(codes, np.array([29]), 10)[0], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("frame", "hints", "message"),
    [
        (LOG[::-1], {"kind": "stream"}, "run backward"),
        (LOG, {"window": 30}, "no stretch of .* lasts 1500 frames"),
        (LOG, {"window": 0.01}, "less than two frames"),
        (LOG, {"window": 1000}, "window: frames"),
        (LOG, {"window": -1}, "window"),
        (LOG, {"window": 1, "kind": "table"}, "for a stream or audio"),
    ],
)
def test_refusals(frame, hints, message):
    with pytest.raises(NeurosnnError, match=message):
        neurosnn.train(logged_stream(frame, **hints), epochs=1)


def test_the_held_out_stretch_has_windows_of_every_class():
    labels = np.repeat(["a", "b", "a", "b", "a", "b", "a"], [250, 250, 200, 250, 100, 10, 140])
    test = hold_out(logged_stream(LOG.drop(columns="subject").assign(label=labels), kind="stream"), seed=0)[1]
    assert set(test.labels[window_ends(test, 30)]) == {"a", "b"}
