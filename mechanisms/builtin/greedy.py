"""FL-IMP's greedy baseline (arXiv 2305.04081, section VI-B)."""

from typing import Literal

from mechanisms import Mechanism, Observation, State, Terms, needs


class Greedy(Mechanism):
    """Funds the devices whose last gain was highest, whatever they ask."""

    kind: Literal["greedy"] = "greedy"
    needs = (needs.BUDGET, needs.POSITIVE_ASKS)

    def terms(self, seen: Observation, state: State) -> Terms:
        return seen.fund_in_order(seen.ranked(seen.history.with_prior(seen.history.last_gains)))
