"""A sweep file: what it may say, and where it is found."""

from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, field_validator

from abm.settings.limits import Name
from mechanisms.settings import Settings
from scenarios.files.catalogue import bundled, document_at, located
from scenarios.files.document import Document, InputError

Source = str | Path | Mapping[str, Any]

_MAX_ENTRIES = 1_000_000


class Sweep(Settings):
    """A grid of runs."""

    scenario: Any
    """A scenario's file or bundled name, or its settings written out."""
    set: dict[Name, Any] = Field(default_factory=dict)
    """Settings for every run, by dotted key."""
    vary: dict[Name, Any] = Field(default_factory=dict)
    """A list of values for each dotted key. Every combination is run."""
    cases: dict[Name, dict[Name, Any] | None] = Field(default_factory=dict)
    """Named bundles of settings, each crossed with the grid."""
    seeds: Any = 10
    """A number of seeds from 0, or a list of them. Every cell gets the same."""

    @field_validator("set", "vary", "cases", mode="before")
    @classmethod
    def _may_be_blank(cls, typed: Any) -> Any:
        return {} if typed is None else typed


def open_sweep(source: Source, name: str) -> tuple[Document, Path]:
    """A sweep as typed, and the folder from which its relative paths start."""
    if isinstance(source, Mapping):
        return Document(name, plain(source)), Path()
    path = located(source, "sweep")
    document = document_at(path)
    if not isinstance(document.data, dict) or document.data.keys() & {"devices", "format_version"}:
        raise InputError(f"{path}: expected a sweep, with `scenario:` and `vary:`")
    return document, path.parent


def is_sweep(source: str) -> bool:
    """Whether a file or a bundled name is meant as a sweep, and not as a scenario."""
    if not Path(source).is_file():
        return source in bundled("sweep")
    data = Document.read(Path(source)).data
    keys = data.keys() if isinstance(data, dict) else set()
    return "format_version" not in keys and bool(keys & {"scenario", "vary", "cases"})


def plain(value: Any) -> Any:
    """Python's tuples, ranges, arrays and NumPy numbers as the values that a file would hold."""
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        return plain(value.tolist())
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | BaseModel):
        if len(entries := list(islice(value, _MAX_ENTRIES + 1))) > _MAX_ENTRIES:
            raise InputError(f"a list in the sweep is over the limit of {_MAX_ENTRIES:,} entries")
        return [plain(entry) for entry in entries]
    return str(value) if isinstance(value, Path) else value
