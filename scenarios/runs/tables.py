"""A run's rounds as Arrow tables."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, get_args, get_type_hints

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from abm.market.ledger import OFFLINE, Entry, Summary
from abm.settings.limits import MAX_ROUNDS
from abm.world.population import Population
from abm.world.work import Loss
from mechanisms import Action
from mechanisms.arrays import Floats, Ints, Mask, concatenated, indices_of
from mechanisms.records.effort import EFFORTS
from mechanisms.records.outcome import BUY, JOIN
lazy from abm.model import FederatedModel

Columns = dict[str, Any]
"""Arrays by name. NaN is stored as null, and None stands for a column of nulls."""

_ARROW = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_ROUND_TYPES = {
    name: _ARROW[(get_args(hint) or [hint])[0]] for name, hint in get_type_hints(Summary).items()
}
_ACTIONS = [*(action.name[0] for action in Action), None]
_LOSSES = [None if loss is Loss.NONE else loss.name.lower() for loss in Loss]
_DEVICES_AT_ONCE = 2**14
"""A smaller population has several rounds summed by group together, which spares NumPy calls."""


class _Figures(NamedTuple):
    """What the table of groups counts and sums, for each device."""

    states: Ints
    refused: Mask
    work: Floats
    rewards_paid: Floats
    revenue: Floats
    steps_delivered: Ints
    payoff: Floats

    @classmethod
    def of(cls, entry: Entry) -> Self:
        work, prices = entry.outcome.work, entry.outcome.prices
        return cls(
            entry.states, entry.refused, work, entry.rewards, prices, entry.steps, entry.payoffs
        )


class Recorder:
    """Holds rounds until they are taken as tables."""

    def __init__(self, model: FederatedModel, *, devices: bool = True) -> None:
        settings, self.population = model.settings, model.population
        self.tasks = [task.name for task in settings.all_tasks]
        self.records_devices = settings.record_devices and devices
        self._rounds: list[dict[str, Any]] = []
        self._ungrouped: list[_Figures] = []
        self._groups: list[Columns] = []
        self._devices: list[Columns] = []

    @property
    def rows(self) -> int:
        """About how much is held, in rows of the table of devices."""
        return len(self._devices) * len(self.population) + 100 * len(self._rounds)

    def add(self, entry: Entry) -> None:
        self._rounds.append(entry.row)
        self._ungrouped.append(_Figures.of(entry))
        if len(self._ungrouped) * len(self.population) >= _DEVICES_AT_ONCE:
            self._group()
        if self.records_devices:
            self._devices.append(self._keyed([entry.row], _device_columns(entry, self.population)))

    def take(self) -> dict[str, pa.Table]:
        """The rounds added since the last call, by the table's name."""
        self._group()
        held = {"groups": self._groups, "devices": self._devices}
        labels = _labels(self.population) | {
            "task": self.tasks,
            "action": _ACTIONS,
            "lost": _LOSSES,
        }
        tables = {name: _table(parts, labels) for name, parts in held.items() if parts}
        if self._rounds:
            tables["rounds"] = rounds_table(self._rounds)
        self._rounds, self._groups, self._devices = [], [], []
        return tables

    def _group(self) -> None:
        if rounds := len(self._ungrouped):
            columns = _group_columns(self._ungrouped, self.population)
            self._groups.append(self._keyed(self._rounds[-rounds:], columns))
            self._ungrouped = []

    def _keyed(self, rounds: Sequence[dict[str, Any]], columns: Columns) -> Columns:
        """Columns with equally many rows for each of these rounds, led by the task and round."""
        each = len(columns["group"]) // len(rounds)
        tasks = np.array([self.tasks.index(row["task"]) for row in rounds], dtype=np.int8)
        numbers = np.array([row["round"] for row in rounds])
        return {"task": tasks.repeat(each), "round": numbers.repeat(each), **columns}


def rounds_table(rows: Sequence[dict[str, Any]]) -> pa.Table:
    """Rows of `Entry.row`. A column keeps its type when it is all null."""
    names = dict.fromkeys([*_ROUND_TYPES, *(name for row in rows for name in row)])
    row = pa.struct([(name, _ROUND_TYPES.get(name, pa.float64())) for name in names])
    return pa.Table.from_struct_array(pa.array(rows, row))


def population_table(population: Population) -> pa.Table:
    """What was drawn for each device."""
    traits = ("group", "edge", "samples", "cost", "valuation", "markup", "compute", "bandwidth")
    columns = {"device": np.arange(len(population))} | {
        name: getattr(population, name)
        for name in (*traits, "free_rider", "attacker", "misreporter", "label_noise", "arrives")
    }
    leaves = pa.array(population.leaves, mask=population.leaves > MAX_ROUNDS)
    return _table([columns], _labels(population)).append_column("leaves", leaves)


def _device_columns(entry: Entry, population: Population) -> Columns:
    seen, outcome, offers = entry.game.seen, entry.outcome, entry.offers
    return {
        "device": np.arange(len(population)),
        "group": population.group,
        "edge": population.edge,
        "action": entry.states,
        "online": seen.online,
        "compute": entry.conditions.compute,
        "bandwidth": entry.conditions.bandwidth,
        "ask": seen.asks,
        "offered_work": np.where(entry.invited, offers.work, np.nan),
        "offered_reward": np.where(entry.invited, offers.rewards, np.nan),
        "offered_price": offers.prices,
        "work": outcome.work,
        **{name: entry.efforts.get(name) for name in EFFORTS[1:]},
        "epsilon": entry.epsilons,
        "cost": entry.costs,
        "joules": entry.joules,
        "reward": entry.rewards,
        "price_paid": outcome.prices,
        "steps": entry.steps,
        "lost": entry.delivery.lost,
        "payoff": entry.payoffs,
        "own_error": entry.errors,
        "contribution": entry.contributions,
        "own_accuracy": entry.own_scores and entry.own_scores.accuracy,
        "own_loss": entry.own_scores and entry.own_scores.loss,
        "alone_accuracy": entry.alone_scores and entry.alone_scores.accuracy,
        "alone_loss": entry.alone_scores and entry.alone_scores.loss,
    }


def _group_columns(rounds: Sequence[_Figures], population: Population) -> Columns:
    figures, groups = (
        _Figures(*map(concatenated, zip(*rounds, strict=True))),
        len(population.group_names),
    )
    size = len(rounds) * groups
    rows = (np.arange(0, size, groups)[:, None] + population.group).ravel()
    states = figures.states * np.int64(size) + rows
    counts = np.bincount(states, minlength=(OFFLINE + 1) * size).reshape(-1, size)
    # Those that abstain are often most, and add nothing.
    holds = (figures.states == JOIN) | (figures.states == BUY)
    active = indices_of(holds | (figures.payoff != 0) | (figures.rewards_paid != 0))

    def total(values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(rows[active], values[active], size).astype(values.dtype)

    return {
        "group": np.arange(size) % groups,
        "joined": counts[Action.JOIN],
        "bought": counts[Action.BUY],
        "abstained": counts[Action.ABSTAIN],
        "offline": counts[OFFLINE],
        "refused": np.bincount(rows[figures.refused], minlength=size),
        **{name: total(getattr(figures, name)) for name in _Figures._fields[2:]},
    }


def _labels(population: Population) -> dict[str, Any]:
    """For each column that is held as codes, the text that they stand for."""
    named = {"group": population.group_names, "device": population.ids, "edge": population.edge_ids}
    return {name: labels for name, labels in named.items() if labels is not None}


def _table(parts: Sequence[Columns], labels: dict[str, Any]) -> pa.Table:
    columns, sizes = {}, [len(part["group"]) for part in parts]
    nulls = pa.nulls(sum(sizes), pa.float64())
    for name in parts[0]:
        if all(part[name] is None for part in parts):
            columns[name] = nulls
            continue
        arrays = [
            np.full(size, np.nan) if part[name] is None else part[name]
            for part, size in zip(parts, sizes, strict=True)
        ]
        values = concatenated(arrays)
        if name in labels:
            columns[name] = pa.array(labels[name], pa.string()).take(values)
        else:
            columns[name] = pa.array(values, from_pandas=True)
    return pa.table(columns)
