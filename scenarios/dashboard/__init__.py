"""The dashboard, and its parts for notebooks and for Mesa's `SolaraViz`."""

# The server must set Solara up before anything imports it.
lazy from scenarios.dashboard.components import Dashboard, plot_component
lazy from scenarios.dashboard.recording import RecordedModel

__all__ = ["Dashboard", "RecordedModel", "plot_component"]
