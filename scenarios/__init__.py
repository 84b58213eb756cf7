"""What users run: scenario files, runs, sweeps, reports and the dashboard."""

# Imported on first use, so that `flabm --help` waits for none of them.
lazy from scenarios.files.document import InputError
lazy from scenarios.files.loading import load
lazy from scenarios.pricing.folder import read_prices
lazy from scenarios.pricing.pricing import price
lazy from scenarios.reporting.writing import report
lazy from scenarios.reproduction.frame import reproduce
lazy from scenarios.runs.result import Result, read
lazy from scenarios.runs.running import run
lazy from scenarios.sweeps.comparing import compare
lazy from scenarios.sweeps.result import read_sweep
lazy from scenarios.sweeps.sweeping import sweep
lazy from scenarios.theory.analysis import analyze
lazy from scenarios.theory.auditing import audit

__all__ = [
    "InputError",
    "Result",
    "analyze",
    "audit",
    "compare",
    "load",
    "price",
    "read",
    "read_prices",
    "read_sweep",
    "report",
    "reproduce",
    "run",
    "sweep",
]
