"""A run that nobody watches works several rounds at once, and must come to the same."""

import pandas as pd
import pytest

from abm.faults import RunError
from abm.settings.checks import checked
from scenarios import run

WORLD = {
    "rounds": 60,
    "devices": [
        {"name": "cheap", "count": 8, "samples": 40, "cost": {"min": 1, "max": 2}},
        {"name": "dear", "count": 4, "samples": 60, "cost": 3, "free_riders": 0.25},
    ],
    "capacity": {"fluctuation": 0.3, "persistence": 0.5, "breakdown": 0.1},
    "market": {"work": "divisible", "budget": 9, "cap": 3, "pilot_rounds": 2},
    "mechanism": "random",
    "learning": {"dataset": "digits", "model": "logistic", "local_steps": 1, "evaluate_every": 55},
}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"mechanism": "power-of-choice", "rounds": 6},
        {"learning.algorithm": "scaffold", "learning.evaluate_every": 4, "rounds": 6},
    ],
)
def test_postponed_training_gives_the_same_tables(changes):
    scenario = checked(WORLD, changes)
    watched, unwatched = run(scenario, watch=lambda _: None), run(scenario)
    assert (unwatched.rounds["train_seconds"] > 0).all()
    for table in ("rounds", "groups", "devices"):
        one, other = (
            getattr(each, table).drop(columns="train_seconds", errors="ignore")
            for each in (watched, unwatched)
        )
        pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_postponed_training_fails_in_its_own_round():
    changes = {"learning.model": "mlp", "learning.learning_rate": 1e6, "market.pilot_rounds": 0}
    messages = []
    for watch in (lambda _: None, None):
        with pytest.raises(RunError, match=r"diverged in round [1-9];") as failure:
            run(checked(WORLD, changes), watch=watch)
        messages.append(str(failure.value))
    assert messages[0] == messages[1]


def test_groups_are_the_sums_of_their_devices_across_batches_of_rounds():
    tasks = [{"name": name, "market": WORLD["market"], "mechanism": "auction"} for name in "ab"]
    world = {key: WORLD[key] for key in ("rounds", "devices", "capacity")} | {"tasks": tasks}
    result = run(checked(world, {"devices.0.count": 300}))
    devices = result.devices.assign(joined=lambda table: table["action"] == "J")
    sums = {"joined": "joined", "work": "work", "reward": "rewards_paid", "payoff": "payoff"}
    keys = ["task", "round", "group"]
    expected = devices.groupby(keys)[list(sums)].sum().rename(columns=sums)
    found = result.groups.set_index(keys).sort_index()[list(sums.values())]
    pd.testing.assert_frame_equal(found, expected)
