"""A model that remembers its rounds, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from abm.faults import RunError
from abm.market.ledger import Entry
from abm.model import FederatedModel
from abm.settings.scenario import Scenario
from mechanisms import Chart
from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.theory.charts import welfare_landscape
from scenarios.dashboard.directory import Directory
from scenarios.dashboard.outlook import Outlook, Status, outlook
from scenarios.files.loading import load
from scenarios.runs.tables import Recorder, rounds_table

MOST_TABLE_ROWS = 500_000
"""Of devices, and of groups. Past it, the oldest rounds lose their rows."""
_LEAST_ROWS = 250
"""A round's charts, or a table of it however short, take about as much memory as this many rows."""
_TOTALS = ("pilot_paid", "total_paid", "rounds_to_goal", "paid_to_goal")
_ADDED = [*Outlook._fields, "earned", "station_down"]


@dataclass
class Snapshot:
    """One task's round. The last three fields are large, and become None as the run goes on."""

    values: dict[str, Any]
    """The row of the table of rounds, with the task's totals so far."""
    by_row: Ints
    """(rows of stations, statuses): the number of devices."""
    by_band: Ints
    """(bands of groups, statuses)."""
    down: Mask
    """For each row, whether a station is down."""
    relayed: Mask
    capacity: Floats
    """For each row, the compute that was online, over the nominal compute of all its devices."""
    charts: list[Chart] | None
    groups: pa.Table | None
    devices: pa.Table | None
    """The round's rows of the table of devices, and then the columns `_ADDED`."""


class RecordedModel(FederatedModel):
    """A `FederatedModel` that remembers its rounds. It takes a file or a bundled name too."""

    def __init__(
        self, source: str | Path | Scenario, rng: int | None = None, **kwargs: Any
    ) -> None:
        # Mesa's page passes only plain values, and on Reset a `scenario` of its own.
        kwargs.pop("scenario", None)
        super().__init__(source if isinstance(source, Scenario) else load(source), rng, **kwargs)
        devices, tasks = self.population, len(self.macro_stations)
        self.directory = Directory(devices)
        self.snapshots: list[list[Snapshot]] = [[] for _ in range(tasks)]
        """For each task, one for each round."""
        rows = {"devices": len(devices), "groups": len(devices.group_names), "charts": 0}
        self.kept = {
            name: MOST_TABLE_ROWS // (tasks * max(count, _LEAST_ROWS))
            for name, count in rows.items()
        }
        """The number of rounds that keep each of a snapshot's large fields."""
        self._recorder = Recorder(self)
        self._recorder.records_devices = self.kept["devices"] > 0
        self._earned = np.zeros((tasks, len(devices)))

    def learn(self) -> list[Entry]:
        relays = self.relays.copy()  # Learning changes them for the next round.
        entries = super().learn()
        for task, (entry, snapshots) in enumerate(zip(entries, self.snapshots, strict=True)):
            snapshots.append(self._snapshot(task, outlook(entry, entries), relays[task]))
            for name, rounds in self.kept.items():
                if len(snapshots) > rounds:
                    setattr(snapshots[-rounds - 1], name, None)
        return entries

    def tables(self) -> dict[str, pa.Table]:
        """A run's `rounds` so far, and its `groups` and `devices` in the rounds that keep them."""
        played = [each for tasks in zip(*self.snapshots, strict=True) for each in tasks]
        rows = [{k: v for k, v in each.values.items() if k not in _TOTALS} for each in played]
        parts = {"groups": [each.groups for each in played if each.groups]}
        if self.settings.record_devices:
            parts["devices"] = [e.devices.drop_columns(_ADDED) for e in played if e.devices]
        return {"rounds": rounds_table(rows)} | {
            name: pa.concat_tables(tables, promote_options="default")
            for name, tables in parts.items()
            if tables
        }

    def _snapshot(self, task: int, seen: Outlook, relays: Mask) -> Snapshot:
        entry, directory, devices = self.last[task], self.directory, self.population
        self._recorder.add(entry)
        tables = self._recorder.take()
        self._earned[task] += entry.rewards - entry.outcome.prices
        if (table := tables.get("devices")) is not None:
            more = *seen, self._earned[task].copy(), self.world.down[devices.edge]
            for name, column in zip(_ADDED, more, strict=True):
                table = table.append_column(name, pa.array(column, from_pandas=True))
        account, now = self.macro_stations[task].account, entry.conditions
        online, nominal = (
            np.bincount(directory.row, compute, directory.rows)
            for compute in (now.online * now.compute, devices.compute)
        )
        return Snapshot(
            values=entry.row | {name: getattr(account, name) for name in _TOTALS},
            by_row=_counted(seen.status, directory.row, directory.rows),
            by_band=_counted(seen.status, directory.band, len(directory.bands)),
            down=np.bincount(directory.station_row, self.world.down) > 0,
            relayed=np.bincount(directory.station_row, relays) > 0,
            capacity=online / np.where(nominal > 0, nominal, np.nan),
            charts=list(self._charts(task)),
            groups=tables["groups"],
            devices=table,
        )

    def _charts(self, task: int) -> Iterator[Chart]:
        entry, directory = self.last[task], self.directory
        game = entry.game
        if entry.summary.optimal_welfare is not None and game.optimum is not None:
            able = game.seen.online & ~game.free_riders
            groups = {
                name: able & (directory.band == at) for at, name in enumerate(directory.bands)
            }
            yield welfare_landscape(game.seen, game.costs, entry.contributors, groups, game.optimum)
        try:
            yield from self.macro_stations[task].charts(entry)
        except RunError as error:
            # A chart is no part of the run, which goes on.
            yield Chart("No chart", "", "", (), str(error))


def _counted(status: Ints, bins: Ints, size: int) -> Ints:
    counts = np.bincount(bins * len(Status) + status, minlength=size * len(Status))
    return counts.reshape(size, -1).astype(np.int32)
