"""A trained model keeps the signal in its data, and gives no silently wrong answer on new data."""

import generated
import numpy as np
import pandas as pd
import pytest
from inputs import accuracy

import neurosnn
from neurosnn import NeurosnnError, SpikeTimes, read_data
from neurosnn.data import Dataset, Sequences
from neurosnn.data.splits import hold_out


def held_out_accuracy(data):
    training, test = hold_out(data, 0)
    return accuracy(neurosnn.train(training), test)


def test_peaks_far_above_the_baseline_stay_apart():
    rng = np.random.default_rng(0)
    values, is_crash = rng.normal(1, 0.05, (120, 50, 1)), np.arange(120) % 2
    values[np.arange(120), rng.integers(10, 40, 120), 0] = np.where(is_crash, 12, 4)
    assert held_out_accuracy(Dataset(Sequences(values, ("g",)), is_crash.astype(str))) > 0.95


def test_rare_large_values_stay_apart_in_a_table(saved):
    rng = np.random.default_rng(0)
    labels = rng.choice(["ok", "warn", "trip"], 2000, p=[0.98, 0.01, 0.01])
    amps = pd.Series(labels).map({"ok": 10, "warn": 40, "trip": 120}) * rng.normal(1, 0.03, 2000)
    model = neurosnn.train(saved(pd.DataFrame({"amps": amps, "class": labels})), epochs=20)
    assert neurosnn.predict(model, pd.DataFrame({"amps": [10, 40, 120]})) == ["ok", "warn", "trip"]


def test_every_category_with_enough_rows_is_kept(cli, saved):
    rng = np.random.default_rng(0)
    part = np.concatenate([rng.integers(150, size=1500), 150 + np.arange(30)])
    frame = pd.DataFrame({"part": [f"P{number}" for number in part], "x": rng.normal(size=len(part))})
    path = saved(frame.assign(label=rng.choice(["a", "b"], 180)[part]))
    result = cli("build", path, "--out", "out", "--epochs", 20)
    assert accuracy(neurosnn.load("out/model.snn"), read_data(path)) > 0.95
    assert result.stderr.count("a category that training did not use") == 1


def test_stray_spikes_do_not_stretch_the_time_step(saved):
    frame = generated.sweeps(0)
    strays = frame.iloc[[0, 16]].assign(time_ms=20_000)
    assert held_out_accuracy(read_data(saved(pd.concat([frame, strays])))) == 1


@pytest.mark.parametrize("first_ms", [0, 1.7e12])
def test_samples_on_a_running_clock_are_timed_from_their_own_start(saved, first_ms):
    frame = generated.sweeps(0, start_ms=450)
    assert held_out_accuracy(read_data(saved(frame.assign(time_ms=frame["time_ms"] + first_ms)))) == 1


def test_a_sample_that_starts_after_the_run_gets_no_class(saved):
    model = neurosnn.train(saved(generated.sweeps(0)), epochs=20)
    assert neurosnn.predict(model, SpikeTimes([0, 0], [0, 1], [5000, 5004])) == [None]


@pytest.fixture(scope="module")
def shaking_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("shaking") / "data.csv"
    generated.shaking(0).to_csv(path, index=False)
    return neurosnn.train(path)


def test_channels_match_by_name(shaking_model, saved):
    new = generated.shaking(1, 6)
    expected = new["class"][::20].tolist()
    assert neurosnn.predict(shaking_model, saved(new[["case", "time", "ay", "ax"]])) == expected
    assert neurosnn.predict(shaking_model, saved(new.assign(battery=np.linspace(4, 3, len(new)) ** 3))) == expected
    with pytest.raises(NeurosnnError, match="no channel 'ax'"):
        neurosnn.predict(shaking_model, saved(new[["case", "time", "ay", "ax"]].rename(columns={"ax": "ax (g)"})))


def test_a_longer_series_is_run_to_its_end(shaking_model):
    shakes = generated.shaking(1, 6)[["ax", "ay"]].to_numpy().reshape(6, 20, 2)
    late = np.concatenate([np.zeros((6, 60, 2)), shakes], axis=1)
    assert neurosnn.predict(shaking_model, late) == ["shake_x", "shake_y"] * 3


@pytest.mark.parametrize("period_ms", [5, 20])
def test_another_sample_rate_is_resampled(saved, period_ms):
    model = neurosnn.train(saved(generated.swinging(0, 10)))
    assert neurosnn.predict(model, saved(generated.swinging(1, period_ms, 20))) == ["slow", "fast"] * 10


def test_rows_of_units_and_totals_get_no_class(saved, caplog):
    table = "length,mass,class\n1,10,a\n2,30,b\n1.5,12,a\n2.5,33,b\n"
    model, (header, body) = neurosnn.train(saved(table), epochs=2), table.split("\n", 1)
    plain = neurosnn.predict(model, saved(table))
    assert neurosnn.predict(model, saved(f"{header}\ncm,g,\n{body}7,85,Total\n")) == plain
    assert "holds units" in caplog.text
    assert "holds totals" in caplog.text
