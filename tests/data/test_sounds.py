import generated
import numpy as np
import pytest
import soundfile

import neurosnn
from neurosnn import NeurosnnError
from neurosnn.data.files import guards

FORMS = [
    (8000, "PCM_U8", 1, "wav"),
    (11025, "PCM_16", 1, "WAV"),
    (16000, "FLOAT", 1, "wav"),
    (22050, "ULAW", 1, "wav"),
    (44100, "PCM_24", 2, "wav"),
    (48000, "PCM_32", 4, "wav"),
    (96000, "PCM_16", 2, "flac"),
]


@pytest.mark.parametrize(("rate_hz", "depth", "channels", "suffix"), FORMS)
def test_any_rate_depth_and_number_of_channels(audio_model, tmp_path, rate_hz, depth, channels, suffix):
    for name in generated.GLIDES_HZ:
        sound = generated.whistle(np.random.default_rng(5), name, rate_hz)
        soundfile.write(tmp_path / f"{name}.{suffix}", np.tile(sound[:, None], channels), rate_hz, depth)
    assert neurosnn.predict(audio_model, tmp_path) == sorted(generated.GLIDES_HZ)


def test_an_empty_clip_gets_no_answer(audio_model, tmp_path):
    soundfile.write(tmp_path / "empty.wav", np.zeros(0), 8000)
    assert neurosnn.predict(audio_model, tmp_path / "empty.wav") == [None]


def test_refusals(audio_model, saved, tmp_path, monkeypatch):
    soundfile.write(tmp_path / "nan.wav", np.full(100, np.nan), 8000, "FLOAT")
    soundfile.write(tmp_path / "slow.wav", np.zeros(100), 100)
    soundfile.write(tmp_path / "long.wav", np.zeros(1001), 8000)
    saved(b"RIFF\0\0\0\0WAVEjunk", "cut.wav"), saved("a,b\n1,2\n", "text.wav"), saved("a,b\n1,2\n", "table.csv")
    monkeypatch.setattr(guards, "SOUND_SAMPLES", 1000)
    causes = {"nan.wav": "NaN", "slow.wav": "100 Hz", "long.wav": "limit", "cut.wav": "damaged"}
    for name, cause in (causes | {"text.wav": "not the .wav file", "table.csv": "takes sound"}).items():
        with pytest.raises(NeurosnnError, match=f"{name}.*{cause}"):
            neurosnn.predict(audio_model, tmp_path / name)
