"""A 5x5 convolution with 2x2 max pooling and ReLU, for a stack of clients."""

import math

import torch
from torch import Tensor

from learning.engine.benches import Calls, DirectBench, WaveBench
from learning.engine.dense import through_relu
from learning.engine.parameters import Copies
from learning.engine.patches import matching, new_halves, shifts
from learning.shapes import Convolution

BENCH_ROOM = 2**17
"""Numbers in the pooling windows of the clients on one bench. A GPU takes all clients at once."""


class ConvPool:
    """Signals are (client, channel, row, column, sample), in any memory order.

    A signal that this layer returns is overwritten by its next call.
    """

    def __init__(
        self, shape: Convolution, weight: Copies, bias: Copies, *, first: bool, training: bool
    ) -> None:
        self._shape, self._weight, self._bias = shape, weight, bias
        self._first, self._training = first, training
        self._shifts = shifts(shape, weight.live.device, down=first)
        self._samples = 0

    def forward(self, inputs: Tensor) -> Tensor:
        """Given one client's inputs, serve all clients with them."""
        if inputs.shape[-1] != self._samples:
            self._set_up(inputs)
        count = len(self._weight.live)
        images = inputs.view(-1, *self._shape.inputs, self._samples)
        for half, image in matching(self._shape, self._halves[:count], images):
            half.copy_(image)
        self._shifts.spread(self._weight.live, self._kernels[:count])
        for turn in self._turns_of(count):
            for call in turn.forward:
                call()
        self._pooled[:count].add_(self._bias.live[:, None, :, None]).relu_()
        return self._outputs[:count]

    def backward(self, moves: Tensor) -> Tensor:
        """Take a step. `moves` is -rate times the gradient at the outputs; return the inputs'."""
        count, outputs = len(moves), self._outputs[: len(moves)]
        through_relu(moves.view(outputs.shape), outputs)
        self._bias.add(self._pooled[:count].sum((1, 3)))
        for turn in self._turns_of(count):
            for call in turn.backward:
                call()
        self._weight.add(self._shifts.fold(self._kernels[:count], self._weight.live.shape))
        if self._first:
            return moves
        for half, image in matching(self._shape, self._below[:count], self._moves[:count]):
            image.copy_(half)
        return self._moves[:count]

    def _turns_of(self, count: int) -> list[Calls]:
        """The last turn may include clients that have finished. Nothing reads their results."""
        return self._turns[: math.ceil(count / self._together)]

    def _set_up(self, inputs: Tensor) -> None:
        """Make the buffers, and the calls for each turn that some clients take at a bench."""
        shape, count, samples = self._shape, len(self._weight.live), inputs.shape[-1]
        (channels, rows, columns), self._samples = shape.outputs, samples
        self._halves = self._below = new_halves(shape, inputs)
        if self._training and not self._first:
            self._below, self._moves = torch.empty_like(self._halves), torch.zeros_like(inputs)
        self._kernels = inputs.new_zeros(count, *self._shifts.shape)
        self._pooled = inputs.new_empty(count, rows, channels, columns * samples)
        self._outputs = self._pooled.view(count, rows, channels, columns, samples).transpose(1, 2)

        windows = 4 * math.prod(shape.outputs) * samples
        self._together = count if inputs.is_cuda else max(1, BENCH_ROOM // windows)
        stacks = self._halves, self._kernels, self._below, self._pooled
        parts = (torch.split(s.expand(count, *s.shape[1:]), self._together) for s in stacks)
        self._turns: list[Calls] = []
        for halves, kernels, below, pooled in zip(*parts, strict=True):
            if not self._turns or len(halves) < self._together:
                bench = (DirectBench if self._first else WaveBench)(shape, halves)
            product = bench.convolution(halves, kernels, below)
            pool = bench.pooling(pooled, training=self._training)
            self._turns.append(
                Calls(product.forward + pool.forward, pool.backward + product.backward)
            )
