"""The pivot mechanism of Clarke, "Multipart pricing of public goods" (Public Choice 11, 1971)."""

from functools import cache
from typing import Literal

import numpy as np

from mechanisms import Coalitions, Mechanism, Observation, Quote, State, Terms, needs
from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.optimum import Optimum, optimum


class Vcg(Mechanism):
    """Invites the optimal coalition, and leaves each device the welfare that it adds.

    Once the coalition has formed, these are Clarke's payments. Until then the platform makes up
    the model's missing worth, so that the first to join loses nothing. An invited device that buys
    instead pays the model's whole worth, or a low ask would earn a discount for no work.
    """

    kind: Literal["vcg"] = "vcg"
    needs = (needs.UTILITY, needs.WHOLE_WORK, needs.OPTIMUM, needs.FEW_TYPES)
    keeps_budget = False

    def terms(self, seen: Observation, state: State) -> Terms:
        assert seen.optimum is not None
        invited = seen.optimum.joined
        if not invited.any():
            return Terms.fixed(invited, 0)
        added = np.maximum(seen.optimum.welfare - _welfare_without(seen, seen.optimum), 0)

        def quote(who: Ints, joined: Coalitions) -> Quote:
            value = seen.valuations[who] * joined.utility
            price = np.where(invited[who], value, np.maximum(value - added[who], 0))
            return Quote(seen.asks[who] - value + added[who], price)

        return Terms(invited.astype(float), quote)


def _welfare_without(seen: Observation, best: Optimum) -> Floats:
    """For each online device, the greatest welfare that the others could reach if it were gone."""
    places = np.arange(len(seen.asks))

    def solve(online: Mask, valuations: Floats) -> Optimum:
        assert seen.worth is not None
        found = optimum(seen.worth, online, seen.asks, valuations, trading=seen.trading)
        assert found is not None
        return found

    @cache
    def with_audience_less(valuation: float) -> Optimum:
        one = np.argmax(seen.online & (seen.valuations == valuation))
        return solve(seen.online, seen.valuations * (places != one))

    def without(device: int) -> float:
        # Most devices matter only as holders of the model, and those share one problem.
        rest = with_audience_less(seen.valuations[device]) if seen.trading else best
        if rest.joined[device]:
            rest = solve(seen.online & (places != device), seen.valuations)
        return rest.welfare

    types = seen.types
    return np.array([without(device) for device in types.examples])[types.labels]
