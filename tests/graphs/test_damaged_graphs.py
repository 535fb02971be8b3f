"""Damaged and oversized graphs, and the commands that take one."""

import json

import h5py
import numpy as np
import pytest
from inputs import FIXTURES
from tools import make

from neurosnn import NeurosnnError, import_nir

GRAPH = FIXTURES / "nir" / "snntorch_recurrent.nir"
OPTIONS = "--dt-ms", 0.1, "--duration-ms", 3, "--reset", "subtract-late"


def _edited(file, how):
    weights = "node/nodes/0/weight"
    del file[weights]
    if how == "huge":
        file.create_dataset(weights, (10**6, 10**6), "f4", chunks=(100, 100))
    elif how == "elsewhere":
        file.create_dataset(weights, (16, 24), "f4", external=[("other.bin", 0, 1536)])
    else:
        file[weights] = h5py.ExternalLink("other.h5", "/") if how == "link" else file["node"]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("huge", "more than the limit"),
        ("elsewhere", "another file"),
        ("link", "is a link"),
        ("loop", "more than the limit"),
    ],
)
def test_a_file_that_leads_too_far(saved, how, message):
    path = saved(GRAPH.read_bytes(), "g.nir")
    with h5py.File(path, "r+") as file:
        _edited(file, how)
    with pytest.raises(NeurosnnError, match=message):
        import_nir(path, dt_ms=0.1)


def test_a_cut_file_and_one_on_which_the_library_never_ends(saved):
    body = GRAPH.read_bytes()
    # The size of the first object in the heap of texts. At this value the library stays in one place.
    at = body.index(b"GCOL") + 16
    for damaged, message in (
        (body[:-500], "cut short"),
        (b"x,y\n", "not a NIR graph"),
        (body[:at] + bytes(16) + body[at + 16 :], "damaged"),
    ):
        with pytest.raises(NeurosnnError, match=message):
            import_nir(saved(damaged, "g.nir"), dt_ms=0.1)


def test_from_a_graph_to_firmware(cli, tmp_path):
    traces = np.load(FIXTURES / "nir" / "traces.npz")
    sample, step, neuron = np.nonzero(traces["inputs"][:40])
    rows = [f"{s},{n},{t / 10},{s % 4}" for s, t, n in zip(sample, step, neuron, strict=True)]
    (tmp_path / "test.csv").write_text("\n".join(["sample,neuron,time_ms,label", *rows]))
    assert "1.lif: LIF → 1.w_rec" in cli("inspect", GRAPH).stdout.replace("2, ", "")
    assert "recurrent" in cli("import", GRAPH, "--out", "net.snn", *OPTIONS).stdout
    cli("quantize", "net.snn", "--out", "net8.snn", "--hw", "lut8", fails="(?s)it has recurrence.*--hw lif8 runs")
    cli("quantize", "net.snn", "--out", "net8.snn", "--hw", "loihi", fails="a constant bias, and loihi has not")
    assert "cannot overflow" in cli("quantize", "net.snn", "--out", "net8.snn").stdout
    classes = [line[0] for line in cli("predict", "net8.snn", "test.csv").stdout.splitlines()[1:]]
    assert np.mean(classes == traces["labels"][:40].astype(str)) > 0.9
    summary = json.loads(cli("compare", "net8.snn", "test.csv", "--out", "report", "--json").stdout)
    assert (summary["brian2"]["identical"], summary["quantization"]["profile"]) == (32, "lif8")
    assert summary["device"]["fpga"]["cycles"] > 0
    cli("export", "net8.snn", "--format", "c", "--out", "c")
    assert "PASS" in make(tmp_path / "c", "check")
