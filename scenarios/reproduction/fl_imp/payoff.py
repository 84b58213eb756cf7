"""Past the paper: where the portfolio beats the auction, and at what price."""

from __future__ import annotations

import math

import pandas as pd
from matplotlib.figure import Figure

from scenarios import plots
from scenarios.reproduction.findings import with_interval
from scenarios.statistics import mean_interval

CORRELATION, FLUCTUATION, OUTAGE = AXES = [
    "capacity.regional_correlation",
    "capacity.fluctuation",
    "network.edge_outage",
]
MEASURES = ["Mean accuracy (points)", "Mean work (%)", "Cut in spread (%)", "Worst tenth (%)"]


def advantages(rounds: pd.DataFrame) -> pd.DataFrame:
    """For each cell and seed, `MEASURES` of the portfolio against the auction; more is better.

    Work is the steps delivered in a round, its spread their standard deviation over the rounds,
    and the worst tenth their mean in those rounds. That one can be 0, so like the mean it is
    counted against the auction's mean work.
    """
    runs = rounds.groupby(["mechanism", *AXES, "seed"]).agg(
        accuracy=("test_accuracy", "mean"),
        work=("steps_delivered", "mean"),
        spread=("steps_delivered", "std"),
        worst=("steps_delivered", lambda steps: steps.nsmallest(math.ceil(len(steps) / 10)).mean()),
    )
    ours, theirs = runs.xs("fl-imp"), runs.xs("auction")
    gain, theirs = ours - theirs, theirs.replace(0, math.nan)
    shares = [
        gain["accuracy"],
        gain["work"] / theirs["work"],
        -gain["spread"] / theirs["spread"],
        gain["worst"] / theirs["work"],
    ]
    return (100 * pd.DataFrame(dict(zip(MEASURES, shares, strict=True)))).reset_index()


def table(found: pd.DataFrame) -> pd.DataFrame:
    """Each cell's advantages, with their 95% intervals."""
    cells = found.groupby([OUTAGE, FLUCTUATION, CORRELATION])[MEASURES]
    return cells.agg(_in_words).reset_index()


def figure(found: pd.DataFrame) -> Figure:
    """A row of maps for each measure, and a column for each chance of an outage."""
    outages = sorted(found[OUTAGE].unique())
    size = (3.1 * len(outages), 2.05 * len(MEASURES))
    whole, axes = plots.figure(len(MEASURES), len(outages), size=size, squeeze=False)
    means = found.groupby(AXES)[MEASURES].mean().abs().max()
    for row, measure in zip(axes, MEASURES, strict=True):
        for ax, outage in zip(row, outages, strict=True):
            limits = (-means[measure], means[measure])
            cells = found[found[OUTAGE] == outage]
            plots.heat_map(ax, cells, CORRELATION, FLUCTUATION, measure, limits)
    for ax, outage in zip(axes[0], outages, strict=True):
        plots.title(ax, f"Outage chance {outage:.0%}" if outage else "No outages")
    whole.suptitle("The portfolio against the auction: blue is better")
    return whole


def _in_words(seeds: pd.Series[float]) -> str:
    return with_interval(mean_interval(seeds), "+.1f")
