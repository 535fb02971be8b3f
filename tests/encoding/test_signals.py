"""The filter bank and the movement meter, against SciPy and Python integers."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from inputs import whistles
from makers import rngs
from scipy.signal import lfilter

from neurosnn import NeurosnnError
from neurosnn.data import Sounds
from neurosnn.encoding.filter_bank import Hearing, band_edges_hz, fit_filter_bank, loudness_of
from neurosnn.encoding.movement import MovementMeter

BANK = fit_filter_bank(whistles(0, 6).samples)


def test_the_energies_are_those_of_the_real_filters_even_at_full_scale():
    rng = np.random.default_rng(0)
    squares = np.sign(np.sin(np.cumsum(np.linspace(0.05, 3, 8000))))
    pcm = (32767 * np.concatenate([squares, rng.choice([-1, 1], 1600)])).astype(np.int16)
    for band, (gain, first, second) in enumerate(BANK.coefficients / 2**30):
        filtered = pcm
        for _ in range(2):
            filtered = lfilter([gain, 0, -gain], [1, -first, -second], filtered)
        expected = 16 * np.abs(filtered).reshape(-1, 160).sum(axis=1)
        np.testing.assert_allclose(Hearing(BANK).energies(pcm)[:, band], expected, rtol=1e-3, atol=200)


def test_a_tone_is_loudest_in_its_own_band():
    for band, centre_hz in enumerate(band_edges_hz(8000)[1:-1]):
        tone = (1000 * np.sin(2 * np.pi * centre_hz / 8000 * np.arange(800))).astype(np.int16)
        assert Hearing(BANK).energies(tone)[-1].argmax() == band


def test_loudness_is_a_logarithm():
    energies = np.unique(np.geomspace(1, 2**30, 500).astype(int)) - 1
    assert np.abs(loudness_of(energies) - 16 * np.log2(energies + 1) + 1.2).max() < 1.3


def test_the_gain_control_takes_the_volume_out():
    pcm = whistles(1, 1).samples.clips[0] // 4
    loud, quiet = (Hearing(BANK).features(sound)[4:].astype(int) for sound in (4 * pcm, pcm))
    assert np.abs(loud - quiet).max() <= 2 * BANK.feature_per_step < np.ptp(loud)


def test_the_rate_follows_what_the_sounds_hold():
    def rate_for(tone_hz):
        tone = (1000 * np.sin(2 * np.pi * tone_hz / 48000 * np.arange(9600))).astype(np.int16)
        return fit_filter_bank(Sounds((tone,), (48000,))).rate_hz

    assert (rate_for(1000), rate_for(6000)) == (8000, 16000)


def test_a_filter_that_could_overflow_is_refused():
    with pytest.raises(NeurosnnError, match="could overflow"):
        BANK.replace(coefficients=BANK.coefficients * [3, 1, 1])


@settings(max_examples=30)
@given(rngs)
def test_movement_in_any_pieces(rng):
    shift, frames = int(rng.integers(1, 11)), 60
    codes = rng.choice([-32768, -3, 0, 9, 32767], (frames, 2)).astype(np.int16)
    meter, cuts = MovementMeter(shift), np.unique(rng.integers(1, frames, 4))
    movement, roughness = (
        np.concatenate(found, axis=1)[0]
        for found in zip(*(meter.measure(piece[None]) for piece in np.split(codes, cuts)), strict=True)
    )
    rows, moved, rough = [codes[0].tolist()] * 2 + codes.tolist(), [0, 0], 0
    for frame in range(frames):
        earlier, last, now = rows[frame : frame + 3]
        moved = [total - math.ceil(total / 2**shift) + abs(now[at] - last[at]) for at, total in enumerate(moved)]
        rough += sum(abs(now[at] - 2 * last[at] + earlier[at]) for at in range(2)) - math.ceil(rough / 2**shift)
        assert (movement[frame].tolist(), roughness[frame]) == (moved, rough)
