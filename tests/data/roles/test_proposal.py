"""The role of each column comes from its values, and hints overrule it."""

import generated
import numpy as np
import pandas as pd
import pytest

from neurosnn import NeurosnnError, read_data


def roles(data):
    return {column.name: column.role for column in data.schema.columns}


@pytest.mark.parametrize(("name", "role"), [("millis", "time"), ("sno", "unused"), ("pressure", "time")])
def test_a_clock_or_a_counter_is_no_feature_whatever_its_name(saved, name, role):
    data = read_data(saved(generated.logged_in_turn(0, name)))
    assert roles(data)[name] == role
    assert list(data.samples) == ["s0", "s1", "s2"]


@pytest.mark.parametrize("name", ["NO", "id", "index", "time", "T", "subject", "date", "trial"])
def test_a_name_alone_never_drops_a_column(saved, name):
    rng = np.random.default_rng(0)
    level = rng.integers(10, 200, 300)
    frame = pd.DataFrame({name: level, "CO": rng.normal(size=300), "class": np.where(level > 100, "bad", "good")})
    assert list(read_data(saved(frame)).samples) == [name, "CO"]


@pytest.mark.parametrize("order", [["case", "time", "T", "RH", "class"], ["case", "T", "RH", "time", "class"]])
def test_a_channel_called_t_is_a_channel_and_time_orders_the_frames(saved, order):
    rng = np.random.default_rng(0)
    is_heating = np.arange(20) % 2
    warmth = 25 + np.where(is_heating, 0.2, -0.2)[:, None] * np.arange(15) + 0.02 * rng.normal(size=(20, 15))
    values = np.stack([warmth, rng.normal(40, 1, warmth.shape)], axis=2).round(3)
    samples = read_data(saved(generated.long_form(values, is_heating, ["T", "RH"])[order])).samples
    assert samples.channels == ("T", "RH")
    np.testing.assert_array_equal(samples.values, values)


@pytest.mark.parametrize("name", ["subject", "who"])
def test_subjects_are_the_group(saved, name):
    assert roles(read_data(saved(generated.by_subject(0, name))))[name] == "group"


def test_a_recording_whose_label_changes_is_the_group(saved):
    frame = generated.drifting(0, 600).assign(recording=np.arange(600) // 200)
    data = read_data(saved(frame), "state")
    assert (data.schema.kind, roles(data)["recording"]) == ("stream", "group")


def test_trial_numbers_that_start_again_for_each_subject(saved):
    rng = np.random.default_rng(0)
    frame = generated.long_form(rng.normal(size=(40, 30, 2)), rng.choice(["walk", "run"], 40), ["ax", "ay"])
    case = frame.pop("case")
    data = read_data(saved(frame.assign(subject=case // 4, trial=case % 4)), "class")
    assert data.samples.values.shape == (40, 30, 2)
    assert data.groups.tolist() == (np.arange(40) // 4).tolist()


def test_a_category_that_decides_the_class_is_a_feature(saved):
    rng = np.random.default_rng(0)
    part = rng.integers(150, size=3000)
    frame = pd.DataFrame({"part": [f"P{number}" for number in part], "x": rng.normal(size=3000), "class": part % 2})
    assert roles(read_data(saved(frame)))["part"] == "feature"


def test_hints_overrule_the_proposal(saved):
    path = saved(generated.by_subject(0).assign(millis=20 * np.arange(400)))
    data = read_data(path, "class", use=["subject", "millis"], ignore="s0", time="s1")
    expected = {"subject": "feature", "millis": "feature", "s0": "unused", "s1": "time"}
    assert expected.items() <= roles(data).items()
    assert read_data(saved(generated.shaking(0)), kind="table").schema.kind == "table"


@pytest.mark.parametrize(
    ("hints", "message"),
    [({"use": "s0", "ignore": "s0"}, "also given"), ({"group": "subjet"}, "did you mean"), ({"use": "class"}, "label")],
)
def test_hints_that_make_no_sense(saved, hints, message):
    with pytest.raises(NeurosnnError, match=message):
        read_data(saved(generated.by_subject(0)), **hints)


def test_inspect_gives_each_role_with_its_reason(cli, saved):
    printed = cli("inspect", saved(generated.by_subject(0)), "--ignore", "s4").stdout
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert {"subject group its rows come in runs", "s4 unused given", "s0 feature numbers"} <= set(lines)
    assert "split by group" in printed


def test_a_label_that_is_called_one_need_not_be_last(saved):
    frame = generated.shaking(0, 6)
    for reordered in (frame[frame.columns[::-1]], frame.assign(remarks="checked")):
        assert read_data(saved(reordered)).label_name == "class"


def test_one_mistyped_label_does_not_turn_series_into_a_table(saved):
    frame = generated.shaking(0, 6)
    frame.loc[3, "class"] = "shake"
    with pytest.raises(NeurosnnError, match=r"line 5.*differs from the label"):
        read_data(saved(frame))
