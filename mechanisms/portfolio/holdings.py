"""A solved portfolio, in a form that can pass an absent device's money on to the others."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import brentq

from mechanisms.arrays import Floats, Ints

# A weight under this share of the largest is the solver's error.
_DUST = 1e-6


@dataclass(frozen=True)
class Holdings:
    """Weights as the optimality conditions give them: clip(wanted + shift x slope, 0, limit).

    The shift is the multiplier of the budget. Finding it anew places a given sum within given
    limits, at the prices of risk and return that the solver found, in time linear in devices.
    """

    wanted: Floats
    """Each device's weight before the limits; the more negative, the further from being funded."""
    slope: Floats
    """Positive: how fast that weight rises when there is more money to place."""

    def weights(self, limits: Floats, total: float) -> Floats:
        """Weights within these limits, whose sum is `total` or as near as the limits allow."""
        if total <= 0 or limits.sum() <= total:
            return limits * (total > 0)

        trial = np.empty(len(limits))

        def at(shift: float) -> Floats:
            """In place, since the search asks some twenty times."""
            np.add(np.multiply(self.slope, shift, out=trial), self.wanted, out=trial)
            return np.minimum(np.maximum(trial, 0, out=trial), limits, out=trial)

        low = (-self.wanted / self.slope).min()
        high = ((limits - self.wanted) / self.slope).max()
        margin = high - low
        shift = brentq(
            lambda shift: at(shift).sum() - total,
            low - margin,
            high + margin,
            xtol=1e-13 * total / self.slope.sum(),
            maxiter=500,
        )
        weights = at(shift)
        dust = _DUST * weights.max()
        weights = np.where(weights < dust, 0, np.where(limits - weights < dust, limits, weights))
        # What rounding and dust left over goes to the devices strictly within their limits.
        inside = weights * (weights < limits)
        if inside.any():
            weights = np.clip(weights + (total - weights.sum()) * inside / inside.sum(), 0, limits)
        return weights * min(1, total / weights.sum())

    def order(self, limits: Floats, total: float, regions: Ints) -> Ints:
        """Devices whose jobs cost `limits`, in the order in which to fund those whole jobs.

        Part-funded jobs are rounded region by region, so that rounding keeps the spread of risk.
        """
        jobs = np.flatnonzero(limits)
        jobs = jobs[np.argsort(regions[jobs], kind="stable")]
        funded = self.weights(limits, total)[jobs] / limits[jobs]
        chosen = np.diff(np.floor(funded.cumsum() + 0.5), prepend=0) > 0
        keenness = (self.wanted / self.slope)[jobs]
        return jobs[np.lexsort((-keenness, ~chosen, funded < 1))]
