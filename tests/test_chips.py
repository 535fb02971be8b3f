"""The chip profiles against their vendors' simulators, through the exported files."""

import importlib.util
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from makers import arbitrary_recursive_network, model_of, random_network, spikes_of
from xylo_peer import XyloPeer

import neurosnn
from neurosnn import (
    Layer,
    Network,
    Neuron,
    NeurosnnError,
    Spikes,
    emulate,
    export_model,
    load_profile,
    quantize,
)
from neurosnn.export.host import raster
from neurosnn.fixed import FixedNetwork, RecursiveLayer
from neurosnn.quantization.suitability import shaped_for

TRACES = Path(__file__).parent / "fixtures" / "lava_traces.npz"


def import_host(folder):
    spec = importlib.util.spec_from_file_location("host", folder / "host.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def from_raster(counts, network):
    step, neuron = (np.repeat(index, counts[counts > 0]) for index in np.nonzero(counts))
    return Spikes(0 * step, step, neuron, samples=1, size=network.inputs, steps=network.steps, dt_ms=network.dt_ms)


def test_xylosim_over_a_million_neuron_steps(tmp_path):
    pytest.importorskip("xylosim")
    neuron_steps = saturating = spikes = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        sizes = [
            int(rng.integers(2, 17)),
            *rng.integers(10, 64, rng.integers(1, 4)).tolist(),
            int(rng.integers(1, 9)),
        ]
        fixed = arbitrary_recursive_network(rng, load_profile("xylo-imu"), sizes, steps=400, plain=True)
        if seed % 2:
            fixed = fixed.replace(
                layers=[
                    layer.replace(weight_shift=0, threshold=300, current_decay=2, potential_decay=3)
                    for layer in fixed.layers
                ]
            )
        counts = (rng.random((400, sizes[0])) < rng.choice([0.01, 0.05, 0.3])) * rng.choice(
            [1, 1, 1, 3, 20], (400, sizes[0])
        )
        export_model(model_of(fixed), "xylo", tmp_path / str(seed), samples=spikes_of(fixed, []))
        theirs = XyloPeer(tmp_path / str(seed) / "xylo.json").run(counts)
        ours = emulate(fixed, from_raster(counts, fixed), potentials=True)
        for name, traces in (
            ("currents", ours.currents),
            ("potentials", ours.potentials),
            ("spikes", map(raster, ours.layers)),
        ):
            np.testing.assert_array_equal(
                np.concatenate(list(traces), axis=2)[0], theirs[name], err_msg=f"{seed} {name}"
            )
        neuron_steps += theirs["spikes"].size
        saturating += np.abs(theirs["potentials"]).max() >= 32767
        spikes += theirs["spikes"].sum()
    assert neuron_steps > 1_000_000
    assert 10 < saturating < 40
    assert spikes > 100_000


def test_xylosim_gives_the_trained_class_on_every_row(tmp_path):
    pytest.importorskip("xylosim")
    iris = neurosnn.read_data("iris")
    model = neurosnn.train(iris, hw="xylo-imu", epochs=30)
    export_model(model, "xylo", tmp_path)
    host, peer = import_host(tmp_path), XyloPeer(tmp_path / "xylo.json")
    runs = [peer.run(np.array(host.encode([row]))) for row in iris.samples.to_dict("records")]
    answers = [host.classify(run["spikes"][:, -3:], run["potentials"][:, -3:]) for run in runs]
    assert answers == neurosnn.predict(model, iris.samples)
    assert np.mean(answers == iris.labels) > 0.9


def lava_cases():
    with np.load(TRACES) as traces:
        return sorted({name.partition("/")[0] for name in traces})


@pytest.mark.parametrize("case", lava_cases())
def test_lava_traces(instruction_set, case):
    """tests/fixtures/record_lava.py made these."""
    with np.load(TRACES) as traces:
        lava = {name.partition("/")[2]: traces[name] for name in traces if name.startswith(f"{case}/")}
    layer = RecursiveLayer(
        weights=lava["weights"].T // 2, delay_steps=lava["delays"], weight_shift=7, threshold=int(lava["vth"]) << 6,
        current_decay=int(lava["du"]) + 1, potential_decay=int(lava["dv"]), adaptation_decay=int(lava["dtheta"]),
        weight_step=1, potential_unit=1,
    )  # fmt: skip
    profile = load_profile("lava-atrlif" if case.startswith("atrlif") else "loihi")
    fixed = FixedNetwork(profile=profile, dt_ms=1, steps=len(lava["inputs"]), inputs=layer.rows, layers=[layer])
    run = emulate(fixed, from_raster(lava["inputs"], fixed), potentials=True)
    np.testing.assert_array_equal(run.currents[0][0], lava["u"])
    np.testing.assert_array_equal(run.potentials[0][0], lava["v"] - lava["excess"])
    np.testing.assert_array_equal(raster(run.output)[0], lava["spikes"])
    assert lava["spikes"].any()
    assert (run.overflows > 0) == ("overflow" in case)


@pytest.mark.parametrize("hw", ["xylo-imu", "loihi", "lava-atrlif"])
def test_the_float_form_is_the_chips_neuron(hw):
    """Below the threshold the two differ by rounding alone, and they fire at nearly the same rate."""
    rng = np.random.default_rng(0)
    network = shaped_for(
        random_network(rng, [Neuron(tau_ms=4)] * 2, [8, 40, 5], steps=200, plain=True), load_profile(hw)
    )
    inputs = from_raster((rng.random((200, 8)) < 0.02).astype(int), network)
    model = quantize(network, hw)
    real, whole = neurosnn.simulate(model, inputs, potentials=True), emulate(model, inputs, potentials=True)
    assert whole.layers[0].total == pytest.approx(real.layers[0].total, rel=0.1)
    quiet = np.cumsum(raster(real.layers[0]) + raster(whole.layers[0]), axis=1) == 0
    assert np.abs(real.potentials[0] - whole.potentials[0] * whole.units[0])[quiet].max() < 0.12


def test_another_neuron_is_refused_with_the_way_forward():
    network = Network(dt_ms=0.1, steps=100, inputs=2, layers=[Layer(weights=np.ones((2, 2)))] * 2)
    with pytest.raises(
        NeurosnnError, match=r"(?s)layer 1: tau_refractory_ms is 35.*layer 2.*Retrain with --hw xylo-imu"
    ):
        quantize(network, "xylo-imu")
    with pytest.raises(NeurosnnError, match="on_spike is add, and loihi has reset"):
        quantize(network, "loihi")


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
    fixed = arbitrary_recursive_network(np.random.default_rng(0), load_profile("xylo-imu"), [3, 4, 5, 2], plain=True)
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
    assert (written["classes"], written["readout"], written["steps"]) == (["a", "b"], "peak", 40)
