"""One sweep, from its file to its tables."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from scenarios.sweeps.folder import begin, record_of_sweep, refuse_strangers
from scenarios.sweeps.grid import Cell, Grid, describe, plan
from scenarios.sweeps.runner import Runner, Wanted, open_runner
from scenarios.sweeps.runner import Tally as Tally
from scenarios.sweeps.runner import Watcher as Watcher
from scenarios.sweeps.spec import Source
lazy from scenarios.sweeps.result import SweepResult, read_sweep

# It brings pandas, which takes about as long to import as the workers take to start.
_PUBLISHING = "scenarios.sweeps.publishing"


def sweep(
    spec: Source,
    out: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    seeds: int | Sequence[int] | None = None,
    time_limit: float | None = None,
    watch: Watcher | None = None,
) -> SweepResult:
    """Run what the folder `out` lacks of a sweep file, a bundled sweep or a mapping like one.

    Runs go to `workers` local processes, by default one for each core, or to the Dask cluster at
    `scheduler`. `overrides` sets dotted keys in every run, and `seeds` replaces the file's.
    A run that fails, or takes over `time_limit` seconds, raises nothing: look at the result's
    `failures`.
    """
    grid = plan(spec, overrides, seeds)
    return run_grid(grid, Path(out), workers, scheduler, watch, time_limit=time_limit)


def run_grid(
    grid: Grid,
    out: Path,
    workers: int | None,
    scheduler: str | None,
    watch: Watcher | None,
    *,
    comparison: Mapping[str, Any] | None = None,
    time_limit: float | None = None,
) -> SweepResult:
    """`sweep`, for a grid that is already planned. The folder remembers the `comparison`."""
    with open_runner(
        out, workers=workers, scheduler=scheduler, time_limit=time_limit, claim=refuse_strangers
    ) as runner:
        return play_grid(runner, grid, watch, comparison)


def play_grid(
    runner: Runner,
    grid: Grid,
    watch: Watcher | None = None,
    comparison: Mapping[str, Any] | None = None,
) -> SweepResult:
    """Play what the runner's folder lacks of a grid, and write the grid's tables there."""

    def name(cell: Cell, seed: int) -> str:
        return describe([*grid.axes, "seed"], [*cell.labels, seed])

    record = record_of_sweep(grid, comparison)
    begin(runner.folder, record)
    wanted = [Wanted(c.key, c.settings, grid.seeds, partial(name, c)) for c in grid.cells]
    publishing = partial(import_module, _PUBLISHING)
    played = runner.fill(wanted, grid.files, grid.published, watch, publishing)
    publishing().publish(runner.folder, record, runner.journal, played=bool(played))

    return read_sweep(runner.folder)
