"""The front end for sound: band-pass filters and a gain control, all in integers and with no look ahead."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from neurosnn.data import Sounds
from neurosnn.data.sounds import at_rate
from neurosnn.encoding.columns import HIGH, LOW
from neurosnn.errors import NeurosnnError
from neurosnn.kernels import signals
from neurosnn.support.records import IntMatrix, Ints, Record

BANDS = 16
FRAMES_PER_SECOND = 50
STEPS_PER_OCTAVE = 16
"""Loudness is in these steps, of 0.38 dB each."""
_COEFFICIENT_ONE = 1 << 30
_LOWEST_CENTRE_HZ = 200.0
_HIGHEST_CENTRE_SHARE = 0.44
# A section's bandwidth, in distances between neighbouring centres.
_BANDWIDTH = 1.5
# With less of its power above 4 kHz, a sound loses nothing at 8 kHz, where the filters cost half.
_HIGH_SHARE_THAT_MATTERS = 0.005
_CLIPS_TO_FIT_ON = 400
# The gain control amplifies no further than this below the quietest clips, so that silence stays silent.
_RESERVE_STEPS = 3 * STEPS_PER_OCTAVE
# The sum of the magnitudes of a section's response to one sample. Below this, every sum fits 32 bits.
_LARGEST_GAIN = 1.9


def loudness_of(energies: NDArray[np.number]) -> NDArray[np.int32]:
    """log2(energy + 1) in steps, with a straight line between the powers of two."""
    fraction, exponent = np.frexp(energies + 1.0)
    return (STEPS_PER_OCTAVE * (exponent - 2) + (2 * STEPS_PER_OCTAVE * fraction).astype(np.int32)).astype(np.int32)


def _is_safe(gain: int, first: int, second: int) -> bool:
    from scipy.signal import lfilter

    poles = [_COEFFICIENT_ONE, -first, -second]
    if np.abs(np.roots(poles)).max(initial=0) > 0.995:
        return False
    return bool(np.abs(lfilter([gain, 0, -gain], poles, np.eye(1, 4096)[0])).sum() < _LARGEST_GAIN)


class FilterBank(Record):
    """docs/arithmetic.md has its rule."""

    rate_hz: int = Field(ge=8000, le=16000, multiple_of=FRAMES_PER_SECOND)
    coefficients: IntMatrix
    """By band: the gain and the two feedback weights of each of its two equal sections."""
    offsets: Ints
    """By band: loudness that is added, so that the usual sound is about as loud in each."""
    lowest_level: int = Field(0, ge=0, le=1024)
    release: int = Field(2, ge=1, le=1024)
    """By how much the level sinks in a frame."""
    depth: int = Field(96, ge=2, le=1024)
    """A band this far below the level has the lowest feature."""

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.coefficients.shape != (len(self.offsets), 3) or not 1 <= len(self.offsets) <= 256:
            raise NeurosnnError("coefficients: three are needed for each of 1 to 256 bands, and an offset")
        if np.abs(self.offsets).max() > 1024 or not all(_is_safe(*band) for band in self.coefficients.tolist()):
            raise NeurosnnError("coefficients: a filter could overflow")
        return self

    @property
    def bands(self) -> int:
        return len(self.offsets)

    @property
    def frame_samples(self) -> int:
        return self.rate_hz // FRAMES_PER_SECOND

    @property
    def feature_per_step(self) -> int:
        return (HIGH - LOW) // self.depth

    def whole_frames(self, pcm: NDArray[np.int16], rate_hz: int) -> NDArray[np.int16]:
        """A clip at this rate, with zeros to fill its last frame."""
        pcm = at_rate(pcm, rate_hz, self.rate_hz)
        return np.pad(pcm, (0, -len(pcm) % self.frame_samples))

    def energies(self, sounds: Sounds) -> list[NDArray[np.int32]]:
        """Each clip's, by (frame, band), from rest."""
        pairs = zip(sounds.clips, sounds.rates_hz, strict=True)
        return [Hearing(self).energies(self.whole_frames(*pair)) for pair in pairs]

    def features(self, energies: NDArray[np.number], level: NDArray[np.int32]) -> NDArray[np.int16]:
        """From energies by (stream, frame, band). Each stream's `level` goes on from where it is."""
        loudness = loudness_of(energies) + self.offsets
        levels = np.empty(loudness.shape[:2], np.int32)
        signals.follow_level(
            loudest=loudness.max(axis=2), release=self.release, lowest=self.lowest_level, level=level, levels=levels
        )
        return (LOW + self.feature_per_step * (loudness - levels[:, :, None] + self.depth).clip(0)).astype(np.int16)


class Hearing:
    """One sound on its way through a filter bank, in pieces of any length."""

    def __init__(self, bank: FilterBank) -> None:
        self.bank = bank
        self._sections = np.zeros((bank.bands, 4), np.int32)
        self._level = np.zeros(1, np.int32)
        self._waiting = np.zeros(2, np.int16)
        """The last two samples that were filtered, and those that do not yet fill a frame."""

    def energies(self, pcm: NDArray[np.int16]) -> NDArray[np.int32]:
        bank, pcm = self.bank, np.concatenate([self._waiting, pcm])
        energies = np.empty(((len(pcm) - 2) // bank.frame_samples, bank.bands), np.int32)
        signals.band_energies(
            pcm=pcm,
            coefficients=bank.coefficients,
            frame_samples=bank.frame_samples,
            sections=self._sections,
            energies=energies,
        )
        self._waiting = pcm[len(energies) * bank.frame_samples :].copy()
        return energies

    def features(self, pcm: NDArray[np.int16]) -> NDArray[np.int16]:
        """By (frame, band), for the frames that these samples complete."""
        return self.bank.features(self.energies(pcm)[None], self._level)[0]


def band_edges_hz(rate_hz: int) -> NDArray[np.float64]:
    """The centres, evenly spaced on the mel scale, with one more at each end."""
    lowest, highest = np.log(700 + np.array([_LOWEST_CENTRE_HZ, _HIGHEST_CENTRE_SHARE * rate_hz]))
    return np.exp(lowest + (highest - lowest) * np.arange(-1, BANDS + 1) / (BANDS - 1)) - 700


def _coefficients(rate_hz: int) -> NDArray[np.float64]:
    from scipy.signal import iirpeak

    edges, rows = band_edges_hz(rate_hz), []
    for below, centre, above in zip(edges, edges[1:], edges[2:], strict=False):
        numerator, poles = iirpeak(centre, centre / (_BANDWIDTH * (above - below) / 2), rate_hz)
        rows.append([numerator[0], -poles[1], -poles[2]])
    return np.rint(_COEFFICIENT_ONE * np.array(rows))


def _high_share(pcm: NDArray[np.int16], rate_hz: int) -> float:
    start = pcm[: 10 * rate_hz].astype(np.float64)
    if rate_hz <= 8000 or len(start) < 2:
        return 0.0
    power = np.abs(np.fft.rfft(start - start.mean())) ** 2
    return float(power[np.fft.rfftfreq(len(start), 1 / rate_hz) > 4200].sum() / (power.sum() + 1))


def fit_filter_bank(sounds: Sounds) -> FilterBank:
    some = sounds[np.arange(0, len(sounds), 1 + len(sounds) // _CLIPS_TO_FIT_ON)]
    high_share = np.mean([_high_share(*pair) for pair in zip(some.clips, some.rates_hz, strict=True)])
    rate_hz = 16000 if min(sounds.rates_hz) >= 16000 and high_share > _HIGH_SHARE_THAT_MATTERS else 8000
    bank = FilterBank(rate_hz=rate_hz, coefficients=_coefficients(rate_hz), offsets=np.zeros(BANDS, int))
    peaks = np.array([loudness_of(clip.max(axis=0)) for clip in bank.energies(some) if clip.any()])
    if not len(peaks):
        raise NeurosnnError("data: the sounds are all silent")
    usual = peaks.mean(axis=0)
    # A band that is all but empty must not have its noise lifted to the others.
    offsets = np.rint(usual.max() - usual).clip(max=4 * STEPS_PER_OCTAVE)
    quietest = np.quantile((peaks + offsets).max(axis=1), 0.02)
    return bank.replace(offsets=offsets, lowest_level=max(bank.depth, round(quietest) - _RESERVE_STEPS))
