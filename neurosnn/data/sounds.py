"""Reading sound files, and bringing a clip to another sample rate."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.dataset import Dataset, Sounds
from neurosnn.data.files import guards
from neurosnn.data.files.opening import Source
from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most

LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 2_000, 768_000
_FULL_SCALE = 32768
_VALUES_PER_BLOCK = 1 << 22


def as_pcm(values: NDArray[np.floating]) -> NDArray[np.int16]:
    return np.rint(values).clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16)


def from_full_scale(values: NDArray[np.floating]) -> NDArray[np.int16]:
    """From samples between −1 and 1."""
    if not np.isfinite(values).all():
        raise NeurosnnError("the sound holds NaN or infinity")
    return as_pcm(values * _FULL_SCALE)


def read_sound(file: Source) -> Dataset:
    """One clip, as the mean of its channels."""
    import soundfile

    with guards.parsing("a sound file"), file.open() as stream, soundfile.SoundFile(stream) as sound:
        require_at_most("sound: samples × channels", sound.frames * sound.channels, guards.SOUND_SAMPLES)
        if not LOWEST_RATE_HZ <= sound.samplerate <= HIGHEST_RATE_HZ:
            raise NeurosnnError(
                f"its rate of {sound.samplerate:,} Hz is outside {LOWEST_RATE_HZ:,} to {HIGHEST_RATE_HZ:,}"
            )
        blocks = sound.blocks(max(1, _VALUES_PER_BLOCK // sound.channels), dtype="float32", always_2d=True)
        pcm = np.concatenate([np.zeros(0, np.int16), *(from_full_scale(block.mean(axis=1)) for block in blocks)])
        return Dataset(Sounds((pcm,), (sound.samplerate,)))


def at_rate(pcm: NDArray[np.int16], rate_hz: int, wanted_hz: int) -> NDArray[np.int16]:
    if rate_hz == wanted_hz or not len(pcm):
        return pcm
    from scipy.signal import resample_poly

    ratio = Fraction(wanted_hz, rate_hz).limit_denominator(1000)
    return as_pcm(resample_poly(pcm.astype(np.float32), ratio.numerator, ratio.denominator))
