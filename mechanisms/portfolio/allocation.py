"""Equation 10 for money that can really be paid: no weight negative, and none above its limit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mechanisms.arrays import Floats
from mechanisms.portfolio.covariance import Covariance
from mechanisms.portfolio.holdings import Holdings

# The share of a whole job's own risk that stays quadratic, so that the solution stays unique.
_CURVATURE = 0.01
# Returns that differ by less than this share of their size are equal but for rounding.
_EQUAL = 1e-9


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
        if target == 1:
            return self.with_mean(self.highest)
        lowest = float(self.means @ self.safest.weights(self.limits, 1))
        if target == 0 or self.highest - lowest <= _EQUAL * np.abs(self.means).max():
            return self.safest
        return self.with_mean(lowest + target * (self.highest - lowest))

    @cached_property
    def safest(self) -> Holdings:
        """The portfolio of least variance, whatever its return."""
        return self._solve(np.ones((1, len(self.means))), np.ones(1))

    @cached_property
    def highest(self) -> float:
        """The highest return that the limits allow."""
        order = np.argsort(-self.means)
        limits = self.limits[order]
        return float(self.means[order] @ np.clip(1 - (limits.cumsum() - limits), 0, limits))

    def with_mean(self, mean: float) -> Holdings:
        """The portfolio of least variance with this return, which must be within reach."""
        if np.ptp(self.means) <= _EQUAL * np.abs(self.means).max():
            return self.safest
        excess = (self.means - mean) / self.means.std()
        return self._solve(np.array([np.ones(len(excess)), excess]), np.array([1.0, 0.0]))

    def _solve(self, rows: Floats, totals: Floats) -> Holdings:
        import piqp
        from scipy import sparse

        # Weights and variances are scaled to about 1, since the solver's tolerances are absolute.
        count, unit = len(self.means), np.median(self.covariance.variances())
        own, limits = self.covariance.own / unit, self.limits * count
        loadings = self.covariance.loading_matrix() / np.sqrt(unit)
        factors = loadings.shape[1]
        curved = own * (_CURVATURE if self.whole else 1)
        linear = (own - curved) * limits / 2
        # Each factor's exposure is a variable of its own, so nothing is quadratic in devices.
        equations = [[rows, None], [loadings.T, -sparse.eye_array(factors)]]
        free = np.full(factors, np.inf)
        solver = piqp.SparseSolver()
        solver.setup(
            P=sparse.csc_matrix(sparse.diags_array(np.append(curved, np.ones(factors)))),
            c=np.append(linear, np.zeros(factors)),
            A=sparse.csc_matrix(sparse.block_array(equations)),
            b=np.append(totals * count, np.zeros(factors)),
            x_l=np.append(np.zeros(count), -free),
            x_u=np.append(limits, free),
        )
        if (status := solver.solve()) != piqp.PIQP_SOLVED:
            raise ArithmeticError(f"the portfolio's solver stopped with {status.name}")
        prices = np.array(solver.result.y)
        pull = -(linear + prices[: len(rows)] @ rows + loadings @ prices[len(rows) :])
        return Holdings(pull / curved / count, 1 / curved / count)
