"""Standardising inputs, a block at a time."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learning.records import Integers

Moments = tuple[NDArray[Any], NDArray[Any]]


def moments(inputs: NDArray[Any], flat: Any = 1) -> Moments:
    """The mean and the standard deviation of each channel or column; `flat` in place of 0."""
    cube = inputs.reshape(len(inputs), inputs.shape[1], -1)
    count = cube.shape[0] * cube.shape[2]
    # Measured from the first sample, a large offset costs no precision.
    origin = cube[0, :, :1].astype(np.float64)
    total, squares = np.zeros((2, cube.shape[1]))
    for block in _blocks(cube):
        moved = cube[block] - origin
        total += np.einsum("ncp->c", moved)
        squares += np.einsum("ncp,ncp->c", moved, moved)
    shape = (-1,) + (1,) * (inputs.ndim - 2)
    spread = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0)).reshape(shape)
    centre = origin[:, 0] + total / count
    return centre.reshape(shape), np.where(spread > 0, spread, flat)


def moments_by_owner(inputs: NDArray[Any], owners: Integers, count: int) -> Moments:
    """A row for each owner. Where its own samples give no mean or spread, everybody's stands."""
    overall = moments(inputs)
    centres, spreads = (np.repeat(moment[None], count, axis=0) for moment in overall)
    for owner, rows in grouped(np.arange(len(owners)), owners).items():
        centres[owner], spreads[owner] = moments(inputs[rows], overall[1])
    return centres, spreads


def scaled(
    inputs: NDArray[Any], centre: Any, spread: Any, owners: Integers | None = None
) -> NDArray[np.float32]:
    """With `owners`, each sample takes its owner's row of the moments."""
    exact = np.result_type(inputs.dtype, np.float32)
    result = _aligned(inputs.shape)
    for block in _blocks(inputs):
        own = ... if owners is None else owners[block]
        moved = np.subtract(inputs[block], centre[own], dtype=exact)
        np.divide(moved, spread[own], result[block], dtype=exact)
    return result


def grouped(rows: Integers, keys: NDArray[Any]) -> dict[Any, Integers]:
    """The rows that have each key."""
    names, sizes = np.unique(keys, return_counts=True)
    parts = np.split(rows[np.argsort(keys, kind="stable")], sizes.cumsum()[:-1])
    return dict(zip(names.tolist(), parts, strict=True))


def _aligned(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """An empty array that starts on a cache line, or each 64-byte load would straddle two."""
    size = math.prod(shape)
    room = np.empty(size + 15, np.float32)
    first = -room.ctypes.data % 64 // room.itemsize
    return room[first : first + size].reshape(shape)


def _blocks(inputs: NDArray[Any]) -> list[slice]:
    """Runs of samples whose float64 copy stays in the cache."""
    size = max(1, 2**17 // inputs[0].size)
    return [slice(start, start + size) for start in range(0, len(inputs), size)]
