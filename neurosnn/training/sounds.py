"""What training needs of sounds: their window, and pieces like those that a microphone gives when it is always on."""

import numpy as np
from numpy.typing import NDArray

from neurosnn.data import Sounds
from neurosnn.data.sounds import as_pcm
from neurosnn.encoding.features import Codes
from neurosnn.encoding.filter_bank import FRAMES_PER_SECOND, STEPS_PER_OCTAVE, FilterBank, Hearing, loudness_of
from neurosnn.errors import NeurosnnError
from neurosnn.support import limits

_SHORTEST_WINDOW, _LONGEST_WINDOW = 10, 60
_CLIPS_TO_CHOOSE_ON = 400
# Others may speak more slowly than those in training.
_ROOM = 1.2
# A frame belongs to the sound if it is within 18 dB of the loudest.
_SOUNDING_STEPS = 3 * STEPS_PER_OCTAVE
_BACKGROUND_SHARE = 0.25
_NOISE_FRAMES, _WHITE_SHARE, _NOISE_COLOUR = 4000, 0.6, 0.35
_FEWEST_PIECES = 400
# Standard deviations, in units of the setting `noise`: of the speed's logarithm, the shift in bands, and the
# change of a band's loudness in octaves.
_SPEED, _SHIFT, _COLOUR = 0.75, 1.5, 2.0
# In octaves below a sound's peak.
_NOISE_DEPTHS = 3.0, 10.0
_VOLUME_OCTAVES = -2.0, 1.0


def _sounding(bank: FilterBank, energies: NDArray[np.int32]) -> tuple[int, int]:
    """(the first frame of the sound itself, the frame after its last)."""
    loudness = (loudness_of(energies) + bank.offsets).max(axis=1)
    frames = np.flatnonzero(loudness >= loudness.max(initial=0) - _SOUNDING_STEPS)
    return (int(frames[0]), int(frames[-1]) + 1) if len(frames) else (0, 0)


def sound_window_frames(bank: FilterBank, sounds: Sounds, window_s: float | None) -> int:
    """By default long enough for nine sounds in ten."""
    if window_s is not None:
        limits.require_at_most("window: frames", window_s * FRAMES_PER_SECOND, limits.WINDOW_FRAMES)
        if (frames := round(window_s * FRAMES_PER_SECOND)) < 2:
            raise NeurosnnError(f"window: {window_s:g} is less than two frames")
        return frames
    some = sounds[np.arange(0, len(sounds), 1 + len(sounds) // _CLIPS_TO_CHOOSE_ON)]
    lengths = np.diff([_sounding(bank, clip) for clip in bank.energies(some)])
    return int(np.clip(_ROOM * np.quantile(lengths, 0.9), _SHORTEST_WINDOW, _LONGEST_WINDOW))


class SoundDraws:
    """Each clip in a background of its own, and some pieces of nothing but background, drawn anew in every epoch.

    All of this is done to the filters' energies, which is far cheaper than filtering again.
    """

    def __init__(self, bank: FilterBank, sounds: Sounds, labels: NDArray[np.intp], classes: int, frames: int) -> None:
        self._bank, self._frames = bank, frames
        clips = bank.energies(sounds)
        repeats = -(-_FEWEST_PIECES // len(clips))
        backgrounds = round(_BACKGROUND_SHARE * repeats * len(clips))
        self._clip = np.concatenate([np.tile(np.arange(len(clips)), repeats), np.arange(backgrounds) % len(clips)])
        self.labels = np.concatenate([np.tile(labels, repeats), np.full(backgrounds, classes)])
        """The count of classes stands for none."""
        self._is_sound = self.labels < classes
        self._lift = np.exp2(bank.offsets / STEPS_PER_OCTAVE, dtype=np.float32)
        # One frame of silence stands for all that lies outside a clip.
        self._energies = np.concatenate([*clips, np.zeros((1, bank.bands))], dtype=np.float32) * self._lift
        hiss = as_pcm(np.random.default_rng(0).normal(0, 1000, _NOISE_FRAMES * bank.frame_samples))
        self._noise = Hearing(bank).energies(hiss).astype(np.float32) * self._lift
        self._lengths = np.array([len(clip) for clip in clips])[self._clip, None]
        self._starts = np.cumsum([0, *map(len, clips)])[self._clip, None]
        self._spans = np.array([_sounding(bank, clip) for clip in clips])[self._clip]
        self._peaks = np.array([(clip * self._lift).max(initial=1) for clip in clips])[self._clip, None, None]

    def _placed(self, rng: np.random.Generator, noise: float) -> NDArray[np.float32]:
        """A sound starts soon after its piece does. Of one that is too long, any part is taken."""
        count, (first, stop) = len(self.labels), self._spans.T
        speeds = np.exp(_SPEED * noise * rng.standard_normal(count))
        too_long = np.maximum(stop - first - 0.7 * self._frames * speeds, 0)
        origins = first + too_long * rng.random(count) - 0.15 * self._frames * rng.random(count)
        frames = np.rint(origins[:, None] + speeds[:, None] * np.arange(self._frames)).astype(np.intp)
        inside = (frames >= 0) & (frames < self._lengths) & self._is_sound[:, None]
        return self._energies[np.where(inside, self._starts + frames, -1)]

    def _colours(self, rng: np.random.Generator, octaves: float) -> NDArray[np.float32]:
        """A smooth gain over the bands, for each piece."""
        waves = np.cos(np.pi * np.arange(1, 4)[:, None] * np.linspace(0, 1, self._bank.bands))
        return np.exp2(octaves * rng.standard_normal((len(self.labels), 1, 3)) @ waves, dtype=np.float32)

    def _other_voices(self, rng: np.random.Generator, noise: float) -> NDArray[np.float32]:
        """For each piece, a matrix that moves its spectrum along the bands and colours it."""
        bands = np.arange(self._bank.bands)
        sources = (bands + _SHIFT * noise * rng.standard_normal((len(self.labels), 1, 1))).clip(0, bands[-1])
        moves = np.maximum(1 - np.abs(bands[:, None] - sources), 0)
        return (moves * self._colours(rng, _COLOUR * noise)).astype(np.float32)

    def _backgrounds(self, rng: np.random.Generator) -> NDArray[np.float32]:
        """Noise whose loudest band is about 1: white, or with the spectrum of the usual sound, and then coloured."""
        count, means = len(self.labels), self._noise.mean(axis=0)
        frames = (rng.integers(len(self._noise), size=(count, 1)) + np.arange(self._frames)) % len(self._noise)
        scales = np.where(rng.random((count, 1, 1)) < _WHITE_SHARE, means.max(), means)
        return self._noise[frames] * self._colours(rng, _NOISE_COLOUR) / scales

    def draw(self, rng: np.random.Generator, noise: float) -> Codes:
        bank, count = self._bank, len(self.labels)
        energies = self._placed(rng, noise) @ self._other_voices(rng, noise)
        # A background on its own may be as loud as a sound.
        depths = rng.uniform(np.where(self._is_sound, _NOISE_DEPTHS[0], 0), _NOISE_DEPTHS[1])[:, None, None]
        energies = np.hypot(energies, (self._peaks * np.exp2(-depths)).astype(np.float32) * self._backgrounds(rng))
        volumes = np.exp2(rng.uniform(*_VOLUME_OCTAVES, (count, 1, 1)))
        # An earlier sound may have left the gain control at any level up to a little above this one's.
        levels = loudness_of(self._peaks * volumes).ravel() + rng.integers(-2 * bank.depth, bank.depth // 3, count)
        features = bank.features(energies * (volumes / self._lift).astype(np.float32), levels.astype(np.int32))
        return Codes(features, np.full(count, self._frames, np.int32))
