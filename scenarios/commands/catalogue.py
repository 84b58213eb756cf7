"""`flabm list`, `init`, `check` and `data`: getting a scenario ready."""

from pathlib import Path
from typing import Annotated

import typer

from scenarios.commands.options import Assignments
from scenarios.commands.startup import importing

data = typer.Typer(no_args_is_help=True, help="Manage data sets.")


def list_bundled() -> None:
    """Show the bundled scenarios, sweeps, mechanisms and other parts."""
    with importing():
        from abm.settings.scenario import Scenario  # noqa: F401 (it brings in every family)
        from mechanisms.parts import FAMILIES
        from scenarios.files.catalogue import bundled, heading
        from scenarios.terminal import show

    sections = {
        "Scenarios": {name: heading(path) for name, path in bundled().items()},
        "Sweeps": {name: heading(path) for name, path in bundled("sweep").items()},
    }
    for name in sorted(FAMILIES, key=lambda name: (name != "mechanism", name)):
        title = (FAMILIES[name].plural or f"{name}s").replace("_", " ").capitalize()
        sections[title] = FAMILIES[name].descriptions()
    width = max(len(name) for entries in sections.values() for name in entries) + 2
    for title, entries in sections.items():
        print(title)
        for name, description in entries.items():
            show(f"  {name:<{width}}{description.splitlines()[0]}")


def init(
    name: Annotated[str, typer.Argument(help="A scenario or a sweep from `flabm list`.")],
    file: Annotated[Path | None, typer.Argument(help="The copy; by default NAME.yaml.")] = None,
) -> None:
    """Write a commented copy of a bundled scenario or sweep, to edit."""
    with importing():
        from mechanisms.parts import did_you_mean
        from scenarios.files.catalogue import bundled
        from scenarios.files.document import InputError

    files = bundled("sweep") | bundled()
    if name not in files:
        hint = did_you_mean(name, list(files))
        raise InputError(f"no scenario or sweep is called {name!r}; {hint}")
    file = file or Path(f"{name}.yaml")
    try:
        with file.open("xb") as copy:
            copy.write(files[name].read_bytes())
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
    command = "run" if name in bundled() else "sweep"
    print(f"Wrote {file}. Edit it, then give it to `flabm {command}`.")


def check(
    file: Annotated[str, typer.Argument(help="A scenario or a sweep, by file or name.")],
    assignments: Assignments = None,
) -> None:
    """Validate a scenario or a sweep without running it. Name what it does not use."""
    with importing():
        from abm.settings.unused import notes
        from scenarios.files.loading import load, parse_overrides
        from scenarios.sweeps.grid import plan
        from scenarios.sweeps.spec import is_sweep
        from scenarios.terminal import printable

    overrides = parse_overrides(assignments or [])
    if is_sweep(file):
        grid = plan(file, overrides)
        size, remarks = f" Cells: {len(grid.cells):,}. Runs: {grid.runs:,}.", grid.notes
    else:
        size, remarks = "", notes(load(file, overrides))
    lines = [f"{file} is valid.{size}", *(f"  {remark}" for remark in remarks)]
    print(*map(printable, lines), sep="\n")


def schema() -> None:
    """Print the JSON Schema of a scenario file, for an editor."""
    print((Path(__file__).parents[1] / "scenario.schema.json").read_text("utf-8"), end="")


@data.command()
def fetch(name: Annotated[str, typer.Argument(help="mnist, fashion-mnist or cifar10.")]) -> None:
    """Download a data set into the cache, and verify it."""
    from learning.datasets import loading as datasets

    print(f"{name} is in {datasets.fetch(name)}")
