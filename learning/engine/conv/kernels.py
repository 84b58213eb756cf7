"""The large steps of a convolution, for a few clients at a time, in buffers that stay in the cache.

Making a view costs as much as copying thousands of numbers. So a block does no work itself: it
lists the calls, with their views ready, and these serve every local step.
"""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from learning.engine.conv.fourier import waves
from learning.engine.conv.patches import PATCH, strips
from learning.engine.products import Call, prepare_writing
from learning.shapes import Convolution


class Calls(NamedTuple):
    forward: list[Call]
    backward: list[Call]


class ConvBlock:
    """Holds a convolution's outputs, as (client, row, place in the window and channel, column)."""

    def __init__(self, shape: Convolution, halves: Tensor) -> None:
        channels, rows, columns = shape.outputs
        count, samples = len(halves), halves.shape[5]
        self._windows = halves.new_empty(count, rows, 4 * channels, columns * samples)
        self._winners = halves.new_empty(count, rows, 2 * channels, columns * samples)

    def pooling(self, pooled: Tensor, *, training: bool) -> Calls:
        """2x2 max pooling. Backward, `pooled` holds deltas, and each goes to the place that won."""
        calls = Calls([], [])
        for rivals, winners in ((self._windows, self._winners), (self._winners, pooled)):
            front, back = rivals.chunk(2, 2)
            calls.forward.append(partial(torch.maximum, front, back, out=winners))
            if not training:
                continue
            front_won = torch.empty_like(winners)
            calls.forward.append(partial(torch.ge, front, back, out=front_won))
            calls.backward[:0] = (
                partial(torch.mul, winners, front_won, out=front),
                partial(torch.sub, winners, front, out=back),
            )
        return calls


class DirectConv(ConvBlock):
    """For the first layer. It has few input channels, so one product takes a whole 6x6 patch."""

    def __init__(self, shape: Convolution, halves: Tensor) -> None:
        super().__init__(shape, halves)
        self._strips = halves.new_empty(strips(halves).shape)
        # An output row's patches are six neighbouring rows of strips: a view that BLAS can read.
        row = PATCH * shape.inputs[0]
        self._patches = self._strips.flatten(1, 4).unfold(1, PATCH * row, 2 * row).mT
        self._by_row = halves.new_empty(*self._windows.shape[:3], PATCH * row)

    def convolution(self, halves: Tensor, kernels: Tensor, below: Tensor) -> Calls:
        """Backward, `kernels` gets their deltas. Nothing lies below the first layer."""
        cut = partial(self._strips.copy_, strips(halves))
        calls = Calls([cut], [cut])
        each = kernels[:, None].expand_as(self._by_row), self._patches, self._windows, self._by_row
        for kernel, patches, windows, by_row in zip(*each, strict=True):
            calls.forward.extend(prepare_writing(windows, kernel, patches))
            calls.backward.extend(prepare_writing(by_row, windows, patches.mT))
        calls.backward.append(partial(torch.sum, self._by_row, 1, out=kernels))
        return calls


class FourierConv(ConvBlock):
    """For later layers, which have enough channels to gain from turning rows into waves."""

    def __init__(self, shape: Convolution, halves: Tensor) -> None:
        super().__init__(shape, halves)
        count, rows = halves.shape[:2]
        self._matrices = [matrix.expand(count, -1, -1) for matrix in waves(rows, halves.device)]
        self._below = halves.new_empty(count, self._matrices[0].shape[1], *halves.shape[2:])
        self._strips = halves.new_empty(strips(self._below).shape)
        self._patches = self._strips.flatten(2, 4).flatten(0, 1)
        stack, _, length = self._patches.shape
        self._products = halves.new_empty(stack, 2 * shape.channels, length)

    def convolution(self, halves: Tensor, kernels: Tensor, below: Tensor) -> Calls:
        """Backward, `kernels` gets their deltas, and `below` those of the halves."""
        of_image, of_kernel, of_output = self._matrices
        patches, products = self._patches, self._products
        image = torch.empty_like(self._below)
        kernel = kernels.new_empty(len(patches), *kernels.shape[2:])
        step = torch.empty_like(kernel)
        cut = partial(self._strips.copy_, strips(image))
        overlaps = zip(strips(self._below).unbind(4), self._strips.unbind(4), strict=True)
        return Calls(
            [
                *_mix(of_image, halves, image),
                *_mix(of_kernel, kernels, kernel),
                cut,
                *prepare_writing(products, kernel.mT, patches),
                *_mix(of_output.mT, products, self._windows),
            ],
            [
                *_mix(of_output, self._windows, products),
                cut,
                *prepare_writing(step, patches, products.mT),
                *_mix(of_kernel.mT, step, kernels),
                *prepare_writing(patches, kernel, products),
                self._below.zero_,
                *(partial(pixels.add_, deltas) for pixels, deltas in overlaps),
                *_mix(of_image.mT, self._below, below),
            ],
        )


def _mix(matrices: Tensor, source: Tensor, target: Tensor) -> list[Call]:
    """Turn each client's rows into waves, or back."""
    count, made, given = matrices.shape
    source, target = source.view(count, given, -1), target.view(count, made, -1)
    return prepare_writing(target, matrices, source)
