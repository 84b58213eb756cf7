"""Compute and bandwidth that fluctuate together within a region, and persist over rounds."""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy.special import erf

from abm.settings.scenario import Scenario
from abm.streams import stream
from mechanisms import State
from mechanisms.arrays import Floats, Ints

_DEVICES_AT_ONCE = 4096
"""A smaller population has several rounds worked out together, which spares NumPy calls."""


class Factors(NamedTuple):
    """Multiples of the nominal capacities."""

    compute: Floats | float
    bandwidth: Floats | float
    edge_bandwidth: Floats | float
    macro_bandwidth: Floats | float


class Fluctuation:
    """Each device's factor 1 + fluctuation x (2 Phi(z) - 1), for compute and for bandwidth.

    z = sqrt(rho) R + sqrt(1 - rho) e, where the region's R and the device's e are stationary AR(1)
    with unit variance. They share one coefficient, so z is AR(1) too, and is all that is kept.
    """

    def __init__(self, scenario: Scenario, regions: Ints, region_count: int) -> None:
        self.scenario = scenario
        self.regions = regions
        self.region_count = region_count
        self.z: State = {}
        """For devices, edge stations and macro stations: compute's and bandwidth's, as two rows."""
        self._ahead: dict[int, tuple[State, Factors]] = {}

    def advance(self, round: int) -> Factors:
        """This round's factors. Rounds come in order."""
        if not self.scenario.capacity.fluctuation:
            return Factors(1.0, 1.0, 1.0, 1.0)
        if round not in self._ahead:
            count = min(_DEVICES_AT_ONCE // len(self.regions), self.scenario.rounds + 1 - round)
            self._ahead = self._work_out(range(round, round + max(count, 1)))
        self.z, factors = self._ahead.pop(round)
        return factors

    def restore(self, z: State) -> None:
        self.z, self._ahead = z, {}

    def _work_out(self, rounds: range) -> dict[int, tuple[State, Factors]]:
        """An edge station's z is its region's R, and a macro's its own."""
        scenario, network = self.scenario, self.scenario.network

        def normals(purpose: str, count: int) -> Floats:
            drawn = np.empty((len(rounds), count, 2))
            for round, own in zip(rounds, drawn, strict=True):
                stream(scenario.seed, purpose, round).standard_normal(out=own)
            return drawn

        regional = normals("regional capacity", self.region_count)
        own = normals("device capacity", len(self.regions))
        rho = math.sqrt(scenario.capacity.regional_correlation)
        _correlate(own, regional.take(self.regions, 1), rho)
        z = {"devices": self._path("devices", own)}
        if network.edge_bandwidth is not None:
            z["edges"] = self._path("edges", regional)
        if network.macro_bandwidth is not None:
            z["macros"] = self._path("macros", normals("macro capacity", len(scenario.all_tasks)))
        factors = {name: self._factors(path) for name, path in z.items()}

        def at(turn: int) -> tuple[State, Factors]:
            links = (factors[k][turn, 1] if k in z else 1.0 for k in ("devices", "edges", "macros"))
            now: State = {name: path[turn] for name, path in z.items()}
            return now, Factors(factors["devices"][turn, 0], *links)

        return {round: at(turn) for turn, round in enumerate(rounds)}

    def _path(self, name: str, normals: Floats) -> Floats:
        """The next values of this z, as (rounds, 2, count), from (rounds, count, 2) normals."""
        settings, path = self.scenario.capacity, normals.swapaxes(1, 2).copy()
        _correlate(path[:, 1], path[:, 0], settings.coupling)
        last = self.z.get(name)
        for z in path:
            if last is not None:
                _correlate(z, last, settings.persistence)
            last = z
        return path

    def _factors(self, z: Floats) -> Floats:
        factors = z / math.sqrt(2)
        erf(factors, out=factors)
        factors *= self.scenario.capacity.fluctuation
        factors += 1
        return factors


def _correlate(normals: Floats, given: Floats, correlation: float) -> None:
    """Give independent standard normals, in place, this correlation to the given ones."""
    if correlation:
        normals *= math.sqrt(1 - correlation**2)
        normals += correlation * given
