"""The Stackelberg game of Yang, Xue, Fang and Tang, "Crowdsourcing to smartphones" (MobiCom 2012).

The leader's utility here is the logarithm of the total work. The cap is ours.
"""

import math
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from mechanisms import Contest, Mechanism, Need, Observation, State, Terms, needs
from mechanisms.arrays import Floats

_DUST = 1e-13


class Stackelberg(Mechanism):
    """Posts a pot to be shared in proportion to work. Devices choose how much to do.

    To size the pot, the leader predicts their equilibrium from the asks, as if costs were linear.
    If a unit ends up paying p, a device's best share of the pot is 1 - ask / p, or less if that
    passes the cap. In equilibrium the shares sum to 1. Without a cap, p = S / (m - 1), where S sums
    the m lowest asks and m >= 2 is the largest with c_m < p. A lone device is no contest.
    """

    kind: Literal["stackelberg"] = "stackelberg"
    value: PositiveFloat | None = None
    """lambda: the leader maximises lambda ln(1 + work) - pot. By default, the work alone."""

    @property
    def needs(self) -> tuple[Need, ...]:  # type: ignore[override]
        always = (needs.DIVISIBLE_WORK, needs.POSITIVE_ASKS)
        return always if self.value else (*always, needs.BUDGET)

    def terms(self, seen: Observation, state: State) -> Terms:
        costs, cap = np.sort(seen.asks[seen.online]), seen.cap or math.inf
        if len(costs) < 2:
            return Terms.fixed(np.zeros(len(seen.asks)), 0)
        rate = float((costs.cumsum()[1:] / np.arange(1, len(costs))).min())
        # The work is pot / rate, so the leader's utility is concave in the pot.
        pot = math.inf if self.value is None else max(self.value - rate, 0)
        pot = min(pot, math.inf if seen.budget is None else seen.budget)
        if pot * (1 - costs[0] / rate) > cap:
            pot, rate = self._under_cap(costs, cap, cap / (1 - costs[0] / rate), pot)
        return seen.post(Contest(pot=pot, work=(0, None)), expected_total=pot / rate)

    def _under_cap(self, costs: Floats, cap: float, low: float, high: float) -> tuple[float, float]:
        """The best pot, on ever finer grids, and its rate. A larger one draws in dearer devices."""
        high = max(low, min(high, cap * len(costs)))
        for _ in range(3):
            pots = np.linspace(low, high, 257)
            rates = _rates(costs, cap / pots)
            gains = self.value * np.log1p(pots / rates) - pots if self.value else pots / rates
            best = int(np.argmax(gains >= gains.max() - 1e-10 * abs(gains.max())))
            low, high = pots[max(best - 1, 0)], pots[min(best + 1, len(pots) - 1)]
        return float(pots[best]), float(rates[best])


def _rates(costs: Floats, largest_shares: Floats) -> Floats:
    """For each limit on a share, the least pay per unit at which the shares sum to 1."""
    sums = np.append(0, costs.cumsum())
    low, high = np.full((len(largest_shares), 2), [costs[0], 2 * costs[-1]]).T
    for _ in range(56):
        rates = np.sqrt(low * high)
        active, capped = costs.searchsorted([rates, rates * (1 - largest_shares)])
        total = capped * largest_shares + active - capped - (sums[active] - sums[capped]) / rates
        low, high = np.where(total >= 1 - _DUST, [low, rates], [rates, high])
    enough: Floats = high
    return enough
