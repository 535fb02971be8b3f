import numpy as np
import pandas as pd
import pytest

from neurosnn.data import Images, Sequences, read_data, read_samples
from neurosnn.errors import NeurosnnError


@pytest.mark.parametrize(
    ("shape", "dtype", "extra", "kind"),
    [
        ((4, 3), float, {}, pd.DataFrame),
        ((4, 30), float, {"kind": "series"}, Sequences),
        ((4, 29, 12), float, {}, Sequences),
        ((4, 8, 8), float, {}, Images),
        ((4, 9, 12), np.uint8, {}, Images),
        ((4, 5, 5, 3), float, {}, Images),
        ((4, 8, 8), float, {"kind": "series"}, Sequences),
        ((4, 3, 5), float, {"kind": "images"}, Images),
    ],
)
def test_kind_of_array(tmp_path, shape, dtype, extra, kind):
    X = np.random.default_rng(0).uniform(0, 200, shape).astype(dtype)
    np.savez(tmp_path / "d.npz", X=X, y=[0.0, 1.0, 0.0, 1.0], **extra)
    data = read_data(tmp_path / "d.npz")
    assert isinstance(data.samples, kind)
    assert data.labels.tolist() == list("0101")


def test_splits(tmp_path):
    path = tmp_path / "d.npz"
    np.savez(path, X_train=np.ones((2, 5, 2)), y_train=["a", "b"], X_test=np.ones((1, 7, 2)), y_test=["b"])
    assert (len(read_data(path)), len(read_data(path).test)) == (2, 1)
    assert read_samples(path, read_data(path).schema).labels.tolist() == ["b"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"stuff": [1]}, "needs the keys"),
        ({"X": np.ones((2, 3, 1))}, "no labels"),
        ({"X": np.ones((2, 3, 1)), "y": [1]}, "one label per case"),
        ({"X": np.full((2, 3, 1), np.inf), "y": [0, 1]}, "infinity"),
        ({"X": np.array([{}, {}]), "y": [0, 1]}, "plain arrays"),
    ],
)
def test_bad_archives(tmp_path, arrays, message):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(NeurosnnError, match=message):
        read_data(tmp_path / "d.npz")


def long_table():
    rows = [(case, label, t, t + 0.5, -t) for case, label, n in [("p", "a", 5), ("q", "b", 4)] for t in range(n)]
    return pd.DataFrame(rows[::-1], columns=["case_id", "label", "time", "ax", "ay"])


def test_long_table(saved):
    data = read_data(saved(long_table().to_csv(index=False)))
    assert (data.samples.channels, data.labels.tolist()) == (("ax", "ay"), ["b", "a"])
    np.testing.assert_array_equal(data.samples.values[0, :, 0], [0.5, 1.5, 2.5, 3.5, np.nan])
    unlabelled = read_samples(saved(long_table().drop(columns="label").to_csv(index=False)), data.schema)
    np.testing.assert_array_equal(unlabelled.samples.values, data.samples.values)


def test_repeated_time_is_refused(saved):
    with pytest.raises(NeurosnnError, match=r"line 3, column 'time'.*twice"):
        read_data(saved(long_table().replace({"time": {2: 3}}).to_csv(index=False)))


def test_an_id_and_a_time_do_not_make_a_series(saved):
    rows = "".join(f"{i},{i % 5},{i * 7 % 11},{'ab'[i % 2]}\n" for i in range(20))
    assert read_data(saved("id,time,x,class\n" + rows)).schema.kind == "table"
