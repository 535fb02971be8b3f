"""`build`, `predict`, `compare` and `search` on streams and sounds."""

import io
import json

import generated
import numpy as np
import pandas as pd
import pytest
import soundfile

import neurosnn
from neurosnn.data.files import opening
from neurosnn.encoding.readouts import NO_ANSWER, WindowReadout
from neurosnn.evaluation.scores import UNLABELLED
from neurosnn.evaluation.timeline import Timeline


def table(result):
    return pd.read_csv(io.StringIO(result.stdout), skip_blank_lines=False)


def test_build_measures_what_predict_gives(cli, saved, tmp_path):
    test = generated.logger(5, people=1)
    test.loc[100:400, "label"] = None
    cli("build", saved(generated.logger(0)), "--test", saved(test, "test.csv"), "--out", "out", "--epochs", 12)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    answers, window = table(cli("predict", "out/model.snn", "test.csv"))["class"], summary["stream"]["window_frames"]
    codes = pd.Series(pd.factorize(test.label)[0]).rolling(window)
    counts = (codes.min() == codes.max()) & test.label.notna()
    assert len(answers) == len(test) and summary["samples"] == counts.sum()
    assert summary["accuracy"]["fixed"] == pytest.approx((answers == test.label)[counts].mean())
    assert summary["accuracy"]["fixed"] > 0.85 and summary["device"]["per"] == "frame"
    assert "Timeline" in (tmp_path / "out" / "report.html").read_text()
    compared = json.loads(cli("compare", "out/model.snn", "test.csv", "--json").stdout)
    assert compared["accuracy"] == summary["accuracy"]


def test_a_file_in_many_pieces_gives_the_same_rows_and_events(stream_model, cli, saved, monkeypatch):
    neurosnn.save(stream_model, "model.snn")
    log = generated.logger(3, people=1)
    path = saved(log.drop(columns="label"))
    whole = [cli("predict", "model.snn", path, *option).stdout for option in ([], ["--events"])]
    header, *lines = path.read_text().splitlines()
    path.write_text("\n".join([header, "ms,g,g,g,", *lines[:500], ",,,,", *lines[500:], ",-,-,-,"]))
    monkeypatch.setattr(opening, "_BLOCK_CHARACTERS", 700)
    assert [cli("predict", "model.snn", path, *option).stdout for option in ([], ["--events"])] == whole
    events, runs = pd.read_csv(io.StringIO(whole[1])), log[log.label != log.label.shift()]
    assert list(events.columns) == ["start", "end", "class"] and events["class"].tolist() == runs.label.tolist()
    np.testing.assert_allclose(events.start, runs.time_ms, atol=900)


def test_words_are_spotted_in_a_recording(audio_model, cli):
    neurosnn.save(audio_model, "model.snn")
    rng, names = np.random.default_rng(9), ["up", "up", "down", "flat", "down"]
    sound = rng.normal(0, 3e-4, 44100 * 6)
    for second, name in enumerate(names, 1):
        whistle = generated.whistle(rng, name, 44100)
        sound[44100 * second :][: len(whistle)] += whistle
    soundfile.write("recording.wav", sound, 44100)
    events = table(cli("predict", "model.snn", "recording.wav", "--events"))
    assert events["class"].tolist() == names
    np.testing.assert_allclose((events.start + events.end) / 2, np.arange(1, 6) + 0.15, atol=0.15)


def test_a_folder_of_sounds_is_split_by_speaker(cli, tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "clips").mkdir()
    for take in range(90):
        name = list(generated.GLIDES_HZ)[take % 3]
        soundfile.write(tmp_path / "clips" / f"{name}_p{take % 5}_{take}.wav", generated.whistle(rng, name), 8000)
    built = cli("build", "clips", "--names", "{label}_{group}_*", "--out", "out", "--epochs", 30, "--json")
    summary = json.loads(built.stdout)
    assert summary["split"]["by"] == "group" and summary["accuracy"]["fixed"] > 0.9
    assert summary["stream"]["true_events"] == summary["rows"]["test"] == 18
    assert len(table(cli("predict", "out/model.snn", "clips"))) == 90


def test_budgets_search_and_requantizing_take_a_stream(stream_model, cli, saved):
    path = saved(generated.logger(0, rows=150))
    common = "--window", 0.6, "--epochs", 8, "--json"
    built = json.loads(cli("build", path, "--out", "out", "--max-flash", 4500, *common).stdout)
    assert built["device"]["flash_bytes"] <= 4500
    lists = "--hidden", 16, "--weight-bits", 4, "--step-factors", 1, "--jobs", 1
    assert json.loads(cli("search", path, *lists, *common).stdout)["accuracy"]["fixed"] > 0.6
    assert neurosnn.quantize(stream_model, weight_bits=4, data=path).readout == stream_model.readout


def test_events_need_a_model_that_listens(built, cli):
    cli("predict", built / "out" / "model.snn", built / "data.csv", "--events", fails="whole samples")


def test_delay_and_false_events():
    def frames(text):
        return np.array([{".": NO_ANSWER, "?": UNLABELLED, "a": 0, "b": 1}[letter] for letter in text])

    truth = frames("aaaaaaaaaaaaaaaabbbbbb??????????aaaaaaaa")
    given = frames("...aaaaabbb.....aaaaaa......aaa..b..b...")
    starts, readout = np.diff(truth, prepend=9) != 0, WindowReadout(classes=("a", "b"), window_frames=4)
    summary = Timeline(truth, starts, given, readout, 120.0).summary()
    assert (summary["true_events"], summary["found_events"], summary["false_events"]) == (3, 1, 1)
    assert (summary["delay_frames"], summary["false_events_per_hour"]) == (4, 1)
