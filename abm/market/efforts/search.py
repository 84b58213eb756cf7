"""The maximum of a function over a box, for many devices at once, from its values alone.

Users' cost curves and pay rules have no derivatives, and caps and deadlines give them kinks and
cliffs. So a grid is laid over the box, and then ever finer grids around its best point.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from abm.market.efforts.grids import (
    Box,
    Bracket,
    Objective,
    clipped,
    first_grid,
    narrowed,
    spread,
    zoom,
)
from mechanisms.arrays import Floats, Ints, Mask, indices_of

Objectives = Callable[[Ints | slice], Objective]
"""From some of the devices' places, to their objective."""

_OUTER_RESOLUTION = 1e-7
_POINTS_PER_CALL = 4096
"""Fewer would leave NumPy waiting for Python, so small batches get finer grids."""
_NEAR, _NEWTON_STEPS = 0.02, (8e-3, 3e-4, 1e-5)
"""The radius from which Newton's method sets out, and the widths of its central differences."""
_MOST_JUMPS = 64


def resolution(devices: int) -> float:
    """How closely the first coordinate is found. A large batch pays for each digit in time."""
    return 1e-9 if devices < _POINTS_PER_CALL else 1e-7


def maximise(
    objectives: Objectives, box: Box, devices: int, *, thorough: bool
) -> tuple[list[Floats], Floats]:
    """Each device's best point and its value. A tie goes to the higher coordinates.

    The first coordinate is solved anew at every point of the others. That follows a ridge, such
    as the edge of a deadline, where moves along one axis at a time would stall. A `thorough`
    search begins with a finer grid, so as to pick the highest of several peaks.
    """
    if len(box) == 1:
        points, values = _along_line(objectives, box, devices, thorough)
        # A jump makes a second peak. Devices share a curve's jumps, so one's find serves all.
        for piece in _between_jumps(objectives, box, points) if thorough else []:
            other, value = _along_line(objectives, [piece], devices, thorough=False)
            points, values = np.where(value > values, other, points), np.maximum(value, values)
        return [points], values
    objective = objectives(slice(None))
    if not box:
        return [], np.broadcast_to(objective([]), (1, devices))[0]

    def along_first(
        others: Sequence[Floats], shape: tuple[int, ...]
    ) -> tuple[list[Floats], Floats]:
        sides, finest = _sides(math.prod(shape), thorough), resolution(devices)
        return zoom(lambda first: objective([*first, *others]), box[:1], shape, sides, finest)

    others, _ = zoom(
        lambda others: along_first(others, (len(others[0]), devices))[1],
        box[1:],
        (devices,),
        [17 if thorough else 9, 9],
        _OUTER_RESOLUTION,
    )
    first, values = along_first(others, (devices,))
    return [*first, *others], values


def _along_line(
    objectives: Objectives, box: Box, devices: int, thorough: bool
) -> tuple[Floats, Floats]:
    sides = _sides(devices, thorough)
    if devices >= _POINTS_PER_CALL:
        return _zoom_on_some(objectives, box, devices, sides)
    (points,), values = zoom(objectives(slice(None)), box, (devices,), sides, resolution(devices))
    return points, values


def _between_jumps(objectives: Objectives, box: Box, points: Floats) -> Box:
    """The pieces of a line between the jumps at which devices have stopped. Usually none."""
    ((low, high),), gap = box, 2 * resolution(len(points))
    order = points.argsort()
    starts = indices_of(np.diff(points[order], prepend=-np.inf) > gap)
    crowds = np.diff(starts, append=len(points))
    finders = order[np.sort(starts[(-crowds).argsort(kind="stable")[:_MOST_JUMPS]])]
    four = clipped(points[finders] + gap * np.array([[-3], [-1], [1], [3]]), low, high)
    values = spread(objectives(finders)([four]), four.shape)
    with np.errstate(invalid="ignore"):  # Past a deadline lies no second peak, and this is NaN.
        before, across, after = np.abs(np.diff(values, axis=0))
        jumps = points[finders[across > 100 * (before + after) + 1e-9 * np.abs(values[1])]]
    pieces = zip([low, *jumps + gap], [*jumps - gap, high], strict=True)
    return [(start, end) for start, end in pieces if start < end and len(jumps)]


def _sides(searches: int, thorough: bool) -> tuple[int, int]:
    """The points of the first grid and of the later ones, for so many searches along a line."""
    side = _POINTS_PER_CALL // searches
    first = max(16 * side, 33) if thorough else max(side, 17)
    return min(first, 2049) | 1, min(max(side, 5), 129) | 1


def _zoom_on_some(
    objectives: Objectives, box: Box, devices: int, sides: Sequence[int]
) -> tuple[Floats, Floats]:
    """`zoom` along one coordinate, without the devices for which it could only end at the start.

    Their values fall from there, and are lower all over the first grid. In a contest, that is most.
    The others end by Newton's method, or go on with grids where that finds no peak.
    """
    ((low, high),), finest = box, resolution(devices)
    start = np.array([[low], [min(low + finest, high)]])
    best, beside = spread(objectives(slice(None))([start]), (2, devices)).copy()
    sought = ~(beside < best)
    if len(falling := indices_of(~sought)):
        objective, highest = objectives(falling), np.full(len(falling), -np.inf)
        # Two points at a time keep the arrays within the processor's cache.
        for pair in np.linspace(low, high, sides[0])[1:].reshape(-1, 2, 1):
            highest = np.maximum(highest, spread(objective([pair]), (2, len(falling))).max(axis=0))
        sought[falling] = ~(highest < best[falling])
    points = np.full(devices, float(low))
    if len(rest := indices_of(sought)):
        objective = objectives(rest)
        (near,), radii, top = narrowed(
            objective, box, first_grid(objective, box, rest.shape, sides[0]), sides[1], _NEAR
        )
        points[rest], best[rest], found = _smooth_peaks(objective, box, near, radii[0], finest)
        if len(kinked := indices_of(~(found & (best[rest] >= top)))):
            rest, bracket = rest[kinked], Bracket([near[kinked]], radii, top[kinked])
            (points[rest],), _, best[rest] = narrowed(
                objectives(rest), box, bracket, sides[1], finest
            )
    return points, best


def _smooth_peaks(
    objective: Objective, box: Box, near: Floats, radius: float, finest: float
) -> tuple[Floats, Floats, Mask]:
    """Newton's method within `radius`: points, their values, and which are peaks within `finest`.

    Where it works, it needs half of the values that ever finer grids do.
    """

    def around(at: Floats, step: float) -> tuple[Floats, Floats]:
        three = clipped(at + np.array([[-step], [0], [step]]), *box[0])
        return three, spread(objective([three]), three.shape)

    at, ends = near, [clipped(near + side, *box[0]) for side in (-radius, radius)]
    converges = np.ones(len(near), dtype=bool)
    for step in _NEWTON_STEPS:
        below, value, above = around(at, step)[1]
        with np.errstate(all="ignore"):
            moved = at + step / 2 * (above - below) / (2 * value - above - below)
        # Unlike `clip`, these drop a NaN.
        last, at = at, np.fmin(np.fmax(moved, ends[0]), ends[1])
        # Rounding can look like a peak too, but the moves do not shrink towards it.
        converges &= np.abs(at - last) < 2 * step
    three, values = around(at, finest)
    return at, values[1], converges & ((values < values[1]) | (three == at)).all(axis=0)
