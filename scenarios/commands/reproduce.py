"""`flabm reproduce`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from scenarios.commands.sweep import Workers, watching
lazy from scenarios.sweeps.sweeping import Watcher


def reproduce(
    paper: Annotated[str, typer.Argument(metavar="PAPER", help="semts or fl-imp.")],
    quick: Annotated[
        bool, typer.Option("--quick", help="A small offline form, in place of the paper's data.")
    ] = False,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Keep the results in a folder under this one.")
    ] = Path("reproduction"),
    data: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=DIR",
            help="Read mnist, fashion-mnist or cifar10 here, in place of a download. Repeatable.",
        ),
    ] = None,
    workers: Workers = None,
) -> None:
    """Test a paper's claims. The same command again finishes what is missing."""
    from scenarios.files.document import InputError
    from scenarios.reproduction import findings, frame

    folders = {}
    for typed in data or []:
        name, _, folder = typed.partition("=")
        if not folder:
            raise InputError(f"--data: expected NAME=DIR, such as mnist=data, and found {typed!r}")
        folders[name] = Path(folder)
    found = frame.reproduce(
        paper, out, quick=quick, data=folders, workers=workers, watching=_progress
    )
    print(findings.recap(found))
    page = frame.report_folder(out, paper, quick=quick) / "report.md"
    print(f"\nThe rules, tables and figures are in {page}")


@contextmanager
def _progress(experiment: str) -> Iterator[Watcher]:
    with watching(experiment, resumable=True) as (watch, _):
        yield watch
