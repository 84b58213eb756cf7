"""A sweep over mechanisms, ranked."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from abm.ledger import COLUMNS
from abm.settings.scenario import Scenario
from scenarios import statistics
from scenarios.sweeps.gathering import TOTALS
from scenarios.sweeps.grid import plan
from scenarios.sweeps.result import SweepResult, refuse_unknown
from scenarios.sweeps.sweeping import Watcher, run_grid


@dataclass(frozen=True)
class Comparison:
    """Mechanisms that met the same worlds."""

    metric: str
    ranking: pd.DataFrame
    """Best first for each task, as `statistics.rank` describes it."""
    sweep: SweepResult
    """The runs behind it."""


def compare(
    scenario: Scenario | str | Path,
    mechanisms: Sequence[Any],
    *,
    seeds: int | Sequence[int] = 10,
    metric: str | None = None,
    baseline: str | None = None,
    task: str | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    watch: Watcher | None = None,
) -> Comparison:
    """Run each mechanism on the same seeds, and rank them by a column of the table of runs.

    Differences are from `baseline`, or from the leader. In a scenario with several tasks, `task`
    names the one whose mechanism changes. With `out`, the runs are kept, and can be resumed.
    """
    axis = "mechanism" if task is None else f"tasks.{task}.mechanism"
    grid = plan({"scenario": scenario, "vary": {axis: mechanisms}}, overrides, seeds, "compare")
    if baseline is not None:
        refuse_unknown("baseline", baseline, grid.axes[axis])
    if metric is not None:
        _refuse_near_miss(metric)
    with TemporaryDirectory(prefix="flabm-") if out is None else nullcontext(out) as folder:
        result = run_grid(grid, Path(folder), workers, None, watch)
        if out is None:
            _ = result.runs, result.rounds, result.groups, result.failures  # While they exist.
    runs = result.runs if task is None else result.runs[result.runs["task"] == task]
    metric = metric or statistics.default_metric(runs)
    ranking = result.ranking(metric, axis, baseline).rename(columns={axis: "mechanism"})
    if task is not None:
        ranking = ranking[ranking["task"] == task].reset_index(drop=True)
    return Comparison(metric, ranking, result)


def _refuse_near_miss(metric: str) -> None:
    """Before the runs, a typing error can be told only from the columns that every run has."""
    known = [*COLUMNS[2:], *TOTALS.names]
    if get_close_matches(metric.casefold(), known, cutoff=0.85):
        refuse_unknown("metric", metric, known)
