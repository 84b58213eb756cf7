"""The stand-ins for NumPy's functions, against NumPy."""

import numpy as np
import pytest

from mechanisms.arrays import stable_order, within
from mechanisms.welfare.device_types import labels_of


@pytest.mark.parametrize("size", [50, 20_000])
@pytest.mark.parametrize("odd", [(), (0.0, -0.0), (np.nan, np.inf, -np.inf, 0.5)])
def test_ties_keep_their_order(size, odd):
    rng = np.random.default_rng(0)
    keys = rng.normal(size=size)
    for value in odd:
        keys[rng.random(size) < 0.1] = value
    for each in (keys, np.digitize(keys, [-1, 0, 1])):
        assert np.array_equal(stable_order(each), np.argsort(each, kind="stable"))


@pytest.mark.parametrize(
    ("values", "expected"),
    [([], True), ([0, 2], True), ([1, -1], False), ([3, 1], False), ([1, np.nan, 1], False)],
)
def test_a_range_holds_its_ends_and_no_nan(values, expected):
    assert within(np.array(values), 0, 2) is expected


@pytest.mark.parametrize(("low", "high", "kinds"), [(0, 9, 6), (-3, 9, 6), (0, 10**9, 3000)])
def test_labels_number_the_distinct_rows(low, high, kinds):
    rng = np.random.default_rng(0)
    rows = rng.choice(rng.integers(low, high, kinds), (4000, 3))
    assert np.array_equal(
        labels_of(*rows.T), np.unique(rows, axis=0, return_inverse=True)[1].ravel()
    )
