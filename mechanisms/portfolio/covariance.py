"""A covariance in memory linear in devices, and a portfolio's risk (FL-IMP's equations 6 to 9)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.sparse import csr_array

from mechanisms.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Covariance:
    """V = diag(own) + L L': each device's own variance, plus independent factors of variance 1.

    `V @ w` works as for a matrix, so the functions below take either.
    """

    own: Floats
    factors: Ints
    """(devices, k): the factors that move each device, numbered from 0."""
    loadings: Floats
    """(devices, k): how far they move it."""

    def __matmul__(self, weights: Floats) -> Floats:
        exposures = np.bincount(self.factors.ravel(), (self.loadings * weights[:, None]).ravel())
        product: Floats = self.own * weights + (self.loadings * exposures[self.factors]).sum(axis=1)
        return product

    def variances(self) -> Floats:
        """The diagonal of V."""
        variances: Floats = self.own + (self.loadings**2).sum(axis=1)
        return variances

    def scaled(self, scales: Floats) -> Self:
        """The covariance once each device's return is multiplied by its scale."""
        return type(self)(self.own * scales**2, self.factors, self.loadings * scales[:, None])

    def among(self, devices: Ints | Mask) -> Self:
        """The covariance of some devices."""
        return type(self)(self.own[devices], self.factors[devices], self.loadings[devices])

    def loading_matrix(self) -> csr_array[np.float64]:
        """L, with a column for each factor that moves somebody."""
        rows, places = np.nonzero(self.loadings)
        used, columns = np.unique(self.factors[rows, places], return_inverse=True)
        shape = len(self.own), len(used)
        return csr_array((self.loadings[rows, places], (rows, columns)), shape=shape)

    def dense(self) -> Floats:
        """V itself, in memory quadratic in devices."""
        loadings = self.loading_matrix().toarray()
        return np.diag(self.own) + loadings @ loadings.T


def variance(weights: Floats, covariance: Covariance | Floats) -> float:
    """FL-IMP's equation 6: w'Vw."""
    return float(weights @ (covariance @ weights))


def covariance_with_portfolio(weights: Floats, covariance: Covariance | Floats) -> Floats:
    """FL-IMP's equation 8: the covariance of each device's return with the portfolio's."""
    return covariance @ weights


def marginal_risk(weights: Floats, covariance: Covariance | Floats) -> Floats:
    """FL-IMP's equations 7 and 9: the derivative of the portfolio's variance by each weight."""
    return 2 * covariance_with_portfolio(weights, covariance)


def risk_shares(weights: Floats, covariance: Covariance | Floats) -> Floats:
    """Each device's share of the variance. The shares sum to 1, or are all 0 without risk."""
    parts = weights * covariance_with_portfolio(weights, covariance)
    return parts / (parts.sum() or 1)
