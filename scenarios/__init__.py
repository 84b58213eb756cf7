"""What users run: scenario files, runs, sweeps, reports and the dashboard."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scenarios.analysis import analyze as analyze
    from scenarios.auditing import audit as audit
    from scenarios.document import InputError as InputError
    from scenarios.loading import load as load
    from scenarios.reporting.writing import report as report
    from scenarios.reproduction.frame import reproduce as reproduce
    from scenarios.result import Result as Result
    from scenarios.result import read as read
    from scenarios.running import run as run
    from scenarios.sweeps.comparing import compare as compare
    from scenarios.sweeps.result import read_sweep as read_sweep
    from scenarios.sweeps.sweeping import sweep as sweep

# Imported on first use, so that `flabm --help` waits for none of them.
_HOMES = {
    "InputError": "document",
    "Result": "result",
    "analyze": "analysis",
    "audit": "auditing",
    "load": "loading",
    "read": "result",
    "report": "reporting.writing",
    "reproduce": "reproduction.frame",
    "run": "running",
    "compare": "sweeps.comparing",
    "read_sweep": "sweeps.result",
    "sweep": "sweeps.sweeping",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
