"""What a scenario makes of the user's tables, so that no column or row is ignored in silence."""

from dataclasses import replace
from functools import cache

from abm.settings.fleet import Fleet
from abm.settings.scenario import Scenario
from abm.world.population import Population
from learning.datasets.tables.usage import TableUsage
lazy from abm.world.fleet import fleet_usage
lazy from abm.world.trace import TraceReplay


def tables_read(scenario: Scenario) -> list[TableUsage]:
    """For a checked scenario: its fleet, its log and its data files."""
    found, devices = [], cache(lambda: Population.largest(scenario))
    if isinstance(scenario.devices, Fleet):
        found.append(fleet_usage(scenario.devices))
    if scenario.capacity.trace is not None:
        found.append(TraceReplay(scenario, devices()).usage())
    for task in scenario.all_tasks:
        for training in task.trainings:
            if training.dataset.files():
                found += [
                    replace(usage, key=scenario.key_of(task, f"learning.{usage.key}"))
                    for usage in training.dataset.usage(training, devices().clients())
                ]
    return list(dict.fromkeys(found))
