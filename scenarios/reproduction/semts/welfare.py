"""A sweep over the cost per sample, as curves of welfare and the areas under them."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.integrate import trapezoid

from mechanisms.arrays import Floats
from scenarios.sweeps.result import SweepResult

COST, START = "market.cost_per_sample", "behaviour.start"
STARTS = {"optimum": "warm", "nobody": "cold"}
STAYING = "semts, ties stay"
MECHANISMS = ("semts", STAYING, "guided", "dynamic", "modified-fl")
PLAIN_DYNAMIC = "dynamic, no trading"
OPTIMUM, PLAIN_OPTIMUM = "optimum", "optimum, no trading"


class Curves:
    """Welfare by `case`, start, cost and seed. The two optima count as cases."""

    def __init__(self, sweep: SweepResult) -> None:
        self.sweep = sweep

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each run's best settled round, or its last if none settled.

        Only `dynamic` has several rounds. With no budget it recruits until all have joined, so
        this credits it with the best moment to stop, or with never starting.
        """
        keys = ["case", START, COST, "seed"]
        rounds = self.sweep.rounds
        merit = rounds["expected_welfare"].where(rounds["settled"], rounds["round"])
        ranked = rounds.assign(merit=merit).sort_values(["settled", "merit"], kind="stable")
        runs = ranked.drop_duplicates(keys, keep="last")
        least = np.where(runs["case"].isin(["dynamic", PLAIN_DYNAMIC]), 0, -np.inf)
        runs = runs.assign(expected_welfare=np.maximum(runs["expected_welfare"], least))
        optima = [
            runs[runs["case"] == case].assign(
                case=name, expected_welfare=lambda rows: rows["optimal_welfare"]
            )
            for case, name in (("semts", OPTIMUM), (PLAIN_DYNAMIC, PLAIN_OPTIMUM))
        ]
        return pd.concat([runs, *optima]).sort_values(keys, ignore_index=True)

    def of(
        self, case: str, start: str = "optimum", column: str = "expected_welfare"
    ) -> pd.DataFrame:
        """A row for each cost and a column for each seed."""
        rows = self.table[(self.table["case"] == case) & (self.table[START] == start)]
        return rows.pivot(index=COST, columns="seed", values=column)

    @property
    def vanish(self) -> bool:
        """Whether the costs go on until no coalition has positive welfare."""
        return not self.of(OPTIMUM).iloc[-1].any()

    def vanishing_costs(self, case: str) -> Floats:
        """For each seed, the least swept cost at which an optimum is 0, or else the highest."""
        welfare = self.of(case)
        places = np.minimum((welfare > 0).sum().to_numpy(), len(welfare) - 1)
        return np.asarray(welfare.index[places], dtype=np.float64)

    def areas(self, case: str, start: str = "optimum", upto: Floats | None = None) -> Floats:
        """For each seed, the area under the curve from a cost of 0 to its `upto`, or to the end."""
        welfare = self.of(case, start)
        costs = welfare.index.to_numpy(dtype=np.float64)
        ends = np.full(welfare.shape[1], costs[-1]) if upto is None else upto
        within = [np.minimum(costs, end) for end in ends]
        curves = zip(within, welfare.to_numpy().T, strict=True)
        return np.array([trapezoid(np.interp(x, costs, y), x) for x, y in curves])

    def shares(self, case: str, start: str) -> Floats:
        """For each seed, the case's area as a share of the optimum's."""
        return self.areas(case, start) / self.areas(OPTIMUM)

    def gains(self, case: str, start: str, upto: Floats | None = None) -> Floats:
        """For each seed, how far the case's area exceeds that of the optimum without trading."""
        return self.areas(case, start, upto) / self.areas(PLAIN_OPTIMUM, upto=upto) - 1
