"""Names for the kinds of array that the records hold."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

A = TypeVar("A", bound=NDArray[Any])


def read_only(array: A) -> A:
    """Lock an array that plug-ins will see, so that a slip in one cannot change the world."""
    array.flags.writeable = False
    return array
