"""The roster: what is drawn for each device, once."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from abm.settings.devices import Group, Traits
from abm.settings.fleet import Fleet
from abm.settings.limits import MAX_ROUNDS
from abm.settings.scenario import Scenario
from abm.settings.spread import Range, ends
from abm.streams import stream
from abm.world.ownership import owned_samples
from learning.records import Clients
from mechanisms.arrays import Floats, Ints, Mask, concatenated, read_only
lazy from abm.world.fleet import read_fleet

# (the trait's name, least value, greatest value, how many) -> the values
Picker = Callable[[str, float, float, int], Floats]


_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True)
class Population:
    """One entry per device in every array. Arriving and leaving are masks over it."""

    group_names: tuple[str, ...]
    edge_count: int
    group: Ints
    edge: Ints
    samples: Ints
    cost: Floats
    valuation: Floats
    markup: Floats
    compute: Floats
    bandwidth: Floats
    arrives: Ints
    leaves: Ints
    """The first round after a device has left."""
    free_rider: Mask
    """Whether it does no training, be it in the open or in disguise."""
    label_noise: Floats
    attacker: Mask
    misreporter: Mask
    settings: tuple[Traits, ...]
    """Those of each group."""
    ids: NDArray[Any] | None = None
    """A real fleet's own ids, as text."""
    edge_ids: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.group)

    def clients(self) -> Clients:
        """The roster as the training engine sees it."""
        noise = self.label_noise if self.label_noise.any() else None
        attacks = tuple(group.attack for group in self.settings) if self.attacker.any() else ()
        roster = (self.samples, self.group, self.group_names, self.edge, self.ids)
        return Clients(*roster, noise, attacks, self.attacker)

    def sharing[T](self, setting: Callable[[Traits], T]) -> list[tuple[T, Mask]]:
        """Each value that a setting of groups has, with the devices that have it."""
        values = [setting(group) for group in self.settings]
        firsts = [values.index(value) for value in values]
        if not any(firsts):
            return [(values[0], np.ones(len(self), dtype=bool))]
        first_of = np.array(firsts)[self.group]
        return [(values[first], first_of == first) for first in dict.fromkeys(firsts)]

    @cached_property
    def undisguised(self) -> Mask:
        """The free riders that claim no steps."""
        mask: Mask = self.free_rider & ~self.attacker
        return mask

    @classmethod
    def draw(cls, scenario: Scenario) -> Self:
        """The population of the scenario's seed."""

        def uniform(trait: str, low: float, high: float, count: int) -> Floats:
            return stream(scenario.seed, trait).uniform(low, high, count)

        return cls._build(scenario, uniform, _region_sizes(scenario, uniform))

    @classmethod
    def largest(cls, scenario: Scenario) -> Self:
        """The most devices that any seed can draw, at the top of every range but the cost's."""
        return cls._build(scenario, _top, _region_sizes(scenario, _top))

    @classmethod
    def most_varied(cls, scenario: Scenario) -> Self:
        """The most devices that any seed can draw, with as few alike as the ranges allow."""
        taken: Counter[str] = Counter()

        def apart(trait: str, low: float, high: float, count: int) -> Floats:
            # Each group goes on from where the last stopped, so equal ranges give other values.
            taken[kind := trait.partition(" ")[0]] += count
            turns = np.arange(taken[kind] - count, taken[kind])
            if isinstance(high, int):
                return low + turns % (high - low) + 0.0
            laps = (turns + 1) * _GOLDEN_RATIO
            values: Floats = low + (high - low) * (laps - np.floor(laps))
            values[:1] *= low != 0  # A range that reaches 0 must show it.
            return values

        return cls._build(scenario, apart, _region_sizes(scenario, _top))

    @classmethod
    def _build(cls, scenario: Scenario, pick: Picker, region_sizes: Ints | None) -> Self:
        columns: dict[str, Any]
        if isinstance(scenario.devices, Fleet):
            fleet = read_fleet(scenario.devices)
            drawn = _traits(scenario.devices, "fleet", len(fleet["ids"]), pick, scenario.seed)
            columns = drawn | fleet
            columns["settings"] = scenario.groups * len(columns["group_names"])
        else:
            counts = _group_sizes(scenario.devices, region_sizes)
            groups = [
                _traits(group, group.name, count, pick, scenario.seed)
                for group, count in zip(scenario.devices, counts, strict=True)
            ]
            columns = {trait: concatenated([g[trait] for g in groups]) for trait in groups[0]}
            columns["group_names"] = tuple(group.name for group in scenario.devices)
            columns["settings"] = scenario.groups
            columns["group"] = np.repeat(np.arange(len(groups)), counts)

        if not columns["samples"].all():
            columns["samples"] = owned_samples(scenario, columns["samples"], columns.get("ids"))

        size, stations = len(columns["group"]), scenario.network.edge_stations
        if region_sizes is None:
            edge = np.arange(size) % stations
        else:
            edge = stream(scenario.seed, "regions").permutation(
                np.arange(stations).repeat(region_sizes)
            )
        columns = {
            "edge": edge,
            "edge_count": stations,
            "markup": _markups(scenario, columns, pick),
            "compute": _values(pick, "compute", scenario.capacity.compute, size),
            "bandwidth": _values(pick, "bandwidth", scenario.capacity.bandwidth, size),
        } | columns
        return cls(**_locked(columns))


def _top(trait: str, low: float, high: float, count: int) -> Floats:
    # The least cost is the one that a large utility would drown first.
    return np.full(count, float(low if trait.startswith("cost") and low else high))


def _values(pick: Picker, trait: str, spread: float | Range[Any], count: int) -> Floats:
    low, high = ends(spread)
    return np.full(count, float(low)) if low == high else pick(trait, low, float(high), count)


def _whole_values(pick: Picker, trait: str, spread: int | Range[Any], count: int) -> Ints:
    low, high = ends(spread)
    if low == high:
        return np.full(count, low, np.int64)
    return np.asarray(np.minimum(pick(trait, low, high + 1, count), high), dtype=np.int64)


def _traits(
    traits: Group | Fleet, name: str, count: int, pick: Picker, seed: int
) -> dict[str, Any]:
    arrives = _whole_values(pick, f"arrival of {name}", traits.arrives, count)
    stays = _whole_values(pick, f"stay of {name}", traits.stays or MAX_ROUNDS, count)
    free_rider = _some(traits.free_riders, count, seed, f"free riders of {name}")
    attacker = _some(traits.attackers if traits.attack else 0, count, seed, f"attackers of {name}")
    if traits.attack:
        # An attacker does as its attack says, even if it was also drawn as a free rider.
        free_rider = np.where(attacker, not traits.attack.works, free_rider)
    return {
        "samples": _whole_values(pick, f"samples of {name}", traits.samples or 0, count),
        "cost": _values(pick, f"cost of {name}", traits.cost, count),
        "valuation": _values(pick, f"valuation of {name}", traits.valuation, count),
        "arrives": arrives,
        "leaves": arrives + stays,
        "free_rider": free_rider,
        "attacker": attacker,
        "misreporter": _some(
            traits.misreporters if traits.misreport else 0, count, seed, f"liars of {name}"
        ),
        "label_noise": traits.label_noise * _some(traits.noisy, count, seed, f"noise of {name}"),
    }


def _markups(scenario: Scenario, columns: Mapping[str, Any], pick: Picker) -> Floats:
    groups = columns["group"]
    markups = _values(pick, "markup", scenario.behaviour.markup, len(groups))
    for place, (name, own) in enumerate(
        zip(columns["group_names"], columns["settings"], strict=True)
    ):
        if own.behaviour and own.behaviour.markup != scenario.behaviour.markup:
            members = np.flatnonzero(groups == place)
            markups[members] = _values(
                pick, f"markup of {name}", own.behaviour.markup, len(members)
            )
    return markups


def _some(share: float, count: int, seed: int, purpose: str) -> Mask:
    """A random choice of the whole number of devices nearest to the share."""
    if not share:
        return np.zeros(count, dtype=bool)
    return stream(seed, purpose).permutation(count) < math.floor(share * count + 0.5)


def _region_sizes(scenario: Scenario, pick: Picker) -> Ints | None:
    network = scenario.network
    if network.devices_per_edge is None:
        return None
    sizes = _whole_values(pick, "devices per edge", network.devices_per_edge, network.edge_stations)
    sizes[0] += not sizes.any()  # No mechanism should have to cope with an empty roster.
    return sizes


def _group_sizes(groups: tuple[Group, ...], region_sizes: Ints | None) -> list[int]:
    if region_sizes is None:
        return [group.count or 0 for group in groups]
    # Webster's apportionment: no group shrinks as the total grows, so `largest` bounds them all.
    total = int(region_sizes.sum())
    shares = np.array([group.share for group in groups]) / sum(g.share or 0 for g in groups)
    most = np.ceil(shares * (total + len(groups)))
    claims = [np.arange(0.5, limit) / share for limit, share in zip(most, shares, strict=True)]
    owners = np.repeat(np.arange(len(groups)), [len(claim) for claim in claims])
    seats = owners[np.argsort(np.concatenate(claims), kind="stable")[:total]]
    return [int(count) for count in np.bincount(seats, minlength=len(groups))]


def _locked(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {k: read_only(v) if isinstance(v, np.ndarray) else v for k, v in columns.items()}
