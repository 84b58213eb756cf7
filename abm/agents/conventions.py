"""What Mesa expects of a model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any, ClassVar

import mesa
import numpy as np
lazy import networkx as nx

from abm.agents.device import Device
from abm.agents.edge import EdgeStation
from abm.agents.macro import MacroStation
from abm.agents.roster import Roster
from abm.market.ledger import Entry
from abm.settings.scenario import Scenario
from abm.world.conditions import World
from abm.world.population import Population
from mechanisms.arrays import Mask


class MesaModel(mesa.Model):  # type: ignore[misc]
    """The side of `FederatedModel` that faces Mesa: its agents, their ids, and its data."""

    model_reporters: ClassVar[Mapping[str, Any]] = {}
    """Mesa's reporters, to collect beside the table of rounds. Set them in a subclass."""
    agent_reporters: ClassVar[Mapping[str, Any]] = {}

    macro_stations: list[MacroStation]
    edge_stations: list[EdgeStation]
    relays: Mask
    running: bool

    def __init__(self, settings: Scenario) -> None:
        super().__init__(rng=settings.seed)
        self.settings = settings
        self.population = self._populate(settings)
        self.world = World(settings, self.population)
        self.roster = Roster(self)
        self.last: list[Entry] = []
        """The latest finished round, for each task."""
        self._stations = len(settings.all_tasks) + self.population.edge_count
        self._other_agents = 0
        self._leaving: dict[mesa.Agent, None] | None = None

    def register_agent(self, agent: mesa.Agent) -> None:
        """Devices are made late, so the ids after the stations' are kept for them."""
        super().register_agent(agent)
        stations = self._stations
        if isinstance(agent, Device):
            agent.unique_id = stations + 1 + agent.index
        else:
            self._other_agents += 1
            skipped = len(self.population) if self._other_agents > stations else 0
            agent.unique_id = self._other_agents + skipped

    def deregister_agent(self, agent: mesa.Agent) -> None:
        if isinstance(agent, Device):
            self.world.gone[agent.index] = True
        if self._leaving is None:
            super().deregister_agent(agent)
        else:
            self._leaving[agent] = None

    def remove_all_agents(self) -> None:
        _ = self.devices
        super().remove_all_agents()

    @cached_property
    def devices(self) -> list[Device]:
        """The device agents in order, with those that have left."""
        return self.roster.everybody()

    @property
    def agents(self) -> Any:
        _ = self.devices
        return super().agents

    @property
    def agents_by_type(self) -> Any:
        _ = self.devices
        return super().agents_by_type

    @property
    def agent_types(self) -> list[type]:
        return list(self.agents_by_type)

    @property
    def topology(self) -> nx.Graph[mesa.Agent]:
        """The agents, with links from devices to stations, and on to the tasks they relay."""
        graph: nx.Graph[mesa.Agent] = nx.Graph()
        graph.add_nodes_from(self.agents)
        links = [(device.edge, device) for device in self.devices]
        links += [
            (self.macro_stations[t], self.edge_stations[e]) for t, e in np.argwhere(self.relays)
        ]
        graph.add_edges_from([link for link in links if all(end in graph for end in link)])
        return graph

    @cached_property
    def datacollector(self) -> mesa.DataCollector:
        """The table of rounds. With several tasks, a column's name begins with its task's."""
        # Stations lack a device's attributes, for which Mesa would raise.
        of_agents = {
            column: partial(_attribute, reporter) if isinstance(reporter, str) else reporter
            for column, reporter in self.agent_reporters.items()
        }
        return mesa.DataCollector(dict(self.model_reporters), of_agents)

    @contextmanager
    def _collecting(self) -> Iterator[None]:
        """Note a round in `datacollector`. Agents that leave in it stay until they report."""
        leaving: dict[mesa.Agent, None] = {}
        self._leaving = leaving
        try:
            yield
            self._collect()
        finally:
            self._leaving = None
            for agent in leaving:
                with suppress(KeyError):  # It had left before.
                    self.deregister_agent(agent)

    def _collect(self) -> None:
        collector = self.datacollector
        rows = max(map(len, collector.model_vars.values()), default=0)
        for column in self._row():
            if column not in collector.model_reporters:
                collector._new_model_reporter(column, partial(_report, column))
                collector.model_vars[column] = [None] * rows
        collector.collect(self)

    def __getstate__(self) -> dict[str, Any]:
        # The scenario goes first, since loading it runs the files that hold users' classes.
        return {"settings": self.settings} | dict(super().__getstate__())

    def _populate(self, settings: Scenario) -> Population:
        return Population.draw(settings)

    def _row(self) -> dict[str, Any]:
        if len(self.last) == 1:
            return self.last[0].row | {"seed": self.settings.seed}
        row = {f"{e.task}.{column}": value for e in self.last for column, value in e.row.items()}
        return row | {"seed": self.settings.seed}


def _attribute(name: str, agent: mesa.Agent) -> Any:
    return getattr(agent, name, None)


def _report(column: str, model: MesaModel) -> Any:
    return model._row().get(column)
