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
from mechanisms.arrays import Floats, Ints, indices_of
from mechanisms.theory.charts import market_charts
from mechanisms.welfare.device_types import Types
from mechanisms.welfare.worth import Worth

_PAIRS_AT_ONCE = 2**14
"""Of a coalition and a type. So many keep the arrays within the processor's cache."""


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
        market = TypedMarket.of(seen)
        # Mostly the grand coalition shows as much, without a search for the best.
        worthwhile = market.welfare_of_all > 0 or bool(seen.optimum and seen.optimum.welfare > 0)
        high_heterogeneity = seen.samples[seen.online].max() > market.worth.curve.ample_samples

        def quote(who: Ints, joined: Coalitions) -> Quote:
            value = market.valuation * joined.utility
            counts, sums = market.split(joined)
            cost_share = sums[:, -1] / market.devices
            # SEMTS's equations 13 and 14 are its 11 and 12, with U in place of the blend.
            blend = value
            if not high_heterogeneity:
                blend = market.blend(counts, sums[:, :-1], joined.utility)
            theta = blend - cost_share
            price = value - np.maximum(theta, 0)
            withheld = price if worthwhile else np.where(theta < 0, cost_share, price)
            return Quote(seen.asks[who] - withheld, price)

        everybody, labels = np.ones(len(seen.asks)), market.types.labels
        if market.by_type:
            return Terms(everybody, ByType(quote), labels)
        places = np.full(len(market.traits), len(market.plural))
        places[market.plural] = np.arange(len(market.plural))
        return Terms(everybody, quote, places[labels], amounts=market.traits[labels])

    def explain(self, seen: Observation, state: State) -> Explanation:
        return Explanation(charts=market_charts(seen))


@dataclass(frozen=True)
class TypedMarket:
    """The online devices, by type."""

    worth: Worth
    valuation: float
    types: Types
    traits: Floats
    """For each type, its tallies and then its ask."""
    devices: int
    plural: Ints
    """The types with several devices."""

    @classmethod
    def of(cls, seen: Observation) -> Self:
        assert seen.worth is not None
        types, one = seen.types, seen.types.examples
        traits = np.column_stack([seen.worth.curve.tallies[one], seen.asks[one]])
        devices, plural = int(types.counts.sum()), np.flatnonzero(types.counts > 1)
        return cls(seen.worth, float(seen.valuations[0]), types, traits, devices, plural)

    @property
    def welfare_of_all(self) -> float:
        """If every device joins."""
        sums = self.types.counts @ self.traits
        return float(self.devices * self.valuation * self.worth(sums[None, :-1])[0] - sums[-1])

    @property
    def by_type(self) -> bool:
        """Whether to count the joiners by type. If most types are one device, sums are quicker."""
        return 2 * len(self.plural) >= len(self.traits)

    def split(self, joined: Coalitions) -> tuple[Floats, Floats]:
        """The joiners of each of the `plural` types, and the sums of all the joiners' `traits`."""
        if self.by_type:
            return joined.counts[:, self.plural], joined.counts @ self.traits
        return joined.counts[:, : len(self.plural)], joined.sums

    def blend(self, joined: Floats, totals: Floats, own: Floats) -> Floats:
        """The first two terms of theta, in SEMTS's equation 10. The third is the cost share.

        The second takes a plus: with the printed minus no budget balances. Each type blends the
        worth with none of it and with all of it, which is the coalition's `own` unless it is split.
        """
        if not (len(self.plural) and len(own)):
            return self.valuation * own
        step = max(_PAIRS_AT_ONCE // len(self.plural), 1)
        parts = (slice(at, at + step) for at in range(0, len(own), step))
        beyond = np.concatenate([self._beyond(joined[p], totals[p], own[p]) for p in parts])
        return self.valuation * (own + beyond)

    def _beyond(self, joined: Floats, totals: Floats, own: Floats) -> Floats:
        """What the types that each coalition splits add to the mean of all types' blends."""
        # By columns, which are few and long: NumPy is fastest along what is contiguous.
        counts, by_type = self.types.counts[self.plural], np.ascontiguousarray(joined.T)
        is_split = (by_type > 0) & (by_type < counts[:, None])
        places, splits = indices_of(is_split.ravel()), is_split.sum(axis=1)
        rows = places - (np.arange(len(counts)) * len(own)).repeat(splits)
        inside, count = by_type.take(places), counts.repeat(splits)
        tallies = self.traits[self.plural, :-1].T.repeat(splits, axis=1)
        others = totals.T.take(rows, axis=1)
        ends = np.hstack([others - inside * tallies, others + (count - inside) * tallies])
        with_none, with_all = self.worth(ends.T).reshape(2, -1)
        blends = ((count - inside) * with_none + inside * with_all) / count
        return np.bincount(rows, blends - own[rows], len(own)) / len(self.traits)
