"""The memory files and their manifest."""

import json

import numpy as np
import pytest
from makers import one_layer
from tools import make

from neurosnn import (
    NeurosnnError,
    export_model,
    quantize,
)


def test_delays_survive_export_and_the_excess_is_refused(tmp_path):
    export_model(quantize(one_layer(np.ones((3, 1)), delay_steps=[0, 5, 1023])), "weights", tmp_path)
    assert json.loads((tmp_path / "manifest.json").read_text())["layers"][0]["delay_steps"] == [0, 5, 1023]
    with pytest.raises(NeurosnnError, match="delay_steps: 1024 needed, 1023 available"):
        quantize(one_layer(np.ones((3, 1)), delay_steps=[0, 5, 1024]))


def test_a_small_layer_exports_with_its_layout_stated(tmp_path):
    model = quantize(one_layer([[1.27, -0.02], [0.03, -1.0], [0.5, 0.06]]))
    export_model(model, "weights", tmp_path)
    manifest, words = json.loads((tmp_path / "manifest.json").read_text()), ["7f", "fe", "03", "9c", "32", "06"]
    assert "row * neurons + neuron" in manifest["layout"]
    assert manifest["layers"][0]["weight_step"] == pytest.approx(0.01)
    assert (tmp_path / "layer1_weights.mem").read_text().split() == words
    assert (tmp_path / "layer1_weights.coe").read_text().endswith("=\n" + ",\n".join(words) + ";\n")
    assert "DEPTH = 6;\nWIDTH = 8;" in (mif := (tmp_path / "layer1_weights.mif").read_text())
    assert "3 : 9c;" in mif
    assert (tmp_path / "layer1_weights.csv").read_text() == "127,-2\n3,-100\n50,6\n"
    assert np.load(tmp_path / "weights.npz")["layer1_weights"].tolist() == [[127, -2], [3, -100], [50, 6]]
    export_model(model, "c", tmp_path / "c")
    assert "PASS" in make(tmp_path / "c", "check")
