"""One local step under any algorithm, for several clients at once."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from learning.algorithms import Algorithm, LocalView
from learning.algorithms.fedavg import FedAvg
from learning.algorithms.fedprox import FedProx
from learning.faults import calling
from learning.records import Floats, Integers
from learning.settings import Learning


@dataclass(frozen=True)
class LocalRule:
    """How clients step in one round."""

    algorithm: Algorithm
    rate: float
    momentum: float = 0
    weight_decay: float = 0
    tracks_loss: bool = False
    states: tuple[Tensor, Tensor] | None = None
    """For a stateful algorithm: the rows of the clients in training, and all clients' mean."""

    @classmethod
    def of(cls, settings: Learning, round: int, *, tracks_loss: bool = False) -> LocalRule:
        rate = settings.learning_rate / (round if settings.decay == "inverse" else 1)
        return cls(settings.algorithm, rate, settings.momentum, settings.weight_decay, tracks_loss)

    @property
    def is_plain(self) -> bool:
        """Whether a step is w <- w + pull (w0 - w) - rate x gradient, and no more."""
        extras = self.momentum or self.weight_decay
        return type(self.algorithm) in (FedAvg, FedProx) and not extras

    @property
    def pull(self) -> float:
        """The share of the way back to w0 that one step of FedProx goes."""
        return self.rate * self.algorithm.mu if isinstance(self.algorithm, FedProx) else 0

    def effective_steps(self, steps: Integers) -> Floats:
        """How many times a constant gradient ends up in an update: FedNova's |a|."""
        if not (self.momentum or self.pull):
            return steps.astype(np.float64)
        totals, velocity = [0.0], 0.0
        for _ in range(steps.max(initial=0)):
            velocity = self.momentum * velocity + 1 - self.pull * totals[-1]
            totals.append(totals[-1] + velocity)
        return np.array(totals)[steps]

    def for_clients(self, rows: Integers) -> LocalRule:
        if self.states is None:
            return self
        return replace(self, states=(self.states[0][torch.from_numpy(rows)], self.states[1]))

    def view(self, starts: Tensor) -> LocalView:
        """What the first clients know, whose models are these rows."""
        if self.states is None:
            zero = starts.new_zeros(())
            return LocalView(starts, zero.expand_as(starts), zero.expand_as(starts[0]), self.rate)
        return LocalView(starts, self.states[0][: len(starts)], self.states[1], self.rate)


class LocalSgd:
    """As `torch.optim.SGD`, on the algorithm's gradient. Tensors are (client, parameter)."""

    def __init__(self, rule: LocalRule, starts: Tensor) -> None:
        self._rule, self._view = rule, rule.view(starts)
        self._velocity = starts.new_zeros(starts.shape) if rule.momentum else None

    def step(self, weights: Tensor, gradient: Tensor) -> None:
        """Change the `weights` of the first clients, who are still training. Spoils `gradient`."""
        rule, count = self._rule, len(weights)
        if count < len(self._view.start):
            self._view = rule.view(self._view.start[:count])
        if rule.weight_decay:
            gradient.add_(weights, alpha=rule.weight_decay)
        with calling("algorithm", rule.algorithm):
            gradient = checked_rows(rule.algorithm.gradient(gradient, weights, self._view), weights)
        if self._velocity is not None:
            velocity = self._velocity[:count]
            gradient = torch.add(gradient, velocity, alpha=rule.momentum, out=velocity)
        weights.sub_(gradient, alpha=rule.rate)


def checked_rows(returned: object, like: Tensor) -> Tensor:
    """What an algorithm returned, if it has a row for each client."""
    if not isinstance(returned, Tensor) or returned.shape != like.shape:
        raise ValueError(f"it must return a tensor of shape {tuple(like.shape)}")
    return returned
