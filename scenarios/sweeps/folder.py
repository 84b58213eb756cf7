"""A sweep's folder. Its tables show one grid, and its journal keeps the runs of every grid."""

import json
import shutil
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from scenarios.document import InputError
from scenarios.loading import FORMAT_VERSION, read_record
from scenarios.storage import JOURNAL, SWEEP_RECORD, RunFolder, replacing, versions, write_json
from scenarios.sweeps.gathering import gather
from scenarios.sweeps.grid import Grid
from scenarios.sweeps.journal import Journal
from scenarios.sweeps.summary import SummaryWriter

_TABLES = ("runs.parquet", "rounds.parquet", "groups.parquet", "summary.csv")


def claim(folder: Path, grid: Grid) -> None:
    """Refuse a folder that holds other results, and set aside tables that this grid would lose."""
    if RunFolder(folder).claimed:
        raise InputError(f"{folder} holds the results of a single run; choose another folder")
    if (folder / SWEEP_RECORD).exists():
        before = read_record(folder / SWEEP_RECORD)
        keys = {cell["fingerprint"] for cell in before["cells"]}
        if keys - {cell.key for cell in grid.cells} or {*before["seeds"]} - {*grid.seeds}:
            _set_aside(folder)
    elif not (folder / JOURNAL).exists():
        for name in filter(lambda name: (folder / name).exists(), _TABLES):
            raise InputError(f"{folder} holds a {name} that no sweep wrote; choose another folder")


def publish(folder: Path, grid: Grid, journal: Journal) -> None:
    """Write the tables. The record comes last, and vouches for them."""
    with ExitStack() as drafts:
        paths = {
            Path(name).stem: drafts.enter_context(replacing(folder / name)) for name in _TABLES
        }
        _write_tables(paths, grid, journal)
        (folder / SWEEP_RECORD).unlink(missing_ok=True)
    write_json(folder / SWEEP_RECORD, _record(grid))


def _write_tables(paths: dict[str, Path], grid: Grid, journal: Journal) -> None:
    summary = SummaryWriter(paths["summary"], list(grid.axes))
    writers: dict[str, pq.ParquetWriter] = {}
    with ExitStack() as closing:
        for tables in gather(grid, journal):
            for name, table in tables.items():
                if name not in writers:
                    writers[name] = closing.enter_context(
                        pq.ParquetWriter(paths[name], table.schema)
                    )
                writers[name].write_table(table)
            summary.add(tables["runs"])
        summary.flush()
    if "groups" not in writers:  # Every run failed.
        keys = tables["rounds"].select([*grid.axes, "seed", "task", "round"])
        pq.write_table(keys.append_column("group", pa.array([], pa.string())), paths["groups"])


def _record(grid: Grid) -> dict[str, Any]:
    """Each cell's scenario is the first cell's, with the sections that differ from it."""
    first = json.loads(grid.cells[0].settings)
    cells = [
        {
            "labels": cell.labels,
            "fingerprint": cell.key,
            "differs": {k: v for k, v in json.loads(cell.settings).items() if v != first[k]},
        }
        for cell in grid.cells
    ]
    return {
        "format_version": FORMAT_VERSION,
        "axes": grid.axes,
        "seeds": grid.seeds,
        "versions": dict(versions()),
        "scenario": first,
        "cells": cells,
    }


def _set_aside(folder: Path) -> None:
    shutil.rmtree(draft := folder / "earlier" / ".draft", ignore_errors=True)
    draft.mkdir(parents=True)
    present = [folder / name for name in (SWEEP_RECORD, *_TABLES) if (folder / name).exists()]
    for path in present:
        shutil.copy2(path, draft)
    draft.rename(next(path for n in count(1) if not (path := draft.with_name(str(n))).exists()))
    for path in present:
        path.unlink()
