"""`flabm sweep` and `flabm compare`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from scenarios.commands.options import Assignments, ScenarioName
from scenarios.commands.startup import importing
from scenarios.terminal import notice, printable
lazy from scenarios.sweeps.result import SweepResult
lazy from scenarios.sweeps.sweeping import Tally, Watcher

Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Local processes; by default one per core.")
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the results here.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
TimeLimit = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Fail each run that takes longer.")
]
RESUMABLE = "The finished runs are kept; the same command goes on."
_SECONDS_TO_NAME = 3
_SECONDS_TO_LOG = 10


def sweep(
    file: Annotated[str, typer.Argument(help="A sweep's file, or a name from `flabm list`.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Keep the results here.")],
    assignments: Assignments = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="In place of the file's seeds.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    time_limit: TimeLimit = None,
) -> None:
    """Run a grid of scenarios. The same command again finishes what is missing."""
    with importing():
        from scenarios.files.loading import parse_overrides
        from scenarios.sweeps.grid import plan

    grid = plan(file, parse_overrides(assignments or []), seeds)

    with importing():
        from scenarios.sweeps.sweeping import run_grid

    with watching(resumable=True) as (watch, tallies):
        result = run_grid(grid, out, workers, scheduler, watch, time_limit=time_limit)

    from scenarios.sweeps.recap import budgets_text

    stored, played, failed, *_ = tallies[-1]
    print(f"Runs: {played - failed:,} new, {stored:,} already stored, {failed:,} failed")
    for axis in result.budget_axes:
        print(f"\n{budgets_text(result.least_budget(axis), axis)}")
    print(f"The tables are in {out}")
    _end(result)


def compare(
    scenario: ScenarioName,
    mechanisms: Annotated[
        str, typer.Option(metavar="A,B,C", help="Kinds from `flabm list`, or file.py:Name.")
    ],
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Runs of each mechanism.")] = 10,
    metric: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="By default welfare, or accuracy, or steps delivered."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare with this one, not the leader.")
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Of several tasks, the one whose mechanism changes."),
    ] = None,
    out: Out = None,
    assignments: Assignments = None,
    workers: Workers = None,
    time_limit: TimeLimit = None,
) -> None:
    """Rank mechanisms on the same seeds, with paired differences."""
    with importing():
        from scenarios.files.loading import parse_overrides
        from scenarios.sweeps import comparing
        from scenarios.sweeps.recap import ranking_text

    with watching(resumable=out is not None) as (watch, _):
        comparison = comparing.compare(
            scenario,
            parse_mechanisms(mechanisms),
            seeds=seeds,
            metric=metric,
            baseline=baseline,
            task=task,
            out=out,
            workers=workers,
            overrides=parse_overrides(assignments or []),
            watch=watch,
            time_limit=time_limit,
        )
    print(ranking_text(comparison.ranking))
    print(f"The tables are in {out}" if out else "Add --out DIR to keep the tables.")
    _end(comparison.sweep)


def parse_mechanisms(mechanisms: str) -> list[Any]:
    """Names between commas; as YAML if some have settings, like `{kind: fl-imp, target: 0.5}`."""
    from scenarios.files.document import Document

    if "{" in mechanisms:
        return list(Document.parse(f"[{mechanisms}]", "--mechanisms").data)
    return [name.strip() for name in mechanisms.split(",") if name.strip()]


@contextmanager
def watching(noun: str = "Runs", *, resumable: bool) -> Iterator[tuple[Watcher, list[Tally]]]:
    """A watcher whose bar appears once there is something to run, and the latest tally."""
    from scenarios.commands.progress import if_stopped, progress_bar

    latest: list[Tally] = []
    advice = RESUMABLE if resumable else ""
    with if_stopped(lambda: advice), ExitStack() as bars:
        shows = []
        due: float = _SECONDS_TO_LOG

        def watch(tally: Tally) -> None:
            nonlocal due
            if not latest and tally.left:
                shows.append(bars.enter_context(progress_bar(noun, tally.left)))
            latest[:] = [tally]
            notes = [f"{tally.failed:,} failed"] * bool(tally.failed)
            if tally.seconds >= _SECONDS_TO_NAME:
                notes.append(f"longest run, {tally.seconds:,.0f} s: {printable(tally.longest)}")
            # A log file gets no bar until the end, so it is told each time that a record doubles.
            if tally.seconds >= due and not sys.stderr.isatty():
                due = 2 * tally.seconds
                notice(f"{tally.left:,} runs left; {'; '.join(notes)}")
            for show in shows:
                show(tally.played, "; ".join(notes))

        yield watch, latest


def _end(result: SweepResult) -> None:
    from scenarios.sweeps.recap import failures_text

    for note in result.record.get("notes", ()):
        print(printable(note))
    if len(result.failures):
        print(f"flabm: {failures_text(result)}", file=sys.stderr)
        raise typer.Exit(1)
