"""Features and encoders, against their formulas."""

import numpy as np
import pandas as pd
import pytest

from neurosnn.core.spec import EncoderSpec
from neurosnn.data import Sequences
from neurosnn.encoding.encoders import make_encoder
from neurosnn.encoding.features import fit_features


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
    spikes = encode([0, 0.5], kind="linear-rate", window_ms=90, rate_hz=(30, 50))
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
