"""What devices know of themselves in one task's round, and the platform does not."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from abm.market.costs import CostCurves, Devices
from mechanisms import Effort
from mechanisms.arrays import Floats, Mask, read_only
from mechanisms.records.effort import varies
from mechanisms.records.timing import punctual

ALL = slice(None)


@dataclass(frozen=True)
class PrivateInfo:
    """Every array has one entry per device."""

    round: int
    scales: Floats
    """The `cost` that scales each device's curve. A free rider's is the one that it pretends."""
    curves: CostCurves
    free_riders: Mask
    unit: Effort
    """One unit of work, with this round's transfers."""
    steps_per_unit: Floats
    relay_seconds: Floats | float
    """The time that its stations' transfers add."""
    deadline: float | None
    reliability: float
    """The chance that neither the device nor its station breaks down."""
    pay_on_delivery: bool

    @cached_property
    def unit_costs(self) -> Floats:
        """What a unit of honest work costs."""
        return self.scales if self.curves.plain else read_only(self.costs(ALL, self.unit))

    @cached_property
    def honest_asks(self) -> Floats:
        """The pay for a unit at which a device breaks even, given that lost work may go unpaid."""
        if not self.pay_on_delivery:
            return self.unit_costs
        chances = self.reliability * np.minimum(self.steps_per_unit, 1)
        return self.unit_costs / np.where(chances > 0, chances, 1)

    def doing(self, work: Floats) -> Effort:
        """Plain jobs of this size."""
        return replace(self.unit, work=work)

    def costs(self, who: Devices, effort: Effort) -> Floats:
        return self.scales[who] * self.curves(who, effort, self.round)

    def steps(self, who: Devices, effort: Effort) -> Floats:
        """The SGD steps, before they are rounded. Less data never leaves a unit under one step."""
        per_unit = self.steps_per_unit[who]
        if varies(effort.data_share):
            per_unit = np.maximum(per_unit * effort.data_share, np.minimum(per_unit, 1))
        steps: Floats = effort.work * per_unit
        return steps

    def due(self, who: Devices, effort: Effort) -> Floats:
        """The seconds until the update reaches the macro station."""
        relay = self.relay_seconds
        seconds: Floats = effort.seconds + (relay[who] if isinstance(relay, np.ndarray) else relay)
        return seconds

    def chances(self, who: Devices, effort: Effort) -> Floats:
        """The chance that an update arrives. Under one step, it may round down to none."""
        sends = np.minimum(self.steps(who, effort), 1)
        chances: Floats = self.reliability * sends * punctual(self.due(who, effort), self.deadline)
        return chances
