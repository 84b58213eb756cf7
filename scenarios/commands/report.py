"""`flabm report`."""

from pathlib import Path
from typing import Annotated

import typer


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
) -> None:
    """Write one HTML page, with its figures as PNG and PDF and its tables as CSV and LaTeX."""
    from scenarios.reporting import writing

    print(f"The report is {writing.report(folder, x=x, y=y, by=by, out=out)}")
