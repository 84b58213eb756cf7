"""The maximum of a function over a box, for many devices at once, from its values alone.

Users' cost curves and pay rules have no derivatives, and caps and deadlines give them kinks and
cliffs. So a grid is laid over the box, and then ever finer grids around its best point.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from mechanisms.arrays import Floats, Ints, Mask, indices_of

Box = Sequence[tuple[float, float]]
Objective = Callable[[Sequence[Floats]], Floats]
"""From each coordinate, with candidates along a new first axis, to the values there."""
Objectives = Callable[[Ints | slice], Objective]
"""From some of the devices' places, to their objective."""

_OUTER_RESOLUTION = 1e-7
_POINTS_PER_CALL = 4096
"""Fewer would leave NumPy waiting for Python, so small batches get finer grids."""
_NEAR, _NEWTON_STEPS = 0.07, (3e-2, 1e-3, 1e-5)
"""The radius from which Newton's method sets out, and the widths of its central differences."""


class _Bracket(NamedTuple):
    """For each search: the best point so far, how far off the peak may be, and the value there."""

    centres: list[Floats]
    radii: list[float]
    best: Floats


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
    objective, finest = objectives(slice(None)), resolution(devices)
    if not box:
        return [], np.broadcast_to(objective([]), (1, devices))[0]

    def along_first(
        others: Sequence[Floats], shape: tuple[int, ...]
    ) -> tuple[list[Floats], Floats]:
        sides = _sides(math.prod(shape), thorough)
        return _zoom(lambda first: objective([*first, *others]), box[:1], shape, sides, finest)

    if len(box) == 1 and devices >= _POINTS_PER_CALL:
        return _zoom_on_some(objectives, box, devices, _sides(devices, thorough))
    if len(box) == 1:
        return along_first([], (devices,))
    others, _ = _zoom(
        lambda others: along_first(others, (len(others[0]), devices))[1],
        box[1:],
        (devices,),
        [17 if thorough else 9, 9],
        _OUTER_RESOLUTION,
    )
    first, values = along_first(others, (devices,))
    return [*first, *others], values


def _sides(searches: int, thorough: bool) -> tuple[int, int]:
    """The points of the first grid and of the later ones, for so many searches along a line."""
    side = _POINTS_PER_CALL // searches
    first = max(16 * side, 33) if thorough else max(side, 17)
    return min(first, 2049) | 1, min(max(side, 5), 129) | 1


def _zoom_on_some(
    objectives: Objectives, box: Box, devices: int, sides: Sequence[int]
) -> tuple[list[Floats], Floats]:
    """`_zoom` along one coordinate, without the devices for which it could only end at the start.

    Their values fall from there, and are lower all over the first grid. In a contest, that is most.
    """
    ((low, high),), finest = box, resolution(devices)
    start = np.array([[low], [min(low + finest, high)]])
    best, beside = _spread(objectives(slice(None))([start]), (2, devices)).copy()
    sought = ~(beside < best)
    if len(falling := indices_of(~sought)):
        objective, highest = objectives(falling), np.full(len(falling), -np.inf)
        # Two points at a time keep the arrays within the processor's cache.
        for pair in np.linspace(low, high, sides[0])[1:].reshape(-1, 2, 1):
            highest = np.maximum(highest, _spread(objective([pair]), (2, len(falling))).max(axis=0))
        sought[falling] = ~(highest < best[falling])
    points = np.full(devices, float(low))
    if len(rest := indices_of(sought)):
        objective = objectives(rest)
        (near,), radii, top = _narrowed(
            objective, box, _first_grid(objective, box, rest.shape, sides[0]), sides[1], _NEAR
        )
        points[rest], best[rest], found = _smooth_peaks(objective, box, near, radii[0], finest)
        if len(kinked := indices_of(~(found & (best[rest] >= top)))):
            rest, bracket = rest[kinked], _Bracket([near[kinked]], radii, top[kinked])
            (points[rest],), _, best[rest] = _narrowed(
                objectives(rest), box, bracket, sides[1], finest
            )
    return [points], best


def _smooth_peaks(
    objective: Objective, box: Box, near: Floats, radius: float, finest: float
) -> tuple[Floats, Floats, Mask]:
    """Newton's method within `radius`: points, their values, and which are peaks within `finest`.

    Where it works, it needs a third of the values that ever finer grids do.
    """

    def around(at: Floats, step: float) -> tuple[Floats, Floats]:
        three = _within(at + np.array([[-step], [0], [step]]), *box[0])
        return three, _spread(objective([three]), three.shape)

    at, ends = near, [_within(near + side, *box[0]) for side in (-radius, radius)]
    for step in _NEWTON_STEPS:
        below, value, above = around(at, step)[1]
        with np.errstate(all="ignore"):
            moved = at + step / 2 * (above - below) / (2 * value - above - below)
        at = np.fmin(np.fmax(moved, ends[0]), ends[1])  # Unlike `clip`, these drop a NaN.
    three, values = around(at, finest)
    return at, values[1], ((values < values[1]) | (three == at)).all(axis=0)


def _zoom(
    objective: Objective, box: Box, shape: tuple[int, ...], sides: Sequence[int], finest: float
) -> tuple[list[Floats], Floats]:
    """`sides` are the points along each coordinate of the first grid, and of the later ones."""
    first = _first_grid(objective, box, shape, sides[0])
    centres, _, best = _narrowed(objective, box, first, sides[1], finest)
    return centres, best


def _first_grid(objective: Objective, box: Box, shape: tuple[int, ...], points: int) -> _Bracket:
    centres = [np.array((low + high) / 2) for low, high in box]
    whole = _Bracket(centres, [(high - low) / 2 for low, high in box], np.full(shape, -np.inf))
    return _next_grid(objective, box, whole, points, whole=True)


def _narrowed(
    objective: Objective, box: Box, bracket: _Bracket, points: int, radius: float
) -> _Bracket:
    while max(bracket.radii) > radius:
        bracket = _next_grid(objective, box, bracket, points, whole=False)
    return bracket


def _next_grid(
    objective: Objective, box: Box, bracket: _Bracket, points: int, *, whole: bool
) -> _Bracket:
    centres, radii, best = bracket
    column = (-1, *[1] * best.ndim)
    offsets, ranks = _grid(len(box), points, whole=whole)
    moves = [radius * along for radius, along in zip(radii, offsets, strict=True)]
    axes = list(zip(centres, moves, box, strict=True))
    grid = [_within(at + move[1:].reshape(column), *ends) for at, move, ends in axes]
    values = _spread(objective(grid), (len(ranks), *best.shape))
    top = values.max(axis=0)
    # Several times as fast as argmax along the first axis, and it finds the last of a tie.
    winner = ((values == top) * ranks.reshape(column)).max(axis=0) * (top > best)
    return _Bracket(
        [_within(at + move.take(winner), *ends) for at, move, ends in axes],
        # With several coordinates the peak may lie beyond the winner's neighbours.
        [radius * min(len(box), 2) * 2 / (points - 1) for radius in radii],
        np.maximum(best, top),
    )


def _spread(values: Floats, shape: tuple[int, ...]) -> Floats:
    """An objective that ignores a coordinate gives fewer values than it was asked for."""
    return values if values.shape == shape else np.broadcast_to(values, shape)


def _within(points: Floats, low: float, high: float) -> Floats:
    return points.clip(low, high, out=points)


@cache
def _grid(dimensions: int, points: int, *, whole: bool) -> tuple[Floats, Ints]:
    """A grid on [-1, 1] with a row per coordinate, and its points' places, after a 0 for no move.

    Later grids skip the points already known.
    """
    steps = np.linspace(-1, 1, points)
    if dimensions == 1 and not whole:
        steps = np.delete(steps, [0, points // 2, points - 1])
    offsets = np.array([(0,) * dimensions, *product(steps, repeat=dimensions)]).T
    return offsets, np.arange(1, offsets.shape[1], dtype=np.int16)
