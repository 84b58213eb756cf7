"""A 5x5 convolution with 2x2 max pooling and ReLU, for a stack of clients."""

import math
from functools import cache, partial

import torch
from torch import Tensor

from learning.engine.conv.kernels import Calls, DirectConv, FourierConv
from learning.engine.conv.patches import matching, new_halves, shifts
from learning.engine.layer import Layer, through_relu
from learning.engine.parameters import StackedWeights
from learning.engine.products import Call, run
from learning.shapes import Convolution

BLOCK_ROOM = 2**17
"""Numbers in the pooling windows of the clients in one block. A GPU takes all clients at once."""


class ConvPool(Layer):
    """Signals are (client, channel, row, column, sample), in any memory order."""

    def __init__(
        self,
        shape: Convolution,
        weight: StackedWeights,
        bias: StackedWeights,
        *,
        first: bool,
        training: bool,
    ) -> None:
        self._shape, self._weight, self._bias = shape, weight, bias
        self._first, self._training = first, training
        self._shifts = shifts(shape, weight.live.device, down=first)
        self._buffers: ConvBuffers | None = None

    def _list_forward(self, inputs: Tensor) -> list[Call]:
        count, buffers = len(inputs), self._buffers
        images = inputs.view(count, *self._shape.inputs, -1)
        if buffers is None or not buffers.suits(count, images):
            kernels = inputs.new_zeros(count, *self._shifts.shape)
            buffers = self._buffers = ConvBuffers(
                self._shape, images, kernels, first=self._first, training=self._training
            )
        spread = self._shifts.spread(self._weight.live, buffers.kernels[:count])
        if not self._training:  # The weights stay as they are.
            run(spread)
        pooled, self._outputs = buffers.pooled[:count], buffers.outputs[:count]
        pixels = matching(self._shape, buffers.halves[:count], images)
        return [
            *(partial(half.copy_, image) for half, image in pixels),
            *(spread if self._training else ()),
            *(call for block in buffers.blocks(count) for call in block.forward),
            partial(pooled.add_, self._bias.live[:, None, :, None]),
            pooled.relu_,
        ]

    def _list_backward(self, deltas: Tensor) -> list[Call]:
        count, buffers = len(deltas), self._buffers
        assert buffers is not None
        summed = self._bias.live.new_empty(self._bias.live.shape)
        step, fold = self._shifts.fold(buffers.kernels[:count], self._weight.live.shape)
        self._below = buffers.images[:count]
        pixels = () if self._first else matching(self._shape, buffers.below[:count], self._below)
        return [
            partial(through_relu, deltas.view_as(self._outputs), self._outputs),
            partial(torch.sum, buffers.pooled[:count], (1, 3), out=summed),
            partial(self._bias.add, summed),
            *(call for block in buffers.blocks(count) for call in block.backward),
            *fold,
            partial(self._weight.add, step),
            *(partial(image.copy_, half) for half, image in pixels),
        ]


class ConvBuffers:
    """A layer's buffers, and the calls for each block of clients.

    On the way back, `pooled` and `kernels` hold their own deltas, and `below` those of `halves`.
    """

    def __init__(
        self, shape: Convolution, images: Tensor, kernels: Tensor, *, first: bool, training: bool
    ) -> None:
        (channels, rows, columns), count, samples = shape.outputs, len(kernels), images.shape[-1]
        self.halves, self.kernels = new_halves(shape, images), kernels
        self.pooled = images.new_empty(count, rows, channels, columns * samples)
        self.outputs = self.pooled.view(count, rows, channels, columns, samples).transpose(1, 2)
        passes_back = training and not first
        self.below = self.halves.new_empty(count, *self.halves.shape[1:] if passes_back else [0])
        # An odd last row or column reaches no output, and its deltas stay 0.
        self.images = torch.zeros_like(images[: count * passes_back])

        windows = 4 * math.prod(shape.outputs) * samples
        self._together = count if images.is_cuda else min(count, max(1, BLOCK_ROOM // windows))
        stacks = self.halves, kernels, self.below, self.pooled
        kind = DirectConv if first else FourierConv
        block_for = cache(lambda size: kind(shape, stacks[0][:size]))
        self._blocks: list[Calls] = []
        for *operands, pooled in zip(
            *(torch.split(s, self._together) for s in stacks), strict=True
        ):
            block = block_for(len(pooled))
            product, pool = block.convolution(*operands), block.pooling(pooled, training=training)
            self._blocks.append(
                Calls(product.forward + pool.forward, pool.backward + product.backward)
            )

    def suits(self, count: int, images: Tensor) -> bool:
        """Whether the batches are as wide, and too few clients have finished to idle a block."""
        return images.shape[-1] == self.halves.shape[-1] and 3 * count > 2 * self._together

    def blocks(self, count: int) -> list[Calls]:
        """The last may include clients that have finished. Nothing reads their results."""
        return self._blocks[: math.ceil(count / self._together)]
