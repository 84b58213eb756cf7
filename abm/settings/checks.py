"""Whether a scenario can run, decided before it does, and the same for every seed."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from abm.faults import RunError
from abm.market.context import TaskContext
from abm.market.game import TIE
from abm.settings.limits import MAX_DEVICE_TASKS
from abm.settings.overrides import overridden
from abm.settings.problems import validated
from abm.settings.scenario import Scenario
from abm.settings.task import Task
from abm.world.population import Population
from mechanisms import needs
from mechanisms.parts import did_you_mean, failure_in, file_of, source_of
from mechanisms.records.signals import AFTER, BEFORE
from mechanisms.settings import SettingError, faults_under
from mechanisms.welfare.optimum import optimum
lazy from abm.world.trace import TraceReplay
lazy from learning.check import check

# A cost must be this many times the tolerance of a tie.
_RESOLUTION = 100


def checked(typed: Any, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """A scenario that can run, from another one or from typed settings, with dotted overrides."""
    scenario = validated(Scenario, overridden(typed, overrides or {}))
    varied, largest = Population.most_varied(scenario), cache(partial(Population.largest, scenario))
    _check_size(scenario, varied)
    if scenario.capacity.trace is not None:
        TraceReplay(scenario, largest())
    for task in scenario.all_tasks:
        try:
            if task.market.error:
                task.market.error.check(TaskContext(scenario, task, largest()))
            check_needs(TaskContext(scenario, task, varied))
            _check_training(task, largest)
            if task.market.error and not task.market.error.needs_training:
                check_precision(TaskContext(scenario, task, largest()))
        except SettingError as error:
            raise SettingError(scenario.key_of(task, error.key), error.message) from None
    _check_goal(scenario)
    return scenario


def check_precision(context: TaskContext) -> None:
    """Refuse a market whose utility so dwarfs its costs that float64 loses them in a payoff."""
    devices, costs = context.population, context.costs
    if context.worth is None or not devices.valuation.any():
        return
    everybody, ones = np.ones(len(devices), dtype=bool), np.ones(len(devices))
    with np.errstate(over="ignore", invalid="ignore"):
        free_work = optimum(context.worth, everybody, 0 * ones, ones, trading=True)
    if free_work is None:
        return
    value = devices.valuation.max() * free_work.welfare / len(devices)
    cost = costs[costs > 0].min(initial=1e100)
    if not value * TIE * _RESOLUTION <= cost:
        beside = f", beside a cost of {cost:.3g}" if costs.any() else ""
        raise SettingError(
            "market.error.floor",
            f"the model can be worth {value:.3g} to a device{beside}, so payoffs cannot be told"
            " apart in float64; give the error a higher floor",
        )


def check_needs(context: TaskContext) -> None:
    """Refuse devices that lack what the mechanism, or the behaviour's start, needs."""
    scenario, mechanism, size = context.scenario, context.task.mechanism, len(context.costs)
    behaviours = [group.behaviour or scenario.behaviour for group in scenario.groups]
    # Once devices learn their markups, no two need ask the same.
    markups = context.population.markup
    if step := max(each.markup_step for each in behaviours):
        markups = markups + np.linspace(0, step, size)
    seen = replace(context.platform().observe(context.costs * (1 + markups)), round=1)
    askers = [(f"mechanism {mechanism.kind}", mechanism.needs)]
    if any(each.start == "optimum" for each in behaviours):
        askers.append(
            ("behaviour.start: optimum", (needs.UTILITY, needs.WHOLE_WORK, needs.OPTIMUM))
        )
    for asker, wanted in askers:
        for need in wanted:
            try:
                met = need.met(seen)
            except RunError, SettingError:
                raise
            except Exception as error:
                fault = failure_in(source_of(type(mechanism)), error)
                raise SettingError("mechanism", f"a need of {asker} failed: {fault}") from error
            if not met:
                raise SettingError(need.key, f"{asker} needs {need.wanted}")


def _check_size(scenario: Scenario, devices: Population) -> None:
    tasks, listed = len(scenario.all_tasks), scenario.network.edge_bandwidth
    if (pairs := tasks * len(devices)) > MAX_DEVICE_TASKS:
        message = f"devices times tasks is {pairs:,}, and the limit is {MAX_DEVICE_TASKS:,}"
        raise SettingError("tasks", f"{message}; use fewer of either")
    if isinstance(listed, tuple) and len(listed) != devices.edge_count:
        message = f"expected one for each of the {devices.edge_count:,} stations"
        raise SettingError("network.edge_bandwidth", f"{message}, and found {len(listed):,}")


def _check_training(task: Task, devices: Callable[[], Population]) -> None:
    for name in sorted(task.signals - BEFORE - AFTER):
        hint = did_you_mean(name, sorted(BEFORE | AFTER))
        raise SettingError("mechanism", f"it asks for the unknown signal {name!r}; {hint}")
    if task.learning is None:
        if task.market.returns == "accuracy-gain":
            raise SettingError("market.returns", "accuracy-gain needs a `learning` section")
        if task.mechanism.needs_learning:
            raise SettingError(
                "learning", f"mechanism {task.mechanism.kind} needs a model to be trained"
            )
        return
    if (path := file_of(task.learning.model.kind)) and not path.is_file():
        raise SettingError("learning.model", f"there is no file {path}")
    with faults_under("learning"):
        check(task.learning, devices().clients(), validation=task.validates)


def _check_goal(scenario: Scenario) -> None:
    faults = [scenario.goal and scenario.goal.lacks(task) for task in scenario.all_tasks]
    if faults[0] and all(faults):
        raise faults[0]
