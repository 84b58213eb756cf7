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


SHAPES = {  # Each is highest at a distance of 0.
    "smooth": lambda distance: np.exp(2 * distance) - np.exp(4 * distance) / 2,
    "flat-topped": lambda distance: -(distance**4),
    "kink": lambda distance: np.minimum(distance, -3 * distance),
    "cliff": lambda distance: np.where(distance > 0, -np.inf, -((distance - 0.01) ** 2)),
    "kink just before a smooth peak": lambda distance: (
        -((distance - 1e-5) ** 2) - np.maximum(distance, 0)
    ),
}


def search_mixed(shapes, thorough):
    """The errors of 6,000 devices' points and values, and how many values each one took."""
    rng, devices = np.random.default_rng(1), 6000
    peaks, kinds = rng.uniform(-3.9, 4.2, devices), rng.integers(len(shapes), size=devices)
    calls = np.zeros(devices)

    def value(points, places):
        return np.choose(kinds[places], [SHAPES[name](points - peaks[places]) for name in shapes])

    def objectives(places):
        def objective(points):
            calls[places] += len(points[0])
            return value(points[0], places)

        return objective

    (points,), values = maximise(objectives, [(-4, 4)], devices, thorough=thorough)
    return points - np.minimum(peaks, 4), values - value(points, slice(None)), calls


@pytest.mark.parametrize("thorough", [False, True])
def test_smooth_peaks_kinks_and_cliffs_in_one_large_batch(thorough):
    misses, misstatements, _ = search_mixed(SHAPES, thorough)
    assert np.abs(misses).max() <= 1e-7
    assert np.abs(misstatements).max() <= 1e-12


def test_a_smooth_peak_takes_fewer_values_than_a_kink():
    smooth, kinked = (search_mixed([name], False)[2].mean() for name in ("smooth", "kink"))
    assert smooth < 0.7 * kinked


def test_rounding_in_a_curve_is_not_taken_for_a_peak():
    costs = np.random.default_rng(2).uniform(1, 3, 5000)

    def objectives(places):
        return lambda at: 3 * np.exp(at[0]) - costs[places] * np.exp(at[0]).astype(np.float32) ** 2

    (points,), _ = maximise(objectives, [(-4, 4)], len(costs), thorough=True)
    assert np.exp(points) == pytest.approx(1.5 / costs, rel=2e-3)


@pytest.mark.parametrize("devices", [300, 5000])
@pytest.mark.parametrize("sizes", [[0.05], [-0.05], [0.002], [0.03, -0.02, 0.01]], ids=str)
def test_the_best_effort_under_a_stepped_cost(devices, sizes):
    costs, edges = np.random.default_rng(3).uniform(1, 3, devices), [0.75, 1, 1.2][: len(sizes)]

    def gain(work, costs):
        fees = sum(size * (work > edge) for size, edge in zip(sizes, edges, strict=True))
        return 3 * work - costs * (work**2 + fees)

    def objectives(places):
        return lambda at: gain(np.exp(at[0]), costs[places])

    (points,), values = maximise(objectives, [(-4, 4)], devices, thorough=True)
    # The best is where the slope is 0, or on one side of a step.
    candidates = [1.5 / costs, *edges, *np.add(edges, 1e-12)]
    best = np.max([gain(work, costs) for work in candidates], axis=0)
    assert values == pytest.approx(best, abs=1e-6)
    assert gain(np.exp(points), costs) == pytest.approx(best, abs=1e-6)
