"""From a file or a bundled name to a scenario that can run."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from abm.settings.checks import checked
from abm.settings.fingerprint import digest
from abm.settings.overrides import anchored
from abm.settings.scenario import Scenario
from mechanisms.settings import SettingError
from scenarios.files.catalogue import document_at, located
from scenarios.files.document import Document, InputError
from scenarios.runs.record import read_record

Source = str | Path | Scenario | Mapping[str, Any]


def load(source: Source, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """A checked scenario from a YAML file, a result's `run.json`, a bundled name or a mapping.

    `overrides` sets dotted keys, such as `{"market.budget": 600}`. Bad input raises `InputError`.
    """
    return scenario_of(open_scenario(source), overrides)


def open_scenario(source: Source, folder: Path = Path()) -> Document:
    """A scenario as typed, with its paths made absolute. A relative `source` is in `folder`."""
    if isinstance(source, Scenario | Mapping):
        return Document("the scenario", anchored(source, folder))
    path = located(source, "scenario", folder)
    if path.name == "run.json":
        return _repeated(path)
    document = document_at(path)
    if not isinstance(document.data, dict):
        raise InputError(f"{path}: expected settings, such as `devices:` and `mechanism:`")
    if {"scenario", "format_version"} <= document.data.keys():
        return _repeated(path)
    if "scenario" in document.data:
        raise InputError(f"{path} is a sweep; give it to `flabm sweep`")
    return Document(document.name, anchored(document.data, path.parent), document.root)


def _repeated(path: Path) -> Document:
    """The scenario of a run's record, if it would give the same run."""
    record = read_record(path)
    for name, then in record.get("inputs", {}).items():
        if Path(name).is_file() and digest(Path(name)) != then:
            raise InputError(f"{path} cannot be repeated: {name} has changed since that run")
    return Document(str(path), record["scenario"])


def scenario_of(document: Document, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """The document's scenario, with overrides."""
    try:
        return checked(document.data, overrides)
    except SettingError as error:
        if overrides and not _fails_alike(document, error):
            raise InputError(f"{document.name}, as overridden: {error}") from None
        raise document.fault(error) from None


def _fails_alike(document: Document, error: SettingError) -> bool:
    """Whether the fault is the file's own."""
    try:
        checked(document.data)
    except SettingError as own:
        return own.args == error.args
    return False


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
