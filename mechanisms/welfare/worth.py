"""What a coalition's model is worth: a utility of an expected error."""

from dataclasses import dataclass

import numpy as np

from mechanisms.arrays import Floats, Ints, Mask, count_of
from mechanisms.error import ErrorCurve
from mechanisms.utility import Utility


@dataclass(frozen=True, eq=False)
class Worth:
    """U(error(coalition)) for one population."""

    curve: ErrorCurve
    utility: Utility

    def __call__(self, totals: Floats) -> Floats:
        """U of each coalition, given its totals. With no joiner there is no model: U = 0."""
        exists = totals[..., 0] > 0
        if count_of(exists) == exists.size:
            return self.utility(self.curve(totals))
        worth = np.zeros(exists.shape)
        worth[exists] = self.utility(self.curve(totals[exists]))
        return worth

    def of(self, joined: Mask) -> float:
        """U of the coalition of these devices."""
        return float(self(self.curve.totals(joined)))

    def to(self, who: Ints, totals: Floats, members: int) -> Floats:
        """U of coalition k to device `who[k]`. The first `members` devices are in theirs."""
        worth = self(totals)
        if self.curve.personal:
            worth[:members] = self.given(totals[:members], self.curve.tallies[who[:members]])
        return worth

    def given(self, totals: Floats, tallies: Floats) -> Floats:
        """U of each coalition to a member that added these tallies to it."""
        return self.utility(self.curve.own(totals, tallies))

    def each(self, joined: Mask) -> Floats | float:
        """U of this coalition to every device: one number, unless each has its own error."""
        if not (self.curve.personal and joined.any()):
            return self.of(joined)
        return self.given(self.curve.totals(joined), self.curve.tallies * joined[:, None])
