"""From a sweep file to its cells, each of them validated."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from abm.checks import checked
from abm.settings.overrides import anchored, overridden
from abm.settings.problems import validated
from abm.settings.scenario import Scenario
from mechanisms.settings import SettingError
from scenarios.document import Document, InputError
from scenarios.inputs import identity, input_files
from scenarios.loading import open_scenario
from scenarios.sweeps.axes import Label, labels_of, seeds_of, text
from scenarios.sweeps.spec import Source, Sweep, open_sweep, plain

MAX_CELLS = 100_000
MAX_RUNS = 10_000_000
ONLY_CASE = "base"


@dataclass(frozen=True)
class Cell:
    """One combination of the axes' values."""

    labels: tuple[Label, ...]
    settings: str
    """Its whole scenario as JSON, with seed 0."""
    key: str
    """Its identity. Runs are stored under it and their seed."""
    tasks: tuple[str, ...]


@dataclass(frozen=True)
class Grid:
    """All that a sweep will run."""

    axes: dict[str, list[Label]]
    """The varied keys, then `case`."""
    seeds: list[int]
    cells: list[Cell]
    files: list[Path]

    @property
    def runs(self) -> int:
        return len(self.cells) * len(self.seeds)


class _Change(NamedTuple):
    key: str
    value: Any
    place: str | None
    """Its key in the sweep file; None for an override."""


def plan(
    source: Source,
    overrides: Mapping[str, Any] | None = None,
    seeds: Any = None,
    name: str = "the sweep",
) -> Grid:
    """The cells of a sweep. A fault in any raises `InputError`, which calls a mapping `name`."""
    document, folder = open_sweep(source, name)
    try:
        sweep = validated(Sweep, document.data)
        seeds = seeds_of(sweep.seeds if seeds is None else plain(seeds))
        axes = {key: labels_of(f"vary.{key}", values) for key, values in sweep.vary.items()}
        axes["case"] = [*sweep.cases] or [ONLY_CASE]
        _refuse_excess(math.prod(map(len, axes.values())), len(seeds))
        _refuse_clashes(sweep, overrides or {})
        base = _base(sweep.scenario, folder)
    except SettingError as error:
        raise document.fault(error) from None

    cells: list[Cell] = []
    files: dict[Path, None] = {}
    all_changes = _changes(sweep, plain(overrides or {}), folder)
    for labels, changes in zip(product(*axes.values()), all_changes, strict=True):
        try:
            scenario = _scenario(base.data, changes)
        except SettingError as error:
            raise _fault(error, changes, document, base, describe(axes, labels)) from None
        tasks = tuple(task.name for task in scenario.all_tasks)
        settings = json.dumps(scenario.model_dump(mode="json"))
        cells.append(Cell(labels, settings, identity(scenario), tasks))
        files |= dict.fromkeys(input_files(scenario))
    return Grid(axes, seeds, cells, list(files))


def describe(axes: Any, labels: Any) -> str:
    """A cell in words."""
    pairs = [pair for pair in zip(axes, labels, strict=True) if pair != ("case", ONLY_CASE)]
    return ", ".join(f"{axis}={text(label)}" for axis, label in pairs)


def _base(scenario: Any, folder: Path) -> Document:
    if isinstance(scenario, dict):
        return Document("", anchored(scenario, folder))
    if not isinstance(scenario, str | Scenario):
        raise SettingError("scenario", "expected a file, a bundled name or a mapping of settings")
    try:
        return open_scenario(scenario, folder)
    except InputError as error:
        raise SettingError("scenario", str(error)) from None


def _changes(sweep: Sweep, overrides: Mapping[str, Any], folder: Path) -> Iterator[list[_Change]]:
    """For each cell, what to change in the scenario, in order."""

    def change(section: str, key: str, value: Any) -> _Change:
        return _Change(key, anchored(value, folder, *key.split(".")), f"{section}.{key}")

    common = [change("set", *pair) for pair in sweep.set.items()]
    given = [_Change(key, value, None) for key, value in overrides.items()]
    cases = [
        [change(f"cases.{name}", *pair) for pair in (settings or {}).items()]
        for name, settings in sweep.cases.items()
    ]
    axes = [[change("vary", key, value) for value in values] for key, values in sweep.vary.items()]
    for point in product(*axes):
        varied = sorted(point, key=lambda change: change.key.count("."))
        # A whole section as an axis's value would wipe out what was set inside it.
        sections = tuple(f"{c.key}." for c in varied if isinstance(c.value, dict | list))
        for case in cases or [[]]:
            fixed = [*common, *case, *given]
            inside = [c for c in fixed if c.key.startswith(sections) and not _told(c, varied)]
            yield [*fixed, *varied, *inside] if inside else [*fixed, *varied]


def _told(change: _Change, varied: list[_Change]) -> bool:
    """Whether an axis gives this very setting a value, or swaps the kind that it belongs to."""
    for axis in varied:
        if f"{change.key}.".startswith(f"{axis.key}."):
            step = change.key.removeprefix(axis.key).removeprefix(".").partition(".")[0]
            if not step or (isinstance(axis.value, dict) and axis.value.keys() & {step, "kind"}):
                return True
    return False


def _scenario(typed: Any, changes: list[_Change]) -> Scenario:
    for key, value, _ in changes:
        typed = overridden(typed, {key: value})
    return checked(typed, {"seed": 0, "record_devices": False})


def _fault(
    error: SettingError, changes: list[_Change], sweep: Document, base: Document, cell: str
) -> InputError:
    """The error, at the last line that had a say in its key."""
    error = SettingError(error.key, error.message + (f" (in the cell {cell})" if cell else ""))
    for key, _, place in reversed(changes):
        if f"{error.key}.".startswith(f"{key}.") or key.startswith(f"{error.key}."):
            if place is None:
                return InputError(f"{sweep.name}, as overridden: {error}")
            line = sweep.line_of(place)
            return InputError(f"{sweep.name}{f', line {line}' if line else ''}: {error}")
    return base.fault(error) if base.name else sweep.fault(error, under="scenario")


def _refuse_excess(cells: int, seeds: int) -> None:
    if cells > MAX_CELLS:
        raise SettingError("vary", f"{cells:,} cells are over the limit of {MAX_CELLS:,}")
    if cells * seeds > MAX_RUNS:
        raise SettingError("seeds", f"{cells * seeds:,} runs are over the limit of {MAX_RUNS:,}")


def _refuse_clashes(sweep: Sweep, overrides: Mapping[str, Any]) -> None:
    """Refuse settings that would silently have no effect."""
    fixed = {f"cases.{name}.": settings or {} for name, settings in sweep.cases.items()}
    fixed[""] = dict(overrides)
    for place, settings in {"set.": sweep.set, "vary.": sweep.vary, **fixed}.items():
        if "seed" in settings:
            raise SettingError(f"{place}seed", "a sweep takes its seeds from `seeds`")
    for place, settings in fixed.items():
        for key in sorted(settings.keys() & sweep.vary.keys()):
            raise SettingError(f"{place}{key}", "cannot be set, as the sweep varies it")
