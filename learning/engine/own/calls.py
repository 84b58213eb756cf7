"""Watching the torch functions that a module calls, and putting quicker ones in their place."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from learning.engine.products import product, suits_onednn


class Interceptor(TorchFunctionMode):
    """Inside its `with` block, on this thread, every torch function goes through `call`."""

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return self.call(func, *args, **kwargs or {})

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError


class CallLog(Interceptor):
    """Notes what one forward pass does."""

    def __init__(self) -> None:
        super().__init__()
        self.convolves, self.max_pools, self.largest_output = False, False, 1

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        name = getattr(function, "__name__", "")
        self.convolves |= name.startswith("conv")
        self.max_pools |= "max_pool2d" in name
        if isinstance(result, Tensor):
            self.largest_output = max(self.largest_output, result.numel())
        return result


class QuickCalls(Interceptor):
    """Tests by `product`, and may convolve with the channels last.

    That layout makes max pooling several times faster, and most other layers slower.
    """

    def __init__(self, *, channels_last: bool) -> None:
        super().__init__()
        self._channels_last = channels_last

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self._channels_last and function is torch.conv2d and len(args) > 1:
            return function(
                args[0], args[1].to(memory_format=torch.channels_last), *args[2:], **kwargs
            )
        if function is Tensor.view and len(args) > 1 and not args[0].is_contiguous():
            # The module may flatten what it takes to be channels first.
            function = function if isinstance(args[1], torch.dtype) else Tensor.reshape
        if function is functional.linear and len(args) > 1 and not torch.is_grad_enabled():
            inputs, weight = args[:2]
            plain = weight.ndim == 2 and weight.dtype == inputs.dtype == torch.float32
            if plain and inputs.is_cpu and suits_onednn(inputs.numel() * len(weight)):
                return _linear(*args, **kwargs)
        return function(*args, **kwargs)


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    outputs = product(inputs.reshape(1, -1, inputs.shape[-1]), weight.detach().T[None])
    outputs = outputs.contiguous().view(*inputs.shape[:-1], -1)
    return outputs if bias is None else outputs.add_(bias)
