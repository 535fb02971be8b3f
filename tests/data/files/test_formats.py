"""Folders, and the files of other tools."""

import gzip

import generated
import numpy as np
import pandas as pd
import pytest
import scipy.io

from neurosnn import NeurosnnError, read_data, read_spikes
from neurosnn.data import as_dataset, from_events
from neurosnn.data.files import guards

TABLE = pd.DataFrame({"a": [1.5, 0.1 + 0.2, -3.0, 4.25], "b": [2.0, 7.5, 1.0, 0.5], "class": list("pqpq")})
EVENT = [("t", "i8"), ("x", "u1"), ("y", "u1"), ("p", "u1")]


def recording(rng, frames=12):
    return pd.DataFrame(rng.normal(size=(frames, 2)).round(3)).to_csv(index=False, header=False)


def test_parquet_and_matlab_keep_every_bit(saved, tmp_path):
    scipy.io.savemat(tmp_path / "t.mat", {"X": TABLE[["a", "b"]].to_numpy(), "y": [1, 2, 1, 2]})
    for path, labels in ((saved(TABLE.to_parquet(), "t.parquet"), "pqpq"), (tmp_path / "t.mat", "1212")):
        data = read_data(path)
        assert data.samples.to_numpy().tolist() == TABLE[["a", "b"]].to_numpy().tolist()
        assert data.labels.tolist() == list(labels)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_the_encodings_that_excel_writes(saved, encoding):
    data = read_data(
        saved(TABLE.rename(columns={"a": "Länge"}).replace("p", "grün").to_csv(index=False).encode(encoding))
    )
    assert (list(data.samples), set(data.labels)) == (["Länge", "b"], {"grün", "q"})


def test_short_utf_8_text_full_of_symbols_is_not_taken_for_another_encoding(saved):
    data = read_data(saved("µg/m³,class\n−1.5,“±”\n2\xa0,№\n"))
    assert (data.samples["µg/m³"].tolist(), data.labels.tolist()) == ([-1.5, 2], ["“±”", "№"])


def test_a_phone_log_with_closing_semicolons_and_its_label_second(saved):
    rng = np.random.default_rng(0)
    rows = [
        f"7,{'sit' if row < 10 else 'walk'},{5000 + 50 * row},{x:.2f},{y:.2f};\n"
        for row, (x, y) in enumerate(rng.normal(size=(20, 2)))
    ]
    data = read_data(saved("".join(rows), "phone.txt"), 2)
    assert (list(data.samples), set(data.labels)) == (["column 4", "column 5"], {"sit", "walk"})


def test_the_levels_that_an_arff_file_declares_hold(saved):
    header = "@relation r\n@attribute c {a,A,NA}\n@attribute class {x,X}\n@data\n"
    data = read_data(saved(header + "a,x\nA,X % checked twice\nNA,x\n?,X\n", "t.arff"))
    assert data.samples["c"].tolist()[:3] == ["a", "A", "NA"]
    assert data.samples["c"].isna().tolist() == [False, False, False, True]
    assert data.labels.tolist() == list("xXxX")


@pytest.mark.parametrize("comment", ["", "#Taps, soft or hard\n#Made up, for a test\n"])
def test_ts_files(saved, comment):
    text = comment + "@problemName Taps\n@classLabel true soft hard\n@data\n1,2,3:4,5,6:soft\n0,?:7,0:hard\n"
    data = read_data(saved(text, "taps.ts"))
    np.testing.assert_array_equal(data.samples.values, [[[1, 4], [2, 5], [3, 6]], [[0, 7], [np.nan, 0], [np.nan] * 2]])
    assert data.labels.tolist() == ["soft", "hard"]


def test_channels_before_time(tmp_path):
    values = np.random.default_rng(0).normal(size=(20, 40, 3)).cumsum(axis=1)
    np.savez(tmp_path / "d.npz", X=values.swapaxes(1, 2), y=np.arange(20) % 2)
    np.testing.assert_array_equal(read_data(tmp_path / "d.npz").samples.values, values)


def test_a_file_for_each_class_with_blank_lines_between_recordings(saved, tmp_path):
    rng = np.random.default_rng(0)
    for name in ("circle", "scribble"):
        saved("\n".join("ax,ay\n" * (take == 0) + recording(rng) for take in range(8)), f"gestures/{name}.csv")
    data = read_data(tmp_path / "gestures")
    assert data.samples.values.shape == (16, 12, 2)
    assert data.labels.tolist() == ["circle"] * 8 + ["scribble"] * 8


def test_subfolders_give_the_class_and_the_split(saved, tmp_path):
    rng = np.random.default_rng(0)
    for name in ("Train/a/1", "Train/a/2", "Train/b/1", "Train/b/2", "TEST/a/1", "TEST/b/1"):
        saved(recording(rng), f"set/{name}.csv")
    data = read_data(tmp_path / "set")
    assert (data.labels.tolist(), data.test.labels.tolist()) == (list("aabb"), list("ab"))


def test_a_pattern_finds_class_and_group_in_the_names(saved):
    rng = np.random.default_rng(0)
    paths = [saved(recording(rng), f"{label}_{who}_1.csv") for label in ("up", "down") for who in ("p1", "p2")]
    data = read_data(paths, names="{label}_{group}_*")
    assert (data.labels.tolist(), data.groups.tolist()) == (["up", "up", "down", "down"], ["p1", "p2"] * 2)


@pytest.mark.parametrize(
    ("names", "ms_per_unit"),
    [({"sample": "trial"}, 1), ({"class": "label"}, 1), ({"sample": "trial", "neuron": "i", "time_ms": "t"}, 1000)],
)
def test_spike_tables_under_other_names(saved, names, ms_per_unit):
    frame = generated.sweeps(0)
    data = read_data(saved(frame.assign(time_ms=frame["time_ms"] / ms_per_unit).rename(columns=names)))
    assert data.labels.tolist() == ["down", "up"] * 20
    np.testing.assert_allclose(np.sort(data.samples.time_ms), np.sort(frame["time_ms"]))


def test_a_dump_from_nest(saved):
    spikes = read_spikes(saved("1\t4.731\t\n5\t11.655\t\n2\t12.0\t\n", "spikes.gdf"))
    assert (spikes.neuron.tolist(), spikes.time_ms.tolist(), len(spikes)) == ([1, 5, 2], [4.731, 11.655, 12], 1)


def test_n_mnist(saved):
    spikes = read_spikes(saved(bytes([3, 2, 0x81, 0x00, 0x10, 33, 0, 0x00, 0x03, 0xE8]), "1.bin"))
    assert sorted(zip(spikes.time_ms, spikes.neuron, strict=True)) == [(1.0, 33), (65.552, (34 + 2) * 34 + 3)]


def test_the_pairs_that_tonic_gives():
    pairs = [(np.array([(1500, 1, 2, 1)], EVENT), 7), (np.array([(10, 0, 0, 0)], EVENT), 3)]
    data = as_dataset(pairs)
    assert (data.labels.tolist(), data.sensor_size) == (["7", "3"], (2, 3, 2))
    assert from_events(pairs, np.array([4, 4, 2])).neuron.tolist() == [(4 + 2) * 4 + 1, 0]


@pytest.mark.parametrize(
    ("limit", "name", "content"),
    [
        ("GZIP_BYTES", "t.csv.gz", gzip.compress(b"a,b\n1,2\n")),
        ("TABLE_CELLS", "t.parquet", TABLE.to_parquet()),
        ("SERIES_VALUES", "t.ts", b"@problemName p\n@data\n1,2,3,4,5,6\n"),
        ("EVENT_FILE_BYTES", "t.bin", bytes(10)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_format_has_a_limit(saved, monkeypatch, limit, name, content):
    monkeypatch.setattr(guards, limit, 4)
    with pytest.raises(NeurosnnError, match="limit of 4"):
        read_data(saved(content, name))
