"""Running a paper's experiments, and handing their results to its claims."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from abm.faults import RunError
from scenarios.formatting.words import display_names
from scenarios.reproduction import PAPERS
from scenarios.reproduction.findings import Findings, write
from scenarios.sweeps.grid import Grid, plan
from scenarios.sweeps.recap import failures_text
from scenarios.sweeps.result import SweepResult, refuse_unknown
from scenarios.sweeps.spec import open_sweep
from scenarios.sweeps.sweeping import Watcher, run_grid
lazy from learning.datasets.loading import PUBLISHED


@dataclass(frozen=True)
class Experiment:
    """A bundled sweep, and what to change in it."""

    sweep: str
    dataset: str | None = None
    """The public data set that it reads, so that a user's own folder can stand in."""
    scenario: str | None = None
    """A bundled scenario in place of the file's."""
    seeds: int | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    vary: Mapping[str, list[Any]] = field(default_factory=dict)
    """Other values for some of the file's axes."""
    training: str = "learning"
    """The key of the section that reads the data set."""

    def grid(self, folders: Mapping[str, Path]) -> Grid:
        spec = dict(open_sweep(self.sweep, self.sweep)[0].data)
        spec["scenario"] = self.scenario or spec["scenario"]
        spec["vary"] = {**spec.get("vary", {}), **self.vary}
        folder = folders.get(self.dataset or "")
        local = {f"{self.training}.dataset.path": folder} if folder else {}
        return plan(spec, {**self.overrides, **local}, self.seeds, self.sweep)


class Paper(Protocol):
    """What a paper's module defines."""

    def experiments(self, *, quick: bool) -> Mapping[str, Experiment]:
        """By the name of each one's folder. The quick ones read no public data set."""

    def findings(self, results: Mapping[str, SweepResult], *, quick: bool) -> Findings:
        """The claims, tables and figures, from the results under the same names."""


def reproduce(
    paper: str,
    out: str | Path,
    *,
    quick: bool = False,
    data: Mapping[str, Path] | None = None,
    workers: int | None = None,
    watching: Callable[[str], AbstractContextManager[Watcher | None]] = lambda _: nullcontext(),
) -> Findings:
    """Run what the folder `out` lacks of a paper's experiments, and write `report.md` there.

    `data` maps `mnist`, `fashion-mnist` or `cifar10` to a folder, in place of a download.
    """
    refuse_unknown("paper", paper, list(PAPERS))
    for name in data or {}:
        refuse_unknown("data set", name, list(PUBLISHED))
    module = cast(Paper, import_module(PAPERS[paper]))
    # All are checked before any is run, so that a wrong folder does not show an hour later.
    grids = {name: each.grid(data or {}) for name, each in module.experiments(quick=quick).items()}
    # Quick findings are kept apart, so that they never replace those of the long run.
    folder = report_folder(out, paper, quick=quick)
    results = {}
    for name, grid in grids.items():
        with watching(name) as watch:
            results[name] = run_grid(grid, folder / name, workers, None, watch)
        if len(results[name].failures):
            raise RunError(f"{name}: {failures_text(results[name])}")
    with display_names():
        findings = module.findings(results, quick=quick)
    folder.mkdir(parents=True, exist_ok=True)
    write(findings, folder)
    return findings


def report_folder(out: str | Path, paper: str, *, quick: bool) -> Path:
    """Where one paper's sweeps, tables, figures and `report.md` go."""
    return Path(out) / (f"{paper}-quick" if quick else paper)
