"""A user's mistake gets one message that names its cause."""

import sys

import numpy as np
import pytest
from inputs import FIXTURES
from makers import one_layer

import neurosnn
from neurosnn import (
    Layer,
    Network,
    NeurosnnError,
    SpikeTimes,
    simulate,
)


def test_bad_training_data(cli, tmp_path):
    for text, message in {
        "x,y\n1,a\n2,a\n3,a\n": "one class|1 class",
        "x,y\n1,a\ninf,b\n": "line 3",
        "x,y\n1.5,a\n2.5,b\n": "too few",
    }.items():
        (tmp_path / "data.csv").write_text(text)
        cli("build", "data.csv", "--out", "out", fails=message)
    cli("build", "iris", "--out", "out", "--epochs", 0, fails="epochs")
    cli("build", "iris", "--out", "out", "--test", "wine", fails="wine")
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    cli("reproduce", "xor", "--scheduler", "tcp://127.0.0.1:1", fails=r'pip install "\.\[dask\]"')


def test_mistakes_that_new_users_make(cli, tmp_path):
    model = FIXTURES / "format1" / "table.snn"
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    (tmp_path / "model.snn").write_bytes(model.read_bytes())
    cli("predict", "rows.csv", model, fails="those come first")
    cli("predict", ".", "iris", fails="its model is model.snn")
    cli("train", "iris", "--out", "m.snn", "--learner", "least-squares", "--hw", "loihi", fails="use ltm for this chip")
    cli("init")
    cli("build", "iris", "--spec", "net.toml", "--out", "out", fails="inputs is 50.*last size is 1.*--kind classifier")
    X, y = np.arange(8.0).reshape(4, 2), [0, 1, 0, 1]
    classifier = neurosnn.SpikingClassifier(spec={"layers": [{"size": 3}, {}]}, epochs=1).fit(X, y)
    assert classifier.model_.network.sizes[1] == 3
    for mistake, message in (
        (lambda: neurosnn.predict(classifier, X), "model_"),
        (lambda: neurosnn.save(classifier, "c.snn"), "model_"),
        (lambda: neurosnn.export_model(classifier, "c", "c"), "model_"),
        (lambda: neurosnn.train(X), "SpikingClassifier"),
        (lambda: neurosnn.quantize(classifier.model_, data=(X, y)), "SpikingClassifier"),
        (lambda: neurosnn.SpikingClassifier(class_weight={"foo": 2}).fit(X, y), "no class is called 'foo'"),
    ):
        with pytest.raises(NeurosnnError, match=message):
            mistake()


def test_unsorted_negative_nan_and_late_times(cli, tmp_path):
    cli("init")

    def simulated(*rows, fails=None):
        (tmp_path / "in.csv").write_text("sample,neuron,time_ms\n" + "\n".join(rows))
        result = cli("simulate", "net.toml", "in.csv", "--out", "out.csv", "--backend", "float", fails=fails)
        return result.stderr, (tmp_path / "out.csv").read_text()

    rows = [f"{number % 2},{number % 50},{number / 7}" for number in range(400)]
    assert simulated(*rows[::-1])[1] == simulated(*rows)[1]
    assert "1 spike(s) after the last step" in simulated("0,0,1", "0,3,100")[0]
    simulated("0,0,1", "0,0,-1", fails="line 3.*-1")
    simulated("0,0,1", "0,0,nan", fails="line 3")


def test_bad_indices_never_reach_compiled_code(cli, tmp_path):
    network = one_layer([[1.0], [1.0]])
    with pytest.raises(NeurosnnError, match=r"neuron: 2 .* outside the network's 2 neurons"):
        simulate(network, SpikeTimes([0], [2], [1.0]), "float")
    cli("init")
    (tmp_path / "swapped.csv").write_text("sample,neuron,time_ms\n0,2.5,7\n")
    cli("simulate", "net.toml", "swapped.csv", "--out", "out.csv", fails=r"line 2.*2\.5")
    with pytest.raises(NeurosnnError, match=r"\(pre, post\)"):
        Network(dt_ms=1, steps=5, inputs=2, layers=[Layer(weights=np.ones((3, 2)))])
