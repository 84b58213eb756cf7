"""Figure 3: Theorem 2's regions, beside what adding devices to a coalition really does."""

from functools import cache

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mechanisms import Chart, Series, theory
from mechanisms.arrays import Floats, Ints
from mechanisms.error import Analytic
from mechanisms.theory.charts import region_chart
from scenarios import plots
from scenarios.reproduction.findings import Claim, verdict_of

# The optimum of the bundled `semts` market: the paper's medium and large devices.
_COALITION = np.repeat([120, 300], 5)
_NEWCOMERS = 10**5
_SHOWN = 30
_BY_FIRST_AND_LAST = {(True, False): 1, (True, True): 2, (False, False): 3, (False, True): 4}


def claim() -> Claim:
    grid = _grid()
    agree = grid["observed"] == grid["stated"]
    return Claim(
        "Network effects fall into four regions",
        "Theorem 2, Figure 3",
        f"{agree.sum()} of {len(agree)} points agree, in {grid['observed'].nunique()} regions",
        0,
        verdict_of(agree),
        "Each point compares the theorem with the signs of the first and the 100,000th newcomer's"
        " effect on equation 3.",
    )


def figure() -> Figure:
    """The observed regions under the theorem's two lines, and one error curve from each."""
    grid = _grid()
    lines = region_chart(Analytic(), _COALITION, _COALITION)
    clouds, paths, added = [], [], np.arange(_SHOWN + 1)
    for region in theory.Region:
        points, label = grid[grid["observed"] == region], f"{region}: {region.words}"
        clouds.append(Series(label, points["ratio"], points["inverse"], "points"))
        middle = points[["ratio", "inverse"]].mean()
        errors = _errors(middle["ratio"], middle["inverse"], added)
        paths.append(Series(label, added, errors / errors[0]))
    borders = [series for series in lines.series if series.style == "line"]
    whole, (left, right) = plots.figure(1, 2, size=(7, 3.8))
    plots.chart(left, Chart("Regions", lines.x_label, lines.y_label, (*clouds, *borders)))
    plots.chart(right, Chart("From each one's middle", "Newcomers", "Relative error", (*paths,)))
    plots.shared_legend(whole)
    return whole


@cache
def _grid() -> pd.DataFrame:
    rows = []
    for ratio in np.linspace(0, 0.012, 19):
        for inverse in np.linspace(0.00037, 0.0151, 19):
            first, second, *last = _errors(
                ratio, inverse, np.array([0, 1, _NEWCOMERS - 1, _NEWCOMERS])
            )
            observed = _BY_FIRST_AND_LAST[second <= first, last[1] <= last[0]]
            stated = int(theory.region(_form(ratio), _COALITION, 1 / inverse))
            rows.append((ratio, inverse, observed, stated))
    return pd.DataFrame(rows, columns=["ratio", "inverse", "observed", "stated"])


def _form(ratio: float) -> Analytic:
    return Analytic(data_variance=1, client_variance=ratio)


def _errors(ratio: float, inverse: float, added: Ints) -> Floats:
    sizes = (len(_COALITION) + added).astype(np.float64)
    return _form(ratio).error(sizes, (1 / _COALITION).sum() + added * inverse)
