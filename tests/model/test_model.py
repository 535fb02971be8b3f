"""What is derived from a network cannot outlive it."""

import numpy as np
import pytest
from inputs import TEST, TRAINING, accuracy

import neurosnn
from neurosnn import Layer, Model, NeurosnnError, quantize


@pytest.fixture(scope="module", params=["lut8", "xylo-imu"])
def model(request):
    return neurosnn.train(TRAINING, hw=request.param, epochs=30)


def test_another_network_takes_the_integers_with_it(model):
    zeros = model.network.with_weights([0 * layer.weights for layer in model.network.layers])
    for changed in (model.replace(network=zeros), model.model_copy(update={"network": zeros})):
        assert (changed.fixed, changed.history) == (None, None)
        assert accuracy(changed, TEST) == 0
    with pytest.raises(NeurosnnError, match="made from another network"):
        Model(network=zeros, fixed=model.fixed)
    assert model.replace(network=model.network.replace()) == model


def test_integers_may_be_edited_on_purpose_and_loading_says_so(model, tmp_path, caplog):
    hidden, output = model.fixed.layers
    edited = model.replace(fixed=model.fixed.replace(layers=[hidden, output.replace(weights=0 * output.weights)]))
    assert accuracy(edited, TEST) == 0
    for stored, is_told in ((model, False), (edited, True)):
        neurosnn.save(stored, tmp_path / "m.snn")
        assert neurosnn.load(tmp_path / "m.snn") == stored
        assert ("not its float weights rounded" in caplog.text) == is_told


@pytest.mark.parametrize("factor", [10, 0.03])
def test_changed_weights_are_quantized_like_new_ones(model, factor):
    changed = [layer.replace(weights=factor * layer.weights) for layer in model.network.layers]
    new = [Layer(**layer.model_dump(exclude={"trained_scale"})) for layer in changed]
    ours, fresh = (
        quantize(model.network.replace(layers=layers), model.fixed.profile).fixed for layers in (changed, new)
    )
    assert ours == fresh
    assert (np.abs(ours.layers[0].weights) >= 127).mean() < 0.1


def test_a_changed_threshold_does_not_move_the_weight_grid(model):
    layer = model.network.layers[0]
    assert layer.trained_scale is not None
    assert layer.replace(neuron=layer.neuron.replace(threshold=0.1)).trained_scale is None


def test_equal_models_hash_alike(model, tmp_path):
    neurosnn.save(model, tmp_path / "m.snn")
    assert len({model, neurosnn.load(tmp_path / "m.snn"), model.replace(fixed=None)}) == 2
    assert hash(Layer(weights=[[0.0]])) == hash(Layer(weights=[[-0.0]]))
