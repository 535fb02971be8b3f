"""The chip profiles against their vendors' simulators."""

import numpy as np
import pytest
from inputs import FIXTURES
from makers import arbitrary_leaky_network, model_of, random_network, recurrent_chip_network, spikes_of
from tools import import_host
from xylo_peer import XyloPeer

import neurosnn
from neurosnn import (
    Neuron,
    Spikes,
    emulate,
    export_model,
    load_profile,
    quantize,
)
from neurosnn.core.fixed import FixedNetwork, LeakyLayer
from neurosnn.export.host import raster
from neurosnn.quantization.suitability import shaped_for

TRACES = FIXTURES / "lava_traces.npz"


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
        fixed = arbitrary_leaky_network(rng, load_profile("xylo-imu"), sizes, steps=400, plain=True)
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
    layer = LeakyLayer(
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


def test_recurrent_networks_equal_xylosim(tmp_path):
    pytest.importorskip("xylosim")
    spikes = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        sizes = [8, *rng.integers(5, 30, 1 + seed % 2).tolist(), 4]
        fixed = recurrent_chip_network(rng, load_profile("xylo-imu"), sizes, steps=200, plain=True)
        counts = rng.poisson(0.2, (200, 8))
        export_model(model_of(fixed), "xylo", tmp_path / str(seed), samples=spikes_of(fixed, []))
        theirs = XyloPeer(tmp_path / str(seed) / "xylo.json").run(counts)
        ours = emulate(fixed, from_raster(counts, fixed), potentials=True)
        np.testing.assert_array_equal(np.concatenate(ours.potentials, axis=2)[0], theirs["potentials"])
        np.testing.assert_array_equal(np.concatenate(list(map(raster, ours.layers)), axis=2)[0], theirs["spikes"])
        spikes += ours.layers[0].total
    assert spikes > 5000
