"""Flows, which start anew each round, added up over a run."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from abm.metrics import FLOW, metric, whole_run

UNSETTLED = "unsettled_rounds"
_PLACE = "\0place"


def with_flows(runs: pa.Table, rounds: pa.Table) -> pa.Table:
    """A sweep's table of runs, with each flow's `total_` or `mean_` over its table of rounds.

    It gains the count of `unsettled_rounds` too.
    """
    names = rounds.schema.names
    keys, results = names[: names.index("round")], names[names.index("round") + 1 :]
    flows = {name: whole_run(name) for name in results if whole_run(name) != name}
    ways = [(name, "sum" if metric(name).span is FLOW else "mean") for name in flows]
    rounds = rounds.append_column(UNSETTLED, pc.invert(rounds["settled"]).cast(pa.int64()))
    flows[UNSETTLED] = UNSETTLED
    ways.append((UNSETTLED, "sum"))
    # On one thread, the sums come out the same to the last bit.
    found = rounds.group_by(keys, use_threads=False).aggregate(ways)
    places = runs.select(keys).append_column(_PLACE, pa.array(np.arange(len(runs))))
    found = places.join(found, keys, use_threads=False).sort_by(_PLACE)
    kept = {name: runs[name] for name in runs.schema.names}
    return pa.table(kept | {flows[name]: found[f"{name}_{way}"] for name, way in ways})


def so_far(rounds: pd.DataFrame, column: str) -> pd.Series[float]:
    """A flow's running total in each run and task of a table of rounds."""
    keys = list(rounds.columns[: list(rounds.columns).index("round")])
    ordered = rounds.sort_values("round", kind="stable")
    runs = [ordered[key] for key in keys]
    amounts = ordered[column].astype(float).fillna(0)
    return amounts.groupby(runs, dropna=False, observed=True).cumsum().reindex(rounds.index)


def with_spending(rounds: pd.DataFrame, totals: pd.DataFrame) -> pd.DataFrame:
    """A table of rounds with `total_paid`: the pilot's cost, and all rewards up to that round.

    `totals` is a sweep's table of runs, or a run's totals.
    """
    keys = list(rounds.columns[: list(rounds.columns).index("round")])
    joined = rounds.merge(totals[[*keys, "pilot_paid"]], "left", keys, validate="many_to_one")
    paid = joined.pop("pilot_paid") + so_far(joined, "rewards_paid")
    return rounds.assign(total_paid=paid.to_numpy())
