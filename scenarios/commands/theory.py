"""`flabm analyze` and `flabm audit`: what theory says of a market, and of its mechanism."""

import json
from typing import Annotated

import typer

from scenarios.commands.options import Assignments, ScenarioName
from scenarios.commands.startup import importing
from scenarios.terminal import show

AsJson = Annotated[bool, typer.Option("--json", help="Print the same as JSON.")]


def analyze(
    scenario: ScenarioName, assignments: Assignments = None, as_json: AsJson = False
) -> None:
    """Show who should train, in a market that values the model. Also who helps it, and how much."""
    with importing():
        from scenarios.commands.progress import trainings_shown
        from scenarios.files.loading import parse_overrides
        from scenarios.theory import analysis

    with trainings_shown():
        found = analysis.analyze(scenario, parse_overrides(assignments or []))
    show(json.dumps(found.to_dict(), indent=2) if as_json else found)


def audit(scenario: ScenarioName, assignments: Assignments = None, as_json: AsJson = False) -> None:
    """Look for ways to game a mechanism. Also test the properties that papers claim."""
    with importing():
        from scenarios.files.loading import load, parse_overrides

    settings = load(scenario, parse_overrides(assignments or []))

    with importing(mesa=True):
        from abm.audit import examination
        from scenarios.commands.progress import progress_bar

    with progress_bar("Audit", examination.steps(settings)) as advance:
        found = examination.audit(settings, advance)
    show(json.dumps(found.to_dict(), indent=2) if as_json else found)
