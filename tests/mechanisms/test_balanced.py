"""`balanced`: its price, its pace, why lies gain nothing, and what it learns from updates."""

import numpy as np
import pytest

from mechanisms import Platform
from tests.markets import model_of

SKEWED = {
    "rounds": 40,
    "devices": [{"name": "d", "count": 20, "samples": 60, "cost": 1}],
    "market": {"work": "divisible", "total_budget": 200},
    "mechanism": "balanced",
    "learning": {
        "partition": {"kind": "dirichlet", "alpha": 0.3},
        "local_steps": 1,
        "evaluate_every": 40,
    },
}


def jobs_of(asks, speeds=2, *, rounds=30, samples=250, regions=0, **market):
    """(rounds, devices): the work and the pay. A speed of 0 loses the update."""
    asks, market = np.array(asks, dtype=float), {"work": "divisible"} | market
    shape = rounds, asks.shape[-1]
    samples = np.broadcast_to(samples, shape[1])
    platform = Platform("balanced", samples, market, rounds=rounds, regions=regions)
    outcomes = []
    for row, speed in zip(*(np.broadcast_to(each, shape) for each in (asks, speeds)), strict=True):
        posting = platform.offer(platform.observe(row))
        steps = np.rint(posting.terms.work * speed).astype(int)
        outcomes.append(platform.pay(posting, posting.invited, steps))
        platform.learn(posting, outcomes[-1])
    return np.array([each.work for each in outcomes]), np.array([each.rewards for each in outcomes])


def played(**overrides):
    """The model after a run, and each device's pay."""
    model = model_of(SKEWED, **overrides)
    entries = [model.play_round()[0] for _ in range(model.settings.rounds)]
    return model, sum(entry.rewards for entry in entries)


def test_it_hires_one_device_a_round_and_ends_with_ever_shorter_jobs():
    work, pay = jobs_of([1] * 100, total_budget=345, rounds=30)
    cohorts, money = (work > 0).sum(axis=1), pay.sum(axis=1)
    assert (cohorts[:24] == 1).all()
    assert (np.diff(cohorts[23:]) > 0).all()
    assert 2 * work[-1].max() == pytest.approx(1.05, rel=0.05)
    assert money[24:] == pytest.approx(1.9 * money[23], rel=0.05)
    assert money.sum() == pytest.approx(345)


def test_a_model_with_more_steps_gets_a_longer_finale():
    finales = [
        ((jobs_of([1] * 100, total_budget=money, rounds=60)[0] > 0).sum(axis=1) > 1).sum()
        for money in (150, 1200)
    ]
    assert finales[0] + 2 < finales[1]


def test_all_get_the_first_ask_that_is_left_out_of_the_pool():
    asks = np.linspace(1, 2, 40)
    work, pay = jobs_of(asks, 1, total_budget=150)
    for jobs, rewards in zip(work, pay, strict=True):
        (price,) = np.unique((rewards[jobs > 0] / jobs[jobs > 0]).round(9))
        assert np.isclose(asks, price).any()
        assert asks[jobs > 0].max() < price < 1.7


def test_more_money_buys_from_more_devices():
    hired = [
        jobs_of(np.linspace(1, 2, 60), total_budget=money, rounds=80)[0].any(axis=0).sum()
        for money in (200, 800, 3200)
    ]
    assert hired[0] < hired[1] < hired[2] < 60


def test_small_shards_widen_the_pool():
    asks = np.linspace(1, 2, 60)
    prices = []
    for samples in (2000, 200, 20):
        work, pay = jobs_of(asks, total_budget=200, samples=samples)
        prices.append(pay.sum() / work.sum())
    assert prices[0] < prices[1] < prices[2]


def test_one_outlying_ask_does_not_set_the_price():
    work, pay = jobs_of([1, 1.1, 1.2, 1.3, 1.4, 50], total_budget=300, samples=10)
    assert pay.sum() / work.sum() < 1.5


@pytest.mark.parametrize("work", ["whole", "divisible"])
def test_no_false_ask_or_count_of_samples_pays_in_a_round(work):
    rng = np.random.default_rng(0)
    for _ in range(40):
        size = rng.integers(1, 12)
        costs = rng.choice([1, 2, *rng.uniform(1, 4, 8)], size)
        limits = {"budget": rng.uniform(1, 30), "cap": rng.uniform(1, 8), "work": work}
        samples, payoffs = rng.integers(1, 500, size), []
        for ask in (costs[0], costs[0], *costs[1:4], *rng.uniform(0.1, 6, 6)):
            jobs, pay = jobs_of([ask, *costs[1:]], rounds=1, samples=samples, **limits)
            samples[0] = 10 ** rng.uniform(0, 6)
            payoffs.append(pay[0, 0] - jobs[0, 0] * costs[0])
        assert payoffs[0] >= max(*payoffs, 0) - 1e-9


def test_a_member_of_the_pool_changes_nothing_in_the_run_by_its_ask_or_its_samples():
    asks, speeds = np.linspace(1, 2, 40), np.tile([1, 3], 20)
    honest = jobs_of(asks, speeds, total_budget=150)[1]
    assert honest[:, 1].any()
    for ask in (0.01, 1.1):
        assert (jobs_of([1, ask, *asks[2:]], speeds, total_budget=150)[1] == honest).all()
    for claim in (1, 10**6):
        samples = [250, claim, *[250] * 38]
        assert (jobs_of(asks, speeds, total_budget=150, samples=samples)[1] == honest).all()


def test_sitting_out_saves_up_no_turns():
    asks = np.ones((60, 6))
    asks[:30, 0] = 50
    jobs = (jobs_of(asks, total_budget=300, rounds=60)[0][30:55] > 0).sum(axis=0)
    assert 0 < jobs[0] <= jobs[1:].max()


def test_faster_devices_get_more_jobs():
    jobs = (jobs_of([1] * 4, np.array([1, 1, 4, 4]), total_budget=300, rounds=60)[0] > 0).sum(0)
    assert jobs[2:].min() > 1.4 * jobs[:2].max()


def test_cheap_devices_that_send_nothing_do_not_hold_the_pool():
    asks, speeds = np.r_[np.linspace(0.5, 0.6, 15), np.linspace(1, 2, 15)], np.repeat([0, 2], 15)
    pay = jobs_of(asks, speeds, total_budget=300, rounds=100)[1]
    assert pay[:, :15].sum() < 0.35 * 300


def test_honest_devices_keep_the_pool_where_many_updates_are_lost():
    speeds = 2 * (np.random.default_rng(0).random((200, 30)) > 0.4)
    work, pay = jobs_of(np.linspace(1, 2, 30), speeds, total_budget=600, rounds=200)
    steady_work, steady_pay = jobs_of(np.linspace(1, 2, 30), total_budget=600, rounds=200)
    assert pay.sum() / work.sum() < 1.03 * steady_pay.sum() / steady_work.sum()


def test_it_follows_a_regions_spell_of_speed():
    regions = np.arange(40) % 2
    fast = (np.arange(200)[:, None] // 10 + regions) % 2
    work = jobs_of([1] * 40, 1 + 3 * fast, total_budget=1000, rounds=200, regions=regions)[0]
    assert (work * fast).sum() > 0.58 * work.sum()


def test_false_classes_change_nobodys_pay():
    lie = {"devices.d.misreport": "wanted-classes", "devices.d.misreporters": 0.3}
    assert (played(**lie, rounds=12)[1] == played(rounds=12)[1]).all()


def test_it_learns_which_classes_a_device_holds():
    model, _ = played(**{"learning.partition": {"kind": "classes", "classes": 1}})
    station = model.macro_stations[0]
    pulls, held = station.platform.state["pulls"], station.training.class_counts.argmax(axis=1)
    assert (pulls.argmax(axis=1) == held).mean() >= 0.9


@pytest.mark.parametrize(
    "cheats",
    [
        {"free_riders": 0.25},
        {"attack": {"kind": "free-rider", "disguise": "noise"}, "attackers": 0.25},
        {"attack": {"kind": "free-rider", "disguise": "last-step"}, "attackers": 0.25},
        {"noisy": 0.25, "label_noise": 0.6},
    ],
    ids=str,
)
def test_free_riders_and_wrong_labels_earn_under_half_as_much(cheats):
    settings = {f"devices.d.{key}": value for key, value in cheats.items()}
    model, pay = played(**settings, **{"rounds": 120, "market.total_budget": 600})
    devices = model.population
    bad = devices.free_rider | devices.attacker | (devices.label_noise > 0)
    assert pay[bad].mean() < pay[~bad].mean() / 2


def test_it_trains_a_regression():
    learning = {"dataset": "student-teacher", "local_steps": 1, "learning_rate": 0.05}
    model, pay = played(learning=learning)
    assert pay.sum() == pytest.approx(200)
    assert model.macro_stations[0].training.score.loss < 0.2
