"""A goal judges only the tasks that have its columns."""

import pytest

from scenarios import InputError, compare, load, report, run, sweep

DEVICES = [{"count": 4, "samples": 20, "cost": 1}]
PAID = {"mechanism": "random", "market": {"budget": 2}}
TWO_TASKS = {
    "rounds": 1,
    "goal": {"test_accuracy": 1},
    "devices": DEVICES,
    "tasks": [{"name": "trained", "learning": {}, **PAID}, {"name": "counted", **PAID}],
}


def test_a_task_without_the_column_neither_reaches_the_goal_nor_misses_it():
    assert run(load(TWO_TASKS)).totals.goal_reached.tolist() == [False, None]


def test_such_a_task_has_no_least_budget(tmp_path):
    spec = {"scenario": TWO_TASKS, "vary": {"tasks.trained.market.budget": [1, 2]}, "seeds": 1}
    result = sweep(spec, tmp_path, workers=1)
    assert result.least_budget("tasks.trained.market.budget").task.tolist() == ["trained"]
    written = {path.name for path in report(tmp_path).parent.glob("*least-budget.csv")}
    assert written == {"task1-least-budget.csv"}


def test_a_regression_has_no_accuracy_to_aim_for_or_to_rank_by():
    regression = {"devices": DEVICES, "learning": {"dataset": "student-teacher"}, **PAID}
    with pytest.raises(InputError, match=r"goal\.test_accuracy: needs data with classes"):
        load(regression | {"goal": {"test_accuracy": 0.5}})
    with pytest.raises(InputError, match="test_accuracy needs data with classes"):
        compare(regression, ["random", "greedy"], metric="test_accuracy")
