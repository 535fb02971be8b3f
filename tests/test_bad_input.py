"""Bad files, absurd sizes and failing disks: one message that names the cause, and nothing lost."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from makers import shell

import neurosnn
from neurosnn import NeurosnnError, archive, files, storage

FIXTURES = Path(__file__).parent / "fixtures"
SPEC = "dt_ms = 0.1\nduration_ms = 10\ninputs = 2\n[[layers]]\nsize = 3\n"


def test_format_version_1_opens_whole(tmp_path):
    """These files must never be written again: they stand for what users have stored."""
    for name, expected in np.load(FIXTURES / "format1" / "expected.npz").items():
        model = neurosnn.load(FIXTURES / "format1" / f"{name}.snn")
        rows = np.linspace(-1, 8, 6 * model.features.frames * len(model.features.columns))
        rows = rows.reshape(6, model.features.frames, -1) if model.features.kind == "series" else rows.reshape(6, -1)
        run = neurosnn.emulate(model, rows, potentials=True)
        np.testing.assert_array_equal(run.potentials[-1], expected)
        neurosnn.save(model, tmp_path / "again.snn")
        assert neurosnn.load(tmp_path / "again.snn") == model
    network = neurosnn.load(FIXTURES / "format1" / "spec.toml").network
    assert (network.sizes, network.layers[0].delay_steps.tolist()) == ((2, 3, 1), [10, 30, 15, 35, 40])
    assert neurosnn.load_profile(FIXTURES / "format1" / "profile.toml").state_bits == 24


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (SPEC + "tau_s = 3", "layers 1: tau_s: unknown key; did you mean 'tau_ms'"),
        (SPEC.replace("inputs", "imputs"), "imputs: unknown key; did you mean 'inputs'"),
        (SPEC + "[neuron]\nkernel = 'alfa'", "kernel: should be 'alpha'"),
        (SPEC + "tau_ms = nan", "tau_ms: should be a finite number"),
        (SPEC + "threshold = -1", "threshold: should be greater"),
        (SPEC + "kernel = 'double-exponential'", "tau_synapse_ms"),
        (SPEC + "weights = 'absent.npy'", "absent.npy: No such file"),
        (SPEC + "weights = 'net.toml'", "not a .npy file"),
        (SPEC + "weights = 'objects.npy'", "not a .npy file"),
        (SPEC + "weights = 'nan.npy'", "weights: holds NaN"),
        (SPEC + "weights = 'swapped.npy'", r"shape \(3, 2\), but \(pre, post\) is \(2, 3\)"),
        (SPEC + "delays_ms = [1, 2, 3]", "delays_ms: 3 values"),
        (SPEC + "delays_ms = 1e300", "delay_steps"),
        (SPEC.replace("= 10", "= 1e9"), "number of steps.*limit"),
        (SPEC.replace("= 2", "= 900000").replace("= 3", "= 900000"), "weights: 810,000,000,000 is more than the limit"),
        (SPEC.replace("0.1", "0,1"), "not valid TOML.*line 1"),
        ("", "dt_ms: is required"),
        ("\udcff\udcfe\0", "not UTF-8"),
    ],
)
def test_bad_specs(cli, tmp_path, spec, message):
    np.save("objects.npy", np.array([None]))
    np.save("nan.npy", np.full((2, 3), np.nan))
    np.save("swapped.npy", np.ones((3, 2)))
    (tmp_path / "net.toml").write_text(spec, errors="surrogateescape")
    cli("quantize", "net.toml", "--out", "m.snn", fails=message)
    assert not (tmp_path / "m.snn").exists()


def test_a_spec_as_windows_saves_it(tmp_path):
    (tmp_path / "plain.toml").write_text(SPEC)
    (tmp_path / "windows.toml").write_bytes(SPEC.replace("\n", "\r\n").encode("utf-8-sig"))
    assert neurosnn.load(tmp_path / "windows.toml") == neurosnn.load(tmp_path / "plain.toml")


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("weight_bits = 17", "weight_bits: should be less than or equal to 16, not 17"),
        ("stat_bits = 12", "did you mean 'state_bits'"),
        ("[limits]\ninput = 3", "did you mean 'inputs'"),
        ("base = 'lut9'", "did you mean 'lut8'"),
        ("engine = 'recursive'", "is required"),
        ("kernel_table = [0, 5000]", "do not fit 12 bits"),
        ("base = 'loihi'\ncurrent_range = [-5, 5]", "power of two"),
        ("base = 'xylo-imu'\nweight_bits = 9", "more than the 8 available"),
        ("exports = ['fortran']", "exports"),
        ("", "is empty"),
        (SPEC, "unknown key"),
    ],
)
def test_bad_profiles(cli, tmp_path, profile, message):
    (tmp_path / "own.toml").write_text(profile)
    cli("hw", "own.toml", fails=f"own.toml: .*{message}")


def test_bad_models(cli, tmp_path):
    whole = (FIXTURES / "format1" / "table.snn").read_bytes()
    np.savez("arrays.npz", x=[1])
    cases = {
        b"": "not a neurosnn model",
        whole[: len(whole) // 2]: "not a neurosnn model, or a damaged one",
        b"a,b\n1,2\n": "not a neurosnn model",
        (tmp_path / "arrays.npz").read_bytes(): "not a neurosnn model",
        archive.pack("model", 2, {}): "format version 2.*upgrade",
        archive.pack("model", 1, {}): "network: is required",
    }
    for body, message in cases.items():
        (tmp_path / "m.snn").write_bytes(body)
        cli("predict", "m.snn", "iris", fails=f"m.snn: {message}")
    cli("predict", "absent.snn", "iris", fails="absent.snn: No such file")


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


def test_what_we_did_not_write_is_never_replaced(cli, tmp_path):
    (tmp_path / "net.toml").write_text(SPEC)
    (tmp_path / "in.csv").write_text("sample,neuron,time_ms,layer\n0,0,1,1\n")
    (tmp_path / "out" / "c").mkdir(parents=True)
    precious = [tmp_path / name for name in ("thesis.txt", "photo.png", "out/c/Makefile", "out/xor.csv")]
    for path in precious:
        path.write_text("mine")
    cli("quantize", "net.toml", "--out", "thesis.txt", fails="exists")
    cli("simulate", "net.toml", "in.csv", "--out", "thesis.txt", fails="exists")
    cli("simulate", "net.toml", "in.csv", "--out", "in.csv", fails="the input file")
    cli("simulate", "net.toml", "in.csv", "--out", "new.csv", "--plot", "photo.png", fails="exists")
    cli("build", "iris", "--out", "out", fails="Makefile: was not written by neurosnn")
    cli("build", "iris", "--out", "thesis.txt", fails="not a folder")
    cli("reproduce", "xor", "--out", "out", fails="xor.csv: was not written")
    assert all(path.read_text() == "mine" for path in precious)

    cli("quantize", "net.toml", "--out", "m.snn")
    for _ in range(2):
        cli("export", "m.snn", "--format", "c", "--out", "c")
    (tmp_path / "c" / "snn.c").write_text("edited")
    cli("export", "m.snn", "--format", "c", "--out", "c", fails="snn.c: was edited")


def test_an_unwritable_folder(cli, monkeypatch):
    """Root may write anywhere, so the refusal is the system's own answer, stood in for."""
    monkeypatch.setattr(os, "access", lambda *_: False)
    cli("build", "iris", "--out", "out", fails="no permission to write")


def test_a_full_disk_leaves_earlier_files_whole(tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))

    model, command = FIXTURES / "format1" / "table.snn", Path(sys.executable).with_name("neurosnn")
    neurosnn.export_model(neurosnn.load(model), "weights", tmp_path / "out")
    (tmp_path / "m.snn").write_bytes(model.read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for arguments in (
        ["quantize", model, "--out", "m.snn", "--weight-bits", "3"],
        ["export", model, "--format", "c", "--out", "out"],
    ):
        done = subprocess.run(
            [command, *arguments], cwd=tmp_path, capture_output=True, text=True, preexec_fn=small_disk
        )
        assert done.returncode == 1
        assert done.stderr.count("\n") == 1
        assert "cannot write" in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("moves", range(4))
def test_a_kill_between_any_two_moves_leaves_whole_files_that_are_still_ours(tmp_path, moves):
    files.write_folder(tmp_path, {"a": "old", "b": "old"})
    script = (
        "import os, pathlib, sys\nfrom neurosnn import files\n"
        "move, left = pathlib.Path.replace, [None] * int(sys.argv[2])\n"
        "pathlib.Path.replace = lambda *paths: move(*paths) if left and not left.pop() else os.kill(os.getpid(), 9)\n"
        "files.write_folder(pathlib.Path(sys.argv[1]), {'a': 'new', 'b': 'new'})"
    )
    shell(sys.executable, "-c", script, tmp_path, moves, succeeds=False)
    assert {(tmp_path / name).read_text() for name in "ab"} <= {"old", "new"}
    files.write_folder(tmp_path, {"a": "newer", "b": "newer"})
    assert (tmp_path / "b").read_text() == "newer"


def test_a_missing_extra_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    cli("reproduce", "xor", "--scheduler", "tcp://127.0.0.1:1", fails=r'pip install "\.\[dask\]"')


def test_records_are_immutable():
    weights = np.ones((1, 1))
    layer = neurosnn.Layer(weights=weights)
    weights[0, 0] = 2
    assert layer.weights[0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        layer.weights[0, 0] = 2
    with pytest.raises(ValueError, match="frozen"):
        layer.weights = weights
    with pytest.raises(NeurosnnError, match="sign constraint"):
        layer.replace(signs=[-1])
    assert storage.is_model_file(FIXTURES / "format1" / "table.snn")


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


def test_a_choice_in_a_spec_may_be_in_any_case(tmp_path):
    spec = 'dt_ms = 1\nduration_ms = 9\ninputs = 2\n[neuron]\nkernel = "{}"\non_spike = "{}"\n[[layers]]\nsize = 1\n'
    (tmp_path / "plain.toml").write_text(spec.format("alpha", "replace"))
    (tmp_path / "typed.toml").write_text(spec.format("ALPHA", "Replace"))
    assert neurosnn.load(tmp_path / "typed.toml").network == neurosnn.load(tmp_path / "plain.toml").network
