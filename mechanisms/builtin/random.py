"""FL-IMP's random baseline (arXiv 2305.04081, section VI-B)."""

from typing import Literal

from mechanisms import Mechanism, Observation, State, Terms, needs


class Random(Mechanism):
    """Funds devices drawn at random."""

    kind: Literal["random"] = "random"
    needs = (needs.BUDGET, needs.POSITIVE_ASKS)

    def terms(self, seen: Observation, state: State) -> Terms:
        return seen.fund_in_order(seen.random().permutation(len(seen.asks)))
