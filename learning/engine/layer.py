"""A layer for a stack of clients, which lists its calls once and repeats them at each step.

Making or dropping a tensor hands Python's lock to another thread, and waiting for it back costs
more than a small product. So the calls work on buffers that serve step after step.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from learning.engine.products import Call, run


class Layer(ABC):
    """It lists its calls anew when it is given another tensor.

    Until then, each pass overwrites the signal that the last one returned.
    """

    _given: Tensor | None = None
    _returned: Tensor | None = None
    _outputs: Tensor
    _below: Tensor

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs is not self._given:
            self._given, self._returned = inputs, None
            self._forward = self._list_forward(inputs)
        run(self._forward)
        return self._outputs

    def backward(self, deltas: Tensor) -> Tensor:
        """Take a step. `deltas` is -rate times the gradient at the outputs; return the inputs'."""
        if deltas is not self._returned:
            self._returned, self._backward = deltas, self._list_backward(deltas)
        run(self._backward)
        return self._below

    @abstractmethod
    def _list_forward(self, inputs: Tensor) -> list[Call]:
        """Choose `_outputs`, and list the calls that fill it."""

    @abstractmethod
    def _list_backward(self, deltas: Tensor) -> list[Call]:
        """Choose `_below`, and list the calls that fill it and take the step."""


def through_relu(deltas: Tensor, outputs: Tensor) -> None:
    """Overwrite a ReLU's output with `deltas` where it is positive, and with 0 elsewhere."""
    torch.ops.aten.threshold_backward.grad_input(deltas, outputs, 0, grad_input=outputs)
