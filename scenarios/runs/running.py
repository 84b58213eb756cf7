"""One run of a scenario."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from abm.model import FederatedModel
from abm.settings.scenario import Scenario
from scenarios.files.document import InputError
from scenarios.files.loading import load
from scenarios.runs.folders import locked
from scenarios.runs.record import findings_of, record_of
from scenarios.runs.result import Result, read
from scenarios.runs.storage import RunFolder
from scenarios.runs.streaming import Watcher, run_into
from scenarios.runs.tables import Recorder, population_table
from scenarios.runs.unwatched import play_unwatched


def run(
    scenario: Scenario | str | Path,
    out: str | Path | None = None,
    *,
    resume: bool = False,
    watch: Watcher | None = None,
) -> Result:
    """Play a scenario to its end.

    With `out`, the tables stream to that folder, and `resume` goes on from its last checkpoint.
    If the run fails, `read(out)` has its finished rounds. `watch` is called after each round, with
    an entry for each task.
    """
    if isinstance(out, Mapping):
        raise TypeError("overrides go to `load`: run(load(scenario, overrides))")
    if not isinstance(scenario, Scenario):
        scenario = load(scenario)
    if out is not None:
        with locked(Path(out)):
            run_into(RunFolder(Path(out)), scenario, resume, watch)
        return read(out)
    if resume:
        raise InputError("resuming needs the run's folder: give --out as before")
    record, model = record_of(scenario), FederatedModel(scenario, rng=scenario.seed)
    tables = play_unwatched(model) if watch is None else _play_watched(model, watch)
    population = model.population
    return Result(
        record | findings_of(model),
        lambda name: population_table(population) if name == "population" else tables.get(name),
    )


def _play_watched(model: FederatedModel, watch: Watcher) -> dict[str, pa.Table]:
    recorder = Recorder(model)
    while model.running:
        for entry in model.play_round():
            recorder.add(entry)
        watch(model.last)
    return recorder.take()
