"""From float weights and kernels to integers, and what is reported about it."""

import numpy as np
import pytest
import reference
from inputs import TEST, TRAINING, accuracy
from makers import one_layer, random_network, spikes_of, table_network

import neurosnn
from neurosnn import (
    Layer,
    Network,
    Neuron,
    NeurosnnError,
    emulate,
    load_profile,
    quantize,
    train,
)
from neurosnn.quantization.diagnostics import findings, findings_text


def test_another_neuron_is_refused_with_the_way_forward():
    network = Network(dt_ms=0.1, steps=100, inputs=2, layers=[Layer(weights=np.ones((2, 2)))] * 2)
    with pytest.raises(
        NeurosnnError, match=r"(?s)layer 1: tau_refractory_ms is 35.*layer 2.*Retrain with --hw xylo-imu"
    ):
        quantize(network, "xylo-imu")
    with pytest.raises(NeurosnnError, match="on_spike is add, and loihi has reset"):
        quantize(network, "loihi")


@pytest.mark.parametrize(
    ("hw", "bits"),
    [("lut8", 2), ("lut16", None), ("xylo-imu", 4), ("xylo-audio2", None), ("loihi", None), ("lava-atrlif", None)],
)
def test_quantizing_again_gives_the_trained_integers(tmp_path, hw, bits):
    neurosnn.save(train(TRAINING, hw=hw, weight_bits=bits, epochs=60), tmp_path / "m.snn")
    model = neurosnn.load(tmp_path / "m.snn")
    assert quantize(model.network, hw, bits).fixed == model.fixed
    assert accuracy(model, TEST) > 0.85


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


@pytest.mark.parametrize("entries", [8, 64, 1024])
def test_a_table_is_zero_past_its_end_and_its_error_is_reported(entries):
    fixed = table_network([[1]], [1] * entries, 9, steps=entries + 2)
    assert emulate(fixed, spikes_of(fixed, [(0, 0)]), potentials=True).potentials[0][0, -3:, 0].tolist() == [1, 0, 0]
    model = quantize(one_layer([[1.0]], 2000), load_profile("lut8", table_entries=entries))
    table, layer = findings(model)["layers"][0]["tables"]["kernel"], model.fixed.layers[0]
    ideal = reference.epsilon(layer.neuron, np.arange(1, 2000) * 0.1, 0.1)
    stored = np.array([reference.lookup(layer.kernel, k) for k in range(1, 2000)]) / 2047
    assert table["entries"] <= entries
    assert table["largest_error"] == pytest.approx(np.abs(stored - ideal).max())
    assert table["lost_tail"] == pytest.approx(ideal[layer.kernel.span_steps - 1 :].sum() / ideal.sum())
