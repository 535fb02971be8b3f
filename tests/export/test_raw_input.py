"""Raw text and gaps mean the same in Python, in the C and in host.py, and the test vectors show it."""

import numpy as np
import pandas as pd
import pytest
from tools import import_host, make, shell

import neurosnn
from neurosnn import SpikingClassifier, export_model

WRITTEN = ["2.0", "2", " 4,00", "4.0e+00", "MORE ", "more", "04", "+2", "NA", "", "3"]


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    path = tmp_path_factory.mktemp("doors") / "doors.csv"
    frame = pd.DataFrame({"doors": ["2.0", "4.0", "more"] * 20, "x": np.random.default_rng(0).normal(size=60)})
    frame.assign(body=["coupe", "saloon", "van"] * 20).to_csv(path, index=False)
    return neurosnn.train(path)


def printed_by_c(folder, statements):
    (folder / "main.c").write_text(f'#include <stdio.h>\n#include "snn.h"\nint main(void) {{ {statements} }}\n')
    shell("cc", "main.c", "snn.c", cwd=folder)
    return shell(folder / "a.out").split()


def test_one_rule_for_categories(doors, tmp_path):
    expected = [0, 0, 1, 1, 2, 2, -1, -1, -1, -1, -1]
    assert doors.features.columns[0].positions(np.array(WRITTEN, object)).tolist() == expected
    export_model(doors, "c", tmp_path / "c")
    in_c = printed_by_c(tmp_path / "c", "".join(f'printf("%g ", snn_category(0, "{text}"));' for text in WRITTEN))
    assert in_c == [str(position) if position >= 0 else "nan" for position in expected]
    export_model(doors, "weights", tmp_path / "host")
    host = import_host(tmp_path / "host")
    in_python = doors.features.codes(pd.DataFrame({"doors": WRITTEN, "x": 0.5})).values[:, 0]
    assert [host.features({"doors": text, "x": "0,5"}) for text in WRITTEN] == in_python.tolist()


def test_the_check_starts_from_text(doors, tmp_path):
    export_model(doors, "c", tmp_path)
    source = tmp_path / "snn.c"
    source.write_text(source.read_text().replace("read_decimal(text, &theirs)", "!read_decimal(text, &theirs) && 0"))
    assert "a category differs" in make(tmp_path, "check", "WARNINGS=", succeeds=False)


def test_default_vectors_cover_each_class_and_hold_no_real_row(built):
    vectors = np.load(built / "out" / "weights" / "vectors.npz")
    assert set(vectors["classes"]) >= {0, 1, 2}
    assert np.isnan(vectors["rows"]).any()
    real = pd.read_csv(built / "data.csv").iloc[:, :4].to_numpy()
    assert not np.isclose(vectors["rows"], real[None]).all(axis=2).any()


def test_the_estimator_and_the_c_number_the_classes_alike(tmp_path):
    X, y = np.arange(20.0)[:, None] ** 2, np.array(["10", "2"] * 10)
    classifier = SpikingClassifier(epochs=2).fit(X, y)
    export_model(classifier.model_, "c", tmp_path)
    assert printed_by_c(tmp_path, "puts(snn_class_name(0)); puts(snn_class_name(1));") == classifier.classes_.tolist()
