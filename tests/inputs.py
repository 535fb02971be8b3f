"""Files and data that tests in several folders start from."""

import tempfile
from pathlib import Path

import generated
import numpy as np

import neurosnn
from neurosnn.data import Dataset, Schema, Sounds
from neurosnn.data.splits import hold_out

FIXTURES = Path(__file__).parent / "fixtures"
SPEC = "dt_ms = 0.1\nduration_ms = 10\ninputs = 2\n[[layers]]\nsize = 3\n"
HOSTILE = ["<script>alert(1)</script>", "=1+1", "$\\oops{$"]
IRIS = neurosnn.read_data("iris")
TRAINING, TEST = hold_out(IRIS, 0, folds=3)


def write_table(path, classes=HOSTILE):
    iris = neurosnn.read_data("iris")
    frame = iris.samples.rename(columns={iris.samples.columns[0]: "<b>x</b>"}).assign(kind=np.repeat(classes, 50))
    frame.to_csv(path, index=False)
    return frame


def accuracy(model, data):
    return np.mean(np.array(neurosnn.predict(model, data.samples)) == data.labels)


def table_schema(features, label=None, unused=()):
    """What a model that was trained on these columns would read new files by."""
    roles = dict.fromkeys(features, "feature") | dict.fromkeys(unused, "unused") | ({label: "label"} if label else {})
    return Schema(kind="table", columns=[{"name": name, "role": role} for name, role in roles.items()])


def logged_stream(frame, **hints):
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "log.csv"), index=False)
        return neurosnn.read_data(path, **hints)


def whistles(seed, count):
    rng, labels = np.random.default_rng(seed), np.resize(list(generated.GLIDES_HZ), count)
    clips = tuple((32767 * generated.whistle(rng, name)).astype(np.int16) for name in labels)
    return Dataset(Sounds(clips, (8000,) * count), labels)
