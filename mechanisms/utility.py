"""What a model with a given error is worth to a device whose valuation is 1."""

import inspect
from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from mechanisms.arrays import Floats
from mechanisms.settings import Part


class Utility(Part):
    """U(error), of any shape."""

    convex: ClassVar[bool] = False
    """A promise that U is convex and never rises, with which the optimum is found at any size."""

    @abstractmethod
    def __call__(self, error: Floats) -> Floats: ...

    @property
    def known_convex(self) -> bool:
        """Whether `convex` was promised of this very formula, and not of one that it overrides."""
        cls = type(self)
        promiser = next(base for base in cls.__mro__ if "convex" in vars(base))
        methods = [name for name, value in vars(promiser).items() if inspect.isfunction(value)]
        formula = {"__call__", *(name for name in methods if not name.startswith("__"))}
        return self.convex and all(getattr(cls, n) is getattr(promiser, n) for n in formula)


class Power(Utility):
    """scale x error^-exponent, as in SEMTS's experiments."""

    kind: Literal["power"] = "power"
    scale: PositiveFloat = 40
    """The utility at an error of 1."""
    exponent: PositiveFloat = 16
    """How steeply utility falls with the error."""

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return min(self.scale, self.exponent) >= 0

    def __call__(self, error: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            if self.exponent < 1 or self.exponent % 1:
                return self.scale * np.power(error, -self.exponent)
            # Repeated squaring is several times as fast, and a large market does little else.
            power = inverse = np.reciprocal(error, dtype=np.float64)
            for bit in f"{int(self.exponent):b}"[1:]:
                power = power * power * inverse if bit == "1" else power * power
            return self.scale * power


class Exponential(Utility):
    """scale x exp(-rate x error)."""

    kind: Literal["exponential"] = "exponential"
    scale: PositiveFloat = 40
    """The utility of a perfect model."""
    rate: PositiveFloat = 1
    """How steeply utility falls with the error."""

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return min(self.scale, self.rate) >= 0

    def __call__(self, error: Floats) -> Floats:
        return self.scale * np.exp(-self.rate * error)


class Linear(Utility):
    """max(0, scale - slope x error)."""

    kind: Literal["linear"] = "linear"
    scale: PositiveFloat = 40
    """The utility of a perfect model."""
    slope: PositiveFloat = 1
    """The utility lost per unit of error."""

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return min(self.scale, self.slope) >= 0

    def __call__(self, error: Floats) -> Floats:
        return np.maximum(0, self.scale - self.slope * error)
