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
    """The first layer's matrix, whose steps are put off until the end of a run of batches.

    Within a run it is W + M X', where X holds the run's inputs so far and M their deltas. So
    W x + M (X' x) gives the outputs, and all W x are one large product. If all the steps are one
    run, no client's matrix is ever formed, and the average is one product too.

    It gathers a run's inputs by itself. Of those that it is given, it reads only the shape.
    """

    def __init__(self, origin: Tensor, data: Tensor, rows: Tensor, pull: float, run: int) -> None:
        """`rows` of `data` are the batches, as (step, client, place), and a run has `run` of them.

        With a `pull`, there must be only one run.
        """
        self._origin, self._data, self._pull = origin, data, pull
        _, self._count, self._width = rows.shape
        self._runs = iter(torch.split(rows.transpose(0, 1), run, 1))
        self._formed: StackedWeights | None = None
        self._seen = self._length = 0

    def keep(self, count: int) -> None:
        self._count = count
        if self._seen < self._length:
            self._deltas[count:, self._seen :].zero_()

    def prepare_outputs(self, inputs: Tensor, bias: Tensor) -> tuple[Tensor, list[Call]]:
        outputs = inputs.new_empty(self._count, self._width, len(self._origin))
        return outputs.mT, [partial(self._next_outputs, bias.mT, outputs)]

    def prepare_step(self, deltas: Tensor, inputs: Tensor) -> list[Call]:
        return [partial(self._step, deltas.mT)]

    def _begin_run(self) -> None:
        count, width = self._count, self._width
        if self._length:
            self._formed = self._formed or StackedWeights.of(self._origin, len(self._inputs), 0)
            add_product(self._formed.live, self._deltas.mT, self._inputs)
            self._formed.keep(count)
        inputs = self._data.index_select(0, next(self._runs)[:count].flatten())
        self._inputs: Tensor = inputs.view(count, -1, inputs.shape[1])
        self._seen, self._length = 0, len(inputs) // count
        if self._formed:
            outputs = product(self._inputs, self._formed.live.mT)
        else:
            outputs = product(inputs[None], self._origin.T[None]).reshape(count, self._length, -1)
        self._deltas: Tensor = outputs  # Each step puts its deltas in the place of its W x.
        self._overlaps = lower_product(self._inputs[:, width:], self._inputs[:, :-width].mT, width)

    def _next_outputs(self, bias: Tensor, outputs: Tensor) -> None:
        if self._seen == self._length:
            self._begin_run()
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
        deltas = (self._deltas * shares[: len(self._deltas), None, None]).flatten(0, 1)
        last = product(deltas.T[None], self._inputs.flatten(0, 1)[None]).flatten()
        return last + self._formed.total(shares) if self._formed else last

    def each(self, some: slice) -> Tensor:
        if self._formed is None:
            return product(self._deltas[some].mT, self._inputs[some]).flatten(1)
        deltas = self._formed.each(some)
        if len(last := self._deltas[some]):
            deltas[: len(last)] += product(last.mT, self._inputs[some]).flatten(1)
        return deltas
