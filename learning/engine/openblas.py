"""Products of stacks of matrices, by the OpenBLAS in NumPy's wheels.

With AVX-512 it has kernels for small matrices, which read both operands in place and are two to
three times as fast as torch's product.
"""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

from learning.records import Floats

# Those kernels' limits, from OpenBLAS's sgemm_small_kernel_permit_skylakex.c.
MOST_MULTIPLICATIONS = 10**6
MOST_DOT_PRODUCTS = 1200
SHORTEST_TILE = 24
"""With shorter ones, a library that packs its operands first is as fast."""

_AVX512_KERNELS = "SkylakeX", "Cooperlake", "SapphireRapids"
_LIBRARIES = [
    library
    for library in ThreadpoolController().select(internal_api="openblas").lib_controllers
    if Path(library.filepath).parent.name == "numpy.libs"
    and library.architecture in _AVX512_KERNELS
]
HAS_AVX512 = bool(_LIBRARIES)


def use_one_thread(restore: ExitStack) -> None:
    """The engine has its own threads."""
    for library in _LIBRARIES:
        if (threads := library.num_threads) > 1:
            restore.callback(library.set_num_threads, threads)
            library.set_num_threads(1)


def tile_length(left: Floats, right: Floats) -> int:
    """How much of the longer side of a product those kernels take at once, or 0 if too little.

    Tiles pay only where each result is the dot product of two runs in memory, as in x W'.
    """
    if not (left.size and right.size and left.strides[2] == right.strides[1] == left.itemsize):
        return 0
    short, long = sorted((left.shape[1], right.shape[2]))
    most = min(MOST_DOT_PRODUCTS, MOST_MULTIPLICATIONS // left.shape[2]) // short
    return math.ceil(long / math.ceil(long / most)) if most >= SHORTEST_TILE else 0


def calls(left: Floats, right: Floats, out: Floats) -> list[Callable[[], object]]:
    """The calls that write `left @ right` to `out`."""
    if not 0 < (tile := tile_length(left, right)) < max(out.shape[1:]):
        return [partial(np.matmul, left, right, out)]
    if out.shape[2] > out.shape[1]:
        left, right, out = right.mT, left.mT, out.mT
    whole = out.shape[1] // tile * tile
    tiles, results = (m[:, :whole].reshape(len(m), -1, tile, m.shape[2]) for m in (left, out))
    tiled = partial(np.matmul, tiles, right[:, None], results)
    if whole == out.shape[1]:
        return [tiled]
    return [tiled, partial(np.matmul, left[:, whole:], right, out[:, whole:])]
