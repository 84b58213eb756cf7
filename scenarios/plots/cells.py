"""A result's table, split into the series and the points of a plot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from abm.metrics import metric
from scenarios.formatting.words import labels_for
from scenarios.plots.palette import Look, looks
from scenarios.plots.text import told_apart
from scenarios.statistics import summarise


def is_numeric(column: pd.Series[Any]) -> bool:
    """Whether every value has a place on a number line."""
    return column.dtype.kind in "iuf" and not column.hasnans


def values_of(column: pd.Series[Any]) -> list[Any]:
    """The distinct values: numbers and categories in their order, the rest as they first come."""
    ordered = column.dtype.kind in "iuf" or isinstance(column.dtype, pd.CategoricalDtype)
    distinct = column.drop_duplicates()
    return (distinct.sort_values() if ordered else distinct).tolist()


def series_of(table: pd.DataFrame, by: str | None) -> list[tuple[str, Look, pd.DataFrame]]:
    """The label, look and rows of each value of `by`.

    A categorical column's values keep their looks when some of them are absent.
    """
    if by is None:
        return [("", looks([""])[""], table)]
    column = table[by]
    values = values_of(column)
    known = list(column.cat.categories) if isinstance(column.dtype, pd.CategoricalDtype) else []
    known += [value for value in values if value not in known]
    shown = looks(known, ordered=len(known) > 2 and is_numeric(pd.Series(known)))
    return [
        (label, shown[v], table[column.isna() if pd.isna(v) else column == v])
        for v, label in zip(values, told_apart(labels_for(by, values), 44), strict=True)
    ]


def cell_means(table: pd.DataFrame, keys: Sequence[str], column: str) -> pd.DataFrame:
    """`keys` in order, and the `mean` of the column over seeds with its interval `low` to `high`.

    A cell without a value has no row, and one with a single value has no interval.
    """
    keys = list(keys)
    identity = [*keys, *(["seed"] if "seed" in table and "seed" not in keys else [])]
    if table.duplicated(identity).any() if identity else len(table) > 1:
        raise ValueError(
            f"several rows share their {' and '.join(identity) or 'cell'}, so their spread is not"
            " that of seeds; keep one value of every other varied key, and one task"
        )
    bounding = [name for name in metric(column).at_most if name in table]
    known = table.loc[table[column].notna(), list(dict.fromkeys([*keys, column, *bounding]))]
    if identity == keys or known.empty:
        means = known[keys].assign(mean=known[column].astype(float), low=np.nan, high=np.nan)
    else:
        means = summarise(known.assign(_all=0), keys or ["_all"], [column])
    return means.sort_values(keys) if keys else means
