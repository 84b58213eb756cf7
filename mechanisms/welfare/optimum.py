"""The coalition of greatest welfare, found exactly.

With or without trading, welfare is (audience + the joiners' values) x U - the joiners' costs. The
*audience* sums the valuations of those who hold the model whoever trains it. With trading that is
everybody (SEMTS's Lemma 1). Without, it is nobody, which gives SEMTS's equation 9.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mechanisms.arrays import Floats, Ints, Mask, read_only
from mechanisms.welfare.device_types import Types, labels_of
from mechanisms.welfare.hull import Vertices, corner, has_hull, splits
from mechanisms.welfare.worth import Worth

MAX_ENUMERATED = 1_000_000
OUT_OF_REACH = (
    f"beyond {MAX_ENUMERATED:,} distinct coalitions it takes an analytic or calibrated error,"
    " either trading or equal valuations, and a utility that is convex and never rises (if your"
    " own is, write `convex = True` in its class); and there is none under `market.error: own`"
)
"""Why there is no exact optimum, when there is none."""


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
    if not solvable(worth, candidates, valuations, trading=trading):
        return None
    types = Types.of(candidates, worth.curve.classes, values, costs)
    one = types.examples
    problem = _Problem(
        worth, audience, types.counts, worth.curve.tallies[one], values[one], costs[one]
    )
    if has_hull(worth, problem.values):
        counts, welfare = problem.search_hulls()
    else:
        counts, welfare = problem.enumerate(labels_of(worth.curve.classes[one], problem.values))
    return Optimum(read_only(types.first(counts)), welfare)


def welfare_of(sums: Floats, worth: Worth, audience: float) -> Floats:
    """The welfare of each coalition, from a row with its totals, its values and its costs."""
    welfare: Floats = (audience + sums[:, -2]) * worth(sums[:, :-2]) - sums[:, -1]
    return welfare


def solvable(worth: Worth, among: Mask, valuations: Floats, *, trading: bool) -> bool:
    """Whether the optimum has a hull to search, or few enough coalitions to list."""
    values = np.zeros_like(valuations) if trading else valuations
    if worth.curve.personal:  # Welfare is then no function of a coalition's totals.
        return False
    if has_hull(worth, values[among]):
        return True
    choices = Types.of(among, worth.curve.classes, values).counts + 1
    return bool(np.log(choices).sum() <= math.log(MAX_ENUMERATED + 0.5))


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
        """Branch and bound over the slope, for all sizes at once. See `mechanisms.welfare.hull`."""
        best, best_size, best_slope = 0.0, 0.0, 0.0

        def welfare(sizes: Floats, inverse: Floats, cost: Floats) -> Floats:
            utility = self.worth(np.array([sizes, inverse]).T)
            each: Floats = (self.audience + self.values[0] * sizes) * utility - cost
            return each

        def visit(slope: float, sizes: Floats) -> Vertices:
            nonlocal best, best_size, best_slope
            found = Vertices(np.array(slope), *self._sums(self._order(slope), sizes))
            each = welfare(sizes, found.inverse, found.cost)
            if each[top := each.argmax()] > best:
                best, best_size, best_slope = float(each[top]), sizes[top], slope
            return found

        sizes = np.arange(1, self.counts.sum() + 1, dtype=np.float64)
        gaps = [(sizes, visit(0, sizes), visit(math.inf, sizes))]
        while gaps:
            sizes, low, high = gaps.pop()
            bound = welfare(sizes, *corner(low, high))
            hopeful, chords = splits(low, high, bound, best)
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

    def _sums(self, order: Ints, sizes: Floats) -> list[Floats]:
        """The sums of 1/D and of C over the first `sizes` devices in this order of types."""
        running = np.zeros((3, len(order) + 1))
        for row in range(3):
            self._of_whole_types[row].take(order).cumsum(out=running[row, 1:])
        return [np.interp(sizes, running[0], sums) for sums in running[1:]]

    @cached_property
    def _of_whole_types(self) -> Floats:
        traits: Floats = np.array([np.ones(len(self.costs)), self.tallies[:, 1], self.costs])
        return traits * self.counts


def _fill(counts: Ints, size: int) -> Ints:
    """How many of each type are among the first `size` devices."""
    filled: Ints = np.clip(size - (counts.cumsum() - counts), 0, counts)
    return filled
