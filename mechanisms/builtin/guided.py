"""A mechanism that reaches SEMTS's optimum from any start. It is in neither paper."""

from typing import Literal

from mechanisms import Coalitions, Explanation, Mechanism, Observation, Quote, State, Terms, needs
from mechanisms.arrays import Ints
from mechanisms.theory.charts import market_charts


class Guided(Mechanism):
    """Invites only the optimal coalition, and shares its welfare out as that coalition forms.

    With j of the n* invited joined, every holder of the model is left with
    phi = (W* / holders)(j / n*). Joining raises phi, so it is a dominant strategy, and at j = n*
    the shares sum to W*, so the budget balances.
    """

    kind: Literal["guided"] = "guided"
    needs = (needs.UTILITY, needs.WHOLE_WORK, needs.OPTIMUM)
    keeps_budget = False

    def terms(self, seen: Observation, state: State) -> Terms:
        best = seen.optimum
        assert best is not None
        invited = int(best.joined.sum())
        holders = int(seen.online.sum()) if seen.trading else invited
        share_per_joiner = best.welfare / (holders * invited) if invited else 0.0

        def quote(who: Ints, joined: Coalitions) -> Quote:
            price = seen.valuations[who] * joined.utility - share_per_joiner * joined.size
            return Quote(seen.asks[who] - price, price)

        return Terms(best.joined.astype(float), quote)

    def explain(self, seen: Observation, state: State) -> Explanation:
        return Explanation(charts=market_charts(seen))
