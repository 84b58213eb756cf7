"""The Stackelberg game of Yang, Xue, Fang and Tang, "Crowdsourcing to smartphones" (MobiCom 2012).

The leader's utility here is the logarithm of the total work.
"""

import math
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from mechanisms import Mechanism, Need, Observation, State, Terms, needs


class Stackelberg(Mechanism):
    """Shares a pot in proportion to work, and posts the devices' equilibrium as offers.

    The active devices are the largest m >= 2 with c_m < S / (m - 1), where S sums the m lowest
    asks. With a pot tau, device i works ((m - 1) tau / S)(1 - (m - 1) c_i / S). The leader takes
    the best pot that keeps the budget and the cap. A lone device is no contest, and is not hired.
    """

    kind: Literal["stackelberg"] = "stackelberg"
    value: PositiveFloat | None = None
    """lambda: the leader maximises lambda ln(1 + work) - pot. By default it spends the budget."""

    @property
    def needs(self) -> tuple[Need, ...]:  # type: ignore[override]
        always = (needs.DIVISIBLE_WORK, needs.POSITIVE_ASKS)
        return always if self.value else (*always, needs.BUDGET)

    def terms(self, seen: Observation, state: State) -> Terms:
        costs = np.sort(seen.asks[seen.online])
        if len(costs) < 2:
            return Terms.fixed(np.zeros(len(seen.asks)), 0)
        active = max(2, int((np.arange(len(costs)) * costs < costs.cumsum()).sum()))
        pay_per_unit = costs[:active].sum() / (active - 1)
        margins = seen.online * (1 - seen.asks / pay_per_unit)
        shares = np.where(margins > 1e-13, margins, 0)
        shares /= shares.sum()

        # Total work is pot / pay_per_unit, so the leader's utility is concave in the pot.
        pot = min(
            math.inf if self.value is None else max(self.value - pay_per_unit, 0),
            math.inf if seen.budget is None else seen.budget,
            math.inf if seen.cap is None else seen.cap / shares.max(),
        )
        return Terms.fixed(pot * shares / pay_per_unit, pot * shares)
