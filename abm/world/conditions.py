"""What happens to devices and stations whatever the mechanisms do."""

from dataclasses import dataclass

import numpy as np

from abm.settings.scenario import Scenario
from abm.streams import stream
from abm.world.capacity import Fluctuation
from abm.world.links import Links
from abm.world.population import Population
from mechanisms import State
from mechanisms.arrays import Floats, Mask, any_of
from mechanisms.state import nested, under
lazy from abm.world.trace import TraceReplay


@dataclass(frozen=True)
class Conditions:
    """One round's, for each device. Nobody knows in advance what will break."""

    online: Mask
    compute: Floats
    links: Links
    breaks_down: Mask
    cut_off: Mask
    """Its station goes down during the round."""

    @property
    def bandwidth(self) -> Floats:
        return self.links.devices


class World:
    """Breakdowns, outages, repairs, arrivals, departures and capacities."""

    def __init__(self, scenario: Scenario, population: Population) -> None:
        self.scenario = scenario
        self.population = population
        self.broken: Mask = np.zeros(len(population), dtype=bool)
        self.down: Mask = np.zeros(population.edge_count, dtype=bool)
        self.gone: Mask = np.zeros(len(population), dtype=bool)
        """The devices that have quit, or were removed from the model."""
        self.links = Links.nominal(scenario, population)
        self.fluctuation = Fluctuation(scenario, population.edge, population.edge_count)
        self.replay = None
        if scenario.capacity.trace is not None:
            self.replay = TraceReplay(scenario, population)

    def advance(self, round: int) -> Conditions:
        """Make the repairs, then draw what will go wrong in this round."""
        capacity, devices = self.scenario.capacity, self.population
        if any_of(self.broken):
            self.broken &= ~self._strikes("device repair", capacity.repair, self.broken, round)
        if any_of(self.down):
            self.down &= ~self._strikes("station repair", capacity.repair, self.down, round)
        present = (devices.arrives <= max(round, 1)) & (round < devices.leaves)
        online = present & ~(self.gone | self.broken | self.down[devices.edge])

        compute, bandwidth = devices.compute, devices.bandwidth
        if self.replay is not None:
            logged_on, compute, bandwidth = self.replay.at(round)
            online &= logged_on
        factors = self.fluctuation.advance(round)

        breakdowns = self._strikes("breakdown", capacity.breakdown, self.broken, round) & present
        outages = self._strikes("outage", self.scenario.network.edge_outage, self.down, round)
        self.broken |= breakdowns
        self.down |= outages
        links = Links(
            devices=bandwidth * factors.bandwidth,
            edges=self.links.edges * factors.edge_bandwidth,
            macros=self.links.macros * factors.macro_bandwidth,
            regions=devices.edge,
        )
        return Conditions(
            online, compute * factors.compute, links, breakdowns, outages[devices.edge]
        )

    def state_dict(self) -> State:
        masks: State = {"broken": self.broken, "down": self.down, "gone": self.gone}
        return masks | nested("z", self.fluctuation.z)

    def load_state_dict(self, arrays: State) -> None:
        self.broken, self.down, self.gone = arrays["broken"], arrays["down"], arrays["gone"]
        self.fluctuation.restore(under("z", arrays))

    def _strikes(self, purpose: str, chance: float, like: Mask, round: int) -> Mask:
        if not chance:
            return np.zeros(len(like), dtype=bool)
        return stream(self.scenario.seed, purpose, round).random(len(like)) < chance
