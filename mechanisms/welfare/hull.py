"""The geometry that finds the best coalition without listing the coalitions.

Under SEMTS's equation 3 and a convex, falling utility, the welfare of coalitions of one size is
convex and falling in (sum of 1/D, sum of C). So the best is a vertex of those points' lower hull:
the devices lowest in slope / D + C, for some slope.
"""

from typing import NamedTuple, TypeGuard

import numpy as np

from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.error import Analytic, Equation3, ErrorCurve
from mechanisms.welfare.worth import Worth

_ROUNDING = 1e-13


def is_equation_3(curve: ErrorCurve) -> TypeGuard[Equation3]:
    """Whether the curve is SEMTS's equation 3, and not a subclass with a formula of its own."""
    if not isinstance(curve, Equation3) or type(curve).__call__ is not Equation3.__call__:
        return False
    # A calibrated curve has no form until it has trained, and asking for one would train it.
    form = vars(curve).get("form")
    return form is None or type(form).error is Analytic.error


def has_hull(worth: Worth, values: Floats) -> bool:
    """Whether the argument holds, when each joiner adds this value to the model's audience."""
    shaped = is_equation_3(worth.curve) and worth.utility.known_convex
    return shaped and bool((values == values[:1]).all())


class Vertices(NamedTuple):
    """Points on hulls: the sums of 1/D and of C over the devices lowest in slope / D + C."""

    slope: Floats
    """One for all the points, or one for each."""
    inverse: Floats
    cost: Floats

    def keep(self, which: Mask | Ints) -> Vertices:
        slope = self.slope[which] if self.slope.ndim else self.slope
        return Vertices(slope, self.inverse[which], self.cost[which])


def corner(low: Vertices, high: Vertices) -> tuple[Floats, Floats]:
    """The sums of 1/D and of C where the supporting lines of two vertices meet.

    Between the vertices the hull lies in the triangle that this point closes, so welfare there is
    at most that of one of the three.
    """
    fall, rise = np.maximum(low.inverse - high.inverse, 0), high.cost - low.cost
    back = ((rise - low.slope * fall) / (high.slope - low.slope)).clip(0, fall)
    return high.inverse + back, low.cost + low.slope * (fall - back)


def splits(
    low: Vertices, high: Vertices, bound: Floats, best: Floats | float
) -> tuple[Mask, Floats]:
    """Which gaps may hide a vertex that beats the best, and the slope at which to look in each."""
    with np.errstate(divide="ignore", invalid="ignore"):
        chords = (high.cost - low.cost) / np.maximum(low.inverse - high.inverse, 0)
    hopeful = bound > best + _ROUNDING * (best + low.cost)
    return hopeful & (low.slope < chords) & (chords < high.slope), chords
