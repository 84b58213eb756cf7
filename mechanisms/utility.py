"""What a model with a given error is worth to a device whose valuation is 1."""

from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from mechanisms.arrays import Floats
from mechanisms.settings import Part


class Utility(Part):
    """U(error). The exact optimum relies on every utility being convex and never rising."""

    @abstractmethod
    def __call__(self, error: Floats) -> Floats: ...


class Power(Utility):
    """scale x error^-exponent, as in SEMTS's experiments."""

    kind: Literal["power"] = "power"
    scale: PositiveFloat = 40
    """The utility at an error of 1."""
    exponent: PositiveFloat = 16
    """How steeply utility falls with the error."""

    def __call__(self, error: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return self.scale * np.power(error, -self.exponent)


class Exponential(Utility):
    """scale x exp(-rate x error)."""

    kind: Literal["exponential"] = "exponential"
    scale: PositiveFloat = 40
    """The utility of a perfect model."""
    rate: PositiveFloat = 1
    """How steeply utility falls with the error."""

    def __call__(self, error: Floats) -> Floats:
        return self.scale * np.exp(-self.rate * error)


class Linear(Utility):
    """max(0, scale - slope x error)."""

    kind: Literal["linear"] = "linear"
    scale: PositiveFloat = 40
    """The utility of a perfect model."""
    slope: PositiveFloat = 1
    """The utility lost per unit of error."""

    def __call__(self, error: Floats) -> Floats:
        return np.maximum(0, self.scale - self.slope * error)
