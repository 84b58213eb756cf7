"""SEMTS (arXiv 2408.13223, section 4.3)."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from mechanisms import (
    ByType,
    Coalitions,
    Explanation,
    Mechanism,
    Observation,
    Quote,
    State,
    Terms,
    needs,
)
from mechanisms.arrays import Floats, Ints
from mechanisms.device_types import Types
from mechanisms.theory.charts import market_charts
from mechanisms.worth import Worth


class Semts(Mechanism):
    """Prices the model and rewards joiners so that all holders get the same payoff."""

    kind: Literal["semts"] = "semts"
    needs = (
        needs.UTILITY,
        needs.WHOLE_WORK,
        needs.TRADING,
        needs.EQUAL_VALUATIONS,
        needs.OPTIMUM,
        needs.FEW_TYPES,
    )
    keeps_budget = False

    def terms(self, seen: Observation, state: State) -> Terms:
        if not seen.online.any():
            return Terms.fixed(np.zeros(len(seen.asks)), 0)
        assert seen.optimum is not None
        market = TypedMarket.of(seen)
        worthwhile = seen.optimum.welfare > 0
        high_heterogeneity = seen.samples[seen.online].max() > market.worth.curve.ample_samples

        def quote(who: Ints, joined: Coalitions) -> Quote:
            value = market.valuation * joined.utility
            cost_share = market.cost_share(joined.counts)
            # Equations 13 and 14 are 11 and 12 with U less the cost share in place of theta.
            theta = value - cost_share if high_heterogeneity else market.theta(joined.counts)
            price = value - np.maximum(theta, 0)
            withheld = price if worthwhile else np.where(theta < 0, cost_share, price)
            return Quote(seen.asks[who] - withheld, price)

        return Terms(np.ones(len(seen.asks)), ByType(quote), market.types.labels)

    def explain(self, seen: Observation, state: State) -> Explanation:
        return Explanation(charts=market_charts(seen))


@dataclass(frozen=True)
class TypedMarket:
    """The online devices, by type. A coalition is a row of counts."""

    worth: Worth
    valuation: float
    types: Types
    tallies: Floats
    costs: Floats

    @classmethod
    def of(cls, seen: Observation) -> Self:
        assert seen.worth is not None
        types = seen.types
        tallies, costs = seen.worth.curve.tallies[types.examples], seen.asks[types.examples]
        return cls(seen.worth, float(seen.valuations[0]), types, tallies, costs)

    def cost_share(self, joined: Floats) -> Floats:
        """The joiners' costs, spread over all devices."""
        share: Floats = joined @ self.costs / self.types.counts.sum()
        return share

    def theta(self, joined: Floats) -> Floats:
        """Equation 10. Its second term takes a plus: with the printed minus no budget balances."""
        counts, totals = self.types.counts, (joined @ self.tallies)[:, None]
        with_none = self.worth(totals - joined[..., None] * self.tallies)
        with_all = self.worth(totals + (counts - joined)[..., None] * self.tallies)
        blend = ((counts - joined) * with_none + joined * with_all) / counts
        theta: Floats = self.valuation * blend.mean(axis=1) - self.cost_share(joined)
        return theta
