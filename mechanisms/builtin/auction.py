"""FL-IMP's auction baseline (arXiv 2305.04081, section VI-B)."""

from typing import Literal

from mechanisms import Mechanism, Observation, State, Terms, needs


class Auction(Mechanism):
    """Funds the devices with the highest mean gain for the money, and pays their asks."""

    kind: Literal["auction"] = "auction"
    needs = (needs.BUDGET, needs.POSITIVE_ASKS)

    def terms(self, seen: Observation, state: State) -> Terms:
        return seen.fund_in_order(seen.ranked(seen.mean_returns()))
