"""The files for Xylo, Loihi and NIR."""

import json

import h5py
import numpy as np
import pytest
from makers import arbitrary_leaky_network, model_of, random_network

from neurosnn import (
    Layer,
    Network,
    Neuron,
    NeurosnnError,
    export_model,
    load_profile,
    quantize,
)
from neurosnn.quantization.suitability import shaped_for


def loihi_model(delay_steps=(0, 0, 0), dt_ms=1.0):
    layer = Layer(weights=[[1.0, -2.0], [0.5, 0.25], [-0.75, 1.5]], delay_steps=delay_steps, neuron=Neuron(tau_ms=4))
    return quantize(
        shaped_for(Network(dt_ms=dt_ms, steps=80, inputs=3, layers=[layer]), load_profile("loihi")), "loihi"
    )


def test_netx_holds_lavas_integers(tmp_path):
    model = loihi_model(delay_steps=(0, 7, 62))
    export_model(model, "netx", tmp_path)
    with h5py.File(tmp_path / "network.net") as file:
        layer = file["layer/0"]
        assert layer["weight"][()].tolist() == [[128, 64, -96], [-256, 32, 192]]
        assert layer["delay"][()].tolist() == [[0, 7, 62]] * 2
        assert layer["neuron/iDecay"][()] == layer["neuron/vDecay"][()] == round(4096 * (1 - np.exp(-1 / 4)))
        assert layer["neuron/vThMant"][()] << 6 == model.fixed.layers[0].threshold
    with pytest.raises(NeurosnnError, match="delay_steps: 63 needed, 62 available in netx"):
        export_model(loihi_model(delay_steps=(0, 0, 63)), "netx", tmp_path / "long")


def test_netx_holds_a_layers_own_weights_by_target(tmp_path):
    layer = Layer(weights=[[1.0, -2.0], [0.5, 0.25], [-0.75, 1.5]], recurrent=True, neuron=Neuron(tau_ms=4))
    network = shaped_for(Network(dt_ms=1, steps=80, inputs=1, layers=[layer]), load_profile("loihi"))
    export_model(quantize(network, "loihi"), "netx", tmp_path)
    with h5py.File(tmp_path / "network.net") as file:
        assert file["layer/0/type"][0] == b"dense_rec"
        assert file["layer/0/weight"][()].tolist() == [[128], [-256]]
        assert file["layer/0/weight_rec"][()].tolist() == [[64, -96], [32, 192]]


@pytest.mark.parametrize("dt_ms", [0.1, 1.0])
def test_nir_in_seconds_gives_the_expected_spikes_under_forward_euler(tmp_path, dt_ms):
    nir = pytest.importorskip("nir")
    model = loihi_model(dt_ms=dt_ms)
    export_model(model, "nir", tmp_path)
    graph, vectors = nir.read(tmp_path / "network.nir"), np.load(tmp_path / "vectors.npz")
    neuron, dt_s = graph.nodes["cubalif"], dt_ms / 1000
    assert graph.metadata["dt"] == dt_s
    np.testing.assert_allclose(neuron.tau_mem, dt_s / (1 - np.exp(-dt_ms / model.network.layers[0].neuron.tau_ms)))
    current = potential = 0
    for step in range(80):
        drive = vectors["inputs"][:, step] @ graph.nodes["linear"].weight.T
        current = current + dt_s / neuron.tau_syn * (neuron.w_in * drive - current)
        potential = potential + dt_s / neuron.tau_mem * (neuron.r * current - potential)
        np.testing.assert_array_equal(potential > neuron.v_threshold, vectors["layer1_spikes"][:, step])
        potential = potential * (potential <= neuron.v_threshold)
    assert vectors["layer1_spikes"].any()


@pytest.mark.parametrize(
    ("format", "advice"), [("nir", "--hw loihi"), ("netx", "--hw loihi"), ("xylo", "--hw xylo-imu")]
)
def test_a_chip_format_needs_that_chip(tmp_path, format, advice):
    with pytest.raises(NeurosnnError, match=advice):
        export_model(quantize(random_network(np.random.default_rng(0), [Neuron()])), format, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_xylo_json_has_rockpools_keys(tmp_path):
    fixed = arbitrary_leaky_network(np.random.default_rng(0), load_profile("xylo-imu"), [3, 4, 5, 2], plain=True)
    export_model(model_of(fixed, "peak"), "xylo", tmp_path)
    written = json.loads((tmp_path / "xylo.json").read_text())
    shapes = {
        key: np.shape(written[key]) for key in ("weights_in", "weights_rec", "weights_out", "dash_mem", "threshold_out")
    }
    assert shapes == {
        "weights_in": (3, 9, 1),
        "weights_rec": (9, 9, 1),
        "weights_out": (9, 2),
        "dash_mem": (9,),
        "threshold_out": (2,),
    }
    by_neuron = {f"{key}{part}" for key in ("dash_mem", "dash_syn", "threshold") for part in ("", "_out")}
    matrices = {f"{key}_{part}" for key in ("weights", "weight_shift") for part in ("in", "rec", "out")}
    assert (set(written), written["dt"]) == ({"dt"} | by_neuron | matrices, 0.001)
