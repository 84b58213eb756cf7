"""Means and shares with their intervals."""

from collections.abc import Iterator, Sequence
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from scipy import special

from abm.metrics import YES_NO, metric
from mechanisms.arrays import Floats, Ints, Mask

ALPHA = 0.05
DUST = 1e-12
"""A difference this small beside the values themselves is rounding."""

# Values whose mean is within this many standard deviations of a bound are skewed away from it.
_NEAR_BOUND = 3


class Estimate(NamedTuple):
    """A mean with its 95% interval. What cannot be estimated is NaN."""

    mean: float
    low: float
    high: float
    seeds: int


def mean_interval(values: ArrayLike, alpha: float = ALPHA, at_most: float = inf) -> Estimate:
    """Student's interval for the mean of the values that are not null. One value gives none."""
    known = np.asarray(values, dtype=np.float64)
    known = known[~np.isnan(known)]
    mean = float(known.mean()) if len(known) else nan
    half = float(_half_width(known.std(ddof=1), len(known), alpha)) if len(known) > 1 else nan
    return Estimate(mean, mean - half, min(mean + half, at_most), len(known))


def summarise(table: pd.DataFrame, by: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    """A row for each group of rows and each metric, in the table's order.

    The columns are `by`, `metric`, `mean`, its 95% interval `low` and `high`, the percentiles
    `p05` and `p95`, and the `count` of values. An interval keeps its metric's bounds. Equal values
    give none, except that true-or-false columns get exact ones.
    """
    keys, codes = table[list(by)], codes_of(table, by)
    groups = table[list(metrics)].astype(np.float64).groupby(codes)
    mean, deviation, count, least, most = (
        groups.agg(way).to_numpy().ravel() for way in ("mean", "std", "count", "min", "max")
    )
    firsts = np.unique(codes, return_index=True)[1]
    names = np.tile(np.array(metrics, dtype=object), len(firsts))
    floor, ceiling = _bounds(table, codes, metrics)
    # Fees can take a payment below 0.
    floor, ceiling = np.where(least < floor, -inf, floor), np.where(most > ceiling, inf, ceiling)
    # A few equal results do not show that the next seed would give the same.
    varies = most - least > DUST * np.maximum(np.abs(least), np.abs(most))
    deviation = np.where(varies, deviation, nan)
    half = _half_width(deviation, count, ALPHA)
    low = np.maximum(mean - _stretched(half, deviation, ceiling - mean), floor)
    high = np.minimum(mean + _stretched(half, deviation, mean - floor), ceiling)
    shares = np.isin(names, [m for m in metrics if metric(m).unit is YES_NO]) & (count > 1)
    low[shares], high[shares] = share_interval(np.rint(mean * count)[shares], count[shares])
    return (
        keys.iloc[firsts.repeat(len(metrics))]
        .reset_index(drop=True)
        .assign(
            metric=names,
            mean=mean,
            low=low,
            high=high,
            p05=groups.quantile(0.05).to_numpy().ravel(),
            p95=groups.quantile(0.95).to_numpy().ravel(),
            count=count,
        )
    )


def played(runs: pd.DataFrame) -> Mask:
    """The runs that ended, well or badly. A sweep that was stopped has others."""
    if "status" not in runs:
        return np.ones(len(runs), dtype=bool)
    return runs["status"].isin(["ok", "failed"]).to_numpy()


def split(runs: pd.DataFrame, by: Sequence[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    parts = runs.groupby(list(by), sort=False, dropna=False) if by else [((), runs)]
    return ((dict(zip(by, keys, strict=True)), part) for keys, part in parts)


def codes_of(table: pd.DataFrame, by: Sequence[str]) -> Ints:
    """Each row's group, numbered in the order in which they appear."""
    return table.groupby(list(by), sort=False, dropna=False).ngroup().to_numpy()


def _bounds(table: pd.DataFrame, codes: Ints, metrics: Sequence[str]) -> tuple[Floats, Floats]:
    """The least and the most that each metric can be in each group."""
    ends = np.tile([metric(name).limits for name in metrics], (codes.max(initial=-1) + 1, 1, 1))
    ends = ends.astype(np.float64)
    for place, name in enumerate(metrics):
        if (parts := list(metric(name).at_most)) and set(parts) <= set(table):
            sums = table[parts].astype(np.float64).sum(axis=1, skipna=False)
            most: Floats = sums.groupby(codes).max().to_numpy(np.float64)
            ends[:, place, 1] = np.fmin(ends[:, place, 1], most)
    return ends[..., 0].ravel(), ends[..., 1].ravel()


def _stretched(half: Floats, deviation: Floats, distance: Floats) -> Floats:
    """The side of an interval that faces away from a bound at this distance from the mean.

    Near the bound, a sample often lacks its long tail, and Student's interval falls short. That
    side is then taken on the logarithm of the distance, and is at most three times as long.
    """
    near = distance < _NEAR_BOUND * deviation
    with np.errstate(all="ignore"):
        return np.where(near, np.fmin(distance * np.expm1(half / distance), 3 * half), half)


def _half_width(deviation: Any, count: Any, alpha: float) -> Any:
    counts, back = np.unique(np.maximum(count, 2), return_inverse=True)
    quantiles = special.stdtrit(counts - 1, 1 - alpha / 2) / np.sqrt(counts)
    return quantiles[back].reshape(np.shape(count)) * deviation


def share_interval(hits: Any, count: Any) -> tuple[Any, Any]:
    """Clopper and Pearson's."""
    low = special.betaincinv(np.maximum(hits, 1), count - hits + 1, ALPHA / 2)
    high = special.betaincinv(hits + 1, np.maximum(count - hits, 1), 1 - ALPHA / 2)
    return np.where(hits > 0, low, 0), np.where(hits < count, high, 1)
