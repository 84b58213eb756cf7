"""The links between the three tiers, and the time that a model takes over them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from abm.settings.scenario import Scenario
from abm.settings.spread import ends
from abm.streams import stream
from abm.world.population import Population
from mechanisms.arrays import Floats, Ints, any_of


@dataclass(frozen=True)
class Links:
    """Bandwidths in Mbit/s. That of a station whose transfers take no time is infinite."""

    devices: Floats
    edges: Floats
    macros: Floats
    regions: Ints

    @classmethod
    def nominal(cls, scenario: Scenario, population: Population) -> Self:
        network, stations = scenario.network, population.edge_count
        if (given := network.edge_bandwidth) is None or isinstance(given, tuple):
            edges = np.full(stations, given or np.inf, dtype=np.float64)
        else:
            edges = stream(scenario.seed, "edge bandwidth").uniform(*ends(given), stations)
        macros = np.full(len(scenario.all_tasks), network.macro_bandwidth or np.inf)
        return cls(population.bandwidth, edges, macros, population.edge)

    def transfer_seconds(self, mbit: float, edge_rounds: int) -> Floats | float:
        """Each device's own: the model goes down and up once in every edge round."""
        if not mbit:
            return 0.0
        with np.errstate(divide="ignore"):
            return 2 * mbit * edge_rounds / self.devices

    def relay_seconds(self, task: int, mbit: float) -> Floats | float:
        """What its stations add for each device. The model crosses their links once each way."""
        if not mbit or (self.macros[task] == np.inf and not any_of(self.edges < np.inf)):
            return 0.0
        with np.errstate(divide="ignore"):
            seconds: Floats = 2 * mbit / self.edges + 2 * mbit / self.macros[task]
        return seconds[self.regions]
