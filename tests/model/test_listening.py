"""Models that never reset, in Python."""

import generated
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from inputs import logged_stream, whistles
from makers import rngs

import neurosnn
from neurosnn import Listener, NeurosnnError
from neurosnn.data.streams.windows import window_ends
from neurosnn.encoding.readouts import NO_ANSWER, WindowReadout
from neurosnn.model.events import EventFinder

NEW = logged_stream(generated.logger(7, people=2))
ROWS = NEW.samples.values


def share_unanswered(model, rows):
    return np.mean([answer is None for answer in Listener(model).push(rows)[100:]])


def test_new_people_are_classified_without_a_reset(stream_model):
    answers, ends = np.array(neurosnn.predict(stream_model, ROWS)), window_ends(NEW, 50)
    assert np.mean(answers[ends] == NEW.labels[ends]) > 0.93
    assert answers[:49].tolist() == [None] * 49


@settings(max_examples=10)
@given(rngs)
def test_pieces_of_any_size_give_the_potentials_of_one_run(stream_model, rng):
    listener, rows = Listener(stream_model), ROWS[:700]
    pieces = [listener.answers(piece) for piece in np.split(rows, np.sort(rng.choice([0, 1, 2, 3, 60, 61, 333], 6)))]
    whole = neurosnn.emulate(stream_model, rows, potentials=True).potentials[-1][0]
    np.testing.assert_array_equal(np.concatenate([piece.scores for piece in pieces]), whole)
    classes = np.concatenate([piece.classes for piece in pieces])
    np.testing.assert_array_equal(classes, Listener(stream_model).answers(rows).classes)


def test_sound_in_pieces_of_any_size(audio_model):
    pcm = np.concatenate(whistles(3, 4).samples.clips)
    listener, whole = Listener(audio_model), Listener(audio_model).push(pcm)
    assert [name for piece in np.split(pcm, [1, 1, 159, 161, 5000]) for name in listener.push(piece)] == whole
    assert Listener(audio_model).push(pcm / 32768) == whole
    assert len(whole) == len(pcm) // 160 and len(set(whole)) == 4


@pytest.mark.parametrize("size", [0, 0.003, 0.1, 1, 10])
def test_a_still_or_noisy_sensor_gets_no_answer(stream_model, size):
    assert share_unanswered(stream_model, np.random.default_rng(0).normal(0.1, size, (1000, 3))) > 0.95


@pytest.mark.parametrize("channel", range(3))
def test_a_stuck_channel_gets_no_answer(stream_model, channel):
    assert share_unanswered(stream_model, np.where(np.arange(3) == channel, 0.2, ROWS)) > 0.95


def test_a_class_that_is_still_is_answered():
    frame = generated.logger(0)
    is_rest = frame.label == "sway"
    frame.loc[is_rest, ["ax", "ay", "az"]] = np.random.default_rng(0).normal(0, 0.01, (is_rest.sum(), 3))
    model = neurosnn.train(logged_stream(frame.replace({"sway": "rest"}), window=1), epochs=15)
    answers = Listener(model).push(np.random.default_rng(1).normal(0, 0.01, (500, 3)))
    assert np.mean(np.array(answers[100:]) == "rest") > 0.95
    assert share_unanswered(model, np.random.default_rng(1).normal(0, 1, (500, 3))) > 0.95


def test_a_slow_coarse_sensor_that_seldom_moves_is_answered():
    rng, is_on = np.random.default_rng(0), np.arange(6000) // 150 % 2
    values = 20 * is_on[:, None] + (rng.random((6000, 2)) < 0.1).cumsum(axis=0) % 2
    frame = pd.DataFrame(values, columns=["light", "heat"]).assign(time_s=60 * np.arange(6000), label=is_on)
    model = neurosnn.train(logged_stream(frame[:3000], window=480), epochs=15)
    assert share_unanswered(model, values[3000:]) < 0.05


def test_rejecting_can_be_turned_off():
    model = neurosnn.train(NEW, spec={"readout": {"rejects": False}}, epochs=5)
    assert share_unanswered(model, np.random.default_rng(0).normal(size=(500, 3))) < 0.5


@pytest.mark.parametrize("size", [0, 10, 300, 8000])
def test_hiss_gets_no_answer(audio_model, size):
    assert (
        share_unanswered(
            audio_model, np.random.default_rng(0).normal(0, size, 80000).astype(int).clip(-3e4, 3e4) / 32768
        )
        > 0.95
    )


def test_a_stream_at_half_the_rate_is_resampled(stream_model):
    slow = logged_stream(generated.logger(7, people=1, period_ms=40))
    answers, ends = np.array(neurosnn.predict(stream_model, slow.samples)), window_ends(slow, 40)
    assert len(answers) == len(slow) and np.mean(answers[ends] == slow.labels[ends]) > 0.9


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"learner": "least-squares"}, "only ltm.*--kind table"),
        ({"spec": {"readout": {"kind": "count"}}}, "another readout"),
        ({"spec": {"layers": [{"bias_ms": [0]}, {}]}}, "no bias spikes"),
        ({"spec": {"neuron": {"kernel": "ramp"}}}, "no kernel without end"),
        ({"spec": {"duration_ms": 3}}, "too short for the window"),
    ],
)
def test_what_cannot_run_without_end_is_refused(keywords, message):
    with pytest.raises(NeurosnnError, match=message):
        neurosnn.train(NEW, epochs=1, **keywords)


def test_wrong_input_is_refused(stream_model, audio_model):
    for model, frames in ((stream_model, np.zeros((5, 2))), (audio_model, np.zeros((5, 2))), (audio_model, [40000])):
        with pytest.raises(NeurosnnError, match="needed"):
            Listener(model).push(frames)
    with pytest.raises(NeurosnnError, match="whole samples"):
        Listener(neurosnn.train("iris", epochs=1))


@pytest.mark.parametrize("cut", range(0, 31, 3))
def test_events_leave_flickers_out_wherever_the_input_is_cut(cut):
    answers = np.array(
        [NO_ANSWER if letter == "." else "ab".index(letter) for letter in "..b..aaaab.aa....aaaaabbbb..a.."]
    )
    finder = EventFinder(WindowReadout(classes=("a", "b"), window_frames=9))
    events = [*finder.push(answers[:cut]), *finder.push(answers[cut:]), *finder.finish()]
    assert [(event.answer, event.start, event.stop) for event in events] == [(0, 5, 13), (0, 17, 22), (1, 22, 26)]


def test_the_estimator_takes_a_stream():
    training, test = generated.logger(0), generated.logger(1, people=1)
    classifier = neurosnn.SpikingClassifier(window=0.6, epochs=10, random_state=0)
    classifier.fit(training.drop(columns="label"), training.label)
    assert classifier.model_.readout.window_frames == 30
    assert classifier.score(test.drop(columns="label"), test.label) > 0.8
