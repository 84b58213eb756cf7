"""The scoring auction of Zeng, Zhang, Wang and Chu, "FMore" (arXiv 2002.09699)."""

from types import MappingProxyType
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from mechanisms import Mechanism, Observation, State, Terms, needs
from mechanisms.arrays import Floats


class FMore(Mechanism):
    """Funds the best scores, a score being the worth of a device's data less its ask."""

    kind: Literal["fmore"] = "fmore"
    alpha: NonNegativeFloat = 25
    """The worth of the largest data set if it held every class, in mean asks."""
    psi: Annotated[float, Field(gt=0, le=1)] = 1
    """The chance that a device wins when its turn comes. Under 1, the winners vary."""
    needs = (needs.BUDGET, needs.POSITIVE_ASKS)
    search_ranges = MappingProxyType(
        {
            "alpha": (0.1, 50.0),
            "psi": (0.02, 1.0),
        }
    )
    signals = frozenset({"class_counts"})

    def terms(self, seen: Observation, state: State) -> Terms:
        order = seen.ranked(self.scores(seen))
        # psi-FMore goes down the list again and again, until it has its winners.
        passes = np.random.default_rng([seen.seed, 1]).geometric(self.psi, len(order))
        return seen.fund_in_order(order[np.argsort(passes, kind="stable")])

    def scores(self, seen: Observation) -> Floats:
        """alpha x size x the share of the classes held - ask, as in FMore's simulations."""
        counts = seen.signals.get("class_counts")
        variety = 1 if counts is None else (counts > 0).mean(axis=1)
        sizes = seen.samples / seen.samples.max(initial=1)
        scores: Floats = self.alpha * sizes * variety - seen.asks / seen.asks.mean()
        return scores
