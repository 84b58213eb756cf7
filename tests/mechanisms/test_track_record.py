"""What a platform infers of each device, against plain least squares and Bayes's rule."""

import numpy as np
import pytest
from scipy.stats import binom

from mechanisms import Outcome, Platform
from mechanisms.selection import track_record
from mechanisms.selection.track_record import TrackRecord

PLATFORM = Platform("balanced", [10] * 4, {"budget": 1})


def observation(bias):
    return PLATFORM.observe(np.ones(4), signals={"validation_bias": bias})


def add_job(record, bias, steps, after, cosine=0.0):
    """One of device 0."""
    first = np.arange(4) == 0
    signals = {"update_biases": np.tile(after, (4, 1)), "model_cosine": np.full(4, cosine)}
    zeros = np.zeros(4)
    outcome = Outcome(first * 1, first * 1.0, zeros, zeros, first * steps, zeros, signals=signals)
    record.add(observation(bias), outcome, first)


def test_a_pull_is_the_least_squares_fit_of_the_biases_that_jobs_left():
    rng = np.random.default_rng(0)
    steps, (before, after) = rng.integers(1, 20, 6), rng.normal(size=(2, 6, 3))
    record = TrackRecord.of(observation(before[0]), {})
    for job in zip(before, steps, after, strict=True):
        add_job(record, *job)
    way = (steps / (steps + track_record.HALF_WAY))[:, None]
    fit = np.linalg.lstsq(way, after - (1 - way) * before)[0]
    assert record.mean_pulls(np.arange(2)) == pytest.approx(np.vstack([fit, np.zeros(3)]))


def test_trust_follows_bayess_rule():
    record = TrackRecord.of(observation(np.zeros(3)), {})
    record.jobs, record.useful = np.array([5.0, 3, 2, 0]), np.array([4.0, 3, 0, 0])
    # One of the six further jobs of the two proven devices failed, beside the prior's 0.2 of 2.
    honest, failed = 1.2 / 8, record.jobs - record.useful
    cheating = 1 - (1 - honest) * (1 - track_record.CAUGHT)
    good = (1 - track_record.CHEATS) * binom.pmf(failed, record.jobs, honest)
    bad = track_record.CHEATS * binom.pmf(failed, record.jobs, cheating)
    assert record.trust() == pytest.approx(good / (good + bad))


@pytest.mark.parametrize("centre", [0.05, 0, -0.05])
def test_honest_updates_are_seldom_suspect_even_if_most_shrink_the_model(centre):
    rng = np.random.default_rng(0)
    record = TrackRecord.of(observation(np.zeros(10)), {})
    for _ in range(200):
        add_job(record, np.zeros(10), 3, rng.normal(size=10), rng.normal(centre, 0.03))
    assert record.useful[0] > 180
