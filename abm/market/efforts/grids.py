"""Ever finer grids around the best point so far, for many searches at once."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from mechanisms.arrays import Floats, Ints

Box = Sequence[tuple[float, float]]
Objective = Callable[[Sequence[Floats]], Floats]
"""From each coordinate, with candidates along a new first axis, to the values there."""


class Bracket(NamedTuple):
    """For each search: the best point so far, how far off the peak may be, and the value there."""

    centres: list[Floats]
    radii: list[float]
    best: Floats


def zoom(
    objective: Objective, box: Box, shape: tuple[int, ...], sides: Sequence[int], finest: float
) -> tuple[list[Floats], Floats]:
    """`sides` are the points along each coordinate of the first grid, and of the later ones."""
    first = first_grid(objective, box, shape, sides[0])
    centres, _, best = narrowed(objective, box, first, sides[1], finest)
    return centres, best


def first_grid(objective: Objective, box: Box, shape: tuple[int, ...], points: int) -> Bracket:
    centres = [np.array((low + high) / 2) for low, high in box]
    whole = Bracket(centres, [(high - low) / 2 for low, high in box], np.full(shape, -np.inf))
    return _next_grid(objective, box, whole, points, whole=True)


def narrowed(
    objective: Objective, box: Box, bracket: Bracket, points: int, radius: float
) -> Bracket:
    while max(bracket.radii) > radius:
        bracket = _next_grid(objective, box, bracket, points, whole=False)
    return bracket


def _next_grid(
    objective: Objective, box: Box, bracket: Bracket, points: int, *, whole: bool
) -> Bracket:
    centres, radii, best = bracket
    column = (-1, *[1] * best.ndim)
    offsets, ranks = _grid(len(box), points, whole=whole)
    moves = [radius * along for radius, along in zip(radii, offsets, strict=True)]
    axes = list(zip(centres, moves, box, strict=True))
    grid = [clipped(at + move[1:].reshape(column), *ends) for at, move, ends in axes]
    values = spread(objective(grid), (len(ranks), *best.shape))
    top = values.max(axis=0)
    # Several times as fast as argmax along the first axis, and it finds the last of a tie.
    winner = ((values == top) * ranks.reshape(column)).max(axis=0) * (top > best)
    return Bracket(
        [clipped(at + move.take(winner), *ends) for at, move, ends in axes],
        # With several coordinates the peak may lie beyond the winner's neighbours.
        [radius * min(len(box), 2) * 2 / (points - 1) for radius in radii],
        np.maximum(best, top),
    )


def spread(values: Floats, shape: tuple[int, ...]) -> Floats:
    """An objective that ignores a coordinate gives fewer values than it was asked for."""
    return values if values.shape == shape else np.broadcast_to(values, shape)


def clipped(points: Floats, low: float, high: float) -> Floats:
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
