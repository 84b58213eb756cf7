"""A dense layer for a stack of clients. Signals are (client, feature, sample)."""

from functools import partial

import torch
from torch import Tensor

from learning.engine.layer import Layer, through_relu
from learning.engine.parameters import LowRankWeights, StackedWeights
from learning.engine.products import Call, prepare_product


class Dense(Layer):
    """y = W x + b, then ReLU unless it is the last layer."""

    def __init__(
        self,
        weight: StackedWeights | LowRankWeights,
        bias: StackedWeights,
        *,
        first: bool,
        last: bool,
    ) -> None:
        """`bias` is a column."""
        self._weight, self._bias, self._first, self._last = weight, bias, first, last

    def _list_forward(self, inputs: Tensor) -> list[Call]:
        self._inputs = inputs
        calls: list[Call] = []
        if inputs.ndim > 3:
            maps = inputs.new_empty(inputs.shape)
            self._inputs = maps.flatten(1, -2)
            calls.append(partial(maps.copy_, inputs))
        self._outputs, multiply = self._weight.prepare_outputs(self._inputs, self._bias.live)
        return [*calls, *multiply] if self._last else [*calls, *multiply, self._outputs.relu_]

    def _list_backward(self, deltas: Tensor) -> list[Call]:
        calls: list[Call] = []
        if not self._last:  # The layer above is done with the outputs.
            calls.append(partial(through_relu, deltas, self._outputs))
            deltas = self._outputs
        self._below = deltas
        if not self._first and isinstance(self._weight, StackedWeights):
            # Laid out as the inputs are, or the ReLU below would read across its rows.
            weight, by_sample = self._weight.live, self._inputs.stride(1) == 1
            factors = (deltas.mT, weight) if by_sample else (weight.mT, deltas)
            below, multiply = prepare_product(*factors)
            self._below = below.mT if by_sample else below
            calls += multiply
        summed = torch.empty_like(self._bias.live)
        return [
            *calls,
            *self._weight.prepare_step(deltas, self._inputs),
            partial(torch.sum, deltas, 2, keepdim=True, out=summed),
            partial(self._bias.add, summed),
        ]
