"""The search for many devices' best efforts, on functions whose peaks are known."""

import numpy as np
import pytest

from abm.market.efforts.search import maximise


@pytest.mark.parametrize("thorough", [False, True])
def test_a_large_batch_finds_peaks_at_the_start_beside_it_and_beyond_a_fall(thorough):
    rng, devices = np.random.default_rng(0), 5000
    peaks = rng.choice([-1, 1e-3, 0.3, 2], devices)
    far_height = rng.choice([-9.0, 1.0], devices)

    def objectives(places):
        def objective(points):
            near = -np.abs(points[0] - peaks[places])
            return np.maximum(near, far_height[places] - 40 * np.abs(points[0] - 0.755))

        return objective

    (points,), values = maximise(objectives, [(0, 1)], devices, thorough=thorough)
    nearest = peaks.clip(0, 1)
    assert points == pytest.approx(np.where(far_height > 0, 0.755, nearest), abs=1e-6)
    assert values == pytest.approx(np.where(far_height > 0, 1, -np.abs(nearest - peaks)), abs=1e-4)
