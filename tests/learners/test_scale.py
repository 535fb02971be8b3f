"""Defaults for deep, recurrent and convolutional networks, and for wide, many-classed and long data."""

import numpy as np
import pytest
from inputs import FIXTURES, TEST, TRAINING, accuracy, whistles
from nir_graphs import spikes_from
from sklearn.linear_model import LogisticRegression

import neurosnn
from neurosnn import NeurosnnError, SpikeTimes, train
from neurosnn.core.spec import TrainingSpec
from neurosnn.data import Dataset, Images, Sequences, as_samples
from neurosnn.learners import Job
from neurosnn.learners.augmentation import disturbed
from neurosnn.learners.tasks import SpikeTrains


def parts(samples, labels, training_rows):
    data = Dataset(samples, labels.astype(str))
    return data.take(np.arange(training_rows)), data.take(np.arange(training_rows, len(data)))


def test_a_silent_layer_learns_only_by_the_gradient_that_makes_spikes():
    """Its potentials stay a little under the threshold. A price on spikes turns the revival of neurons off."""
    weights = np.full((16, 16), 0.04) + np.random.default_rng(0).normal(0, 0.001, (16, 16))
    spec = {"layers": [{"weights": weights}, {}], "training": {"weight_decay": 0, "noise": 0, "spike_penalty": 1e-9}}
    with pytest.raises(NeurosnnError, match="layer 1 never fires"):
        train(TRAINING, spec=spec, epochs=60)
    spec["training"]["gradient"] = "surrogate"
    assert accuracy(train(TRAINING, spec=spec, epochs=60), TEST) > 0.85


def test_recurrence_remembers_what_quick_neurons_forget():
    """The class is whether two cues, 5 steps apart, came on the same input. Each kernel fades in half that time."""
    first, second = np.arange(120) % 2, np.arange(120) // 2 % 2
    cues = SpikeTimes(np.repeat(range(120), 2), np.ravel([first, 2 + second], "F"), [0, 5] * 120)
    data, quick = Dataset(cues, (first == second).astype(str)), {"kernel": "lif", "tau_ms": 0.5, "tau_synapse_ms": 0.3}
    found = {}
    for recurrent in (True, False):
        layers = [quick | {"size": 48, "recurrent": recurrent}, quick]
        spec = {"dt_ms": 1, "duration_ms": 9, "layers": layers, "training": {"dropout": 0}}
        found[recurrent] = accuracy(train(data, spec=spec, epochs=150), data)
    assert found[False] < 0.8 < found[True]


def test_a_convolution_finds_a_stroke_where_training_never_had_it():
    rng, labels, images = np.random.default_rng(0), np.arange(300) % 2, np.zeros((300, 10, 10))
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        y, x = rng.integers(1, 4, 2) + (3 if number >= 200 else 0)
        (image if label else image.T)[y, x : x + 3] = 1
    training, test = parts(Images(images), labels, 200)
    layers = [{"convolution": {"channels": 8, "size": 3}}, {"pooling": 8}]
    assert accuracy(train(training, spec={"layers": layers}, epochs=25), test) > 0.9
    assert accuracy(train(training, epochs=10), test) < 0.75


@pytest.mark.parametrize(("setting", "name"), [("learn_bias", "bias"), ("learn_time_constants", "tau_ms")])
def test_neurons_learn_values_of_their_own_at_any_thread_count(sharded, setting, name):
    options = {"spec": {"training": {setting: True, "batch_size": 50}}, "epochs": 80}
    model = train(TRAINING, threads=1, **options)
    assert np.ptp(model.network.layers[0].each(name)) > 0
    assert accuracy(model, TEST) > 0.8
    assert model == train(TRAINING, threads=3, **options)
    with pytest.raises(NeurosnnError, match=f"training {setting}: xylo-imu"):
        train(TRAINING, hw="xylo-imu", **options)


def test_an_imported_network_is_trained_back_from_two_bits():
    traces = np.load(FIXTURES / "nir" / "traces.npz")
    model = neurosnn.import_nir(
        FIXTURES / "nir" / "snntorch_recurrent.nir", dt_ms=0.1, duration_ms=3, reset="subtract-late"
    )
    spikes = spikes_from(traces["inputs"], 0.1)
    training, test = parts(SpikeTimes(spikes.sample, spikes.neuron, spikes.time_ms), traces["labels"], 300)
    rounded, trained = (neurosnn.quantize(model, weight_bits=2, data=data) for data in (None, training))
    assert accuracy(trained, test) > accuracy(rounded, test) + 0.1


@pytest.mark.parametrize(("columns", "classes", "rows", "spread"), [(1500, 3, 300, 0.09), (24, 60, 900, 1.0)])
def test_wide_tables_and_many_classes_keep_up_with_logistic_regression(columns, classes, rows, spread):
    rng, labels = np.random.default_rng(0), np.arange(rows + 600) % classes
    values = rng.normal(size=(len(labels), columns)) + spread * rng.normal(size=(classes, columns))[labels]
    training, test = parts(as_samples(values), labels, rows)
    plain = LogisticRegression().fit(values[:rows], labels[:rows]).score(values[rows:], labels[rows:])
    assert accuracy(train(training, epochs=60), test) > plain - 0.04 > 0.7


@pytest.mark.parametrize("class_lies_in", ["a short period", "when a bump comes"])
def test_long_series(class_lies_in):
    rng, labels, time = np.random.default_rng(0), np.arange(54) % 3, np.arange(3000)
    shifts, kinds = rng.uniform(0, 100, (54, 1)), labels[:, None]
    if class_lies_in == "a short period":
        values = np.sin(2 * np.pi * (time + shifts) / (20 + 15 * kinds))
    else:
        values = 2 * np.exp(-(((time + shifts - 700 - 800 * kinds) / 100) ** 2))
    training, test = parts(Sequences((values + rng.normal(0, 0.3, values.shape))[:, :, None], ("x",)), labels, 36)
    found = neurosnn.compare(
        train(training, spec={"layers": [{"size": 32}, {}]}, epochs=30), test, brian2_samples=0
    ).summary()
    assert found["accuracy"]["fixed"] > 0.9
    assert found["overflows"] == 0


@pytest.mark.parametrize(("hw", "sizes"), [("xylo-audio3", [128, 32]), ("loihi", [128])])
def test_sound_on_a_chip_gets_recurrence_and_a_code_that_the_chip_takes(hw, sizes):
    model, test = train(whistles(0, 60), hw=hw, epochs=12), whistles(1, 30)
    assert [layer.size for layer in model.network.layers[:-1]] == sizes
    assert model.network.layers[-2].recurrent
    assert model.encoder.spike_limits()[1] <= model.fixed.profile.input_spikes_per_step
    assert accuracy(model, test) > 0.9


def test_a_warp_moves_both_polarities_of_a_pixel_alike():
    """One pixel in the middle of a 21 × 41 sensor, where turning does nothing and only the shift is left."""
    middle, samples = 10 * 41 + 20, 2000
    network = neurosnn.Network(dt_ms=1, steps=2, inputs=1722, layers=[neurosnn.Layer(weights=np.ones((1722, 1)))])
    inputs = SpikeTimes(np.repeat(range(samples), 2), [middle, middle + 861] * samples, [0] * 2 * samples)
    inputs = inputs.on_grid(1722, 2, 1)
    job = Job(network, inputs, TrainingSpec(warp=0.1), SpikeTrains(inputs), input_plane=(21, 41))
    first, second = disturbed(job, np.random.default_rng(0)).neuron.reshape(-1, 2).T
    assert (second - first == 861).all()
    for place, centre, size in zip(np.divmod(first, 41), (10, 20), (21, 41), strict=True):
        assert (place.mean(), place.std()) == pytest.approx((centre, 0.1 * size), rel=0.06)
