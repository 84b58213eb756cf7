"""A run that is played into a folder, and keeps its finished rounds whatever stops it."""

import hashlib
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any
from urllib.parse import quote
from zipfile import BadZipFile

from abm import checkpoint
from abm.faults import RunError
from abm.market.ledger import Entry
from abm.model import FederatedModel
from abm.settings.scenario import Scenario
from mechanisms.settings import SettingError
from scenarios.files.document import InputError
from scenarios.runs.folders import uninterrupted
from scenarios.runs.record import findings_of, record_of, totals_of
from scenarios.runs.storage import RunFolder
from scenarios.runs.tables import Recorder, population_table
from scenarios.terminal import in_words

Watcher = Callable[[list[Entry]], None]

_ROWS_PER_PART = 250_000
_SECONDS_PER_CHECKPOINT = 2.0
_LONGEST_FILE_NAME = 255


def run_into(folder: RunFolder, scenario: Scenario, resume: bool, watch: Watcher | None) -> None:
    """Play a scenario, from its last checkpoint if `resume`. The caller holds the folder's lock."""
    record = record_of(scenario)
    folder.begin(record, resume=resume)
    if resume and folder.finished:
        return
    model = FederatedModel(scenario, rng=scenario.seed)
    if saved := folder.last_checkpoint():
        _restore(model, saved)
        record |= _made_earlier(folder.progress(), record | findings_of(model), model.round)
    stream = _Stream(model, folder, record)
    try:
        stream.play(watch)
        stream.finish()
    except BaseException as error:
        with suppress(OSError, MemoryError):  # The first trouble is the one to report.
            stream.stop(error)
        raise


class _Stream:
    """Stores a model's rounds and checkpoints as they fall due."""

    def __init__(self, model: FederatedModel, folder: RunFolder, record: dict[str, Any]) -> None:
        self.model, self.folder, self.record = model, folder, record
        self.recorder = Recorder(model)
        # A round that fails leaves the model half changed, so these follow whole rounds only.
        self.round, self.totals = model.round, totals_of(model)
        self.stored = model.round
        self.unstored: dict[str, Any] = {}
        self.refusal: str | None = None
        """Why the model cannot be checkpointed, if it cannot."""
        if self.stored:
            self._note()
        else:
            folder.discard()
        folder.start(model.round)
        # A million devices take as long to write as half a round, which need not wait for that.
        writer = ThreadPoolExecutor(1)
        self.population_written = writer.submit(
            folder.add_population, population_table(model.population)
        )
        writer.shutdown(wait=False)

    def play(self, watch: Watcher | None) -> None:
        model, due = self.model, perf_counter() + _SECONDS_PER_CHECKPOINT
        while model.running:
            self._play_round(watch)
            if model.running and (began := perf_counter()) > due:
                with uninterrupted():
                    self._store()
                    self._checkpoint()
                # However large the state, checkpoints take at most a twentieth of the time.
                due = perf_counter() + max(_SECONDS_PER_CHECKPOINT, 20 * (perf_counter() - began))
            elif not model.running or self.recorder.rows > _ROWS_PER_PART:
                self._store()

    def finish(self) -> None:
        names = _model_files(self.model.settings)
        with uninterrupted():
            for station in self.model.macro_stations:
                if training := station.training:
                    path = self.folder.ready / names[station.task.name]
                    training.federation.save(training.model, path)
            trained = {
                task: name for task, name in names.items() if (self.folder.ready / name).exists()
            }
            self.folder.finish(self.record | findings_of(self.model) | {"models": trained})

    def stop(self, error: BaseException) -> None:
        """Keep every whole round, with the reason why there are no more."""
        wait([self.population_written])
        if not self.round:
            self.folder.discard()
        elif self.folder.stage.exists():
            self._store()
            passing = isinstance(error.__cause__, OSError | MemoryError)
            failed = isinstance(error, RunError | SettingError) and not passing
            self._note(in_words(error), failed=failed)

    def _play_round(self, watch: Watcher | None) -> None:
        model = self.model
        entries = model.play_round()
        with uninterrupted():
            for entry in entries:
                self.recorder.add(entry)
            self.round, self.totals = model.round, totals_of(model)
        if watch is not None:
            watch(entries)
        if not model.roster.own:
            model.last = []  # Only users' agents look back, and it is as large as the next round.

    def _store(self) -> None:
        self.population_written.result()
        if self.round > self.stored:
            with uninterrupted():
                # Held until they are on the disk, so that a failed write can be tried again.
                self.unstored = self.unstored or self.recorder.take()
                self.folder.add(self.round, self.unstored)
                self.stored, self.unstored = self.round, {}
                self._note()

    def _checkpoint(self) -> None:
        if self.refusal is None:
            try:
                self.folder.checkpoint(self.round, partial(checkpoint.save, self.model))
            except (RunError, SettingError, NotImplementedError) as refusal:
                self.refusal = str(refusal)
                self._note()

    def _note(self, reason: str = "it is still running, or was killed", **more: bool) -> None:
        stop = {"rounds": self.stored, "of": self.model.settings.rounds, "reason": reason, **more}
        if self.refusal is not None:
            stop["no_checkpoints"] = self.refusal
        findings = findings_of(self.model) | {"totals": self.totals}
        self.folder.note(self.record | findings | {"unfinished": stop})


def _restore(model: FederatedModel, saved: Path) -> None:
    try:
        checkpoint.restore(model, saved)
    except (BadZipFile, EOFError, FileNotFoundError, KeyError, ValueError, SettingError) as error:
        raise InputError(f"{saved} is damaged; delete it to run from the start") from error


def _made_earlier(before: dict[str, Any] | None, now: dict[str, Any], round: int) -> dict[str, Any]:
    """The libraries and hardware of the rounds so far, where a resumed run has others."""
    before = before or now
    earlier = list(before.get("earlier_rounds", []))
    made_with = {key: before[key] for key in ("versions", "hardware")}
    if made_with != {key: now[key] for key in made_with}:
        earlier.append({"until": round, **made_with})
    return {"earlier_rounds": earlier} if earlier else {}


def _model_files(scenario: Scenario) -> dict[str, str]:
    """For each task, a name that every file system can hold and tell from the others'."""
    if not scenario.tasks:
        return {scenario.all_tasks[0].name: "model.safetensors"}
    alike = Counter(task.name.lower() for task in scenario.tasks)
    names = {}
    for task in scenario.tasks:
        stem = quote(task.name, safe="")
        if len(f"model-{stem}.safetensors") > _LONGEST_FILE_NAME or alike[task.name.lower()] > 1:
            stem = f"{stem[:60]}-{hashlib.sha256(stem.encode()).hexdigest()[:12]}"
        names[task.name] = f"model-{stem}.safetensors"
    return names
