"""Availability and capacities replayed from a log."""

from functools import lru_cache

import numpy as np
import pandas as pd

from abm.population import Population
from abm.settings.network import MAX_AMOUNT
from abm.settings.scenario import Scenario
from abm.streams import stream
from abm.tables import Table
from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.settings import SettingError

_VALUES = ("online", "compute", "bandwidth")


class Replay:
    """Where the log says nothing, a device is online at its nominal capacities.

    A real fleet's devices go by their ids. Drawn devices take the log's devices in turn.
    """

    def __init__(self, scenario: Scenario, population: Population) -> None:
        trace = scenario.capacity.trace
        assert trace is not None
        table = Table.at(trace.path, "capacity.trace.path", trace.columns)
        log = _read(table)
        logged, names = pd.factorize(log["device"])
        if population.ids is None:
            self._source = np.arange(len(population)) % len(names)
        else:
            strangers = ~names.isin(population.ids)
            table.refuse(log["device"], strangers[logged], "a device of the fleet")
            self._source = names.get_indexer(pd.Index(population.ids))

        # A row's key orders it by device and then by time, so one search serves all devices.
        self._times, moments = np.unique(log["time"].to_numpy(), return_inverse=True)
        keys = logged * len(self._times) + moments
        self._columns = {
            name: _ordered(keys, log[name].to_numpy()) for name in _VALUES if name in log
        }
        self._population, self._round_seconds = population, trace.round_seconds

        span = self._times[-1]
        if trace.start == "random":
            pilot = max(task.market.pilot_rounds for task in scenario.all_tasks)
            latest = max(span - (scenario.rounds - 1) * trace.round_seconds, 0)
            earliest = min(pilot * trace.round_seconds, latest)
            self._start = stream(scenario.seed, "trace start").uniform(earliest, latest)
        elif trace.start > span:
            raise SettingError("capacity.trace.start", f"the log lasts only {span:g} seconds")
        else:
            self._start = trace.start

    def at(self, round: int) -> tuple[Mask, Floats, Floats]:
        """Who is online as the round begins, with the nominal compute and bandwidth."""
        now = max(self._start + (round - 1) * self._round_seconds, 0)
        # A microsecond's grace keeps a row on a round's boundary from being missed by rounding.
        moment = int(np.searchsorted(self._times, now + 1e-6, side="right")) - 1
        first_key = self._source * len(self._times)

        def latest(name: str, otherwise: Floats) -> Floats:
            if name not in self._columns:
                return otherwise
            keys, values = self._columns[name]
            row = np.searchsorted(keys, first_key + moment, side="right") - 1
            return np.where((self._source >= 0) & (keys[row] >= first_key), values[row], otherwise)

        devices = self._population
        online = latest("online", np.ones(len(devices))) > 0
        return online, latest("compute", devices.compute), latest("bandwidth", devices.bandwidth)


def _ordered(keys: Ints, values: Floats) -> tuple[Ints, Floats]:
    """The filled cells by key, behind a sentinel that belongs to no device."""
    filled = np.flatnonzero(~np.isnan(values))
    order = filled[np.argsort(keys[filled], kind="stable")]
    return np.append(-1, keys[order]), np.append(np.nan, values[order])


@lru_cache(maxsize=2)
def _read(table: Table) -> pd.DataFrame:
    """The log, with its times in seconds from the first."""
    required = ("device", "time")
    log = table.read(text=required, numbers=_VALUES, required=required, blank=_VALUES)
    if len(log.columns) == len(required):
        raise SettingError(table.key, f"{table.path} needs a column of {', '.join(_VALUES)}")
    for name in log.columns.intersection(list(_VALUES)):
        column = log[name]
        if name == "online":
            table.refuse(column, column.notna() & ~column.isin([0, 1]), "0 or 1")
        table.refuse(column, (column < 0) | (column > MAX_AMOUNT), "a capacity from 0")

    if not log["time"].str.contains(r"\d[-/:]\d|\d\.\d+\.\d").any():
        seconds = table.read(numbers=("time",))["time"]
        return log.assign(time=seconds - seconds.min())
    dates = pd.to_datetime(log["time"], format="ISO8601", utc=True, errors="coerce")
    table.refuse(log["time"], dates.isna(), "seconds, or a time such as 2026-01-31 14:05:00")
    return log.assign(time=(dates - dates.min()).dt.total_seconds())
