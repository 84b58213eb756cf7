"""The error that a coalition's model is expected to have."""

import math
from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.settings import Part, SettingError
from mechanisms.welfare.device_types import labels_of

GOOD_FIT = 0.8
"""The least held-out R^2 at which equation 3 is taken to describe trained coalitions."""


class HasSamples(Protocol):
    """The devices that an error model is about."""

    @property
    def samples(self) -> Ints: ...


@dataclass(frozen=True)
class Fit:
    """Equation 3's coefficients, and how well they predict coalitions that they did not see."""

    data_variance: float
    client_variance: float
    floor: float
    fitted: int
    held_out: int
    r_squared: float | None
    """Each coalition is predicted by a fit that did not see it. None if too few differ."""
    rms_error: float | None

    @property
    def poor(self) -> bool:
        return self.r_squared is None or self.r_squared < GOOD_FIT

    def __str__(self) -> str:
        form = (
            f"floor {self.floor:.4g}, data_variance {self.data_variance:.4g} and client_variance"
            f" {self.client_variance:.4g}, fitted to {self.fitted} trained coalitions"
        )
        if self.r_squared is None:
            return f"{form}; too few differ to test the fit"
        verdict = ": equation 3 does not fit" if self.poor else ""
        return (
            f"{form}; held-out R^2 over all {self.fitted + self.held_out} is"
            f" {self.r_squared:.3f} and the RMS error {self.rms_error:.3g}{verdict}"
        )


class ErrorCurve(ABC):
    """The expected error of any coalition of one population.

    A coalition is known by its *totals*: the sum of its members' rows of `tallies`. So the cost
    of an answer does not grow with the population, and a device joins by an addition.
    """

    tallies: Floats
    """One row per device. The first column is 1, so the first total is the coalition's size."""
    samples: Ints | int = 1
    """The samples behind each row, for a curve that has `tallies_of`."""
    personal: ClassVar[bool] = False
    """Whether devices differ in their error under one model, and so may train alone."""

    @property
    @abstractmethod
    def ample_samples(self) -> float:
        """d gamma^2 / sigma^2: a device with more data is in SEMTS's high-heterogeneity set."""

    @abstractmethod
    def __call__(self, totals: Floats) -> Floats:
        """The error of each non-empty coalition; totals lie along the last axis."""

    def own(self, totals: Floats, tallies: Floats) -> Floats:
        """A device's own error, if it added `tallies` to `totals`: zeros for an outsider."""
        return self(totals)

    def tallies_of(self, samples: Floats | Ints) -> Floats:
        """The rows, along a new last axis, of devices that train on so many samples."""
        raise SettingError(
            "market.error", "it cannot value part of a device's data; use another kind"
        )

    @property
    def fit(self) -> Fit | None:
        """How the curve was fitted, if it was."""
        return None

    def with_shares(self, shares: Any) -> Self:
        """The curve if each device trains on this share of its samples."""
        curve = copy(self)
        vars(curve).pop("classes", None)
        curve.tallies = self.tallies_of(self.samples * shares)
        return curve

    def totals(self, joined: Mask) -> Floats:
        """The totals of the coalition of these devices."""
        # Column by column, NumPy sums pairwise, so rounding stays far below the tie tolerance.
        return np.array([column[joined].sum() for column in self.tallies.T])

    @cached_property
    def classes(self) -> Ints:
        """A label per device, equal for devices whose data count the same."""
        return labels_of(*self.tallies.T[1:])


class ErrorModel(Part):
    """A way to expect a coalition's error."""

    needs_training: ClassVar[bool] = False

    @abstractmethod
    def curve(self, context: HasSamples) -> ErrorCurve:
        """The curve for these devices. Any training waits until an error is asked for."""

    def check(self, context: HasSamples) -> None:
        """Raise `SettingError` if these devices cannot have a curve. It trains nothing."""


class Analytic(ErrorModel):
    """SEMTS's equation 3, for an unweighted average of local models, plus a floor."""

    kind: Literal["analytic"] = "analytic"
    data_variance: PositiveFloat = 1800
    """d gamma^2: the number of features times the variance of the label noise."""
    client_variance: NonNegativeFloat = 0
    """sigma^2: how much the devices' true models differ."""
    floor: NonNegativeFloat = 0
    """The error that no amount of data removes."""

    def error(self, size: Floats, inverse_samples: Floats) -> Floats:
        """Equation 3, for `size` devices whose values of 1/D sum to `inverse_samples`."""
        from_data = self.data_variance * inverse_samples / size**2
        return self.floor + from_data + self.client_variance * (size - 1) / size

    def curve(self, context: HasSamples) -> Equation3:
        return Equation3(self, context.samples)


class Equation3(ErrorCurve):
    """The curve of an `Analytic` error. Its totals are the size and the sum of 1/D."""

    def __init__(self, form: Analytic, samples: Ints) -> None:
        self.form, self.samples = form, samples
        self.tallies = self.tallies_of(samples)

    @staticmethod
    def tallies_of(samples: Floats | Ints) -> Floats:
        return np.stack([np.ones(samples.shape), 1 / samples], axis=-1)

    @property
    def ample_samples(self) -> float:
        form = self.form
        return form.data_variance / form.client_variance if form.client_variance else math.inf

    def __call__(self, totals: Floats) -> Floats:
        return self.form.error(totals[..., 0], totals[..., 1])
