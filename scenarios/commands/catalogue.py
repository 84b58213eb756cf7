"""`flabm list`, `init`, `check` and `data`: getting a scenario ready."""

from pathlib import Path
from typing import Annotated

import typer

from scenarios.commands.options import Assignments

data = typer.Typer(no_args_is_help=True, help="Manage data sets.")


def list_bundled() -> None:
    """Show the bundled scenarios, mechanisms and behaviours."""
    from abm.settings.families import BEHAVIOURS, MECHANISMS
    from scenarios.loading import bundled

    sections = {
        "Scenarios": {
            name: path.read_text("utf-8").lstrip("# ") for name, path in bundled().items()
        },
        "Mechanisms": MECHANISMS.descriptions(),
        "Behaviours": BEHAVIOURS.descriptions(),
    }
    for title, entries in sections.items():
        print(title)
        for name, description in entries.items():
            print(f"  {name:<20}{description.splitlines()[0]}")


def init(
    name: Annotated[str, typer.Argument(help="A scenario from `flabm list`.")],
    file: Annotated[Path | None, typer.Argument(help="The copy; by default NAME.yaml.")] = None,
) -> None:
    """Write a commented copy of a bundled scenario, to edit."""
    from abm.settings.parts import did_you_mean
    from scenarios.document import InputError
    from scenarios.loading import bundled

    if name not in bundled():
        raise InputError(f"no scenario is called {name!r}; {did_you_mean(name, list(bundled()))}")
    file = file or Path(f"{name}.yaml")
    try:
        with file.open("xb") as copy:
            copy.write(bundled()[name].read_bytes())
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
    print(f"Wrote {file}. Edit it, then give it to `flabm run`.")


def check(
    file: Annotated[str, typer.Argument(help="A scenario's file or name.")],
    assignments: Assignments = None,
) -> None:
    """Validate a scenario without running it."""
    from scenarios.loading import load, parse_overrides

    load(file, parse_overrides(assignments or []))
    print(f"{file} is valid.")


@data.command()
def fetch(name: Annotated[str, typer.Argument(help="mnist, fashion-mnist or cifar10.")]) -> None:
    """Download a data set into the cache, and verify it."""
    from learning import datasets

    print(f"{name} is in {datasets.fetch(name)}")
