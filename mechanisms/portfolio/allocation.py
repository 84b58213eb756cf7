"""FL-IMP's equation 10 for money that can be paid: each weight from 0 up to its limit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mechanisms.arrays import Floats
from mechanisms.portfolio.covariance import Covariance
from mechanisms.portfolio.holdings import Holdings
from mechanisms.portfolio.solving import Program

# The share of a whole job's own risk that stays quadratic, so that the solution stays unique.
_CURVATURE = 0.01
# Returns that differ by less than this share of their size are equal but for rounding.
_EQUAL = 1e-9
# This near the highest return, an interior-point solver has no interior left.
_NO_ROOM = 1e-6
# Newton's method finds its way among whole jobs if it begins with this much more curvature.
_SOFTENING = 1e4


@dataclass(frozen=True)
class Frontier:
    """The efficient portfolios with 0 <= w <= limits, and sum 1 or as near as the limits allow."""

    means: Floats
    covariance: Covariance
    limits: Floats
    """Positive."""
    whole: bool = False
    """Whether each weight will be rounded to 0 or its limit. Its own risk is then linear in it."""

    def at(self, target: float) -> Holdings:
        """The portfolio of least variance, with a return from 0 (the safest's) to 1 (the top)."""
        if self.limits.sum() <= 1 + _EQUAL:
            return Holdings(self.limits, self.limits)
        if target == 0 or not self._excess.any():
            return self.safest
        if target == 1:
            return self.max_return
        lowest = self._reach(self.safest)
        return self._with_excess(lowest + target * (self._reach(self.max_return) - lowest))

    def with_mean(self, mean: float) -> Holdings:
        """The portfolio of least variance with this return, which must be within reach."""
        return self._with_excess(mean - self.means.mean()) if self._excess.any() else self.safest

    @cached_property
    def safest(self) -> Holdings:
        """The portfolio of least variance, whatever its return."""
        return self._solve(np.ones((1, len(self.means))), np.ones(1))

    @cached_property
    def max_return(self) -> Holdings:
        """The best devices up to their limits. Those tied for the rest share it at least risk."""
        order = np.argsort(-self._excess)
        drops = -np.diff(self._excess[order]) > _EQUAL * self._excess.std()
        places = np.empty(len(order))
        places[order] = np.append(0, drops.cumsum())
        ahead = places[order[np.argmax(self.limits[order].cumsum() > 1 + _EQUAL)]] - places
        weights, tied = self.limits * (ahead > 0), ahead == 0
        if (rest := 1 - weights.sum()) > _EQUAL:
            rivals = Frontier(
                self.means[tied], self.covariance.among(tied), self.limits[tied], self.whole
            )
            overlap = (self.covariance @ weights)[tied]
            shared = rivals._solve(np.ones((1, tied.sum())), np.array([rest]), overlap)
            weights[tied] = shared.weights(rivals.limits, rest)
        return Holdings(weights + ahead * self.limits, self.limits)

    @cached_property
    def _excess(self) -> Floats:
        """Each return over the average, so that a target among close returns keeps its digits."""
        differ = np.ptp(self.means) > _EQUAL * np.abs(self.means).max()
        excess: Floats = (self.means - self.means.mean()) * differ
        return excess

    def _reach(self, holdings: Holdings) -> float:
        return float(self._excess @ holdings.weights(self.limits, 1))

    def _with_excess(self, excess: float) -> Holdings:
        if self._reach(self.max_return) - excess <= _NO_ROOM * self._excess.std():
            return self.max_return
        gaps = (self._excess - excess) / self._excess.std()
        return self._solve(np.array([np.ones(len(gaps)), gaps]), np.array([1.0, 0.0]))

    def _solve(self, rows: Floats, totals: Floats, overlap: Floats | float = 0) -> Holdings:
        """Least variance with rows @ w = totals. `overlap` is covariance with fixed holdings."""
        # Weights and variances are scaled to about 1, since the solver's tolerances are absolute.
        count, unit = len(self.means), np.median(self.covariance.variances())
        own, limits = self.covariance.own / unit, self.limits * count
        loadings = self.covariance.loading_matrix()
        loadings.data = loadings.data * (1 / np.sqrt(unit))
        curved = own * (_CURVATURE if self.whole else 1)
        linear = (own - curved) * limits / 2 + overlap * count / unit
        softening = _SOFTENING if self.whole else 1
        program = Program(curved, linear, loadings, rows, totals * count, limits, softening)
        return Holdings(program.wanted() / count, 1 / curved / count)
