"""A screening menu, as Kang et al. use contract theory for federated learning (arXiv 1905.07479).

The platform here values a device's work x at omega ln x.
"""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator
lazy from scipy.optimize import isotonic_regression

from mechanisms import Mechanism, Menu, Need, Observation, State, Terms, needs
from mechanisms.arrays import Floats
from mechanisms.records.observation import BUDGET_SLACK
from mechanisms.records.pay_rules import PostedRule

_ESTIMATED_TYPES = 5
_Types = Annotated[tuple[PositiveFloat, ...], Field(min_length=1, max_length=1000)]


class Contract(Mechanism):
    """Posts a menu of work and reward, from which each device picks its own item.

    A device's menu never depends on its own ask, so the truth is best for it. Without `costs`,
    the devices are halved at random, and each half's menu is designed on the other's asks.
    """

    kind: Literal["contract"] = "contract"
    costs: _Types | None = None
    """The hidden costs that the menu is designed for."""
    shares: _Types | None = None
    """How common each of `costs` is; by default, equally."""
    value: PositiveFloat | None = None
    """omega, which is also the expected pay of a device. By default the budget sets it."""

    @model_validator(mode="after")
    def _a_share_for_each_cost(self) -> Self:
        if self.shares is not None and len(self.shares) != len(self.costs or ()):
            raise ValueError("give one share for each of `costs`")
        return self

    @property
    def needs(self) -> tuple[Need, ...]:  # type: ignore[override]
        always = (needs.DIVISIBLE_WORK, needs.POSITIVE_ASKS)
        return always if self.value else (*always, needs.BUDGET)

    def terms(self, seen: Observation, state: State) -> Terms:
        queue = seen.random().permutation(np.flatnonzero(seen.online))
        if len(queue) < (1 if self.costs else 2):
            return Terms.fixed(np.zeros(len(seen.asks)), 0)
        if self.costs is not None:
            shares = np.array(self.shares or [1.0] * len(self.costs))
            markets = [(queue, menu(np.array(self.costs), shares))]
        else:
            halves = np.array_split(queue, 2)
            menus = [menu(*_estimated(seen.asks[half])) for half in reversed(halves)]
            markets = list(zip(halves, menus, strict=True))

        each, rules = math.inf if seen.budget is None else seen.budget / len(queue), []
        for served, (_, work, pay) in markets:
            purse = each * len(served)
            omega = min(self.value or math.inf, each, min(seen.cap or math.inf, purse) / pay[-1])
            # The whole menu shrinks until the devices that have any time can do its largest item.
            fitting = seen.timing.in_time(np.full(len(seen.asks), omega * work[-1]))[served]
            omega = min(omega, fitting[fitting > 0].min(initial=math.inf) / work[-1])
            if omega:
                items = Menu(work=tuple(omega * work[1:]), rewards=tuple(omega * pay[1:]))
                rules.append(PostedRule(items, served, purse * (1 + BUDGET_SLACK)))
        return Terms.of_rules(rules, len(seen.asks))


def menu(costs: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """The costs from the highest down, and each item's work and reward at omega = 1.

    Item 0 is to stay out. Item m has x_m = 1 / (a_m + (a_m - a_m+1) sum_{j>m} pi_j / pi_m), ironed
    to be monotone, and R_m = R_m-1 + a_m (x_m - x_m-1).
    """
    rising, which = np.unique(costs, return_inverse=True)
    shares = np.bincount(which, shares).astype(np.float64)
    virtual = rising + np.diff(rising, prepend=0) * (shares.cumsum() - shares) / shares
    work = np.append(0, 1 / isotonic_regression(virtual, weights=shares).x[::-1])
    return rising[::-1], work, np.append(0, (rising[::-1] * np.diff(work)).cumsum())


def _estimated(asks: Floats) -> tuple[Floats, Floats]:
    """Types from a sample of asks: the top of each quantile, and the number of asks in it."""
    steps = np.arange(1, _ESTIMATED_TYPES + 1) / _ESTIMATED_TYPES
    costs = np.unique(np.quantile(asks, steps, method="inverted_cdf"))
    return costs, np.bincount(np.searchsorted(costs, asks)).astype(np.float64)
