"""Grids of runs: planned, spread over workers, stored one by one, and gathered into tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scenarios.sweeps.result import SweepResult as SweepResult
    from scenarios.sweeps.result import read_sweep as read_sweep


def __getattr__(name: str) -> Any:
    # Late, so that checking a sweep file does not wait for pandas.
    if name not in {"SweepResult", "read_sweep"}:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.result"), name)
