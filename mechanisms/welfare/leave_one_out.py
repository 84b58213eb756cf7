"""For each device, the greatest welfare that the others could reach if it were gone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.records.observation import Observation
from mechanisms.welfare.hull import Vertices, corner, has_hull, splits
from mechanisms.welfare.optimum import Optimum, optimum
from mechanisms.welfare.worth import Worth

# Up to this many types, a search for each is as quick as one search for all.
_FEW_TYPES = 8
# A joint search subtracts a device from a sum, which loses the digits of a far smaller rest.
_WIDEST_RATIO = 1e4
_AROUND_THE_SLOPE = np.array([0, 0.4, 0.75, 0.88, 0.95, 1, 1.05, 1.14, 1.33, 2.5, np.inf])
_GAPS_AT_ONCE = 2**18


def welfare_without(seen: Observation, best: Optimum) -> Floats:
    """One number for each device, at the asks. Those of offline devices mean nothing."""
    assert seen.worth is not None
    types, one = seen.types, seen.types.examples
    values, costs = seen.valuations[one] * (not seen.trading), seen.asks[one]
    if len(one) > _FEW_TYPES and has_hull(seen.worth, values):
        inverse = seen.worth.curve.tallies[one, 1]
        if max(inverse.max() / inverse.min(), costs.max() / (best.welfare or 1)) <= _WIDEST_RATIO:
            audiences = (seen.valuations[seen.online].sum() - seen.valuations[one]) * seen.trading
            search = _JointSearch(seen.worth, audiences, values[0], types.counts, inverse, costs)
            return search.around(*seen.worth.curve.totals(best.joined)[:2])[types.labels]
    return _one_by_one(seen, best)[types.labels]


def _one_by_one(seen: Observation, best: Optimum) -> Floats:
    places = np.arange(len(seen.asks))

    def solve(online: Mask, valuations: Floats) -> Optimum:
        assert seen.worth is not None
        found = optimum(seen.worth, online, seen.asks, valuations, trading=seen.trading)
        assert found is not None
        return found

    @cache
    def with_audience_less(valuation: float) -> Optimum:
        one = np.argmax(seen.online & (seen.valuations == valuation))
        return solve(seen.online, seen.valuations * (places != one))

    def without(device: int) -> float:
        # Most devices matter only as holders of the model, and those share one problem.
        rest = with_audience_less(seen.valuations[device]) if seen.trading else best
        if rest.joined[device]:
            rest = solve(seen.online & (places != device), seen.valuations)
        return rest.welfare

    return np.array([without(device) for device in seen.types.examples])


class _Orders:
    """The devices in the order of slope / D + C, for several slopes."""

    def __init__(self, search: _JointSearch, slopes: Floats) -> None:
        self.slopes, self.traits = slopes, (search.inverse, search.costs)
        steep = np.isinf(slopes)[:, None]
        order = (
            np.where(steep, 1, slopes[:, None]) * search.inverse + ~steep * search.costs
        ).argsort()
        counts = search.counts[order]
        sums = np.zeros((3, len(slopes), len(search.counts) + 1))
        for running, each in zip(
            sums, (counts, *(counts * t[order] for t in self.traits)), strict=True
        ):
            np.cumsum(each, axis=1, out=running[:, 1:])
        rows = np.arange(len(slopes))[:, None]
        self.ahead = np.empty(order.shape)
        self.ahead[rows, order] = sums[0, :, :-1]
        # The orders lie end to end, so that one interpolation serves them all.
        self.length = sums[0, 0, -1] + 1
        self.ends, self.sums = (sums[0] + rows * self.length).ravel(), sums[1:].reshape(2, -1)

    def first(self, rows: Ints, sizes: Ints) -> Vertices:
        """The first `sizes` devices in each of these orders."""
        places = sizes + rows * self.length
        return Vertices(self.slopes[rows], *(np.interp(places, self.ends, s) for s in self.sums))

    def first_without(self, rows: Ints, sizes: Ints, gone: Ints) -> Vertices:
        """The same, passing over one device of the type `gone`."""
        among = self.ahead[rows, gone] < sizes
        slope, *sums = self.first(rows, sizes + among)
        less = (total - among * trait[gone] for total, trait in zip(sums, self.traits, strict=True))
        return Vertices(slope, *less)


@dataclass(frozen=True)
class _JointSearch:
    """The search of `mechanisms.welfare.optimum`, for the absence of every type at once.

    One sort serves all of them: without a device, the first k are the first k or the first k + 1
    less that device. Every array has one entry per type.
    """

    worth: Worth
    audiences: Floats
    value: float
    counts: Ints
    inverse: Floats
    costs: Floats

    def around(self, size: float, inverse: float) -> Floats:
        """The answers. These totals of the optimum with everybody only make the search quick."""
        size, inverse = max(size, 1), inverse or self.inverse.min()
        utility, nearby = self._utility(np.full(2, size), inverse * np.array([1, 0.999]))
        slope = (self.audiences.mean() + self.value * size) * (nearby - utility) / (0.001 * inverse)
        orders = _Orders(self, (slope if 0 < slope < np.inf else 1) * _AROUND_THE_SLOPE)

        types, best = np.arange(len(self.counts)), np.zeros(len(self.counts))
        gone, sizes = _pairs(types, (int(size) + np.arange(-1, 2)).clip(1, self.counts.sum() - 1))
        self._visit(orders, np.full_like(gone, len(orders.slopes) // 2), sizes, gone, best)
        for rows, sizes, gone in self._open_gaps(orders, best, utility):
            low, high = (self._visit(orders, rows + by, sizes, gone, best) for by in (0, 1))
            self._close(sizes, gone, low, high, best)
        return best

    def _open_gaps(
        self, orders: _Orders, best: Floats, usual: float
    ) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Batches of a gap between slopes, a size, and a type whose `best` might be beaten there.

        At the slope that supports an optimum without a device, the first k of all the devices are
        at least as good, by convexity. So a gap in which those fall short can be passed over.
        """
        lead = (self.audiences * usual - best).max()
        least, most = self.audiences.min(), self.audiences.max()

        def any_may_win(utility: Floats, net: Floats) -> Mask:
            wins: Mask = net + np.where(utility > usual, most, least) * (utility - usual) > -lead
            return wins

        def worths(sizes: Ints, inverse: Floats, cost: Floats) -> tuple[Floats, Floats]:
            """U, and the welfare of all but the audience."""
            utility = self._utility(sizes, inverse)
            return utility, self.value * sizes * utility - cost

        # No coalition has less than the least of both sums, which rules out most sizes.
        sizes: Ints = np.arange(1, self.counts.sum())
        last = len(orders.slopes) - 1
        cheapest, largest = (orders.first(np.full_like(sizes, at), sizes) for at in (0, last))
        sizes = sizes[any_may_win(*worths(sizes, largest.inverse, cheapest.cost))]
        rows, sizes = _pairs(np.arange(last), sizes)
        low, high = orders.first(rows, sizes), orders.first(rows + 1, sizes)
        points = np.array([low[1:], high[1:], corner(low, high)])
        utility, net = worths(sizes, points[:, 0], points[:, 1])
        hopeful = np.flatnonzero(any_may_win(utility, net).any(axis=0))
        for gaps in np.array_split(hopeful, 1 + len(hopeful) * len(best) // _GAPS_AT_ONCE):
            bounds = utility[:, gaps, None] * self.audiences + net[:, gaps, None]
            which, gone = np.nonzero(bounds.max(axis=0) > best)
            yield rows[gaps[which]], sizes[gaps[which]], gone

    def _close(self, sizes: Ints, gone: Ints, low: Vertices, high: Vertices, best: Floats) -> None:
        """Split these gaps until none can beat `best`."""
        while True:
            bound = self._welfare(sizes, gone, *corner(low, high))
            hopeful, chords = splits(low, high, bound, best[gone])
            if not len(left := np.flatnonzero(hopeful)):
                return
            sizes, gone, low, high = sizes[left], gone[left], low.keep(left), high.keep(left)
            # Gaps that begin at one slope end at one too, and share the chord of the first.
            _, first, rows = np.unique(low.slope, return_index=True, return_inverse=True)
            middle = self._visit(_Orders(self, chords[left[first]]), rows, sizes, gone, best)
            low, high = (Vertices(*np.hstack(pair)) for pair in ((low, middle), (middle, high)))
            sizes, gone = np.append(sizes, sizes), np.append(gone, gone)

    def _visit(
        self, orders: _Orders, rows: Ints, sizes: Ints, gone: Ints, best: Floats
    ) -> Vertices:
        """These vertices, having raised `best` to their welfare."""
        found = orders.first_without(rows, sizes, gone)
        np.maximum.at(best, gone, self._welfare(sizes, gone, found.inverse, found.cost))
        return found

    def _welfare(self, sizes: Ints, gone: Ints, inverse: Floats, cost: Floats) -> Floats:
        return (self.audiences[gone] + self.value * sizes) * self._utility(sizes, inverse) - cost

    def _utility(self, sizes: Ints | Floats, inverse: Floats) -> Floats:
        totals = np.empty((2, *inverse.shape))
        totals[0], totals[1] = sizes, inverse
        return self.worth(totals.T).T


def _pairs(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """Each of the first with each of the second."""
    return first.repeat(len(second)), np.tile(second, len(first))
