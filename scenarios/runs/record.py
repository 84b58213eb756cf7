"""`run.json`: what was run, by which software, and what it came to."""

import json
import platform
import re
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

lazy import torch

from abm.settings.fingerprint import IMPORTED_CODE, digest
from abm.settings.scenario import Scenario
from abm.settings.unused import notes
from scenarios.files.document import InputError
from scenarios.files.inputs import identity, input_files
lazy from abm.model import FederatedModel

FORMAT_VERSION = 1


def record_of(scenario: Scenario) -> dict[str, Any]:
    """What `run.json` says before the run."""
    return {
        "format_version": FORMAT_VERSION,
        "scenario": scenario.model_dump(mode="json"),
        "fingerprint": identity(scenario),
        "inputs": {str(path): digest(path) for path in input_files(scenario)},
        "versions": dict(versions()),
        "notes": notes(scenario),
    }


def totals_of(model: FederatedModel) -> list[dict[str, Any]]:
    """For each task, what it has paid in all, and when it reached the goal, if that applies."""
    goal, totals = model.settings.goal, []
    for station in model.macro_stations:
        account, judged = station.account, goal is not None and not goal.lacks(station.task)
        totals.append(
            {
                "task": station.task.name,
                "pilot_paid": account.pilot_paid,
                "total_paid": account.total_paid,
                "goal_reached": account.rounds_to_goal is not None if judged else None,
                "rounds_to_goal": account.rounds_to_goal,
                "paid_to_goal": account.paid_to_goal,
            }
        )
    return totals


def findings_of(model: FederatedModel) -> dict[str, Any]:
    """What `run.json` adds after the run. `error_fits` has each task with a calibrated error."""
    curves = {station.task.name: station.context.curve for station in model.macro_stations}
    fits = {task: asdict(curve.fit) for task, curve in curves.items() if curve and curve.fit}
    return {"totals": totals_of(model), "error_fits": fits, "hardware": hardware(model)}


def read_record(path: Path) -> dict[str, Any]:
    """A result's `run.json`."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        if record["format_version"] <= FORMAT_VERSION and record["scenario"]:
            return record
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is not the record of a run") from None
    raise InputError(f"{path} has format {record['format_version']}; upgrade fl-abm to read it")


@cache
def versions() -> dict[str, str]:
    """What a result's record says of the software that made it."""
    packages = ("fl-abm", "mesa", "numpy", "scipy", "pandas", "torch")
    found = {name: version(name) for name in packages}
    return {"python": platform.python_version(), **found, "code": IMPORTED_CODE[:12]}


def hardware(model: FederatedModel) -> str:
    """This machine's processor, and the GPU if the model trains on one."""
    devices = [each.training.federation.device for each in model.macro_stations if each.training]
    if gpus := [device for device in devices if device.type == "cuda"]:
        return f"{_processor()} with {torch.cuda.get_device_name(gpus[0])}"
    return _processor()


@cache
def _processor() -> str:
    # On Linux, `platform` knows only the architecture.
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    return named[1] if named else platform.processor() or platform.machine()


def other_code(made_with: Mapping[str, str]) -> str | None:
    """In words, the fl-abm that has these versions, unless it is this one."""
    theirs, ours = made_with.get("fl-abm"), versions()
    if made_with.get("code") == ours["code"]:
        return None
    if theirs is None:
        return "an earlier fl-abm"
    if theirs == ours["fl-abm"]:
        return f"fl-abm {theirs} before its files changed"
    return f"fl-abm {theirs}, not this {ours['fl-abm']}"
