"""Frozen, validated records."""

import numpy as np
import pytest
from inputs import FIXTURES

import neurosnn
from neurosnn import NeurosnnError
from neurosnn.model import storage


def test_records_are_immutable():
    weights = np.ones((1, 1))
    layer = neurosnn.Layer(weights=weights)
    weights[0, 0] = 2
    assert layer.weights[0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        layer.weights[0, 0] = 2
    with pytest.raises(ValueError, match="frozen"):
        layer.weights = weights
    with pytest.raises(NeurosnnError, match="sign constraint"):
        layer.replace(signs=[-1])
    assert storage.is_model_file(FIXTURES / "format1" / "table.snn")
