"""Spike train metrics, against integrals and plain recursion."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurosnn import metrics

trains = st.lists(st.floats(0, 30), max_size=5).map(sorted)


@given(trains, trains)
def test_metrics_against_integrals_and_recursion(first, second):
    time = np.arange(-15, 120, 0.005)[:, None]
    smooth = [np.exp(-0.5 * ((time - train) / 2) ** 2).sum(axis=1) for train in (first, second)]
    lengths = np.linalg.norm(smooth, axis=1)
    expected = smooth[0] @ smooth[1] / lengths.prod() if lengths.all() else float(not lengths.any())
    assert metrics.correlation(first, second) == pytest.approx(expected, abs=1e-6)

    tails = [(np.exp(-np.abs(time - train) / 5) * (time >= train)).sum(axis=1) for train in (first, second)]
    assert metrics.van_rossum(first, second, 5) ** 2 == pytest.approx(
        np.square(tails[0] - tails[1]).sum() * 0.005 / 5, abs=0.03
    )

    def edit(a, b):
        if not (a and b):
            return len(a) + len(b)
        return min(edit(a[1:], b) + 1, edit(a, b[1:]) + 1, edit(a[1:], b[1:]) + 0.5 * abs(a[0] - b[0]))

    assert metrics.victor_purpura(first, second, 0.5) == pytest.approx(edit(first, second))
    pairs = metrics.align(first, second, 4)
    cost = sum(0.5 * abs(first[a] - second[b]) - 2 for a, b in pairs) + len(first) + len(second)
    assert cost == pytest.approx(edit(first, second), abs=1e-6)
