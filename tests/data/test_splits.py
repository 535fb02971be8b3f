"""What is held out shares no subject, no moment and no copy with what is trained on."""

import generated
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosnn import read_data
from neurosnn.data import Dataset, Sequences, as_samples
from neurosnn.data.splits import Splitter, given_split


def split_of(path, seed=0, **options):
    return Splitter(read_data(path, **options)).split(seed)


@pytest.mark.parametrize("seed", range(3))
def test_whole_subjects_are_held_out(saved, seed):
    split = split_of(saved(generated.by_subject(seed)), seed)
    assert (split.by, split.summary()["units"]) == ("group", 4)
    assert not set(split.training.groups) & set(split.test.groups)


@pytest.mark.parametrize("seed", range(3))
def test_rows_in_time_order_are_held_out_in_one_stretch_with_a_gap(saved, seed):
    split = split_of(saved(generated.drifting(seed)), kind="table")
    trained, held = split.training.samples.index, split.test.samples.index
    assert split.by == "time"
    assert held.tolist() == list(range(held.min(), 800))
    assert held.min() - trained.max() > 4


def test_a_clock_orders_rows_that_were_shuffled(saved):
    frame = generated.drifting(0).assign(timestamp=1_700_000_000 + np.arange(800)).sample(frac=1, random_state=0)
    split = Splitter(read_data(saved(frame), "state")).split(0)
    times = frame["timestamp"].to_numpy()
    assert times[split.training.samples.index].max() < times[split.test.samples.index].min()


def test_equal_rows_stay_on_one_side(saved):
    split = split_of(saved(generated.repeated(0)))
    assert split.training.samples.merge(split.test.samples).empty
    assert (len(split.test), split.summary()["units"]) == (80, 20)


def test_windows_cut_from_one_recording_stay_together():
    rng = np.random.default_rng(0)
    windows = [signal[start : start + 20] for signal in rng.normal(size=(10, 60, 2)) for start in range(0, 41, 5)]
    recording, order = np.repeat(np.arange(10), 9), rng.permutation(90)
    data = Dataset(Sequences(np.array(windows), ("x", "y")), np.array(["a", "b"])[recording % 2]).take(order)
    training, held, _ = Splitter(data).masks(0)
    assert not set(recording[order][training]) & set(recording[order][held])


@pytest.mark.parametrize("name", ["iris", "wdbc", "wine", "digits"])
def test_plain_tables_are_split_by_rows_even_when_sorted(name):
    data = read_data(name)
    assert Splitter(data).split(0).by == "rows"
    assert set(data.left_out.values()) <= {"constant"}


def test_where_no_split_can_be_honest_the_figure_says_so(saved):
    [caveat] = split_of(saved(generated.by_subject(0, subjects=2))).caveats
    assert "no split can tell the class from its source" in caveat


def test_a_given_split_names_what_its_sides_share(saved):
    data = read_data(saved(generated.by_subject(0)))
    caveats = given_split(data.take(np.arange(210)), data.take(np.arange(205, 400))).caveats
    assert caveats == (
        "5 of the 195 test samples are also in the training data",
        "training and test share the groups 'p10'",
    )


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(10, 80), st.integers(2, 5), st.sampled_from(["rows", "groups", "moments"]))
def test_training_keeps_every_class_and_shares_no_row(seed, rows, classes, kind):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rows) % classes).astype(str)
    dependence = {"groups": rng.integers(6, size=rows).astype(object), "moments": rng.random(rows)}
    data = Dataset(as_samples(rng.normal(size=(rows, 2))), labels, **{kind: dependence[kind]} if kind != "rows" else {})
    training, held, _ = Splitter(data).masks(seed)
    assert not (training & held).any()
    assert set(labels[training]) == set(labels)
