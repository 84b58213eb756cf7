"""The efficient frontier, as a chart."""

import numpy as np

from mechanisms import Chart, Series
from mechanisms.arrays import Floats
from mechanisms.portfolio.allocation import Frontier
from mechanisms.portfolio.covariance import variance

_TARGETS = 1 - np.linspace(1, 0, 13) ** 2
_MOST_DEVICES = 500


def frontier_chart(frontier: Frontier, weights: Floats) -> Chart:
    """The frontier, the devices, and the portfolio with these weights, all per unit of money."""

    def point(weights: Floats) -> tuple[float, float]:
        shares = weights / weights.sum()
        return variance(shares, frontier.covariance) ** 0.5, float(frontier.means @ shares)

    curve = np.array([point(frontier.at(t).weights(frontier.limits, 1)) for t in _TARGETS])
    shown = slice(None, None, -(-len(weights) // _MOST_DEVICES))
    deviations = np.sqrt(frontier.covariance.variances()[shown])
    risk, mean = point(weights)
    return Chart(
        "Efficient frontier",
        "Standard deviation of the return",
        "Expected return per unit of money",
        (
            Series("Devices", deviations, frontier.means[shown], "points"),
            Series("Frontier", curve[:, 0], curve[:, 1]),
            Series("Chosen portfolio", [risk], [mean], "highlight"),
        ),
        "Spreading the budget over many devices lowers the risk of a return.",
    )
