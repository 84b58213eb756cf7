"""What a pricing asks: which score, which goals, and how much evidence."""

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from abm import metrics
from abm.settings.scenario import Scenario
from mechanisms.settings import MAX_AMOUNT, SettingError
from scenarios.files.document import InputError
from scenarios.pricing.space import Scope
from scenarios.sweeps.axes import seeds_of
from scenarios.sweeps.journal import Run
from scenarios.sweeps.result import refuse_unknown
from scenarios.sweeps.spec import plain

_FIRST_SEARCH_SEED = 100
_SEARCH_SEEDS = 11
"""A prime, so that no goal or turn in a batch keeps meeting the same seeds."""
_TRIALS = range(4, 1001)
_MOST_GOALS = 20


class Question(NamedTuple):
    metric: str
    goals: list[float]
    """From the easiest."""
    search: Scope
    trials: int
    search_seeds: list[int]
    seeds: list[int]

    @property
    def sign(self) -> int:
        return sign_of(self.metric)

    def read(self, run: Run) -> tuple[float, float, str | None]:
        """A run's pay before fees and forfeits, its score, and why it has none."""
        if run.failure is not None:
            return math.nan, math.nan, run.failure
        rounds, span = run.table("rounds"), metrics.metric(self.metric).span
        values = np.array(rounds[self.metric].to_pylist(), dtype=float)
        known, score = values[~np.isnan(values)], values[-1]
        if span is not metrics.LEVEL and len(known):
            score = known.sum() if span is metrics.FLOW else known.mean()
        paid = json.loads(run.totals)[0]["total_paid"] + sum(rounds["fees"].to_pylist())
        if not math.isfinite(score):
            return paid, math.nan, f"the run ended with no finite {self.metric}"
        return paid, float(score), None


def sign_of(metric: str) -> int:
    """The factor that makes a higher score a better one."""
    return -1 if metrics.metric(metric).better == "lower" else 1


def question_of(
    worlds: Sequence[Scenario],
    metric: str | None,
    goals: Any,
    search: Scope,
    trials: int,
    seeds: Any,
    ceiling: float | None,
) -> Question:
    """The checked question. What is not given comes from the scenario's `goal`."""
    refuse_unknown("search", search, list(get_args(Scope)))
    if trials not in _TRIALS:
        raise InputError(f"trials: expected {_TRIALS[0]} to {_TRIALS[-1]:,}, and found {trials}")
    if ceiling is not None and not 0 < ceiling <= MAX_AMOUNT:
        raise InputError(f"ceiling: expected a positive amount of money, and found {ceiling:g}")
    try:
        seeds = [] if plain(seeds) == 0 else seeds_of(plain(seeds))
    except SettingError as error:
        raise InputError(str(error)) from None

    own = worlds[0].goal.model_dump(exclude_none=True) if worlds[0].goal else {}
    # A scenario's goal for a flow is for one round, where a price is for a whole run.
    own = {name: v for name, v in own.items() if metrics.metric(name).span is metrics.LEVEL}
    metric = metric or next(iter(own), "test_accuracy")
    refuse_unknown("metric", metric, [name for name, m in metrics.ROUNDS.items() if m.better])
    declared = metrics.metric(metric)
    for world in worlds:
        if lacking := declared.lacks(world.all_tasks[0]):
            raise InputError(f"the metric {metric} needs {lacking}; choose another with --metric")
    if goals is None and (metric not in own or any(w.goal != worlds[0].goal for w in worlds)):
        raise InputError(f"say which {metric} to price, with --goals")
    try:
        goals = np.unique(np.array(own[metric] if goals is None else goals, dtype=float)).tolist()
    except TypeError, ValueError:
        raise InputError(f"goals: expected numbers such as 0.7,0.8, and found {goals}") from None
    low, high = declared.limits if declared.unit.percent else metrics.ANY
    if not 0 < len(goals) <= _MOST_GOALS or not all(
        low <= g <= high and math.isfinite(g) for g in goals
    ):
        wanted = "shares such as 0.8" if declared.unit.percent else "numbers"
        raise InputError(f"goals: expected 1 to {_MOST_GOALS} {wanted}, and found {goals}")

    taken = set(seeds)
    free = range(_FIRST_SEARCH_SEED, _FIRST_SEARCH_SEED + _SEARCH_SEEDS + len(taken))
    search_seeds = [seed for seed in free if seed not in taken][:_SEARCH_SEEDS]
    return Question(metric, goals[:: sign_of(metric)], search, trials, search_seeds, seeds)
