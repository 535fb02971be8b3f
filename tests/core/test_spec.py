"""Specs as users write them, and their mistakes."""

import numpy as np
import pytest
from inputs import SPEC

import neurosnn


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
        (SPEC + "threshold = [1, 2]", "threshold: 2 values for 3 neurons"),
        (SPEC + "pooling = 2", "needs an input with a shape"),
        (SPEC + "recurrent = true\nkernel = 'ramp'", "ramp does not go with recurrence"),
        (SPEC + "recurrent = true\nweights = 'swapped.npy'", r"\(pre \+ post, post\) is \(5, 3\)"),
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


def test_a_choice_in_a_spec_may_be_in_any_case(tmp_path):
    spec = 'dt_ms = 1\nduration_ms = 9\ninputs = 2\n[neuron]\nkernel = "{}"\non_spike = "{}"\n[[layers]]\nsize = 1\n'
    (tmp_path / "plain.toml").write_text(spec.format("alpha", "replace"))
    (tmp_path / "typed.toml").write_text(spec.format("ALPHA", "Replace"))
    assert neurosnn.load(tmp_path / "typed.toml").network == neurosnn.load(tmp_path / "plain.toml").network


def test_recurrence_windows_and_values_by_neuron(tmp_path):
    (tmp_path / "net.toml").write_text(
        'dt_ms = 1\nduration_ms = 9\ninput_shape = [2, 8, 6]\n[neuron]\nkernel = "lif"\n'
        "[[layers]]\nconvolution = { channels = 3, size = 3, padding = [1, 0] }\nthreshold = [1, 2, 3]\n"
        "[[layers]]\npooling = 2\nsize = 2\nrecurrent = true\ntau_ms = [4, 5]\n"
    )
    first, second = neurosnn.load(tmp_path / "net.toml").network.layers
    assert (first.weights.shape, first.size) == ((2 * 3 * 3, 3), 3 * 8 * 4)
    assert first.each("threshold").tolist() == np.repeat([1, 2, 3], 8 * 4).tolist()
    assert (second.weights.shape, second.each("tau_ms").tolist()) == ((3 * 4 * 2 + 2, 2), [4, 5])
