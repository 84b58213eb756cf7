"""The cost curves of a whole population."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from abm.cost_curves.linear import LinearCost
from abm.cost_curves.protocol import CostCurve
from abm.faults import blame
from mechanisms import Effort
from mechanisms.arrays import Floats, Ints, Mask, within
from mechanisms.platform.validation import ContractError

Devices = Ints | slice


@dataclass(frozen=True)
class CostCurves:
    """Each curve, with the devices that have it."""

    curves: list[tuple[CostCurve, Mask]]

    @cached_property
    def plain(self) -> bool:
        """Whether a job costs every device its `cost` times the work."""
        return all(type(curve) is LinearCost and not curve.privacy for curve, _ in self.curves)

    def __call__(self, who: Devices, effort: Effort, round: int) -> Floats:
        """What these devices' efforts cost, as multiples of their `cost`."""
        if len(self.curves) == 1:
            return _checked(self.curves[0][0], effort, round)
        costs = np.empty(np.broadcast_shapes(*map(np.shape, vars(effort).values())))
        arrays = {k: np.broadcast_to(v, costs.shape) for k, v in vars(effort).items() if np.ndim(v)}
        effort = replace(effort, **arrays)  # type: ignore[arg-type]
        for curve, devices in self.curves:
            if (own := devices[who]).any():
                costs[..., own] = _checked(curve, effort.of(own), round)
        return costs

    def joules(self, effort: Effort) -> Floats | None:
        """The energy of every device's effort; NaN where its curve does not know it."""
        known = [(curve.joules(effort), devices) for curve, devices in self.curves]
        found = [
            np.where(devices, joules, np.nan) for joules, devices in known if joules is not None
        ]
        return np.fmax.reduce(found) if found else None


def _checked(curve: CostCurve, effort: Effort, round: int) -> Floats:
    with blame("cost curve", curve, round):
        costs = np.asarray(curve(effort), dtype=np.float64)
        if not within(costs, 0, np.inf):
            raise ContractError("a cost must be a number from 0, and not NaN")
    return costs + curve.privacy * effort.fidelity**2 if curve.privacy else costs
