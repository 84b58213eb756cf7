"""The least money at which a mean score reaches a goal, with its interval."""

from collections.abc import Sequence
from math import inf, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import special

from mechanisms.arrays import Floats
from scenarios.statistics.estimates import ALPHA

_POINTS_BETWEEN = 32
_RESAMPLES = 2000


class PriceEstimate(NamedTuple):
    """Infinite where no budget that was tried is enough."""

    price: float
    low: float
    high: float
    coarse: bool = False
    """Whether the budgets lie too far apart for the noise, so that they bound the interval."""


class MoneyCurve(NamedTuple):
    """Runs at rising budgets (rows) on the same seeds (columns). Higher scores are better."""

    paid: Floats
    scores: Floats
    goal: float

    def price(self) -> float:
        """The mean pay at which the mean score first reaches the goal."""
        return _crossing(self.paid.mean(axis=1), self.scores.mean(axis=1), self.goal)

    def estimate(self) -> PriceEstimate:
        """The price, with all the pays at which Student's test cannot tell score from goal.

        That is Fieller's interval, on each seed's curve drawn straight from budget to budget.
        """
        price, seeds = self.price(), self.scores.shape[1]
        paid, means = self.paid.mean(axis=1), self.scores.mean(axis=1)
        if seeds < 2:
            return PriceEstimate(price, nan, nan)
        scores, above = self.scores, first_reaching(means, self.goal)
        bracket = paid[above - 1 : above + 1] if above else None
        if above and paid[above] > 1.01 * paid[above - 1]:
            # Seeds differ in what they pay too. Paying more counts as scoring less.
            slope = (means[above] - means[above - 1]) / (paid[above] - paid[above - 1])
            scores = scores - slope * (self.paid - paid[:, None])

        places = np.linspace(0, len(paid) - 1, _POINTS_BETWEEN * (len(paid) - 1) + 1)
        dense = np.array([np.interp(places, np.arange(len(paid)), each) for each in scores.T])
        money = np.array([_between(paid, place) for place in places])
        half = special.stdtrit(seeds - 1, 1 - ALPHA / 2) * dense.std(axis=0, ddof=1) / seeds**0.5
        upper, lower = dense.mean(axis=0) + half, dense.mean(axis=0) - half
        low = 0.0 if upper[0] >= self.goal else min(_crossing(money, upper, self.goal), price)
        high = max(_crossing(money, lower, self.goal), price)
        if bracket is not None and high - low < (bracket[1] - bracket[0]) / 2:
            return PriceEstimate(price, min(low, bracket[0]), max(high, bracket[1]), coarse=True)
        return PriceEstimate(price, low, high)


def price_ratio(
    dearer: Sequence[MoneyCurve], cheaper: Sequence[MoneyCurve], ceiling: float
) -> tuple[float, float, float]:
    """The geometric mean of the ratios of prices, goal by goal, with its 95% interval.

    A goal that is out of reach costs `ceiling`. Both sides are resampled by the same seeds, and
    the percentiles are widened as Student's are (Hesterberg, arXiv 1411.5279, section 5.3).
    """
    seeds = dearer[0].scores.shape[1]
    draws = np.random.default_rng(0).integers(seeds, size=(_RESAMPLES, seeds))
    draws = np.vstack([np.arange(seeds), draws])

    def logs(curve: MoneyCurve) -> Floats:
        paid, scores = (each[:, draws].mean(axis=2).T for each in (curve.paid, curve.scores))
        prices = [_crossing(*means, curve.goal) for means in zip(paid, scores, strict=True)]
        logs: Floats = np.log(np.clip(prices, 1e-12 * ceiling, ceiling))
        return logs

    ratios = np.exp(np.mean([logs(a) - logs(b) for a, b in zip(dearer, cheaper, strict=True)], 0))
    if seeds < 2:
        return float(ratios[0]), nan, nan
    tail = special.ndtr(special.stdtrit(seeds - 1, ALPHA / 2) * (seeds / (seeds - 1)) ** 0.5)
    low, high = np.quantile(ratios[1:], [tail, 1 - tail])
    return float(ratios[0]), float(low), float(high)


def first_reaching(scores: ArrayLike, goal: float) -> int | None:
    """Of scores at rising budgets, the place of the first that is enough."""
    enough = np.flatnonzero(np.asarray(scores) >= goal)
    return int(enough[0]) if len(enough) else None


def _crossing(money: Floats, scores: Floats, goal: float) -> float:
    above = first_reaching(scores, goal)
    if not above:
        return inf if above is None else float(money[0])
    return _between(money, above - (scores[above] - goal) / (scores[above] - scores[above - 1]))


def _between(money: Floats, place: float) -> float:
    """Scores rise with the logarithm of money, so that is what is interpolated."""
    share, (low, high) = place % 1, money[[int(place), int(np.ceil(place))]]
    return float(low * (high / low) ** share if low > 0 else high * share)
