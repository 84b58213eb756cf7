"""Stochastic controlled averaging. A client's state is its control variate, c_i."""

from typing import Literal

lazy from torch import Tensor

from learning.algorithms.protocol import Algorithm, LocalView


class Scaffold(Algorithm):
    """Corrects each gradient for its client's drift (Karimireddy et al., 2020, option II)."""

    kind: Literal["scaffold"] = "scaffold"
    stateful = True

    def gradient(self, gradient: Tensor, weights: Tensor, view: LocalView) -> Tensor:
        return gradient - view.state + view.mean_state

    def next_state(self, update: Tensor, steps: Tensor, view: LocalView) -> Tensor:
        return view.state - view.mean_state - update / (steps * view.rate)
