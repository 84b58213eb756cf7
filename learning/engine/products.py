"""Products of stacks of matrices, by the fastest library for their size on this kind of processor.

torch's usual product leaves AVX-512 unused on AMD's processors. NumPy's OpenBLAS uses it for small
or narrow products, and torch's oneDNN for large ones, and either is at least twice as fast.
All compute in float32. The choice follows from features and shapes, so results repeat.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from learning.engine import openblas

Call = Callable[[], object]
"""Work on tensors that were chosen beforehand, and are filled anew before each call."""
Library = Literal["torch", "openblas", "onednn"]

USES_OPENBLAS = openblas.HAS_AVX512
USES_ONEDNN = (
    torch.backends.cpu.get_cpu_capability() == "AVX512"
    and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    # torch's public ways to oneDNN first copy both operands into another format.
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
LEAST_FOR_ONEDNN = 3_000_000
"""Multiplications in one product. Smaller ones do not repay the cost of a call."""
LEAST_TO_PREPARE = 2_000_000
"""Multiplications in a stack, for a sum that is taken only once."""
BAND_ROWS = 24
"""Of a triangular product. Fewer would spare more arithmetic, and take more calls."""
FEWEST_TERMS = 16
"""Only torch adds a product in place, which outweighs AVX-512 if its sums are shorter."""


def run(calls: Iterable[Call]) -> None:
    for call in calls:
        call()


def suits_onednn(multiplications: int) -> bool:
    return multiplications >= LEAST_FOR_ONEDNN and USES_ONEDNN


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`. The result's rows or its columns are contiguous."""
    library = _library(left, right)
    if library == "onednn" and len(left) == 1:  # One result needs no copy into a stack.
        if _is_turned(library, left, right):
            return _onednn(right[0].T, left[0].T).T[None]
        return _onednn(left[0], right[0])[None]
    result, calls = prepare_product(left, right)
    run(calls)
    return result


def lower_product(left: Tensor, right: Tensor, block: int) -> Tensor:
    """A square `left @ right`, of which only the blocks on and below the diagonal are set."""
    if not (USES_OPENBLAS and left.is_cpu):  # The others are too slow on narrow bands.
        return product(left, right)
    (count, size, _), height = left.shape, math.ceil(BAND_ROWS / block) * block
    result = left.new_empty(count, size, size)
    for top in range(0, size, height):
        band = slice(top, end := top + height)
        run(prepare_writing(result[:, band, :end], left[:, band], right[:, :, :end]))
    return result


def add_product(total: Tensor, left: Tensor, right: Tensor, factor: float = 1) -> None:
    """`total += factor * left @ right`."""
    if total.numel() * left.shape[2] < LEAST_TO_PREPARE:
        total.baddbmm_(left, right, alpha=factor)
    else:
        run(prepare_addition(total, left, right, factor))


def prepare_product(
    left: Tensor, right: Tensor, bias: Tensor | None = None
) -> tuple[Tensor, list[Call]]:
    """A buffer, and the calls that write `left @ right + bias` to it."""
    if len(right) > 1 and not right.stride(0) and left.is_contiguous():
        # With one right side for all, the left ones are a single tall matrix.
        tall, calls = prepare_product(left.flatten(0, 1)[None], right[:1])
        result = tall.view(*left.shape[:2], -1)
        return result, calls if bias is None else [*calls, partial(result.add_, bias)]
    library = _library(left, right)
    if turned := _is_turned(library, left, right):
        left, right, bias = right.mT, left.mT, None if bias is None else bias.mT
    result = left.new_empty(*left.shape[:2], right.shape[2])
    return result.mT if turned else result, _calls(library, result, left, right, bias)


def prepare_writing(out: Tensor, left: Tensor, right: Tensor) -> list[Call]:
    """The calls for `out[:] = left @ right`."""
    return _calls(_library(left, right), out, left, right)


def prepare_addition(total: Tensor, left: Tensor, right: Tensor, factor: float = 1) -> list[Call]:
    """The calls for `total += factor * left @ right`."""
    library = _library(left, right) if left.shape[2] >= FEWEST_TERMS else "torch"
    if library == "torch":
        return [partial(total.baddbmm_, left, right, alpha=factor)]
    if library == "openblas":
        term = torch.empty_like(total)
        return [*_calls(library, term, left, right), partial(total.add_, term, alpha=factor)]
    matrices = zip(total, left, right, total, strict=True)
    return [partial(_write_by_onednn, *each, factor) for each in matrices]


def _calls(
    library: Library, out: Tensor, left: Tensor, right: Tensor, bias: Tensor | None = None
) -> list[Call]:
    if library == "openblas":
        calls = openblas.calls(left.numpy(), right.numpy(), out.numpy())
        return calls if bias is None else [*calls, partial(out.add_, bias)]
    if library == "onednn":
        biases = [None] * len(out) if bias is None else bias
        matrices = zip(out, left, right, biases, strict=True)
        return [partial(_write_by_onednn, *each) for each in matrices]
    if bias is None:
        return [partial(torch.bmm, left, right, out=out)]
    return [partial(torch.baddbmm, bias, left, right, out=out)]


def _library(left: Tensor, right: Tensor) -> Library:
    if not left.is_cpu:
        return "torch"
    _, rows, inner = left.shape
    if not suits_onednn(rows * inner * right.shape[2]):
        return "openblas" if USES_OPENBLAS else "torch"
    narrow = USES_OPENBLAS and openblas.tile_length(left.numpy(), right.numpy())
    return "openblas" if narrow else "onednn"


def _is_turned(library: Library, left: Tensor, right: Tensor) -> bool:
    """Whether the transpose of the product is the quicker to compute."""
    rows, columns = left.shape[1], right.shape[2]
    if library == "onednn":
        # It reads its first operand in place, if by rows, and packs its second.
        return right.stride(1) == 1 and (left.stride(2) != 1 or columns > rows)
    # MKL is several times slower on narrow results.
    return library == "torch" and columns < min(16, rows)


def _write_by_onednn(
    out: Tensor, left: Tensor, right: Tensor, added: Tensor | None, factor: float = 1
) -> None:
    if added is None:
        out.copy_(_onednn(left, right))
    else:
        torch.add(added, _onednn(left, right), alpha=factor, out=out)


def _onednn(left: Tensor, right: Tensor) -> Tensor:
    """The product of two matrices."""
    weight = right.T if right.is_contiguous() else right.T.contiguous()
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(left, weight, None, "none", [], "")
    return outputs
