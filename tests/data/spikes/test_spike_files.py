import h5py
import numpy as np
import pytest

from neurosnn.core.spikes import Spikes
from neurosnn.data import as_samples, from_events, is_spike_result, iter_spikes, read_data, read_spikes, write_spikes
from neurosnn.data.files import opening
from neurosnn.data.spikes import table as spike_files
from neurosnn.errors import NeurosnnError

HEADER = "sample,neuron,time_ms\n"
FILE = HEADER + "0,1,0.5\n1\n2,3,7.25\n3,,\n"


def entries(*batches):
    found, first = [], 0
    for batch in batches:
        found += zip((batch.sample + first).tolist(), batch.neuron.tolist(), batch.time_ms.tolist(), strict=True)
        first += len(batch)
    return sorted(found), first


@pytest.mark.parametrize(
    "content",
    [
        FILE,
        "\ufeffRun 3\r\n\r\n" + FILE.upper().replace("\n", "\r\n") + ",,\r\n \r\n",
        FILE.replace(",", ";").replace(".", ","),
        FILE.replace(",", "  "),
        FILE.replace("time_ms", "Time (ms)"),
        "time_ms,sample,neuron\n7.25,2.0,3\n,3,\n5e-1,0,1\n",
    ],
)
def test_forms(saved, content):
    assert entries(read_spikes(saved(content))) == ([(0, 1, 0.5), (2, 3, 7.25)], 4)


@pytest.mark.parametrize(
    "row",
    ["0,1,-1", "0,1,nan", "0,nan,nan", "0,1,inf", "0,1.5,1", "-1,1,1", ",1,1", "0,1,", "0,1", "1e12,1,1"],
)
def test_bad_row_is_named(saved, row):
    with pytest.raises(NeurosnnError, match=r"data\.csv: line 4, column"):
        read_spikes(saved(f"{HEADER}0,0,0\n\n{row}\n"))


def test_classes(saved):
    content = "sample,neuron,time_ms,class\n0,1,1,a\n0,2,1,A\n1,,,b\n"
    assert read_data(saved(content)).labels.tolist() == ["a", "b"]
    with pytest.raises(NeurosnnError, match="sample 1 has two classes"):
        read_data(saved(content + "1,0,0,a\n"))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(opening, "_BLOCK_CHARACTERS", 64)
    monkeypatch.setattr(spike_files, "_ALWAYS_WHOLE_BYTES", 0)


@pytest.mark.parametrize("size", [1, 7, 50, 1000])
@pytest.mark.parametrize("grouped", [True, False])
def test_batches_add_up_to_the_file(saved, small_blocks, size, grouped):
    samples = np.random.default_rng(size).integers(0, 30, 200) * 2
    rows = [f"{sample},{i % 5},{i}\n" for i, sample in enumerate(sorted(samples) if grouped else samples)]
    path = saved(HEADER + "".join(rows) + "70\n")
    batches = list(iter_spikes(path, size))
    assert entries(*batches) == entries(read_spikes(path))
    assert all(len(batch.sample) <= size or len(batch) == 1 for batch in batches)


def test_large_file_out_of_order(saved, small_blocks, monkeypatch):
    monkeypatch.setattr(spike_files, "_NEVER_WHOLE_BYTES", 0)
    with pytest.raises(NeurosnnError, match="sort its rows by sample"):
        list(iter_spikes(saved(HEADER + "5,0,0\n" * 40 + "1,0,0\n")))


def layer(sample, step, neuron):
    return Spikes(sample, step, neuron, samples=3, size=4, steps=10, dt_ms=0.1)


def test_results_round_trip(tmp_path, small_blocks):
    path = tmp_path / "out.csv"
    write_spikes(path, [[layer([0, 2], [3, 1], [1, 0]), layer([0], [4], [2])]] * 2)
    assert path.read_text().startswith("sample,neuron,time_ms,layer\n0,1,0.3,1\n0,2,0.4,2\n1,,,\n2,0,0.1,1\n3,")
    assert is_spike_result(path)
    assert entries(read_spikes(path)) == entries(*iter_spikes(path, 1)) == ([(0, 2, 0.4), (3, 2, 0.4)], 6)


def test_silent_last_layer_reads_back_silent(tmp_path):
    write_spikes(tmp_path / "out.csv", [[layer([0], [3], [1]), layer([], [], [])]])
    assert entries(read_spikes(tmp_path / "out.csv")) == ([], 3)


def test_inputs_are_not_overwritten(saved):
    with pytest.raises(NeurosnnError, match="not an earlier result"):
        write_spikes(saved(FILE), [])


def test_heidelberg(tmp_path, saved):
    path = tmp_path / "shd.h5"
    with h5py.File(path, "w") as file:
        times = file.create_dataset("spikes/times", (3,), h5py.vlen_dtype(np.float32))
        units = file.create_dataset("spikes/units", (3,), h5py.vlen_dtype(np.uint16))
        times[0], units[0], times[2], units[2] = [0.5, 0.25], [3, 1], [1.0], [0]
        file["labels"] = [1, 0, 1]
    expected = ([(0, 1, 250.0), (0, 3, 500.0), (2, 0, 1000.0)], 3)
    assert entries(read_spikes(path)) == entries(*iter_spikes(path, 1)) == expected
    assert read_data(path).labels.tolist() == list("101")
    with pytest.raises(NeurosnnError, match="damaged"):
        read_spikes(saved(path.read_bytes()[:900], "cut.h5"))


def test_events():
    events = np.array([(1500, 1, 2, True)], [("t", "i8"), ("x", "u1"), ("y", "u1"), ("p", "?")])
    assert entries(from_events([events, events[:0]], (34, 34, 2))) == ([(0, (34 + 2) * 34 + 1, 1.5)], 2)
    assert entries(as_samples([events[["t", "x"]]])) == ([(0, 1, 1.5)], 1)
    with pytest.raises(NeurosnnError, match="y reaches 2"):
        from_events([events], (2, 2, 2))
