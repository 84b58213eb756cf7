"""A run's folder. A result appears whole or not at all, and an unfinished run keeps its rounds."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mechanisms.atomic import DRAFTS, flush, replacing
from scenarios.files.document import InputError
from scenarios.runs.folders import (
    JOURNAL,
    RUN_RECORD,
    SWEEP_RECORD,
    digests,
    keep_edits,
    set_aside,
    write_json,
)
from scenarios.runs.record import other_code, read_record
from scenarios.terminal import counted

_TABLES = ("rounds", "groups", "population")
_MODELS = ("model.safetensors", "model-*.safetensors")
_PART = f"part-{'[0-9]' * 8}.parquet"
# The dictionary of a column of distinct numbers is built and thrown away, at twice the cost.
_REPETITIVE = ["task", "round", "group", "edge", "action", "lost"]
# Readers skip rows by these columns' least and greatest values. The rest would cost a fifth more.
_KEYS = ["task", "round", "device"]


class RunFolder:
    """Everything is written under `.unfinished`, and moved up once the run has ended."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stage = path / ".unfinished"
        self.ready = self.stage / "ready"
        """Where the result's files wait."""

    @property
    def finished(self) -> bool:
        return (self.path / RUN_RECORD).exists()

    @property
    def claimed(self) -> bool:
        """Whether a run has results here, whole or in part."""
        return self.finished or self._publishing or bool(self.progress() or self._checkpoints())

    def progress(self) -> dict[str, Any] | None:
        """The record of the unfinished run, if it has stored a round."""
        if self._publishing or not (self.stage / RUN_RECORD).exists():
            return None
        record = read_record(self.stage / RUN_RECORD)
        return record if "unfinished" in record else None

    def files(self, table: str, rounds: int | None = None) -> list[Path]:
        """The files of a finished run's table, or those of an unfinished run's first rounds."""
        if table == "population" or (rounds is None and table != "devices"):
            return [(self.path if rounds is None else self.ready) / f"{table}.parquet"]
        if rounds is None:
            return sorted((self.path / "devices.parquet").glob(_PART))
        return [part for part in sorted(self._parts(table).glob(_PART)) if _round(part) <= rounds]

    def begin(self, record: dict[str, Any], *, resume: bool) -> None:
        """Claim the folder for this run. No finished round of another is dropped."""
        if any((self.path / name).exists() for name in (SWEEP_RECORD, JOURNAL)):
            raise InputError(f"{self.path} holds the results of a sweep; choose another folder")
        if self._publishing:
            self._publish()
        if self.finished:
            self._refuse_another(read_record(self.path / RUN_RECORD), record)
            self.discard()
        else:
            for stranger in [*self._results_in(self.path), *self.path.glob("devices.parquet")]:
                raise InputError(
                    f"{self.path} already holds {stranger.name}; choose another folder"
                )
            self._meet_unfinished(record, resume=resume)

    def note(self, record: dict[str, Any]) -> None:
        """Say how far the run has come. Readers take no part beyond that."""
        write_json(self.stage / RUN_RECORD, record)

    def start(self, round: int) -> None:
        """Make ready for the rounds after this one. Those that were stored will be again."""
        self.ready.mkdir(parents=True, exist_ok=True)
        late = [part for part in self.stage.rglob(_PART) if _round(part) > round]
        for path in [*late, *self.stage.rglob(DRAFTS)]:
            path.unlink()

    def add_population(self, population: pa.Table) -> None:
        write_table(self.ready / "population.parquet", population)

    def last_checkpoint(self) -> Path | None:
        return max(self._checkpoints(), default=None)

    def add(self, round: int, tables: dict[str, pa.Table]) -> None:
        """Store the tables of the rounds up to this one."""
        for name, table in tables.items():
            self._parts(name).mkdir(exist_ok=True)
            write_table(self._parts(name) / f"part-{round:08}.parquet", table)

    def checkpoint(self, round: int, save: Callable[[Path], None]) -> None:
        """Have `save` fill a folder, which then replaces the last checkpoint."""
        older, draft = self._checkpoints(), self.stage / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        save(draft)
        for file in filter(Path.is_file, draft.rglob("*")):
            flush(file)
        draft.rename(self.stage / f"checkpoint-{round:08}")
        for folder in older:
            shutil.rmtree(folder)

    def finish(self, record: dict[str, Any]) -> None:
        """Join the small tables' parts, and move the result into place."""
        for name in ("rounds", "groups"):
            _join(sorted(self._parts(name).glob(_PART)), self.ready / f"{name}.parquet")
        for model in self.ready.glob("*.safetensors"):
            flush(model)
        files = digests(self.ready, self._results_in(self.ready))
        write_json(self.ready / RUN_RECORD, record | {"files": files})
        self._publish()

    def discard(self) -> None:
        """Drop what lies under `.unfinished`."""
        shutil.rmtree(trash := self.path / ".discarded", ignore_errors=True)
        if self.stage.exists():
            # Renaming first means that a half-deleted checkpoint is never resumed from.
            shutil.rmtree(self.stage.rename(trash))

    def _meet_unfinished(self, record: dict[str, Any], *, resume: bool) -> None:
        if not self.claimed:
            self.discard()
            return
        before = read_record(self.stage / RUN_RECORD)
        stop = before.get("unfinished", {})
        # Only a checkpoint of a run that no fault of its own has stopped is worth going on from.
        waiting = bool(self._checkpoints()) and not stop.get("failed")
        if resume or waiting:
            self._refuse_another(before, record, "" if waiting else ", or leave out --resume")
        if resume and (refusal := stop.get("no_checkpoints")) and not self._checkpoints():
            raise InputError(
                f"the run in {self.path} cannot be resumed, as it has no checkpoints: {refusal}\n"
                "Leave out --resume to run from the start; its finished rounds are kept."
            )
        if waiting and not resume:
            raise InputError(f"{self.path} holds an unfinished run; add --resume to go on with it")
        if not resume:
            rounds = counted(stop.get("rounds", 0), "round")
            set_aside(self.path, [self.stage], f"{self.path} held {rounds} of an unfinished run")

    def _refuse_another(
        self, owner: dict[str, Any], record: dict[str, Any], cure: str = ""
    ) -> None:
        if owner.get("fingerprint") == record["fingerprint"]:
            return
        made = "a different scenario, or of files that have changed since"
        made = other_code(owner.get("versions", {})) or made
        raise InputError(f"{self.path} holds results of {made}; choose another folder{cure}")

    @property
    def _publishing(self) -> bool:
        return (self.ready / RUN_RECORD).exists()

    def _checkpoints(self) -> list[Path]:
        return sorted(self.stage.glob("checkpoint-*"))

    @staticmethod
    def _results_in(folder: Path) -> list[Path]:
        patterns = (*(f"{name}.parquet" for name in _TABLES), f"devices.parquet/{_PART}", *_MODELS)
        return [file for pattern in patterns for file in sorted(folder.glob(pattern))]

    def _parts(self, name: str) -> Path:
        return self.ready / "devices.parquet" if name == "devices" else self.stage / name

    def _publish(self) -> None:
        written = read_record(self.ready / RUN_RECORD).get("files")
        waiting = self._results_in(self.ready)
        new = {self.path / file.relative_to(self.ready): file for file in waiting}
        if self.finished:
            before = read_record(self.path / RUN_RECORD).get("files", {})
            keep_edits(self.path, dict.fromkeys([*new, *self.files("devices")]), before)
            (self.path / RUN_RECORD).unlink()
        for part in self.files("devices"):
            if written and part.relative_to(self.path).as_posix() not in written:
                part.unlink()
        for target, file in new.items():
            target.parent.mkdir(exist_ok=True)
            file.replace(target)
        (self.ready / RUN_RECORD).replace(self.path / RUN_RECORD)
        self.discard()


def write_table(path: Path, table: pa.Table) -> None:
    with replacing(path) as draft:
        pq.write_table(
            table, draft, use_dictionary=_REPETITIVE, write_statistics=_KEYS, write_batch_size=2**14
        )


def _round(part: Path) -> int:
    return int(part.stem.removeprefix("part-"))


def _join(parts: list[Path], path: Path) -> None:
    """One part at a time. A mechanism's own column may be missing from some."""
    schema = pa.unify_schemas([pq.read_schema(part) for part in parts])
    with replacing(path) as draft, pq.ParquetWriter(draft, schema) as writer:
        for part in parts:
            both = [schema.empty_table(), pq.read_table(part, partitioning=None)]
            writer.write_table(pa.concat_tables(both, promote_options="default"))
