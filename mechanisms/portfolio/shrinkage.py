"""Pulling noisy estimates towards the population's, by as much as their noise warrants."""

import numpy as np

from mechanisms.arrays import Floats, Ints


def within_regions(values: Floats, regions: Ints) -> tuple[float, float, float]:
    """Over ordered pairs i != j of one region: the sums of x_i x_j and x_i^2, and their number."""
    neighbours = np.bincount(regions)[regions] - 1
    products = (np.bincount(regions, values) ** 2).sum() - values @ values
    return float(products), float(neighbours @ values**2), float(neighbours.sum())


def shrunk_means(
    means: Floats, evidence: Floats, regions: Ints, variance: float, correlation: float
) -> tuple[Floats, Floats]:
    """Empirical Bayes estimates of the true means, and the variance of each one's error.

    An observed mean is the population's, plus lasting effects of the region and the device, plus
    their luck over `evidence` rounds. One round's luck has this variance and regional correlation.
    So a region that was twice cut off in a short pilot is not taken for a dozen weak devices.
    """
    trust = np.minimum(evidence, 1)
    rounds = np.where(evidence > 0, evidence, np.inf)
    centre = trust @ means / trust.sum()
    gaps = means - centre
    luck = variance * (trust @ (1 / rounds)) / trust.sum()
    spread = trust @ gaps**2 / trust.sum()
    pairs = within_regions(trust, regions)[0]
    shared = within_regions(trust * gaps, regions)[0] / pairs if pairs > 1 else 0.0
    shared = min(max(shared, 0.0), spread)
    of_device = max(spread - shared - (1 - correlation) * luck, 0.0)
    of_region = max(shared - correlation * luck, 0.0)

    precision = evidence / (of_device * evidence + (1 - correlation) * variance)
    regional_rounds = np.bincount(regions, evidence**2) / _or_one(np.bincount(regions, evidence))
    regional = of_region + correlation * variance / _or_one(regional_rounds)
    unexplained = 1 / (1 + regional * np.bincount(regions, precision))
    pull = unexplained * np.bincount(regions, precision * gaps)
    own = of_device * precision
    estimates = centre + of_region * pull[regions] + own * (gaps - (regional * pull)[regions])
    # The error is that of the device's effect given the region's, plus the region's own error.
    lasting = (of_region / _or_one(regional))[regions]
    from_region = (lasting - own) ** 2 * (regional * unexplained)[regions]
    return estimates, of_device * (1 - own) + of_region * (1 - lasting) + from_region


def ledoit_wolf(scores: Floats) -> float:
    """The weight of the identity in Ledoit and Wolf's (2004) estimate, for (rounds, devices).

    It works on products of rounds, not of devices, so it takes time linear in devices.
    """
    rounds, devices = scores.shape
    if not scores.any():
        return 1.0
    products = scores @ scores.T
    size = (products**2).sum() / rounds**2
    distance = size - (np.trace(products) / rounds) ** 2 / devices
    noise = ((np.diag(products) ** 2).mean() - size) / rounds
    return float(np.clip(noise / distance, 0, 1)) if distance > 0 else 1.0


def _or_one(divisors: Floats | Ints) -> Floats:
    return np.where(divisors > 0, divisors, 1)
