"""Scaling, spike codes, readouts and metrics, against their formulas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import rngs

import neurosnn
from neurosnn import Spikes, metrics
from neurosnn.codes import make_encoder
from neurosnn.data import Sequences
from neurosnn.readouts import NO_ANSWER, make_readout
from neurosnn.scaling import fit_features
from neurosnn.spec import EncoderSpec, ReadoutSpec
from neurosnn.splits import hold_out

trains = st.lists(st.floats(0, 30), max_size=5).map(sorted)


def encode(values, steps=1001, **spec):
    """Values on a scale of 0 to 1, at dt = 0.1 ms."""
    features = fit_features(pd.DataFrame({"x": [0.0, 1.0]}), "range")
    encoder = make_encoder(EncoderSpec(scaling="range", **spec), features, 0.1, steps, 0)
    return encoder.encode(features.codes(pd.DataFrame({"x": values})), steps, 0.1)


def test_receptive_fields_are_bohtes():
    values = np.linspace(0, 1, 41)
    spikes = encode(values, kind="fields", fields=10, window_ms=100)
    wanted_ms = 100 * (1 - np.exp(-0.5 * ((values[:, None] - (2 * np.arange(1, 11) - 3) / 16) * 12) ** 2))
    np.testing.assert_allclose(spikes.time_ms, wanted_ms[spikes.sample, spikes.neuron], atol=1.6)
    clear = np.abs(wanted_ms - 90) > 1
    assert (spikes.counts() == (wanted_ms < 90))[clear].all()


def test_latency_and_linear_rate():
    np.testing.assert_allclose(
        encode([0, 0.25, 1, 7], kind="latency", window_ms=100).time_ms, [100, 75, 0, 0], atol=0.3
    )
    spikes = encode([0, 0.5], kind="linear-rate", window_ms=90)
    np.testing.assert_allclose(spikes.time_ms, [33.3, 66.7, 25, 50, 75], atol=0.15)


def test_poisson_has_its_rate_and_ignores_the_rest_of_the_batch():
    values = np.linspace(0.4, 0.6, 400)
    spikes = encode(values, kind="poisson", rate_hz=(0, 400), window_ms=100)
    assert spikes.counts().mean() == pytest.approx(20, rel=0.05)
    assert encode(values[7:8], kind="poisson", rate_hz=(0, 400), window_ms=100) == spikes[[7]]


def test_delta_and_level_codes():
    series = Sequences(np.array([[0, 0.3, 0.55, 1, 0.4, np.nan]]).reshape(1, -1, 1), ("x",))
    features = fit_features(series, "range")
    encoder = make_encoder(
        EncoderSpec(kind="delta-level", fields=2, deltas_per_range=4.01, frame_ms=2), features, 1, 12, 0
    )
    spikes = encoder.encode(features.codes(series), 12, 1)
    assert [spikes.train_ms(0, channel).tolist() for channel in range(4)] == [[0, 2, 8], [4, 6], [2, 4, 6, 7], [8, 9]]


def test_gaps_categories_and_heavy_tails():
    tail = np.exp(np.random.default_rng(0).normal(0, 3, 500))
    frame = pd.DataFrame(
        {"tail": tail, "gaps": np.where(tail > 9, np.nan, 1.0 + np.arange(500)), "kind": ["A ", "a", "b", None] * 125}
    )
    features = fit_features(frame)
    assert features.columns[2].categories == ("a", "b")
    assert np.ptp(np.percentile(features.codes(frame).values[:, 0, 0], [25, 75])) > 10_000
    new = pd.DataFrame({"kind": ["B", "c"], "gaps": [np.nan, 1e300], "tail": [1.0, 1.0]})
    codes = features.codes(new).values[:, 0, 1:]
    assert abs(codes[0, 0]) < 3000
    assert (codes[:, 1:] > 0).tolist() == [[True, False, True], [False, False, False]]
    assert codes[1, 0] == 32767


def test_the_model_never_sees_the_test_rows(tmp_path):
    training, test = hold_out(neurosnn.read_data("iris"), 0)
    neurosnn.build("iris", tmp_path, epochs=2)
    assert neurosnn.load(tmp_path / "model.snn") == neurosnn.train(training, epochs=2)
    assert not set(training.samples.index) & set(test.samples.index)


@given(rngs)
def test_integer_readouts_follow_the_real_correlation(rng):
    desired_ms = [[10, 40, 70], [20, 50], [14, 90]]
    readout = make_readout(ReadoutSpec(kind="correlation", trains_ms=desired_ms), tuple("abc"), 0.5, 200, 0)
    count = rng.integers(12)
    spikes = Spikes(
        [0] * count, rng.integers(200, size=count), rng.integers(3, size=count), samples=1, size=3, steps=200, dt_ms=0.5
    )
    exact = np.array([metrics.correlation(spikes.train_ms(0, j), desired_ms[j]) for j in range(3)])
    scores = readout.scores(spikes, None)
    np.testing.assert_allclose(scores[0] / 4096, exact, atol=0.003)
    between = np.mean([metrics.correlation(desired_ms[a], desired_ms[b]) for a, b in ((0, 1), (0, 2), (1, 2))])
    lead = exact.max() - max(np.sort(exact)[-2], between) - 0.05
    assert abs(lead) < 0.01 or readout.decide(scores)[0] == (exact.argmax() if lead > 0 else NO_ANSWER)

    one = Spikes(spikes.sample, spikes.step, 0 * spikes.neuron, samples=1, size=1, steps=200, dt_ms=0.5)
    template = make_readout(ReadoutSpec(kind="template", trains_ms=desired_ms), tuple("abc"), 0.5, 200, 0)
    matches = np.array([metrics.correlation(one.time_ms, train) for train in desired_ms])
    assert np.diff(np.sort(matches))[-1] < 0.01 or template.decide(template.scores(one, None))[0] == matches.argmax()


@given(trains, trains)
def test_metrics_against_integrals_and_recursion(first, second):
    time = np.arange(-15, 120, 0.005)[:, None]
    smooth = [np.exp(-0.5 * ((time - train) / 2) ** 2).sum(axis=1) for train in (first, second)]
    lengths = np.linalg.norm(smooth, axis=1)
    expected = smooth[0] @ smooth[1] / lengths.prod() if lengths.all() else float(not lengths.any())
    assert metrics.correlation(first, second) == pytest.approx(expected, abs=1e-6)

    tails = [(np.exp(-np.abs(time - train) / 5) * (time >= train)).sum(axis=1) for train in (first, second)]
    assert metrics.van_rossum(first, second, 5) ** 2 == pytest.approx(
        np.square(tails[0] - tails[1]).sum() * 0.005 / 5, abs=0.03
    )

    def edit(a, b):
        if not (a and b):
            return len(a) + len(b)
        return min(edit(a[1:], b) + 1, edit(a, b[1:]) + 1, edit(a[1:], b[1:]) + 0.5 * abs(a[0] - b[0]))

    assert metrics.victor_purpura(first, second, 0.5) == pytest.approx(edit(first, second))
    pairs = metrics.align(first, second, 4)
    cost = sum(0.5 * abs(first[a] - second[b]) - 2 for a, b in pairs) + len(first) + len(second)
    assert cost == pytest.approx(edit(first, second), abs=1e-6)
