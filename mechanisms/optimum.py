"""The coalition of greatest welfare, found exactly.

With or without trading, welfare is (audience + the joiners' values) x U - the joiners' costs. The
*audience* sums the valuations of those who hold the model whoever trains it. With trading that is
everybody (SEMTS's Lemma 1). Without, it is nobody, which gives equation 9.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mechanisms.arrays import Floats, Ints, Mask, read_only
from mechanisms.device_types import Types, labels_of
from mechanisms.error import Equation3, ErrorCurve
from mechanisms.worth import Worth

MAX_ENUMERATED = 1_000_000
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Optimum:
    """The best coalition. It is empty, with welfare 0, when none has positive welfare."""

    joined: Mask
    welfare: float


def optimum(
    worth: Worth,
    online: Mask,
    costs: Floats,
    valuations: Floats,
    *,
    trading: bool,
    able: Mask | None = None,
) -> Optimum | None:
    """The best coalition of online devices, or None where `solvable` is false.

    Devices outside `able` (free riders) hold the model, but add nothing to it.
    """
    candidates = online if able is None else online & able
    values = np.zeros_like(valuations) if trading else valuations
    audience = float(valuations[online if trading else online & ~candidates].sum())
    if not candidates.any():
        return Optimum(candidates, 0.0)
    if not solvable(worth.curve, candidates, valuations, trading=trading):
        return None
    types = Types.of(candidates, worth.curve.classes, values, costs)
    one = types.examples
    problem = _Problem(
        worth, audience, types.counts, worth.curve.tallies[one], values[one], costs[one]
    )
    if _has_hull(worth.curve, problem.values):
        counts, welfare = problem.search_hulls()
    else:
        counts, welfare = problem.enumerate(labels_of(worth.curve.classes[one], problem.values))
    return Optimum(read_only(types.first(counts)), welfare)


def welfare_of(sums: Floats, worth: Worth, audience: float) -> Floats:
    """The welfare of each coalition, from a row with its totals, its values and its costs."""
    welfare: Floats = (audience + sums[:, -2]) * worth(sums[:, :-2]) - sums[:, -1]
    return welfare


def solvable(curve: ErrorCurve, among: Mask, valuations: Floats, *, trading: bool) -> bool:
    """Whether the optimum has a hull to search, or few enough coalitions to list."""
    values = np.zeros_like(valuations) if trading else valuations
    if _has_hull(curve, values[among]):
        return True
    choices = Types.of(among, curve.classes, values).counts + 1
    return bool(np.log(choices).sum() <= math.log(MAX_ENUMERATED + 0.5))


def _has_hull(curve: ErrorCurve, values: Floats) -> bool:
    return isinstance(curve, Equation3) and bool((values == values[:1]).all())


class _Prefixes(NamedTuple):
    """For each size, the sums of 1/D and of C over the devices lowest in slope / D + C."""

    slope: float
    inverse: Floats
    cost: Floats

    def keep(self, which: Mask) -> "_Prefixes":
        return _Prefixes(self.slope, self.inverse[which], self.cost[which])


@dataclass(frozen=True)
class _Problem:
    """Every array has one entry per type, sorted by class of data, value and cost."""

    worth: Worth
    audience: float
    counts: Ints
    tallies: Floats
    values: Floats
    costs: Floats

    def search_hulls(self) -> tuple[Ints, float]:
        """Branch and bound over the slope, for all sizes at once.

        At one size, welfare is convex and falling in (sum of 1/D, sum of C), so the best coalition
        is a vertex of those points' lower hull. Between two known vertices, the hull lies in the
        triangle that their supporting lines close. Welfare there is at most that of a corner, so
        a size is dropped as soon as the third corner cannot beat the best coalition seen.
        """
        best, best_size, best_slope = 0.0, 0.0, 0.0

        def welfare(sizes: Floats, inverse: Floats, cost: Floats) -> Floats:
            sums = np.array([sizes, inverse, self.values[0] * sizes, cost]).T
            return welfare_of(sums, self.worth, self.audience)

        def visit(slope: float, sizes: Floats) -> _Prefixes:
            nonlocal best, best_size, best_slope
            running = self._running_sum(self._order(slope), sizes)
            found = _Prefixes(slope, running(self.tallies[:, 1]), running(self.costs))
            each = welfare(sizes, found.inverse, found.cost)
            if each.max() > best:
                best, best_size, best_slope = float(each.max()), sizes[each.argmax()], slope
            return found

        sizes = np.arange(1, self.counts.sum() + 1, dtype=np.float64)
        gaps = [(sizes, visit(0, sizes), visit(math.inf, sizes))]
        while gaps:
            sizes, low, high = gaps.pop()
            fall, rise = np.maximum(low.inverse - high.inverse, 0), high.cost - low.cost
            back = np.clip((rise - low.slope * fall) / (high.slope - low.slope), 0, fall)
            bound = welfare(sizes, high.inverse + back, low.cost + low.slope * (fall - back))
            with np.errstate(divide="ignore", invalid="ignore"):
                chords = rise / fall
            hopeful = bound > best + _ROUNDING * (best + low.cost)
            hopeful &= (low.slope < chords) & (chords < high.slope)
            if hopeful.any():
                slope = chords[hopeful][bound[hopeful].argmax()]
                sizes, middle = sizes[hopeful], visit(slope, sizes[hopeful])
                gaps += [(sizes, low.keep(hopeful), middle), (sizes, middle, high.keep(hopeful))]

        order = self._order(best_slope)
        counts = np.empty_like(self.counts)
        counts[order] = _fill(self.counts[order], int(best_size))
        return counts, best

    def enumerate(self, chains: Ints) -> tuple[Ints, float]:
        """Try every number of joiners from each chain: types that differ in cost alone."""
        members = [np.flatnonzero(chains == chain) for chain in range(chains.max() + 1)]
        traits = np.column_stack([self.tallies, self.values, self.costs])
        sums = np.zeros((1, traits.shape[1]))
        for chain in members:
            cheapest_first = np.repeat(traits[chain], self.counts[chain], axis=0)
            prefixes = np.vstack([np.zeros(traits.shape[1]), cheapest_first.cumsum(axis=0)])
            sums = (sums[:, None] + prefixes).reshape(-1, traits.shape[1])
        welfare = welfare_of(sums, self.worth, self.audience)
        sizes = np.unravel_index(welfare.argmax(), [self.counts[c].sum() + 1 for c in members])
        counts = [_fill(self.counts[c], int(size)) for c, size in zip(members, sizes, strict=True)]
        return np.concatenate(counts), float(welfare.max())

    def _order(self, slope: float) -> Ints:
        inverse = self.tallies[:, 1]
        key = inverse if math.isinf(slope) else slope * inverse + self.costs
        return np.argsort(key, kind="stable")

    def _running_sum(self, order: Ints, sizes: Floats) -> Callable[[Floats], Floats]:
        """A function that sums a trait over the first `sizes` devices in this order of types."""
        counts = self.counts[order]
        ends = np.append(0, counts.cumsum())
        return lambda trait: np.interp(sizes, ends, np.append(0, (counts * trait[order]).cumsum()))


def _fill(counts: Ints, size: int) -> Ints:
    """How many of each type are among the first `size` devices."""
    filled: Ints = np.clip(size - (counts.cumsum() - counts), 0, counts)
    return filled
