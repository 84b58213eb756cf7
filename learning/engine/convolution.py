"""A 5x5 convolution with 2x2 max pooling and ReLU, as matrix products.

The four outputs that one pooling window compares all come from one 6x6 patch. So four shifted
copies of the kernel, times the patches at stride 2, give every window's candidates at once.

Images are held as (row, channel, column, sample). Once the columns are unfolded into strips, the
patches of an output row are six neighbouring strips: a view, and a matrix that BLAS can read.
"""

from functools import cache

import torch
from torch import Tensor

from learning.engine.dense import through_relu
from learning.engine.parameters import Copies
from learning.shapes import KERNEL, Convolution

PATCH = KERNEL + 1


@cache
def _shifts(outputs: int, inputs: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Indices from a kernel, with one zero after it, to its shifted copies, and back."""
    size = outputs * inputs * KERNEL**2
    kernel = torch.arange(size).view(outputs, inputs, KERNEL, KERNEL).transpose(1, 2)
    spread = torch.full((2, 2, outputs, PATCH, inputs, PATCH), size)
    for down in (0, 1):
        for right in (0, 1):
            spread[down, right, :, down : down + KERNEL, :, right : right + KERNEL] = kernel
    gather = spread.flatten().argsort(stable=True)[: 4 * size].view(size, 4).T
    return spread.flatten().to(device), gather.flatten().to(device)


class ConvPool:
    """Signals are (client, channel, row, column, sample), in any memory order."""

    def __init__(
        self, shape: Convolution, weight: Copies, bias: Copies, *, first: bool, training: bool
    ) -> None:
        self._shape, self._weight, self._bias = shape, weight, bias
        self._first, self._training = first, training
        self._spread, self._gather = _shifts(shape.channels, shape.inputs[0], weight.live.device)

    def forward(self, inputs: Tensor) -> Tensor:
        channels, rows, columns = self._shape.outputs
        count, samples = len(self._weight.live), inputs.shape[-1]
        flat = torch.nn.functional.pad(self._weight.live.flatten(1), (0, 1))
        kernels = flat.gather(1, self._spread.expand(count, -1)).view(count, 1, 4 * channels, -1)
        kernels = kernels.expand(-1, rows, -1, -1)
        patches = self._patches(inputs).expand(count, -1, -1, -1)
        candidates = inputs.new_empty(count, rows, 4 * channels, columns * samples)
        for client in range(count):
            torch.bmm(kernels[client], patches[client], out=candidates[client])
        pooled, choices = candidates, []
        for _ in range(2):
            one, other = pooled.chunk(2, 2)
            pooled = torch.maximum(one, other)
            if self._training:
                choices.append(torch.ge(one, other, out=one))
        pooled.add_(self._bias.live[:, None, :, None]).relu_()
        self._saved = kernels, patches, candidates, choices, pooled
        return pooled.view(count, rows, channels, columns, samples).transpose(1, 2)

    def backward(self, moves: Tensor) -> Tensor:
        """Take a step. `moves` is -rate times the gradient at the outputs; return the inputs'."""
        kernels, patches, candidates, choices, pooled = self._saved
        count = len(pooled)
        moves = moves.view(count, *self._shape.outputs, -1).transpose(1, 2).flatten(3)
        moves = through_relu(moves, pooled)
        self._bias.add(moves.sum((1, 3)))
        for first in reversed(choices):
            # `first` is the front half of the tensor that was pooled, which is now reused.
            both = first.as_strided(
                (*first.shape[:2], 2 * first.shape[2], first.shape[3]), first.stride()
            )
            torch.sub(moves, first.mul_(moves), out=both[:, :, first.shape[2] :])
            moves = both
        shifted = torch.stack(
            [torch.bmm(candidates[c], patches[c].mT).sum(0) for c in range(count)]
        )
        folded = shifted.flatten(1).gather(1, self._gather.expand(count, -1))
        self._weight.add(folded.view(count, 4, *self._weight.live.shape[1:]).sum(1))
        return moves if self._first else self._unpatch(kernels, candidates)

    def _patches(self, inputs: Tensor) -> Tensor:
        """(client, output row, place in the patch, output column and sample)."""
        columns = self._shape.outputs[2]
        images = self._canvas(inputs, len(inputs), inputs.shape[-1])
        self._inside(images).copy_(inputs.view(len(inputs), *self._shape.inputs, -1))
        strips = images.unfold(3, PATCH, 2).permute(0, 1, 2, 5, 3, 4).contiguous()
        strips = strips.view(len(inputs), -1, columns * inputs.shape[-1])
        strip = PATCH * self._shape.inputs[0]
        return strips.unfold(1, PATCH * strip, 2 * strip).mT

    def _unpatch(self, kernels: Tensor, moves: Tensor) -> Tensor:
        """The transpose of `_patches` and the product: add up what overlapping patches send."""
        _, rows, columns = self._shape.outputs
        count, samples = len(moves), moves.shape[3] // columns
        pair = kernels.shape[3] // 3
        strips = moves.new_zeros(count, rows + 2, pair, columns * samples)
        for client in range(count):
            for shift, part in enumerate(kernels[client].mT.chunk(3, 1)):
                strips[client, shift : shift + rows].baddbmm_(part, moves[client])
        strips = strips.view(count, 2 * rows + 4, -1, 3, 2, columns, samples)
        images = self._canvas(moves, count, samples)
        pairs = (
            images[:, : 2 * rows + 4, :, : 2 * columns + 4].unflatten(3, (-1, 2)).transpose(3, 4)
        )
        for shift in range(3):
            pairs[:, :, :, :, shift : shift + columns].add_(strips[:, :, :, shift])
        return self._inside(images)

    def _canvas(self, like: Tensor, count: int, samples: int) -> Tensor:
        channels, height, width = self._shape.inputs
        margin = 2 * self._shape.padding
        return like.new_zeros(count, height + margin, channels, width + margin, samples)

    def _inside(self, canvas: Tensor) -> Tensor:
        _, height, width = self._shape.inputs
        padding = self._shape.padding
        return canvas.narrow(1, padding, height).narrow(3, padding, width).transpose(1, 2)
