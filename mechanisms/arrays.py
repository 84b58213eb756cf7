"""The kinds of array that the records hold, and the small things that every round does with them.

On a hundred devices, NumPy's time goes into the call and not the numbers. `any`, `sum`, `min` and
`flatnonzero` then take several times as long as the functions here that stand in for them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mechanisms.settings import SettingError

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

MAX_FLOAT = float(np.finfo(np.float64).max)
_FEW_KEYS = 2000

# glibc hands large blocks back to the system, and each round would fault their pages in anew.
# Freeing one block of nearly 32 MiB raises its threshold for that (see mallopt(3)).
np.empty(2**25 - 2**16, np.uint8)


def read_only[A: NDArray[Any]](array: A) -> A:
    """Lock an array that plug-ins will see, so that a slip in one cannot change the world."""
    array.setflags(write=False)
    return array


def any_of(values: NDArray[Any]) -> bool:
    return bool(np.count_nonzero(values))


def count_of(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def indices_of(mask: Mask) -> Ints:
    return mask.nonzero()[0]


def selection(mask: Mask) -> Ints | slice:
    """An index of these entries. If it takes them all, as in a pilot round, it copies nothing."""
    return slice(None) if count_of(mask) == len(mask) else indices_of(mask)


def concatenated(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """A lone array is not copied."""
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]


def within(values: NDArray[Any], low: float, high: float = MAX_FLOAT) -> bool:
    """Whether all the values lie from `low` to `high`. NaN lies nowhere."""
    if not values.size:
        return True
    return bool(low <= values.item(values.argmin()) and values.item(values.argmax()) <= high)


def stable_order(keys: NDArray[Any]) -> Ints:
    """`np.argsort(keys, kind="stable")`, which on many keys takes three times as long as this."""
    if (size := len(keys)) < _FEW_KEYS:
        return np.argsort(keys, kind="stable")
    order = np.argsort(keys)
    ordered = keys[order]
    rises = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])
    if rises.all():
        return order
    # Sort the places within each run of equal keys, by putting the run's number in front.
    runs = np.append(0, rises.cumsum()) * size
    stable: Ints = np.sort(runs + order) - runs
    return stable


def per_device[S: np.generic](
    name: str, values: ArrayLike, size: int, dtype: type[S], most: Any = MAX_FLOAT
) -> NDArray[S]:
    """A caller's numbers, one for all devices or one for each, where nobody can change them."""
    given = np.asarray(values)
    if given.shape not in {(), (size,)} or given.dtype.kind not in "biuf":
        raise SettingError(name, f"expected one number, or one for each of {size:,} devices")
    if given.dtype.kind != "b" and not within(given, 0, most):
        wanted = "finite numbers that are not negative" if most is MAX_FLOAT else f"0 to {most}"
        raise SettingError(name, f"expected {wanted}")
    locked = given.flags.owndata and not given.flags.writeable
    if locked and given.ndim and given.dtype == dtype:
        return given
    return read_only(given.astype(dtype) if given.ndim else np.full(size, given, dtype=dtype))
