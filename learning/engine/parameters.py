"""One parameter of a network, as each of many clients changes it."""

from functools import partial

import torch
from torch import Tensor

from learning.engine.products import (
    Call,
    add_product,
    lower_product,
    prepare_addition,
    prepare_product,
    product,
)


class StackedWeights:
    """Every client has its own copy. `live` holds those of the clients that are still training."""

    def __init__(self, values: Tensor, origin: Tensor | None = None, pull: float = 0) -> None:
        self.live = self._values = values
        self._origin = values if origin is None else origin
        self._pull = pull

    @classmethod
    def of(cls, origin: Tensor, count: int, pull: float) -> StackedWeights:
        values = origin.new_empty((count, *origin.shape)).copy_(origin)
        return cls(values, origin, pull)

    def keep(self, count: int) -> None:
        self.live = self._values[:count]

    def prepare_outputs(self, inputs: Tensor, bias: Tensor) -> tuple[Tensor, list[Call]]:
        """A buffer, and the calls that fill it with each copy times its inputs, plus its bias."""
        return prepare_product(self.live, inputs, bias)

    def prepare_step(self, deltas: Tensor, inputs: Tensor) -> list[Call]:
        """The calls that take one step of `deltas @ inputs.T`."""
        pull = [self._relax] if self._pull else []
        return [*pull, *prepare_addition(self.live, deltas, inputs.mT)]

    def add(self, delta: Tensor) -> None:
        """Take one step."""
        self._relax().add_(delta)

    def _relax(self) -> Tensor:
        return self.live.lerp_(self._origin, self._pull) if self._pull else self.live

    def total(self, shares: Tensor) -> Tensor:
        deltas = self._values.flatten(1)
        return torch.addmv(self._origin.flatten(), deltas.T, shares, beta=-float(shares.sum()))

    def each(self, some: slice) -> Tensor:
        return (self._values[some] - self._origin).flatten(1)


class WeightsWithGradient(StackedWeights):
    """Copies that record their gradient and take no step, which is left to `LocalSgd`."""

    def __init__(self, values: Tensor, gradient: Tensor) -> None:
        super().__init__(values)
        self._gradient = gradient

    def prepare_step(self, deltas: Tensor, inputs: Tensor) -> list[Call]:
        gradient, calls = prepare_product(deltas, inputs.mT)
        return [*calls, partial(self.add, gradient)]

    def add(self, delta: Tensor) -> None:
        self._gradient[: len(delta)] = delta


class LowRankWeights:
    """The first layer's matrix for clients that see few samples. It is never formed.

    After some steps it is W + M X', where X holds the inputs so far and M their deltas. So
    W x + M (X' x) gives the outputs. All W x are one large product, and so is the average.

    It gathers the inputs of all steps by itself. Of those that it is given, it reads none.
    """

    def __init__(self, origin: Tensor, data: Tensor, rows: Tensor, pull: float) -> None:
        """`rows` of `data` are the batches, as (step, client, place)."""
        _, count, width = rows.shape
        self._pull, self._count, self._width, self._seen = pull, count, width, 0
        inputs = data.index_select(0, rows.transpose(0, 1).flatten())
        self._inputs = inputs.view(count, -1, inputs.shape[1])
        # Each step puts its deltas in the place of its W x.
        self._deltas = product(inputs[None], origin.T[None]).reshape(count, -1, len(origin))
        self._overlaps = lower_product(self._inputs[:, width:], self._inputs[:, :-width].mT, width)

    def keep(self, count: int) -> None:
        self._count = count
        self._deltas[count:, self._seen :].zero_()

    def prepare_outputs(self, inputs: Tensor, bias: Tensor) -> tuple[Tensor, list[Call]]:
        outputs = inputs.new_empty(self._count, self._width, self._deltas.shape[2])
        return outputs.mT, [partial(self._next_outputs, bias.mT, outputs)]

    def prepare_step(self, deltas: Tensor, inputs: Tensor) -> list[Call]:
        return [partial(self._step, deltas.mT)]

    def _next_outputs(self, bias: Tensor, outputs: Tensor) -> None:
        count, seen, width = self._count, self._seen, self._width
        torch.add(self._deltas[:count, seen : seen + width], bias, out=outputs)
        if seen:
            overlaps = self._overlaps[:count, seen - width : seen, :seen]
            add_product(outputs, overlaps, self._deltas[:count, :seen])

    def _step(self, deltas: Tensor) -> None:
        count, seen = self._count, self._seen
        if self._pull:
            self._deltas[:count, :seen].mul_(1 - self._pull)
        self._seen += self._width
        self._deltas[:count, seen : self._seen] = deltas

    def total(self, shares: Tensor) -> Tensor:
        deltas = (self._deltas * shares[:, None, None]).flatten(0, 1)
        return product(deltas.T[None], self._inputs.flatten(0, 1)[None]).flatten()

    def each(self, some: slice) -> Tensor:
        return product(self._deltas[some].mT, self._inputs[some]).flatten(1)
