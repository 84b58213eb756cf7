"""Many clients in one pass through a dense module, which spares most of torch's overhead.

Their batches go in end to end, and each call that takes a parameter gets a copy for each client.
That is right only if the module treats each sample alone, so any unknown call stops the pass.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from learning.engine.batches import Batches
from learning.engine.local_sgd import LocalRule
from learning.engine.own.calls import Interceptor
from learning.engine.own.descent import Descent
from learning.engine.products import add_product, product
from learning.engine.trainer import DenseUpdates, loss_gradient, losses
from learning.models import Layout, trainable

_SHAPING = "get len size dim view reshape flatten unflatten squeeze unsqueeze contiguous cat float"
_ARITHMETIC = "add iadd radd sub isub rsub mul imul rmul div truediv neg pow softmax log_softmax"
_ACTIVATIONS = "relu leaky_relu elu selu gelu silu mish tanh hardtanh sigmoid softplus"
KNOWN_CALLS = {*f"{_SHAPING} {_ARITHMETIC} {_ACTIVATIONS} linear layer_norm".split()}
"""If one of these mixes samples, as a softmax over the batch would, a trial shows it."""


class _DenseCall(NamedTuple):
    """A dense layer's call in one pass."""

    weight: int
    bias: int | None
    """Places among the parameters."""
    inputs: Tensor
    offset: Tensor
    """A term whose gradient is that of the outputs."""


class _StackedCalls(Interceptor):
    """The passes of the clients that are still training."""

    def __init__(self, parameters: Sequence[Tensor], values: list[Tensor]) -> None:
        """`values` has a stack for each of the module's `parameters`."""
        super().__init__()
        self._parameters, self._values, self._clients = parameters, values, len(values[0])
        self._places = {id(parameter): place for place, parameter in enumerate(parameters)}
        self._copies = [value.detach().requires_grad_() for value in values]
        self._generators: list[torch.Generator] = []
        self._operands: dict[tuple[int | None, ...], tuple[Tensor, Tensor]] = {}

    def forward(self, module: nn.Module, inputs: Tensor, seeds: Sequence[int]) -> Tensor:
        self._unused_seeds = seeds
        self._dense: list[_DenseCall] = []
        with self:
            outputs: Tensor = module(inputs)
        return outputs

    def backward(
        self, outputs: Tensor, deltas: Tensor
    ) -> tuple[list[Tensor | None], list[tuple[int, Tensor, Tensor]]]:
        """The copies' gradients, but for dense weights: of those, the place and two factors."""
        count = len(self._copies)
        wanted = [*self._copies, *self._parameters, *(call.offset for call in self._dense)]
        found = torch.autograd.grad(outputs, wanted, deltas, allow_unused=True)
        if any(gradient is not None for gradient in found[count : 2 * count]):
            raise NotImplementedError("a parameter was used without its copies")
        gradients: list[Tensor | None] = list(found[:count])
        factors = []
        for call, back in zip(self._dense, found[2 * count :], strict=True):
            if back is not None:
                factors.append((call.weight, back.mT, call.inputs))
                if call.bias is not None:
                    _accumulate(gradients, call.bias, back.sum(1))
        return gradients, factors

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if function is functional.linear and id(args[1]) in self._places:
            return self._linear(*args, **kwargs)
        if function is functional.layer_norm and id(kwargs["weight"]) in self._places:
            return self._layer_norm(*args, **kwargs)
        if function is functional.dropout:
            return self._dropout(*args, **kwargs)
        result = function(*args, **kwargs)
        shared = not self._places.keys().isdisjoint(map(id, (*args, *kwargs.values())))
        if function.__name__.strip("_") not in KNOWN_CALLS or (shared and torch.is_tensor(result)):
            raise NotImplementedError(function.__name__)
        return result

    def _copy(self, parameter: Tensor) -> Tensor:
        """(client, 1, feature)"""
        return self._copies[self._places[id(parameter)]].view(self._clients, 1, -1)

    def _linear(self, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        outputs, features = self._values[place := self._places[id(weight)]].shape[1:]
        bias_place = None if bias is None else self._places[id(bias)]
        rows = inputs.reshape(self._clients, -1, features)
        # Views cost as much as small products, so each call keeps its own from pass to pass.
        if (key := (len(self._dense), place, bias_place, rows.shape[1])) not in self._operands:
            offset = rows.new_zeros(()) if bias is None else self._copy(bias)
            offset = offset.expand(*rows.shape[:2], outputs).detach().requires_grad_()
            self._operands[key] = self._values[place].mT, offset
        weights, offset = self._operands[key]
        if rows.requires_grad:
            result, rows = torch.baddbmm(offset, rows, weights), rows.detach()
        else:
            result = product(rows, weights).contiguous() + offset
        self._dense.append(_DenseCall(place, bias_place, rows, offset))
        return result.view(*inputs.shape[:-1], outputs)

    def _layer_norm(
        self, inputs: Tensor, shape: list[int], weight: Tensor, bias: Tensor | None, eps: float
    ) -> Tensor:
        rows = functional.layer_norm(inputs, shape, eps=eps).view(self._clients, -1, weight.numel())
        rows = rows * self._copy(weight)
        return (rows if bias is None else rows + self._copy(bias)).view_as(inputs)

    def _dropout(self, inputs: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
        """With the mask that each client would draw by itself, under its seed."""
        if not (training and p):
            return inputs
        if p == 1:
            raise NotImplementedError("dropout of everything")
        while len(self._generators) < self._clients:
            self._generators.append(torch.Generator(inputs.device))
        for generator, seed in zip(self._generators, self._unused_seeds, strict=False):
            generator.manual_seed(seed)
        self._unused_seeds, mask = (), inputs.new_empty(inputs.shape)
        for own, generator in zip(mask.view(self._clients, -1), self._generators, strict=False):
            own.bernoulli_(1 - p, generator=generator)
        return inputs.mul_(mask.div_(1 - p)) if inplace else inputs * mask.div_(1 - p)


def train_together(
    module: nn.Module,
    layout: Layout,
    starts: Tensor,
    inputs: Tensor,
    batches: Batches,
    rule: LocalRule,
) -> DenseUpdates:
    """For a module without buffers, and clients whose batches are equally wide."""
    count, width, parameters = len(batches.steps), int(batches.widths[0]), trainable(module)
    rows, targets = (each[:, :, :width].flatten(1) for each in (batches.rows, batches.targets))
    origins = layout.parameters(starts).split_with_sizes([p.numel() for p in parameters], 1)
    stacks = [
        origin.clone(memory_format=torch.contiguous_format).view(count, *parameter.shape)
        for origin, parameter in zip(origins, parameters, strict=True)
    ]
    descent, summed = Descent(rule, stacks, count), starts.new_zeros(count)
    seeds = batches.seeds()
    for steps, live in batches.spells():
        values = [stack[:live] for stack in stacks]
        calls = _StackedCalls(parameters, values)
        work = (each[steps.start : steps.stop, : live * width] for each in (rows, targets))
        for step, batch, labels in zip(steps, *work, strict=True):
            outputs = calls.forward(module, inputs.index_select(0, batch), seeds[step][:live])
            # Classes first: a softmax along a few numbers in a row is slow.
            by_class = outputs.detach().T[None]
            deltas = loss_gradient(by_class, labels[None, None], by_class.new_empty(by_class.shape))
            gradients, factors = calls.backward(outputs, deltas.div_(width)[0].T)
            for place, back, given in () if rule.is_plain else factors:
                _accumulate(gradients, place, product(back, given))
            if rule.tracks_loss:
                summed[:live] += losses(by_class, labels[None]).view(live, -1).mean(1)
            descent.step(values, gradients, live)
            # Plain SGD takes a dense layer's step without ever forming its gradient.
            for place, back, given in factors if rule.is_plain else ():
                add_product(values[place], back, given, -rule.rate)
    trained = torch.cat([stack.view(count, -1) for stack in stacks], 1)
    deltas = layout.assemble(trained, layout.buffers(starts)).sub_(starts)
    return DenseUpdates(deltas, summed if rule.tracks_loss else None)


def _accumulate(gradients: list[Tensor | None], place: int, term: Tensor) -> None:
    earlier = gradients[place]
    gradients[place] = term if earlier is None else earlier + term
