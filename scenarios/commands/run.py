"""`flabm run`."""

from pathlib import Path
from typing import Annotated

import typer

from scenarios.commands.options import Assignments, ScenarioName
from scenarios.commands.startup import importing
from scenarios.terminal import counted
lazy from abm.market.ledger import Entry


def run(
    scenario: ScenarioName,
    assignments: Assignments = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the results here.")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the last checkpoint in --out.")
    ] = False,
) -> None:
    """Run one scenario, and sum up what happened."""
    with importing():
        from scenarios.files.loading import load, parse_overrides

    settings = load(scenario, parse_overrides(assignments or []))
    if out is None:
        settings = settings.model_copy(update={"record_devices": False})

    with importing(mesa=True):
        from scenarios.commands.progress import if_stopped, progress_bar
        from scenarios.runs import running
        from scenarios.runs.recap import recap

    with (
        if_stopped(lambda: _advice(out) if out else ""),
        progress_bar("Rounds", settings.rounds) as show,
    ):

        def watch(entries: list[Entry]) -> None:
            first = entries[0].summary
            accuracy = (
                "" if first.test_accuracy is None else f", {first.test_accuracy:.1%} accuracy"
            )
            show(first.round, f"{first.joined:,} joined{accuracy}")

        result = running.run(settings, out, resume=resume, watch=watch)
    print(recap(result))
    print(f"\nThe tables are in {out}" if out else "\nAdd --out DIR to keep the tables.")


def _advice(out: Path) -> str:
    from scenarios.runs.storage import RunFolder

    folder = RunFolder(out)
    if folder.finished or not (record := folder.progress()):
        return ""
    stop = record["unfinished"]
    kept = f"{out} keeps {counted(stop['rounds'], 'finished round')}, which `flabm report` opens."
    return kept if stop.get("failed") or "no_checkpoints" in stop else f"{kept} --resume goes on."
