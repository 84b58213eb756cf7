"""A 5x5 convolution with 2x2 max pooling and ReLU, as matrix products.

The four outputs that one pooling window compares all come from one 6x6 patch. So four shifted
copies of the kernel, times the patches at stride 2, give every window's candidates at once.

Images are held as (row, channel, column, sample). Once the columns are unfolded into strips, the
patches of an output row are six neighbouring strips: a view, and a matrix that BLAS can read.
"""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import pad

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
        self._kernels: Tensor | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        channels, rows, columns = self._shape.outputs
        count, samples = len(self._weight.live), inputs.shape[-1]
        if self._kernels is None:
            spread = pad(self._weight.live.flatten(1), (0, 1)).gather(
                1, self._spread.expand(count, -1)
            )
            self._kernels = spread.view(count, 1, 4 * channels, -1).expand(-1, rows, -1, -1)
        patches = self._patches(inputs).expand(count, -1, -1, -1)
        candidates = inputs.new_empty(count, rows, 4 * channels, columns * samples)
        for kernels, own, out in zip(self._kernels, patches, candidates, strict=True):
            torch.bmm(kernels, own, out=out)
        pooled, duels = candidates, []
        for _ in range(2):
            duels.append(pooled)
            front, back = pooled.chunk(2, 2)
            pooled = torch.maximum(front, back)
            if self._training:
                front.ge_(back)  # All that the backward pass needs: 1 where the front won.
        pooled.add_(self._bias.live[:, None, :, None]).relu_()
        if self._training:
            self._saved = self._kernels, patches, duels, pooled
            self._kernels = None
        return pooled.view(count, rows, channels, columns, samples).transpose(1, 2)

    def backward(self, moves: Tensor) -> Tensor:
        """Take a step. `moves` is -rate times the gradient at the outputs; return the inputs'."""
        kernels, patches, duels, pooled = self._saved
        del self._saved  # The next step reuses this memory while it is still in the cache.
        count = len(pooled)
        moves = moves.view(count, *self._shape.outputs, -1).transpose(1, 2).flatten(3)
        moves = through_relu(moves, pooled)
        self._bias.add(moves.sum((1, 3)))
        for duel in reversed(duels):
            front, back = duel.chunk(2, 2)
            torch.sub(moves, front.mul_(moves), out=back)
            moves = duel
        by_row = moves.new_empty(kernels.shape)
        for own, seen, out in zip(moves, patches.mT, by_row, strict=True):
            torch.bmm(own, seen, out=out)
        folded = by_row.sum(1).flatten(1).gather(1, self._gather.expand(count, -1))
        self._weight.add(folded.view(count, 4, *self._weight.live.shape[1:]).sum(1))
        return moves if self._first else self._unpatch(kernels, moves)

    def _patches(self, inputs: Tensor) -> Tensor:
        """(client, output row, place in the patch, output column and sample)."""
        images = inputs.view(len(inputs), *self._shape.inputs, -1)
        if margin := self._shape.padding:
            images = pad(images, (0, 0, margin, margin, margin, margin))
        if images.stride(-1) > 1:
            images = images.contiguous()  # Strips copy much faster once samples are innermost.
        strips = images.unfold(3, PATCH, 2).permute(0, 2, 1, 5, 3, 4).contiguous()
        strip = PATCH * self._shape.inputs[0]
        return strips.flatten(4).flatten(1, 3).unfold(1, PATCH * strip, 2 * strip).mT

    def _unpatch(self, kernels: Tensor, moves: Tensor) -> Tensor:
        """The transpose of the forward product and of `_patches`: overlapping patches add up."""
        (channels, height, width), margin = self._shape.inputs, self._shape.padding
        _, rows, columns = self._shape.outputs
        count, samples = len(moves), moves.shape[3] // columns
        # A patch is three pairs of rows high, and three pairs of columns wide.
        strips = moves.new_zeros(count, rows + 2, 2 * channels * PATCH, columns * samples)
        for shift, parts in enumerate(kernels.mT.chunk(3, 2)):
            for part, own, out in zip(parts, moves, strips[:, shift : shift + rows], strict=True):
                out.baddbmm_(part, own)
        strips = strips.view(count, 2 * rows + 4, channels, 3, 2, columns, samples).transpose(4, 5)
        images = moves.new_zeros(count, height + 2 * margin, channels, width + 2 * margin, samples)
        for shift in range(3):
            window = images[:, : 2 * rows + 4, :, 2 * shift : 2 * (shift + columns)]
            torch.unflatten(window, 3, (columns, 2)).add_(strips[:, :, :, shift])
        return images.narrow(1, margin, height).narrow(3, margin, width).transpose(1, 2)
