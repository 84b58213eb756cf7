"""SEMTS's "modified FL" benchmark (arXiv 2408.13223, section 5.2.1)."""

from typing import Literal

import numpy as np

from mechanisms import Explanation, Mechanism, Observation, Quote, State, Terms, needs
from mechanisms.theory.charts import market_charts


class ModifiedFL(Mechanism):
    """Sells the model at its utility, and pays no reward."""

    kind: Literal["modified-fl"] = "modified-fl"
    needs = (needs.UTILITY, needs.WHOLE_WORK)

    def terms(self, seen: Observation, state: State) -> Terms:
        return Terms(np.ones(len(seen.asks)), lambda _, joined: Quote(0.0, joined.utility))

    def explain(self, seen: Observation, state: State) -> Explanation:
        return Explanation(charts=market_charts(seen))
