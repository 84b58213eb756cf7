from dataclasses import replace

import numpy as np
import pytest

from abm.settings.task import Market
from mechanisms import theory
from mechanisms.error import Analytic, Equation3
from mechanisms.settings import SettingError
from mechanisms.utility import Exponential, Power, Utility
from mechanisms.welfare.leave_one_out import welfare_without
from mechanisms.welfare.optimum import optimum
from mechanisms.welfare.worth import Worth
from tests.markets import first_round, plain_utility, plain_welfare, random_market, subsets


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


class Step(Utility):
    def __call__(self, error):
        return 10.0 * (error < 0.5)


class Rising(Utility):
    def __call__(self, error):
        return 3 * error**2


class Concave(Power):
    def __call__(self, error):
        return np.maximum(12 - 30 * error**2, 0)


class RisingPower(Power):
    exponent: float = -2


class Promised(Utility):
    convex = True

    def __call__(self, error):
        return self.shape(error)

    def shape(self, error):
        return 10 / (1 + error)


class Reshaped(Promised):
    def shape(self, error):
        return 10 + 8 * np.sin(20 * error)


class Jumpy(Analytic):
    def error(self, size, inverse_samples):
        return 3.0 * (super().error(size, inverse_samples) > 0.5)


class JumpyCurve(Equation3):
    def __call__(self, totals):
        return 3.0 * (super().__call__(totals) > 0.5)


@pytest.mark.parametrize(
    ("utility", "form", "curve"),
    [
        *((u(), Analytic, Equation3) for u in (Step, Rising, Concave, RisingPower, Reshaped)),
        (Promised(), Analytic, Equation3),
        (Exponential(scale=10), Jumpy, Equation3),
        (Exponential(scale=10), Analytic, JumpyCurve),
    ],
)
def test_any_shape_of_utility_or_error_matches_brute_force(utility, form, curve):
    rng = np.random.default_rng(4)
    masks = np.array([np.isin(range(9), members) for members in subsets(range(9))])[1:]
    for _ in range(60):
        samples, trading = rng.integers(10, 200, 9), bool(rng.integers(2))
        costs = samples * rng.uniform(0.02, 0.15, 9)
        errors = curve(form(data_variance=150), samples)
        holders = 9 if trading else masks.sum(axis=1)
        every = holders * utility(errors(masks @ errors.tallies)) - masks @ costs
        found = optimum(Worth(errors, utility), masks[-1], costs, np.ones(9), trading=trading)
        assert found.welfare == pytest.approx(max(every.max(), 0))


def test_many_devices_need_a_promise_of_convexity():
    class Gentler(Power):
        exponent: float = 1

    def run(utility, mechanism="guided"):
        devices = [{"count": 60, "samples": {"min": 10, "max": 900}, "cost": 1}]
        market = {"utility": utility, "error": {"floor": 1}}
        return first_round({"devices": devices, "market": market, "mechanism": mechanism}).summary

    for utility in (Promised(), Gentler()):
        assert run(utility).expected_welfare == pytest.approx(run(utility).optimal_welfare)
    assert run(Concave(), "modified-fl").optimal_welfare is None
    with pytest.raises(SettingError, match="write `convex = True`"):
        run(Step())
    with pytest.raises(ValueError, match="no exact optimum"):
        theory.Market([2000] * 2, [50, 60], [1, 1], utility=Step()).optimum()


@pytest.mark.parametrize("utility", [Step(), Rising()])
def test_all_or_none_is_not_promised_for_other_shapes(utility):
    assert not theory.all_or_none(Analytic(data_variance=150), utility, [50] * 10)


@pytest.mark.parametrize("seed", range(40))
def test_the_joint_search_equals_a_search_without_each_device(seed):
    rng = np.random.default_rng([5, seed])
    trading, typed = bool(seed % 2), random_market(rng)
    typed["market"]["trading"] = trading
    typed |= {"mechanism": "vcg", "devices": [{"count": 30, "samples": {"min": 10, "max": 400}}]}
    seen = first_round(typed).game.seen
    like = rng.integers(25, size=30) if seed % 3 == 0 else np.arange(30)
    samples = seen.samples[like]
    asks = (samples * rng.uniform(0.5, 1.5, 30) * 10 ** rng.uniform(-2.5, -0.5))[like]
    asks[0] *= 1e20 if seed % 10 == 9 else 1
    seen = replace(
        seen,
        asks=asks,
        online=rng.random(30) < 0.9,
        valuations=rng.exponential(size=30)[like] if seed % 4 == 1 else seen.valuations,
        worth=Worth(Equation3(seen.worth.curve.form, samples), seen.worth.utility),
    )
    found = welfare_without(seen, seen.optimum)
    for device in np.flatnonzero(seen.online):
        others = replace(seen, online=seen.online & (np.arange(30) != device))
        assert found[device] == pytest.approx(others.optimum.welfare, rel=1e-11, abs=1e-11)


@pytest.mark.parametrize("exponent", [0.5, 1, 2, 3, 4, 7, 16, 16.5, 100, 1e6])
def test_a_power_utility_is_the_plain_power(exponent):
    errors = np.array([0, 1e-300, 0.3, 1, 1.00001, 1.7, 50, 1e300, np.inf])
    with np.errstate(divide="ignore", over="ignore"):
        expected = 40 * errors**-exponent
    found = Power(exponent=exponent)(errors)
    assert found == pytest.approx(expected, rel=1e-15 * (1 + exponent), abs=0)
