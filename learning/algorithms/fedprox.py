"""Federated averaging with a proximal term."""

from typing import Literal

from pydantic import Field
lazy from torch import Tensor

from learning.algorithms.protocol import Algorithm, LocalView


class FedProx(Algorithm):
    """FedAvg with mu / 2 |w - w0|^2 added to each local loss (Li et al., 2020)."""

    kind: Literal["fedprox"] = "fedprox"
    mu: float = Field(default=0.01, ge=0)
    """The strength of the pull towards w0, the model that the device was sent."""

    def gradient(self, gradient: Tensor, weights: Tensor, view: LocalView) -> Tensor:
        return gradient + self.mu * (weights - view.start)
