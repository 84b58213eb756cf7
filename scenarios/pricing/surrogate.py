"""A Gaussian process for the score, given the settings and the money.

It lets every run inform every goal and every nearby setting. See Rasmussen and Williams,
"Gaussian Processes for Machine Learning", algorithm 2.1.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from mechanisms.arrays import Floats, Ints

_LENGTHS = (0.2, 0.4, 0.8)
_NOISES = (0.01, 0.05, 0.2, 0.6)
_DOUBLINGS = 4
"""The distance in money over which the best settings may change."""


@dataclass(frozen=True)
class Surrogate:
    """A row of `inputs` is a point of the unit cube, followed by the log2 of the money."""

    inputs: Floats
    seeds: Ints
    scores: Floats
    length: float
    noise: float

    @classmethod
    def fitted(cls, inputs: Floats, seeds: Ints, scores: Floats) -> Self:
        """With the smoothness and the noise that make these scores likeliest."""
        models = (cls(inputs, seeds, scores, *each) for each in product(_LENGTHS, _NOISES))
        return min(models, key=lambda model: model._surprise)

    def mean(self, inputs: Floats) -> Floats:
        mean: Floats = self._trend(inputs) + self._kernel(inputs, self.inputs) @ self._weights
        return mean

    def covariance(self, inputs: Floats) -> Floats:
        known = solve_triangular(self._factor, self._kernel(self.inputs, inputs), lower=True)
        covariance: Floats = self.variance * (self._kernel(inputs, inputs) - known.T @ known)
        return covariance

    @cached_property
    def variance(self) -> float:
        """The unit of the kernel and of `noise`."""
        residuals = self.scores - self._trend(self.inputs)
        return max(float(residuals @ self._weights) / len(residuals), 1e-12)

    def _trend(self, inputs: Floats) -> Floats:
        """Scores are expected to rise with money, until runs show otherwise."""
        rise: Floats = (inputs[:, -1] - self.inputs[:, -1].mean()) / _DOUBLINGS
        return rise + float(self.scores.mean())

    def _kernel(self, rows: Floats, columns: Floats) -> Floats:
        gaps = ((rows[:, None, :-1] - columns[None, :, :-1]) / self.length) ** 2
        # Settings mostly act one by one, which few runs can show. The second term is the rest.
        alone = np.exp(-gaps / 2).sum(axis=2) / max(gaps.shape[2], 1) ** 0.5
        together = np.exp(-gaps.sum(axis=2) / 8)
        centre = self.inputs[:, -1].mean()
        a, b = ((each[:, -1] - centre) / _DOUBLINGS for each in (rows, columns))
        money = np.exp(-((a[:, None] - b) ** 2) / 2)
        kernel: Floats = (alone + together) * (0.3 + 0.3 * money) + money + np.outer(a, b) / 2
        return kernel

    @cached_property
    def _factor(self) -> Floats:
        # Some seeds are easier than others, whatever the settings.
        noise = self.noise * (np.eye(len(self.seeds)) + (self.seeds[:, None] == self.seeds))
        return np.asarray(cholesky(self._kernel(self.inputs, self.inputs) + noise, lower=True))

    @cached_property
    def _weights(self) -> Floats:
        return np.asarray(cho_solve((self._factor, True), self.scores - self._trend(self.inputs)))

    @property
    def _surprise(self) -> float:
        return float(
            len(self.seeds) * np.log(self.variance) / 2 + np.log(self._factor.diagonal()).sum()
        )
