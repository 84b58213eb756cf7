"""The page that the server shows."""

from typing import Any

import solara

from abm.settings.scenario import Scenario

opened: tuple[str | Scenario, str] = "quickstart", "quickstart"
"""The scenario that the command was given, and its name."""


@solara.component  # type: ignore[untyped-decorator]
def Page() -> Any:  # noqa: N802
    # Late: if Solara finds Matplotlib loaded, it reroutes its settings, which slows all drawing.
    from scenarios.dashboard.components import Dashboard

    return Dashboard(*opened)


@solara.component  # type: ignore[untyped-decorator]
def Layout(children: list[Any]) -> Any:  # noqa: N802
    """Stands in for Solara's frame, with its bar and margins."""
    return solara.Div(children=children, style={"height": "100vh", "overflow": "auto"})
