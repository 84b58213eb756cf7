"""Federated averaging."""

from typing import Literal

lazy from torch import Tensor

from learning.algorithms.protocol import Algorithm, LocalView


class FedAvg(Algorithm):
    """Plain local SGD, then an average (McMahan et al., 2017)."""

    kind: Literal["fedavg"] = "fedavg"

    def gradient(self, gradient: Tensor, weights: Tensor, view: LocalView) -> Tensor:
        return gradient
