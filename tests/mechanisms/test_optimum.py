import numpy as np
import pytest

from abm.settings.task import Market
from mechanisms.error import Equation3
from mechanisms.optimum import optimum
from mechanisms.worth import Worth
from tests.markets import plain_utility, plain_welfare, random_market, subsets


def worth_of(market, samples):
    return Worth(Equation3(market.error, samples), market.utility)


@pytest.mark.parametrize("trading", [True, False])
@pytest.mark.parametrize("equal_valuations", [True, False])
def test_it_matches_brute_force(trading, equal_valuations):
    rng = np.random.default_rng([1, trading, equal_valuations])
    partial = 0
    for _ in range(150):
        market = Market(**random_market(rng)["market"], trading=trading)
        samples = rng.choice(rng.integers(10, 200, rng.integers(1, 9)), 8)
        costs = rng.choice(rng.uniform(0, 10 ** rng.uniform(0, 1.7), rng.integers(1, 9)), 8)
        values = np.full(8, 1.5) if equal_valuations else rng.choice([0, 0.5, 2.0], 8)
        online = rng.random(8) < 0.9

        found = optimum(worth_of(market, samples), online, costs, values, trading=trading)

        def welfare(coalition, of=(market, samples, costs, values * online)):
            return plain_welfare(*of, coalition)

        best = max(map(welfare, subsets(np.flatnonzero(online))))
        assert found.welfare == pytest.approx(best, rel=1e-11, abs=1e-11)
        assert welfare(np.flatnonzero(found.joined)) == pytest.approx(best, rel=1e-11, abs=1e-11)
        assert not (found.joined & ~online).any()
        partial += 0 < found.joined.sum() < online.sum()
    assert partial > 40


@pytest.mark.parametrize("seed", range(6))
def test_pruning_loses_nothing_among_many_types(seed):
    """Against every order of lambda / D + C, where large data sets cost more."""
    rng = np.random.default_rng(seed)
    market = Market(**random_market(rng)["market"])
    samples = rng.integers(10, 500, 40)
    costs = samples * rng.uniform(0.7, 1.3, 40) * 10 ** rng.uniform(-2, -0.5)
    with np.errstate(all="ignore"):
        swaps = np.subtract.outer(costs, costs) / -np.subtract.outer(1 / samples, 1 / samples)
    swaps = np.unique([0, *swaps[np.isfinite(swaps) & (swaps > 0)], 1e12])
    worth, sizes, best = worth_of(market, samples), np.arange(1, 41), 0
    for slope in (swaps[1:] + swaps[:-1]) / 2:
        order = np.argsort(slope / samples + costs)
        utilities = worth(np.column_stack([sizes, (1 / samples[order]).cumsum()]))
        best = max(best, (40 * utilities - costs[order].cumsum()).max())

    found = optimum(worth, np.ones(40, dtype=bool), costs, np.ones(40), trading=True)
    assert found.welfare == pytest.approx(best, rel=1e-11)


@pytest.mark.parametrize("trading", [True, False])
def test_free_riders_hold_the_model_and_add_nothing(trading):
    rng = np.random.default_rng(2)
    for _ in range(30):
        market = Market(**random_market(rng)["market"], trading=trading)
        samples, costs, able = rng.integers(10, 200, 6), rng.uniform(0, 9, 6), np.arange(6) < 4
        best = max(
            (6 if trading else len(c) + 2) * plain_utility(market, samples[list(c)])
            - costs[list(c)].sum()
            for c in subsets(range(4))
        )
        worth, online = worth_of(market, samples), np.ones(6, dtype=bool)
        found = optimum(worth, online, costs, np.ones(6), trading=trading, able=able)
        assert found.welfare == pytest.approx(best)


def test_past_the_limit_there_is_no_answer():
    rng = np.random.default_rng(3)
    worth = worth_of(Market(**random_market(rng)["market"]), np.full(30, 50))
    online = np.ones(30, dtype=bool)
    assert optimum(worth, online, np.ones(30), rng.random(30), trading=False) is None
