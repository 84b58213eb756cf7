"""Recognising a module that is the built-in `mlp` or `logistic`, however it was written."""

import copy
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from learning.engine.own.building import attempt
from learning.engine.own.calls import Interceptor
from learning.shapes import Plan

BATCH_SIZES = 1, 32, 513
"""Tried in training and in tests, in case the module branches on either."""
_ASKING = {"get", "len", "size", "dim"}
_FLATTENING = {"flatten", "view", "reshape", "contiguous"}
_TENSORS_AND_PARTS = {"_parameters", "_modules"}


class _Chain(Interceptor):
    """Follows a batch through a module. Each call must take what the last one gave."""

    def __init__(self, batch: Tensor) -> None:
        super().__init__()
        self.signal = batch
        self.layers: list[str] = []
        self.parameters: list[Tensor] = []

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        name, result = function.__name__.strip("_"), function(*args, **kwargs)
        if name in _ASKING and isinstance(result, int | torch.Size):
            return result
        if args[0] is not self.signal or not torch.is_grad_enabled():
            raise NotImplementedError(name)
        if name not in _FLATTENING:
            self.layers.append(name)
        if name == "linear":
            self.parameters += args[1:]
        if len(result) != len(self.signal) or (self.layers and result.ndim != 2):
            raise NotImplementedError(name)
        self.signal = result
        return result


def as_perceptron(module: nn.Module, sample: Tensor) -> Plan | None:
    """The module's plan, if it is dense layers with ReLU between them, and nothing else."""
    with attempt():
        trial = copy.deepcopy(module)
        state = list(trial.state_dict(keep_vars=True).values())
        if all(value.requires_grad for value in state) and all(
            _is_chain(trial.train(training), state, sample[torch.arange(size) % len(sample)])
            for training in (True, False)
            for size in BATCH_SIZES
        ):
            return Plan((), (sample[0].numel(), *map(len, state[1::2])))
    return None


def _is_chain(module: nn.Module, state: list[Tensor], batch: Tensor) -> bool:
    before = _python_state(module)
    with torch.enable_grad(), _Chain(batch) as chain:
        outputs = module(batch)
    return (
        outputs is chain.signal
        and _python_state(module) == before
        and [*chain.layers, "relu"] == ["linear", "relu"] * (len(state) // 2)
        and list(map(id, chain.parameters)) == list(map(id, state))
        and [value.ndim for value in state] == [2, 1] * (len(state) // 2)
    )


def _python_state(module: nn.Module) -> str:
    """A module that counts its calls, or draws outside torch, may later do something else."""
    attributes = [
        {name: value for name, value in vars(part).items() if name not in _TENSORS_AND_PARTS}
        for part in module.modules()
    ]
    return repr((attributes, random.getstate(), np.random.get_state()))  # noqa: NPY002
