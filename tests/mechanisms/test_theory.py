"""SEMTS's statements against brute force, in exact fractions where signs matter."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from mechanisms import theory
from mechanisms.error import Analytic
from mechanisms.theory import Market, Region
from mechanisms.utility import Exponential, Linear, Power

MODEL_SHARING = Analytic(data_variance=10, client_variance=1)


def exact_error(form, samples):
    size = len(samples)
    from_data = Fraction(form.data_variance) * sum(Fraction(1, int(d)) for d in samples) / size**2
    return Fraction(form.floor) + from_data + Fraction(form.client_variance) * (size - 1) / size


def random_form(rng):
    variance = rng.choice([0, rng.uniform(0, 1), rng.uniform(1, 12)])
    floor = rng.choice([0, rng.uniform(0, 1)])
    return Analytic(data_variance=rng.uniform(50, 400), client_variance=variance, floor=floor)


def random_coalition(rng):
    return rng.integers(5, 200, rng.integers(1, 6)).tolist()


def random_market(rng, form=None, utility=None):
    utilities = [
        Power(scale=10, exponent=rng.uniform(0.3, 6)),
        Exponential(scale=30, rate=rng.uniform(0.3, 4)),
        Linear(scale=20, slope=rng.uniform(2, 20)),
    ]
    counts, samples = rng.integers(1, 5, 3).tolist(), np.sort(rng.integers(10, 200, 3)).tolist()
    costs = np.sort(rng.uniform(0, 10 ** rng.uniform(-1, 1.5), 3)).tolist()
    return Market(
        counts, samples, costs, form or random_form(rng), utility or utilities[rng.integers(3)]
    )


def plain_utility(market, joined):
    samples = np.repeat(market.samples, joined)
    return market.utility(float(exact_error(market.error, samples))) if len(samples) else 0


def brute_force(market):
    """The best welfare and joiners when all hold the model."""
    return max(
        (sum(market.counts) * plain_utility(market, joined) - np.dot(joined, market.costs), joined)
        for joined in itertools.product(*(range(count + 1) for count in market.counts))
    )


@pytest.mark.parametrize(("samples", "errors"), [(5, [2, 1.5, 4 / 3]), (25, [0.4, 0.7, 0.8])])
def test_equation_3_gives_the_published_errors(samples, errors):
    found = [theory.error(MODEL_SHARING, [samples] * size) for size in (1, 2, 3)]
    assert found == pytest.approx(errors)


@pytest.mark.parametrize(
    ("coalition", "errors"),
    [([5, 25], [1.72222, 0.388889]), ([5, 5, 25], [1.55102, 1.55102, 0.408163])],
)
def test_the_weighted_form_gives_the_published_errors(coalition, errors):
    assert theory.weighted_errors(MODEL_SHARING, coalition) == pytest.approx(errors, rel=5e-6)


def test_both_forms_match_simulated_estimates_of_a_mean():
    rng, samples, draws = np.random.default_rng(0), np.array([5, 12, 40]), 400_000
    own = rng.normal(size=(draws, 3))
    local = own + rng.normal(size=(draws, 3)) * np.sqrt(10 / samples)
    plain, weighted = local.mean(axis=1), local @ samples / samples.sum()
    assert np.mean((plain[:, None] - own) ** 2) == pytest.approx(
        theory.error(MODEL_SHARING, samples), rel=0.01
    )
    assert np.mean((weighted[:, None] - own) ** 2, axis=0) == pytest.approx(
        theory.weighted_errors(MODEL_SHARING, samples), rel=0.01
    )


def test_corollary_4_1_says_when_a_merger_beats_the_worse_side():
    rng, answers = np.random.default_rng(1), set()
    for _ in range(500):
        form, first, second = random_form(rng), random_coalition(rng), random_coalition(rng)
        worse = max(exact_error(form, first), exact_error(form, second))
        helps = exact_error(form, first + second) < worse
        assert theory.merger_helps(form, first, second) == helps
        answers.add(helps)
    assert answers == {True, False}


def test_theorem_1_gives_the_threshold_of_a_helpful_newcomer():
    rng, newcomers = np.random.default_rng(2), np.array([3, 10, 30, 100, 300])
    for _ in range(200):
        form, coalition = random_form(rng), random_coalition(rng)
        effects = [
            exact_error(form, coalition) - exact_error(form, [*coalition, d]) for d in newcomers
        ]
        assert theory.network_effect(form, coalition, newcomers) == pytest.approx(effects)
        helpful = 1 / newcomers <= theory.threshold(form, coalition)
        assert helpful.tolist() == [effect >= 0 for effect in effects]


def test_a_third_of_the_harmonic_mean_is_needed_but_is_not_enough():
    assert theory.network_effect(Analytic(), [90] * 10, 40) < 0
    rng = np.random.default_rng(3)
    for _ in range(200):
        form, coalition = random_form(rng), np.array(random_coalition(rng))
        assert theory.threshold(form, coalition) <= 3 * np.mean(1 / coalition) * (1 + 1e-12)


def test_theorem_2_gives_the_signs_of_all_later_effects():
    rng, met = np.random.default_rng(4), set()
    for _ in range(300):
        form, coalition, samples = random_form(rng), random_coalition(rng), rng.integers(3, 300)
        region = Region(theory.region(form, coalition, samples))
        turn = float(theory.turning_point(form, coalition, samples))
        if 200 < turn < math.inf:
            continue
        sizes = np.arange(len(coalition), len(coalition) + 402)
        inverse = sum(1 / d for d in coalition) + np.arange(402) / samples
        errors = form.data_variance * inverse / sizes**2 + form.client_variance * (1 - 1 / sizes)
        at_first = region in {Region.HELP_THEN_HARM, Region.ALWAYS_HELP}
        assert ((np.diff(errors) <= 0) == (at_first ^ (np.arange(401) >= turn))).all()
        assert math.isinf(turn) == (region in {Region.ALWAYS_HELP, Region.ALWAYS_HARM})
        met.add(region)
    assert met == set(Region)


def test_example_4_3_is_the_turning_point_where_small_devices_harm_at_all():
    form, harmless = Analytic(), 0
    for d1, d2, k2 in itertools.product([11, 53, 97, 201], [307, 499], [1, 2, 5, 9]):
        root = math.sqrt(4 * k2**2 * (d2 - d1) ** 2 + d2**2)
        printed = math.ceil((-2 * k2 * d1 - d2 + root) / (2 * d2))
        errors = [exact_error(form, [d2] * k2 + [d1] * k1) for k1 in range(20)]
        assert errors.index(max(errors)) == max(printed, 0)
        assert theory.turning_point(form, [d2] * k2, d1) == (printed if printed > 0 else math.inf)
        assert theory.region(form, [d2] * k2 + [d1] * 7, d2) == Region.ALWAYS_HELP
        harmless += printed <= 0
    assert harmless


@pytest.mark.parametrize(
    ("utility", "least"),
    [
        (Power(exponent=16), 1.5 * 17 / 15),
        (Power(exponent=2), 4.5),
        (Power(exponent=1), math.inf),
        (Exponential(rate=4), 2),
        (Linear(scale=40, slope=8), 5),
    ],
)
def test_the_utility_condition_holds_from_its_closed_form_on(utility, least):
    errors = np.geomspace(0.11, 30, 90)
    holds = theory.utility_condition(Analytic(client_variance=1, floor=0.5), utility, errors)
    assert (holds == (errors >= least)).all()


def test_the_utility_condition_holds_with_equality_for_an_inverse_error():
    assert theory.utility_condition(Analytic(), Power(exponent=1), np.geomspace(0.01, 99)).all()


def test_lemma_1_and_proposition_4_7_over_all_social_states():
    rng, idle = np.random.default_rng(5), set()
    for _ in range(40):
        market = random_market(rng)
        states = []
        for joined in itertools.product(*(range(count + 1) for count in market.counts)):
            utility, cost = plain_utility(market, joined), np.dot(joined, market.costs)
            holders = range(sum(joined), sum(market.counts) + 1) if any(joined) else [0]
            states += [(count * utility - cost, count, sum(joined)) for count in holders]
        best = max(states, key=lambda state: state[0])
        assert best[1] in {0, sum(market.counts)}
        found = market.optimum()
        assert (found.welfare, sum(found.joined + found.bought)) == pytest.approx(best[:2])
        assert market.welfare(found.joined, found.bought) == pytest.approx(found.welfare)
        plain = max(welfare for welfare, holders, joiners in states if holders == joiners)
        assert market.optimum(trading=False).welfare == pytest.approx(plain)
        assert market.trading_gain() == pytest.approx(best[0] - plain)
        assert market.trading_gain() >= -1e-12 * best[0]
        idle.add(best[1] == 0)
    assert idle == {True, False}


def test_proposition_4_6_holds_under_the_utility_condition_and_can_fail_without():
    rng, promised, split = np.random.default_rng(6), 0, 0
    for _ in range(200):
        form = Analytic(data_variance=400, client_variance=rng.choice([0, rng.uniform(0, 2)]))
        market = random_market(rng, form)
        joined = brute_force(market)[1]
        whole = all(k in {0, n} for k, n in zip(joined, market.counts, strict=True))
        assert theory.fits_proposition_4_6(form, market.counts, market.samples, joined) == whole
        if theory.all_or_none(form, market.utility, np.repeat(market.samples, market.counts)):
            assert whole
            promised += any(joined)
        split += not whole
    assert promised > 20
    assert split > 5


def test_under_high_heterogeneity_one_large_device_joins_or_only_small_ones():
    rng, kinds = np.random.default_rng(7), set()
    for _ in range(200):
        market = random_market(
            rng, Analytic(data_variance=100, client_variance=rng.uniform(0.7, 3))
        )
        high = np.array(market.samples) > 100 / market.error.client_variance
        market = replace(market, costs=market.costs + high * rng.uniform(0, 80))
        welfare, joined = brute_force(market)
        if high.any() and welfare > 0:
            assert not theory.all_or_none(market.error, market.utility, market.samples)
            alone = np.dot(high, joined) > 0
            assert sum(joined) == 1 or not alone
            assert (
                theory.fits_proposition_4_6(market.error, market.counts, market.samples, joined)
                == alone
            )
            kinds.add(alone)
    assert kinds == {True, False}


def test_proposition_4_6_is_wrong_when_the_large_type_is_dear():
    form = Analytic(data_variance=100, client_variance=1)
    market = Market([5, 1], [50, 110], [0.1, 30], form, Power(scale=10, exponent=1))
    assert brute_force(market)[1] == market.optimum().joined == (5, 0)
    assert not theory.fits_proposition_4_6(form, market.counts, market.samples, (5, 0))


@pytest.mark.parametrize(
    "call",
    [
        lambda: theory.error(Analytic(), []),
        lambda: theory.region(Analytic(), [10], 0),
        lambda: Market([1, 2], [10], [1]),
        lambda: Market([1], [10], [-1]),
        lambda: Market([2], [10], [1]).welfare([2], [1]),
    ],
)
def test_nonsense_is_refused(call):
    with pytest.raises(ValueError, match="expected"):
        call()
