"""`flabm report`."""

from pathlib import Path
from typing import Annotated

import typer

from scenarios.commands.startup import importing


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A sweep's or a run's results.")],
    x: Annotated[
        str | None, typer.Option("--x", metavar="KEY", help="The varied key along the axis.")
    ] = None,
    y: Annotated[
        str | None,
        typer.Option("--y", metavar="COLUMN", help="By default welfare, accuracy or steps."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="KEY", help="The varied key that gets the colours.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="By default `report` inside DIR.")
    ] = None,
    against: Annotated[
        str, typer.Option(metavar="AXIS", help="The x axis of curves: round, money or time.")
    ] = "round",
    name: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Show a mechanism, case or group so. Repeatable."),
    ] = None,
) -> None:
    """Turn results into an HTML page. Figures come as PNG and PDF, and tables as CSV and LaTeX."""
    with importing():
        from scenarios.files.document import InputError
        from scenarios.reporting import writing

    names = {}
    for typed in name or []:
        old, _, new = (part.strip() for part in typed.partition("="))
        if not old or not new:
            raise InputError(f"--name: expected OLD=NEW, such as auction=Ours, and found {typed!r}")
        names[old] = new
    page = writing.report(folder, x=x, y=y, by=by, out=out, against=against, names=names)
    print(f"The report is {page}")
