"""Devices that choose: closed forms, and a fine grid of every other effort."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

from abm import CostCurve
from abm.faults import RunError
from abm.settings.checks import checked
from mechanisms import Action, Contest, Mechanism, Menu, PayRule, PerUnit, Platform
from mechanisms.settings import SettingError
from scenarios import run
from tests.markets import first_round, model_of

SQUARE = {"kind": "power", "exponent": 2}
STARTS = ["nobody", "everybody"]


def market(mechanism, costs, samples=None, curve="linear", **settings):
    sizes = [10] * len(costs) if samples is None else samples
    groups = [
        {
            "name": f"d{i}",
            "count": 1,
            "samples": int(size),
            "cost": float(cost),
            "cost_curve": curve,
        }
        for i, (cost, size) in enumerate(zip(costs, sizes, strict=True))
    ]
    return {"devices": groups, "market": {"work": "divisible"} | settings, "mechanism": mechanism}


def posting(rule, **options):
    class Posts(Mechanism):
        def terms(self, seen, state):
            return seen.post(rule, **options)

    return Posts()


@pytest.mark.parametrize("start", STARTS)
def test_a_posted_price_buys_price_over_twice_the_cost(start):
    costs = np.array([1e-4, 0.5, 1, 3, 700])
    typed = market({"kind": "posted-price", "price": 3}, costs, curve=SQUARE)
    entry = first_round(typed, behaviour={"start": start})
    assert entry.outcome.work == pytest.approx(3 / (2 * costs), rel=1e-6)
    assert entry.payoffs == pytest.approx(9 / (4 * costs), rel=1e-9)


def test_a_device_that_breaks_even_works_as_much_as_the_cap_pays():
    outcome = first_round(market({"kind": "posted-price", "price": 2}, [1, 2, 3], cap=8)).outcome
    assert outcome.work == pytest.approx([4, 4, 0], rel=1e-3)


def test_the_last_device_served_gets_what_is_left():
    typed = market({"kind": "posted-price", "price": 4}, [1] * 5, curve=SQUARE, budget=20)
    outcome = first_round(typed).outcome
    assert sorted(outcome.work) == pytest.approx([0, 0, 1, 2, 2], rel=1e-6)
    assert outcome.rewards.sum() == pytest.approx(20)


@pytest.mark.parametrize("start", STARTS)
def test_a_contest_follows_true_costs_and_not_asks(start):
    behaviour = {"start": start, "markup": {"min": 0, "max": 3}}
    entry = first_round(market("stackelberg", [1, 2, 4], budget=9), behaviour=behaviour)
    assert entry.outcome.work == pytest.approx([2, 1, 0], rel=1e-6)
    assert (entry.settled, entry.summary.refused) == (True, 1)


@pytest.mark.parametrize("expected", [None, 3, 3.0001, 2.9999, 1e-9, 1e9, 0, -1, np.nan, np.inf])
def test_no_expected_total_changes_a_contests_equilibrium(expected):
    mechanism = posting(Contest(pot=9, work=(0, None)), expected_total=expected)
    entry = first_round(market(mechanism, [1, 2, 4]))
    assert entry.outcome.work == pytest.approx([2, 1, 0], rel=1e-6)


@pytest.mark.parametrize("count", [2, 40, 5000])
def test_a_contest_among_close_costs_has_its_closed_form(count):
    typed = market("stackelberg", [1], budget=50)
    typed["devices"] = [{"count": count, "samples": 5, "cost": {"min": 1, "max": 1.01}}]
    entry = first_round(typed)
    costs = entry.game.costs
    rate = (np.sort(costs).cumsum()[1:] / np.arange(1, count)).min()
    assert entry.settled
    assert entry.outcome.work == pytest.approx(
        50 / rate * np.maximum(1 - costs / rate, 0), abs=2e-6
    )


def test_a_menu_is_picked_by_true_cost_whatever_the_ask():
    typed = market({"kind": "contract", "costs": [2, 1], "value": 6}, [2, 1, 2.1])
    outcome = first_round(typed, **{"behaviour.markup": 1}).outcome
    assert outcome.work == pytest.approx([2, 6, 0])
    assert outcome.rewards == pytest.approx([4, 8, 0])


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("costs", [[0.002, 0.001, 0.004], [0.0010001, 0.001, 0.0010002]])
@pytest.mark.parametrize("scale", [1, 50])
def test_without_pay_only_the_cheapest_gives_data(costs, start, scale):
    worth = {
        "utility": {"kind": "linear", "scale": scale},
        "error": {"kind": "bound", "complexity": 8},
    }
    unpaid = {"kind": "posted-price", "price": 0, "buys": "data_share"}
    typed = market(unpaid, [0] * 3, [1000] * 3, work="whole", price=0, **worth)
    for group, cost in zip(typed["devices"], costs, strict=True):
        group["cost"] = 1000 * cost
    entry = first_round(typed, behaviour={"start": start})
    assert entry.settled
    assert entry.outcome.actions.tolist() == [Action.BUY, Action.JOIN, Action.BUY]
    assert 1000 * entry.efforts["data_share"][1] == pytest.approx(2 * 0.001 ** (-2 / 3), rel=1e-5)


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize(
    ("samples", "together", "joined"),
    [([5, 25], [1.7222, 0.3889], 2), ([5, 5, 25], [1.5510, 1.5510, 0.4082], 2)],
)
def test_own_errors_decide_who_trains_alone(samples, together, joined, start):
    worth = {"utility": {"kind": "linear", "scale": 10}, "error": "own", "trading": False}
    typed = market("modified-fl", [0] * len(samples), samples, work="whole", **worth)
    entry = first_round(typed, behaviour={"start": start})
    everybody = np.ones(len(samples), dtype=bool)
    assert 10 - entry.game.seen.worth.each(everybody) == pytest.approx(together, abs=5e-5)
    assert 10 - entry.game.alone == pytest.approx(10 / np.array(samples))
    # The large device is better off alone than beside both of the small ones.
    assert entry.outcome.joined.sum() == joined
    assert (entry.errors <= 10 / np.array(samples) + 1e-12).all()
    assert entry.payoffs == pytest.approx(10 - entry.errors)


class Wavy(CostCurve):
    """Not convex, with a fixed cost."""

    def __call__(self, effort):
        return 0.05 + effort.load**1.5 * (1 + 0.3 * np.sin(3 * effort.load))


class Falling(PayRule):
    def pay(self, effort, total):
        return 6 * np.sqrt(self.contribution(effort)) / (1 + 0.2 * total)


def plain_gains(entry, device, **others):
    """One device's payoff at each of these efforts, written out without the solver."""
    game, joined = entry.game, entry.outcome.joined
    posted, curve = game.terms.rules[0], game.private.curves.curves[0][0]
    rest = np.flatnonzero(joined & (np.arange(len(joined)) != device))
    total = np.sum(posted.rule.contribution(game.effort.of(rest))) if len(rest) else 0
    effort = replace(game.private.unit.of(device), **others)
    pay = np.minimum(posted.rule.pay(effort, total + posted.rule.contribution(effort)), posted.cap)
    gains = pay - game.private.scales[device] * (
        curve(effort) + curve.privacy / (1 + effort.noise) ** 2
    )
    return np.where(effort.seconds <= (game.seen.deadline or np.inf), gains, -np.inf)


@pytest.mark.parametrize("curve", ["linear", SQUARE, {"kind": "power", "exponent": 1.3}, Wavy()])
@pytest.mark.parametrize(
    "rule", [Contest(pot=12, work=(0, None)), Falling(work=(0, 50)), PerUnit(price=3, work=(0, 9))]
)
def test_no_device_gains_by_other_work(rule, curve):
    rng, settled = np.random.default_rng(7), 0
    for _ in range(6):
        costs, cap = rng.uniform(0.5, 3, rng.integers(2, 9)), [None, 3.0][rng.integers(2)]
        entry = first_round(market(posting(rule), costs, curve=curve, cap=cap))
        settled += entry.settled
        for device in range(len(costs) * entry.settled):
            grid = np.geomspace(1e-6, rule.work[1] or 50, 20_000)
            best = max(plain_gains(entry, device, work=grid).max(), 0)
            assert entry.payoffs[device] >= best - 1e-5
    assert settled >= (3 if isinstance(curve, Wavy) else 6)


@pytest.mark.parametrize("deadline", [None, 0.7])
@pytest.mark.parametrize("shared", [False, True])
def test_no_device_gains_by_other_data_and_speed(shared, deadline):
    rng, efforts = np.random.default_rng(8), {"data_share": (0.01, 1), "speed": (0.2, 3)}
    rule = Contest(pot=9, **efforts) if shared else PerUnit(price=0.06, **efforts)
    for cap in (None, 2):
        typed = market(
            posting(rule), rng.uniform(0.5, 2, 4), rng.integers(20, 60, 4), "energy", cap=cap
        )
        entry = first_round(typed, network={"deadline": deadline, "model_mbit": 1})
        shares, speeds = np.meshgrid(np.linspace(0.01, 1, 400), np.linspace(0.2, 3, 400))
        assert entry.settled
        assert not entry.delivery.lost.any()
        for device in range(4):
            best = max(plain_gains(entry, device, data_share=shares, speed=speeds).max(), 0)
            assert entry.payoffs[device] >= best - 1e-5
        share, speed = (np.nan_to_num(entry.efforts[name]) for name in efforts)
        assert entry.joules == pytest.approx((share * speed**2 + 0.2 * 0.2) * entry.outcome.joined)


def test_data_shares_under_semts_s_error_are_an_equilibrium():
    worth = {"utility": {"kind": "exponential", "scale": 8}, "error": {"data_variance": 60}}
    rule, samples, costs = (
        PerUnit(price=0.01, data_share=(0.05, 1)),
        [40, 60, 90, 120],
        [2, 3, 2, 4],
    )
    entry = first_round(market(posting(rule), costs, samples, SQUARE, work="whole", **worth))
    used, grid = entry.efforts["data_share"] * samples, np.linspace(0.05, 1, 5000)
    assert entry.settled
    for device in range(4):
        others = np.delete(used, device)
        inverse = np.nansum(1 / others) + 1 / (grid * samples[device])
        value = 8 * np.exp(-60 * inverse / (np.isfinite(others).sum() + 1) ** 2)
        gains = value + 0.01 * grid * samples[device] - costs[device] * grid**2
        assert entry.payoffs[device] == pytest.approx(max(gains.max(), 0), abs=1e-5)


def test_a_game_without_an_equilibrium_is_marked():
    class Steep(Contest):
        """Past an exponent of 2, Tullock's contest of two has no pure equilibrium."""

        def contribution(self, effort):
            return effort.work**5

    assert not first_round(market(posting(Steep(pot=9, work=(0, 20))), [1, 1])).settled


def test_the_others_choose_again_when_a_device_goes_to_another_task():
    typed = market("stackelberg", [1, 2, 2])
    rich = posting(Menu(work=(10,), rewards=(19,)))
    tasks = [
        {
            "name": "contest",
            "market": {"work": "divisible", "budget": 8},
            "mechanism": "stackelberg",
        },
        {"name": "menu", "market": {"work": "divisible"}, "mechanism": rich},
    ]
    contest, menu = model_of({"devices": typed["devices"], "tasks": tasks}).play_round()
    assert menu.outcome.work.tolist() == [10, 0, 0]
    assert contest.outcome.work == pytest.approx([0, 1, 1], rel=1e-6)
    assert contest.settled


def test_a_platform_pays_a_rule_from_the_efforts_that_it_is_told():
    platform = Platform("stackelberg", [10, 10], {"work": "divisible", "budget": 9})
    posted = platform.offer(platform.observe([1, 2]))
    assert platform.pay(posted.chosen(work=[4, 1]), True, 1).rewards == pytest.approx([7.2, 1.8])
    with pytest.raises(SettingError, match="not offered"):
        platform.pay(posted.chosen(work=[4, 0]), True, 1)

    platform = Platform({"kind": "posted-price", "buys": ["data_share", "speed"]}, [50, 10])
    posted = platform.offer(platform.observe(1))
    assert platform.pay(posted.chosen(data_share=0.5), True, 1).rewards.tolist() == [75, 15]
    for effort in ({"speed": 20}, {"work": 2}, {"data_share": np.nan}, {"noise": 1}):
        with pytest.raises(SettingError, match=next(iter(effort))):
            posted.chosen(**effort)


@pytest.mark.parametrize("pots", [(9, 8), (8, 8), (20, 3)])
def test_two_contests_share_the_devices_so_that_none_would_switch(pots):
    tasks = [
        {"name": name, "market": {"work": "divisible", "budget": pot}, "mechanism": "stackelberg"}
        for name, pot in zip("ab", pots, strict=True)
    ]
    devices = [{"count": 10, "samples": 50, "cost": {"min": 1, "max": 1.2}}]
    entries = model_of({"devices": devices, "tasks": tasks}).play_round()
    earned = sum(entry.payoffs for entry in entries)
    for entry, pot in zip(entries, pots, strict=True):
        others = entry.outcome.work.sum() - entry.outcome.work
        best = np.maximum(np.sqrt(pot) - np.sqrt(entry.game.costs * others), 0) ** 2
        assert entry.settled
        assert (earned >= best - 1e-6).all()


def test_a_device_that_backs_out_by_mistake_keeps_its_offer_and_unsettles_the_round():
    entry = first_round(
        market("stackelberg", [1] * 8, budget=9), behaviour={"kind": "logit", "temperature": 9}
    )
    refused = ~entry.outcome.joined
    assert refused.any()
    assert (entry.offers.rewards[refused] > 0).all()
    assert not entry.settled
    assert entry.outcome.rewards.sum() == pytest.approx(9)


@pytest.mark.parametrize(
    ("mechanism", "costs", "joined"),
    [
        ("stackelberg", [1, 2, 4, 50], 2),
        ({"kind": "posted-price", "price": 0, "buys": "data_share"}, [0.1, 30, 40, 50], 1),
    ],
)
def test_a_token_effort_does_not_earn_the_model(mechanism, costs, joined):
    worth = {"utility": {"kind": "linear", "scale": 9}, "error": "bound", "price": 1, "budget": 9}
    summary = first_round(market(mechanism, costs, [1000] * 4, **worth)).summary
    assert (summary.joined, summary.revenue) == (joined, 4 - joined)


def test_a_menu_shrinks_to_the_deadline():
    typed = market("contract", np.linspace(1, 2, 20), budget=400)
    entry = first_round(typed, network={"deadline": 4})
    assert entry.summary.joined > 10
    assert entry.outcome.work.max() == pytest.approx(4)


class Broken(CostCurve):
    def __call__(self, effort):
        return np.where(effort.work > 3, np.nan, effort.work**2)


class Silly(PayRule):
    def pay(self, effort, total):
        return np.where(effort.work > 3, np.nan, effort.work)


@pytest.mark.parametrize(
    ("mechanism", "curve", "words"),
    [
        ("posted-price", Broken(), "cost curve .*Broken failed in round 1: .*NaN"),
        (posting(Silly(work=(0, 9))), SQUARE, "pay rule Silly gave a pay that is NaN"),
        ("posted-price", "linear", "unbounded: pay rule PerUnit .*posted-price .*curve linear"),
        ("posted-price", {"kind": "power", "exponent": 0.5}, "unbounded.*curve power"),
    ],
)
def test_a_fault_names_the_curve_or_the_rule(mechanism, curve, words):
    with pytest.raises(RunError, match=words):
        first_round(market(mechanism, [1, 2], curve=curve))


def test_noise_follows_the_price_and_epsilon_bounds_the_exact_one():
    curve = {"kind": "linear", "privacy": 100}
    typed = market({"kind": "posted-price", "price": 40, "buys": "noise"}, [1, 2], curve=curve)
    result = run(checked(typed | {"rounds": 4}))
    last = result.devices.query("round == 4")
    # The best fidelity is price / (2 x cost x privacy).
    assert last.noise.tolist() == pytest.approx([4, 9], rel=1e-6)

    def delta(epsilon, mu):  # Balle and Wang (2018), Theorem 8.
        return norm.cdf(mu / 2 - epsilon / mu) - np.exp(epsilon) * norm.cdf(-mu / 2 - epsilon / mu)

    for noise, given in zip(last.noise, last.epsilon, strict=True):
        exact = brentq(lambda e, noise=noise: delta(e, 2 * 4**0.5 / noise) - 1e-5, 0, 100)
        assert exact <= given <= 1.12 * exact
    assert result.rounds.epsilon.iloc[-1] == last.epsilon.max()
    laxer = run(checked(typed, {"rounds": 4, "market.privacy_delta": 0.01})).rounds
    assert (laxer.epsilon < result.rounds.epsilon).all()
    assert run(checked(typed, {"market.pilot_rounds": 1})).rounds.epsilon.isna().all()


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        ({"work": (0.1,)}, {"work": (1,)}),
        ({"data_share": (0.05,), "work": (20,)}, {"data_share": (1,), "work": (1,)}),
        ({"noise": (3,)}, {"noise": (0.01,)}),
    ],
    ids=["steps", "data at equal steps", "noise"],
)
def test_effort_reaches_the_training(worse, better):
    def loss(item):
        typed = market(posting(Menu(rewards=(99,), **item)), [1] * 5, [100] * 5)
        return run(checked(typed | {"rounds": 5, "learning": {}})).rounds.test_loss.iloc[-1]

    assert loss(worse) > 1.3 * loss(better)
