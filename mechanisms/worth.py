"""What a coalition's model is worth: a utility of an expected error."""

from dataclasses import dataclass

import numpy as np

from mechanisms.arrays import Floats, Mask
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
        if exists.all():
            return self.utility(self.curve(totals))
        worth = np.zeros(exists.shape)
        worth[exists] = self.utility(self.curve(totals[exists]))
        return worth

    def of(self, joined: Mask) -> float:
        """U of the coalition of these devices."""
        return float(self(self.curve.totals(joined)))
