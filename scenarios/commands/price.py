"""`flabm price`."""

import sys
from typing import Annotated, Any

import typer

from scenarios.commands.options import Assignments
from scenarios.commands.startup import importing
from scenarios.commands.sweep import RESUMABLE, Out, Scheduler, TimeLimit, Workers, parse_mechanisms
from scenarios.terminal import show
lazy from scenarios.sweeps.runner import Tally


def price(
    scenario: Annotated[
        str, typer.Argument(metavar="SCENARIO", help="A scenario or a sweep: a file or a name.")
    ],
    mechanisms: Annotated[
        str | None,
        typer.Option(metavar="A,B,C", help="Kinds or file.py:Name; by default the scenario's."),
    ] = None,
    goals: Annotated[
        str | None,
        typer.Option("--goals", "--goal", metavar="0.7,0.8", help="By default the scenario's."),
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="By default the goal's, or test_accuracy.")
    ] = None,
    search: Annotated[
        str,
        typer.Option(
            metavar="all|even|none",
            help="Tune every setting, or keep the spending even, or tune nothing.",
        ),
    ] = "all",
    trials: Annotated[
        int, typer.Option(metavar="N", help="Runs in the search for each mechanism's settings.")
    ] = 120,
    seeds: Annotated[
        int, typer.Option(min=0, metavar="N", help="Seeds that measure the price; 0 only searches.")
    ] = 20,
    ceiling: Annotated[
        float | None,
        typer.Option(metavar="MONEY", help="The most to try; by default 10 times the scenario's."),
    ] = None,
    out: Out = None,
    assignments: Assignments = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    time_limit: TimeLimit = None,
) -> None:
    """Find the least money that reaches a goal. Each mechanism gets its best settings."""
    with importing():
        from scenarios.commands.progress import if_stopped, progress_bar
        from scenarios.files.loading import parse_overrides
        from scenarios.pricing import pricing, wording
        from scenarios.sweeps.recap import worded_text

    advice = RESUMABLE if out else ""
    # How many runs it takes is known only at the end.
    with if_stopped(lambda: advice), progress_bar("Runs", None) as update:
        done = 0

        def watch(tally: Tally) -> None:
            nonlocal done
            update(done + tally.stored + tally.played, "")
            done += 0 if tally.left else tally.stored + tally.played

        scope: Any = search
        prices = pricing.price(
            scenario,
            None if mechanisms is None else parse_mechanisms(mechanisms),
            goals=None if goals is None else [goal.strip() for goal in goals.split(",")],
            metric=metric,
            search=scope,
            trials=trials,
            seeds=seeds,
            ceiling=ceiling,
            out=out,
            workers=workers,
            scheduler=scheduler,
            overrides=parse_overrides(assignments or []),
            time_limit=time_limit,
            watch=watch,
        )
    for worded in (wording.settings_table(prices), wording.price_table(prices)):
        if len(worded.shown):
            print(worded_text(worded))
    if len(prices.ranking) > 1:
        print(worded_text(wording.ranking_table(prices)))
    print(f"The tables are in {out}" if out else "Add --out DIR to keep the tables.")
    if failures := wording.failures_text(prices):
        show(f"flabm: {failures}", sys.stderr)
        raise typer.Exit(1)
