"""Faults that users of similar tools have reported. Those about exports and chips are tested with these."""

import json

import numpy as np
import pandas as pd
import pytest
import reference
from makers import make, model_of, random_network, random_spikes, require, spikes_of

import neurosnn
from neurosnn import (
    Layer,
    Network,
    Neuron,
    NeurosnnError,
    Spec,
    SpikeTimes,
    archive,
    emulate,
    export_model,
    load_profile,
    quantize,
    simulate,
)
from neurosnn.backends.brian import Brian2Model
from neurosnn.data import Dataset
from neurosnn.findings import findings, findings_text
from neurosnn.fixed import FixedNetwork, Table, TableLayer
from neurosnn.initialize import poisson_spikes
from neurosnn.readouts import NO_ANSWER, Readout

BACKENDS = ["brian2", "float", "integer"]


def run_on(backend, network, spikes, **options):
    return (
        emulate(quantize(network, "lut16"), spikes, **options)
        if backend == "integer"
        else simulate(network, spikes, backend, **options)
    )


def one_layer(weights, steps=100, dt_ms=0.1, **layer):
    return Network(dt_ms=dt_ms, steps=steps, inputs=len(weights), layers=[Layer(weights=weights, **layer)])


def table_network(weights, kernel, threshold, steps=4, **profile):
    layer = TableLayer(
        neuron=Neuron(absolute_refractory_ms=0),
        weights=weights,
        kernel=Table(entries=kernel),
        refractory=Table(entries=[0]),
        refractory_gain=0,
        threshold=threshold,
        weight_step=1,
        potential_unit=1,
    )
    return FixedNetwork(
        profile=load_profile("lut8", **profile), dt_ms=1, steps=steps, inputs=len(weights), layers=[layer]
    )


def assert_exports_pass(fixed, inputs, folder):
    require("iverilog")
    for format in ("c", "verilog"):
        export_model(model_of(fixed), format, folder / format, samples=inputs)
        assert "PASS" in make(folder / format, "check")


@pytest.mark.parametrize("shape", [(6, 1), (20, 10), (200, 50)])
def test_one_outlier_does_not_silence_a_layer(shape):
    weights = np.random.default_rng(0).uniform(1.5, 2.5, shape) / shape[0]
    weights[0, 0] *= 100
    model = quantize(one_layer(weights), weight_bits=4)
    assert emulate(model, spikes_of(model.network, [(0, i) for i in range(1, shape[0])])).output.counts().all()
    assert findings(model)["layers"][0]["clipped"] >= 1
    assert "clipped, 0 zeroed" in findings_text(findings(model))[0]


def test_a_sparse_matrix_keeps_its_few_large_weights():
    weights = np.eye(200) * 2 + 1e-7
    assert findings(quantize(one_layer(weights)))["layers"][0]["clipped"] == 0


def test_one_command_gives_each_accuracy_and_the_first_difference(cli):
    cli("train", "iris", "--out", "m.snn", "--epochs", 6)
    found = json.loads(cli("compare", "m.snn", "iris", "--weight-bits", 2, "--brian2-samples", 4, "--json").stdout)
    assert all(found["accuracy"][name] is not None for name in ("brian2", "float", "fixed"))
    assert found["brian2"] == {"samples": 4, "identical": 4, "first_difference": None}
    first, model, rows = (
        found["fixed"]["first_difference"],
        quantize(neurosnn.load("m.snn"), weight_bits=2),
        neurosnn.read_data("iris").samples,
    )
    real, whole = (
        reference.events(run.layers[0], first["sample"])
        for run in (simulate(model, rows, "float"), emulate(model, rows))
    )
    assert min(set(real) ^ set(whole)) == (first["step"], first["neuron"])


def test_overflow_is_stated_and_counted(caplog):
    model = quantize(one_layer(np.ones((256, 1))), load_profile("lut8", state_bits=12))
    inputs = spikes_of(model.network, [(0, i) for i in range(256)])
    text = "\n".join(findings_text(findings(model, inputs)))
    worst, seen = (256 * 127 * int(total) for total in (model.fixed.layers[0].kernel.entries.sum(), 2047))
    assert f"needs {worst.bit_length() + 1} bits, 12 available; {seen.bit_length() + 1} seen" in text
    assert "can never fire" in text
    assert emulate(model, inputs).overflows == 99
    assert "99 overflows" in caplog.text


@pytest.mark.parametrize("factor", [64, 3, 1e-3])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_scaling_weights_and_threshold_changes_no_integer(factor, bits):
    network = random_network(np.random.default_rng(0), [Neuron(), Neuron()], [8, 8, 3])
    layers = [
        layer.replace(weights=factor * layer.weights, neuron=layer.neuron.replace(threshold=factor))
        for layer in network.layers
    ]
    plain, scaled = (quantize(one, weight_bits=bits).fixed for one in (network, network.replace(layers=layers)))
    for ours, theirs in zip(plain.layers, scaled.layers, strict=True):
        assert (
            theirs.replace(neuron=ours.neuron, weight_step=ours.weight_step, potential_unit=ours.potential_unit) == ours
        )


def test_weight_limits_survive_and_one_more_is_refused_on_load(tmp_path):
    model = model_of(table_network([[-128], [127]], [1], 1))
    neurosnn.save(model, tmp_path / "m.snn")
    assert neurosnn.load(tmp_path / "m.snn") == model
    tree = model.model_dump()
    tree["fixed"]["layers"][0]["weights"] = np.array([[-128], [128]], np.int16)
    (tmp_path / "m.snn").write_bytes(archive.pack("model", 1, tree))
    with pytest.raises(NeurosnnError, match=r"weights: 128 does not fit 8 bits \(-128 to 127\)"):
        neurosnn.load(tmp_path / "m.snn")


@pytest.mark.parametrize("overflow", ["saturate", "wrap"])
def test_past_both_limits_with_the_widest_product(tmp_path, overflow):
    fixed = table_network(
        [[-32768, 32767]], [0, -32768, 32767], 5, weight_bits=16, table_bits=16, state_bits=30, overflow=overflow
    )
    inputs = spikes_of(fixed, [(0, 0)] * 3)
    run = emulate(fixed, inputs, potentials=True)
    reference.assert_integer_run(fixed, inputs, run)
    assert run.overflows == 4
    assert_exports_pass(fixed, inputs, tmp_path)


def test_one_rule_at_the_threshold(tmp_path):
    fixed = table_network([[99, 100, 101, -101]], [0, 1], 100)
    inputs = spikes_of(fixed, [(0, 0)])
    assert reference.events(emulate(fixed, inputs).output) == [(1, 1), (1, 2)]
    assert_exports_pass(fixed, inputs, tmp_path)


@pytest.mark.parametrize("entries", [8, 64, 1024])
def test_a_table_is_zero_past_its_end_and_its_error_is_reported(entries):
    fixed = table_network([[1]], [1] * entries, 9, steps=entries + 2)
    assert emulate(fixed, spikes_of(fixed, [(0, 0)]), potentials=True).potentials[0][0, -3:, 0].tolist() == [1, 0, 0]
    model = quantize(one_layer([[1.0]], 2000), load_profile("lut8", table_entries=entries))
    table, layer = findings(model)["layers"][0]["tables"]["kernel"], model.fixed.layers[0]
    ideal = reference.epsilon(layer.neuron, np.arange(1, 2000) * 0.1)
    stored = np.array([reference.lookup(layer.kernel, k) for k in range(1, 2000)]) / 2047
    assert table["entries"] <= entries
    assert table["largest_error"] == pytest.approx(np.abs(stored - ideal).max())
    assert table["lost_tail"] == pytest.approx(ideal[layer.kernel.span_steps - 1 :].sum() / ideal.sum())


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_spike_through_three_delays(backend):
    neuron = Neuron(on_spike="stop")
    layers = [Layer(neuron=neuron, weights=[[20.0]], delay_steps=[delay]) for delay in (0, 1, 4095)]
    network = Network(dt_ms=0.1, steps=4110, inputs=1, layers=layers)
    assert [layer.step.tolist() for layer in run_on(backend, network, SpikeTimes([0], [0], [0.5])).layers] == [
        [6],
        [8],
        [4104],
    ]


@pytest.mark.parametrize("backend", BACKENDS)
def test_times_round_alike_and_shift_exactly(backend):
    network = one_layer([[0.9], [0.8]], 10_100)
    assert SpikeTimes([0] * 4, [0] * 4, [0.25, 0.3, 0.34, 0.35]).on_grid(1, 9, 0.1).step.tolist() == [3, 3, 3, 4]
    output = run_on(backend, network, SpikeTimes([0, 0, 1, 1], [0, 1, 0, 1], [0.3, 0.35, 1000.3, 1000.35])).output
    assert output[[0]].total
    assert (output[[0]].step + 10_000).tolist() == output[[1]].step.tolist()


@pytest.mark.parametrize("backend", BACKENDS)
def test_repeats_within_a_step_all_count(backend):
    network = one_layer([[0.2], [0.3]], neuron=Neuron(spiking=False))
    run = run_on(backend, network, SpikeTimes([0] * 3, [0, 1, 0], [0.01, 0.02, 0.03]))
    assert run.peaks[0, 0] * run.units[0] == pytest.approx(0.7, abs=1e-3)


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


@pytest.mark.parametrize("backend", BACKENDS)
def test_nothing_crosses_into_the_next_sample(backend):
    network = one_layer([[20.0], [20.0]], delay_steps=[0, 99])
    batch = [[(99, 1), (99, 0), (0, 0)], [], [(5, 0)]]
    forward, backward = (run_on(backend, network, spikes_of(network, *order)).output for order in (batch, batch[::-1]))
    assert forward[[1]].total == 0
    assert forward[[2, 1, 0]] == backward


def test_bad_indices_never_reach_compiled_code(cli, tmp_path):
    network = one_layer([[1.0], [1.0]])
    with pytest.raises(NeurosnnError, match=r"neuron: 2 .* outside the network's 2 neurons"):
        simulate(network, SpikeTimes([0], [2], [1.0]), "float")
    cli("init")
    (tmp_path / "swapped.csv").write_text("sample,neuron,time_ms\n0,2.5,7\n")
    cli("simulate", "net.toml", "swapped.csv", "--out", "out.csv", fails=r"line 2.*2\.5")
    with pytest.raises(NeurosnnError, match=r"\(pre, post\)"):
        Network(dt_ms=1, steps=5, inputs=2, layers=[Layer(weights=np.ones((3, 2)))])


@pytest.mark.parametrize("fan_in", [2, 10, 100, 1000])
def test_default_weights_make_every_layer_fire(fan_in):
    for seed in range(20):
        spec = Spec(
            dt_ms=0.5, duration_ms=100, inputs=fan_in, seed=seed, layers=[{"size": 20}, {"size": 10}, {"size": 1}]
        )
        inputs = poisson_spikes(8, fan_in, 200, 0.5, 30, np.random.default_rng([seed, 99]))
        for layer in simulate(neurosnn.network_from_spec(spec), inputs, "float").layers:
            assert 0.5 < layer.counts().mean() < 25, (seed, layer)


def test_training_revives_zero_weights():
    iris = neurosnn.read_data("iris")
    layers = [{"weights": np.zeros((16, 32))}, {"weights": np.zeros((32, 3))}]
    model = neurosnn.train(iris, spec=Spec(layers=layers), epochs=100)
    assert np.mean(np.array(neurosnn.predict(model, iris.samples)) == iris.labels) > 0.9


def test_training_that_cannot_start_says_why():
    data = Dataset(pd.DataFrame({"x": [0.0, 1.0, 2.0, 3.0]}), np.array(list("abab")))
    spec = Spec(layers=[{"weights": np.full((4, 2), -9.0)}, {"weights": np.zeros((2, 2))}])
    with pytest.raises(NeurosnnError, match="layer 1 never fires"):
        neurosnn.train(data, spec=spec, epochs=3)


@pytest.mark.parametrize("kind", ["peak", "first-spike", "count"])
def test_silence_and_ties_are_never_class_zero(kind):
    network, readout = one_layer([[0.0, 0.0], [3.0, 3.0], [2.0, 3.0]]), Readout(kind=kind, classes=("a", "b"))
    model = quantize(neurosnn.Model(network=network, readout=readout))
    inputs = spikes_of(network, [], [(0, 0)], [(0, 1)], [(0, 2)])
    answers = neurosnn.predict(model, inputs)
    assert answers[:3] == [None] * 3
    assert answers[3] is not None
    assert readout.decide(np.zeros((1, 2))).tolist() == [NO_ANSWER]


def test_150_samples_are_one_brian2_build(monkeypatch):
    rng, builds, build = np.random.default_rng(0), [], Brian2Model._build
    network = random_network(rng, [Neuron(), Neuron()])
    inputs = random_spikes(rng, network, 150)
    monkeypatch.setattr(Brian2Model, "_build", lambda *arguments: builds.append(build(*arguments)))
    batch = simulate(network, inputs)
    assert len(builds) == 1
    for sample in (0, 77, 149):
        assert simulate(network, inputs[[sample]]).output == batch.output[[sample]]


def test_delays_survive_export_and_the_excess_is_refused(tmp_path):
    export_model(quantize(one_layer(np.ones((3, 1)), delay_steps=[0, 5, 1023])), "weights", tmp_path)
    assert json.loads((tmp_path / "manifest.json").read_text())["layers"][0]["delay_steps"] == [0, 5, 1023]
    with pytest.raises(NeurosnnError, match="delay_steps: 1024 needed, 1023 available"):
        quantize(one_layer(np.ones((3, 1)), delay_steps=[0, 5, 1024]))


def test_capacities_at_their_limits_and_one_more():
    def train(more):
        layers = [{"size": size + more} for size in (128, 1, 239, 128)] + [{"size": 16 + more}]
        spec = Spec(dt_ms=1, duration_ms=5, inputs=16 + more, layers=layers)
        return neurosnn.train_spikes(
            *[SpikeTimes([0], [0], [time]) for time in (0, 4)], spec=spec, hw="xylo-imu", epochs=1
        )

    assert train(0).fixed.sizes == (16, 128, 1, 239, 128, 16)
    with pytest.raises(NeurosnnError) as refusal:
        train(1)
    assert str(refusal.value).splitlines()[1:] == [
        "  inputs: 17 needed, 16 available",
        "  hidden_neurons: 500 needed, 496 available",
        "  outputs: 17 needed, 16 available",
        "  neurons_wired_to_inputs: 129 needed, 128 available",
        "  neurons_wired_to_outputs: 129 needed, 128 available",
    ]


def test_a_small_layer_exports_with_its_layout_stated(tmp_path):
    model = quantize(one_layer([[1.27, -0.02], [0.03, -1.0], [0.5, 0.06]]))
    export_model(model, "weights", tmp_path)
    manifest, words = json.loads((tmp_path / "manifest.json").read_text()), ["7f", "fe", "03", "9c", "32", "06"]
    assert "row * neurons + neuron" in manifest["layout"]
    assert manifest["layers"][0]["weight_step"] == pytest.approx(0.01)
    assert (tmp_path / "layer1_weights.mem").read_text().split() == words
    assert (tmp_path / "layer1_weights.coe").read_text().endswith("=\n" + ",\n".join(words) + ";\n")
    assert "DEPTH = 6;\nWIDTH = 8;" in (mif := (tmp_path / "layer1_weights.mif").read_text())
    assert "3 : 9c;" in mif
    assert (tmp_path / "layer1_weights.csv").read_text() == "127,-2\n3,-100\n50,6\n"
    assert np.load(tmp_path / "weights.npz")["layer1_weights"].tolist() == [[127, -2], [3, -100], [50, 6]]
    export_model(model, "c", tmp_path / "c")
    assert "PASS" in make(tmp_path / "c", "check")
