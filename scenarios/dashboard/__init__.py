"""The dashboard, and its parts for notebooks and for Mesa's `SolaraViz`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scenarios.dashboard.components import Dashboard as Dashboard
    from scenarios.dashboard.components import plot_component as plot_component
    from scenarios.dashboard.recording import RecordedModel as RecordedModel

# Imported on first use: the server must set Solara up before anything imports it.
_HOMES = {"Dashboard": "components", "plot_component": "components", "RecordedModel": "recording"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
