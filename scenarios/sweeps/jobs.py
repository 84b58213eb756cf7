"""What a worker does: play runs, and hand back their tables."""

import json
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from operator import or_
from time import perf_counter
from typing import Any

import pyarrow as pa

from abm.audit.searching import exploitabilities
from abm.faults import RunError
from abm.market.ledger import COLUMNS
from abm.model import FederatedModel
from abm.settings.fingerprint import IMPORTED_CODE, code_on_disk
from abm.settings.problems import validated
from abm.settings.scenario import Scenario
from abm.settings.sources import files_behind, relocated
from mechanisms.parts import file_of
from mechanisms.settings import SettingError
from scenarios.files.inputs import identity, input_files
from scenarios.runs.record import hardware, totals_of, versions
from scenarios.runs.unwatched import play_unwatched
from scenarios.sweeps import opened
from scenarios.sweeps.dispatch import SECONDS_PER_BATCH, Job
from scenarios.sweeps.journal import Run

# A module that is imported late, such as the training engine, may have been edited by then.
_CODE_SEEN = {IMPORTED_CODE}
_CHANGED = (
    "its plug-in, its data or fl-abm itself differs from what the sweep began with: a file was"
    " edited meanwhile or since Python imported it, or the worker has another version"
)


def play(jobs: Sequence[Job], homes: Mapping[str, str]) -> Iterator[Run]:
    """The runs of the first of the jobs that fit into a moment, and at least one.

    `homes` says where this machine keeps the user's files, if not where the user does.
    """
    due = perf_counter() + SECONDS_PER_BATCH
    scenarios: dict[str, Scenario] = {}
    fixed: set[str] = set()  # Cells that read no file, and so need checking only once.
    for job in jobs:
        modules = len(sys.modules)
        try:
            if job.key not in scenarios:
                settings = relocated(json.loads(job.settings), homes)
                opened.watch(_plug_ins(settings))
                scenarios[job.key] = validated(Scenario, settings)
            run = _run(job, scenarios[job.key], homes)
        except (Exception, SystemExit) as error:
            run = Run(job.key, job.seed, _reason(error, homes))
        if len(sys.modules) > modules:
            _CODE_SEEN.add(code_on_disk())
        if job.key in scenarios and job.key not in fixed:
            if not _is(scenarios[job.key], job.key):
                run = Run(job.key, job.seed, _CHANGED)
            elif not input_files(scenarios[job.key]):
                fixed.add(job.key)
        yield run if len(_CODE_SEEN) == 1 else Run(job.key, job.seed, _CHANGED)
        if perf_counter() > due:
            break


def _run(job: Job, scenario: Scenario, homes: Mapping[str, str]) -> Run:
    model = FederatedModel(scenario, rng=job.seed, check=False)
    tables = play_unwatched(model, devices=False)
    files = input_files(scenario)
    own_columns = tables["rounds"].schema.names[len(COLUMNS) :]
    return Run(
        job.key,
        job.seed,
        own_columns=json.dumps(own_columns),
        totals=json.dumps(list(map(or_, totals_of(model), exploitabilities(model), strict=True))),
        rounds=_stream(tables["rounds"]),
        groups=_stream(tables["groups"]),
        origin=json.dumps({"versions": versions(), "hardware": hardware(model)}),
        opened=json.dumps(opened.files_read([*map(str, files), *homes.values()]) if files else {}),
    )


def _plug_ins(settings: Any) -> Iterator[str]:
    """The files behind each `file.py:Name`, found before loading runs them."""
    if isinstance(settings, dict | list):
        for inner in settings.values() if isinstance(settings, dict) else settings:
            yield from _plug_ins(inner)
    elif isinstance(settings, str) and (path := file_of(settings)):
        yield from map(str, files_behind([], [path]))


def _stream(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _is(scenario: Scenario, key: str) -> bool:
    try:
        return identity(scenario) == key
    except OSError:
        return False


def _reason(error: BaseException, homes: Mapping[str, str]) -> str:
    if isinstance(error, RunError | SettingError):
        reason = str(error)
    elif isinstance(error, MemoryError):
        reason = "out of memory"
    else:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"{type(error).__name__}: {error}\n  {frame.filename}, line {frame.lineno}"
    for theirs, ours in homes.items():
        if not theirs.endswith("/"):  # A folder's name would match too much.
            reason = reason.replace(ours, theirs)
    return reason.encode(errors="backslashreplace").decode()
