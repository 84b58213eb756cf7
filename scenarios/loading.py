"""From a file or a bundled name to a scenario that can run."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from abm.checks import checked
from abm.settings.overrides import anchored
from abm.settings.parts import did_you_mean
from abm.settings.scenario import Scenario
from mechanisms.settings import SettingError
from scenarios.document import Document, InputError

BUNDLED = Path(__file__).with_name("bundled")
FORMAT_VERSION = 1


def load(source: str | Path | Scenario, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """A checked scenario from a YAML file, a result's `run.json` or a bundled name.

    `overrides` sets dotted keys, such as `{"market.budget": 600}`. Bad input raises `InputError`.
    """
    return scenario_of(open_scenario(source), overrides)


def open_scenario(source: str | Path | Scenario, folder: Path = Path()) -> Document:
    """A scenario as typed, with its paths made absolute. A relative `source` is in `folder`."""
    if isinstance(source, Scenario):
        return Document("the scenario", source)
    path = folder / source
    if not path.is_file() and str(source) in bundled():
        path = bundled()[str(source)]
    elif not path.exists():
        hint = did_you_mean(str(source), list(bundled()))
        raise InputError(f"{path} is neither a file nor a bundled scenario; {hint}")
    if path.name == "run.json":
        return Document(str(path), read_record(path)["scenario"])
    document = Document.read(path)
    if not isinstance(document.data, dict):
        raise InputError(f"{path}: expected settings, such as `devices:` and `mechanism:`")
    if "scenario" in document.data and "format_version" not in document.data:
        raise InputError(f"{path} is a sweep; give it to `flabm sweep`")
    data = document.data["scenario"] if "format_version" in document.data else document.data
    return Document(document.name, anchored(data, path.parent), document.root)


def scenario_of(document: Document, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """The document's scenario, with overrides."""
    try:
        return checked(document.data, overrides)
    except SettingError as error:
        if any(f"{error.key}.".startswith(f"{key}.") for key in overrides or {}):
            raise InputError(f"{document.name}, as overridden: {error}") from None
        raise document.fault(error) from None


def read_record(path: Path) -> dict[str, Any]:
    """A result's `run.json`."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        if record["format_version"] <= FORMAT_VERSION and record["scenario"]:
            return record
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not the record of a run") from None
    raise InputError(f"{path} has format {record['format_version']}; upgrade fl-abm to read it")


def bundled() -> dict[str, Path]:
    """The bundled scenarios' files, by name."""
    return {path.stem: path for path in sorted(BUNDLED.glob("*.yaml"), key=lambda p: p.stem)}


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts as overrides. Each value is YAML."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, _, value = (part.strip() for part in assignment.partition("="))
        if not key or not value:
            raise InputError(f"--set {assignment}: expected KEY=VALUE, such as market.budget=600")
        overrides.pop(key, None)  # The last one wins, in its own place in the order.
        overrides[key] = Document.parse(value, f"--set {key}").data
    return overrides
