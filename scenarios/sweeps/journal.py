"""Every run that a folder has ever finished, in SQLite, which commits each whole or not at all."""

import json
import os
import shutil
import sqlite3
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

lazy import pyarrow as pa

from scenarios.files.document import InputError
from scenarios.sweeps.opened import unchanged

# The folder's lock keeps other writers out, so SQLite takes none: some file systems have none.
_WITHOUT_LOCKS = "win32-none" if os.name == "nt" else "unix-none"
# In exclusive mode, the write-ahead log needs no shared memory and so works on NFS too.
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS runs (
    key TEXT, seed INTEGER, failure TEXT, own_columns TEXT, totals TEXT, rounds BLOB, groups BLOB,
    PRIMARY KEY (key, seed)
);
CREATE TABLE IF NOT EXISTS origins (
    key TEXT, seed INTEGER, origin TEXT, opened TEXT, PRIMARY KEY (key, seed)
);
"""
_WITH_ORIGINS = "runs LEFT JOIN origins USING (key, seed)"
_TRIES_TO_COPY = 10


class Run(NamedTuple):
    """What one run gave: a failure's reason, or else its tables."""

    key: str
    seed: int
    failure: str | None = None
    own_columns: str = "[]"
    """The names of the mechanisms' own columns, as JSON."""
    totals: str = "[]"
    """A record for each task, as JSON."""
    rounds: bytes = b""
    groups: bytes = b""
    """Both tables are Arrow streams."""
    origin: str = "{}"
    """The `versions` and `hardware` that made it, as JSON."""
    opened: str = "{}"
    """The digests of the files that its plug-ins opened by themselves, as JSON."""

    def table(self, name: str) -> pa.Table:
        """The `rounds` or the `groups` of a run that did not fail."""
        return pa.ipc.open_stream(getattr(self, name)).read_all()

    def to_json(self) -> list[Any]:
        return [b64encode(field).decode() if isinstance(field, bytes) else field for field in self]

    @classmethod
    def from_json(cls, fields: Iterable[Any]) -> Self:
        run: Any = cls._make(fields)
        whole: Self = run._replace(rounds=b64decode(run.rounds), groups=b64decode(run.groups))
        return whole


class Journal:
    """Runs by their cell's key and their seed."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, runs: list[Run]) -> None:
        with self._database:
            rows = (run[:-2] for run in runs)
            self._database.executemany("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            origins = ((run.key, run.seed, run.origin, run.opened) for run in runs)
            self._database.executemany("REPLACE INTO origins VALUES (?, ?, ?, ?)", origins)

    def finished(self, key: str) -> set[int]:
        """The seeds of a cell that need not run again."""
        query = f"SELECT seed, opened FROM {_WITH_ORIGINS} WHERE key = ? AND failure IS NULL"
        stored = self._database.execute(query, (key,)).fetchall()
        good = {
            files for files in {row[1] for row in stored} if unchanged(json.loads(files or "{}"))
        }
        return {seed for seed, files in stored if files in good}

    def own_columns(self, key: str, seeds: Iterable[int]) -> list[str]:
        query = "SELECT seed, own_columns FROM runs WHERE key = ? AND own_columns != '[]'"
        found = dict(self._database.execute(query, (key,)))
        lists = dict.fromkeys(found[seed] for seed in seeds if seed in found)
        return [name for names in lists for name in json.loads(names)]

    def get(self, key: str, seed: int) -> Run | None:
        query = f"SELECT runs.*, origin, opened FROM {_WITH_ORIGINS} WHERE key = ? AND seed = ?"
        row = self._database.execute(query, (key, seed)).fetchone()
        return Run._make([*row[:-2], *(text or "{}" for text in row[-2:])]) if row else None

    def latest_versions(self) -> dict[str, str] | None:
        """Those of the last run that finished, if any has; empty if it did not record them."""
        query = f"SELECT origin FROM {_WITH_ORIGINS} WHERE failure IS NULL ORDER BY runs.rowid DESC"
        row = self._database.execute(f"{query} LIMIT 1").fetchone()
        return None if row is None else dict(json.loads(row[0] or "{}").get("versions", {}))


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """The journal in this file, which is made if it is missing. Hold its folder's lock."""
    address = f"{path.absolute().as_uri()}?vfs={_WITHOUT_LOCKS}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            database.executescript(_SETUP)
            yield Journal(database)
    except sqlite3.OperationalError as error:
        raise OSError(f"cannot write {path}: {error}") from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is damaged ({error}); move it away to run anew") from error


@contextmanager
def journal_copy(path: Path) -> Iterator[Journal]:
    """A journal as it is now, though a sweep may be writing to it."""
    log = path.with_name(f"{path.name}-wal")

    def state() -> object:
        # Between changes of these two the log only grows, and SQLite ignores a torn end.
        with suppress(FileNotFoundError), log.open("rb") as file:
            return path.stat().st_mtime_ns, file.read(32)
        return path.stat().st_mtime_ns

    for _ in range(_TRIES_TO_COPY):
        with TemporaryDirectory(prefix="flabm-") as folder:
            before = state()
            shutil.copyfile(path, Path(folder, path.name))
            with suppress(FileNotFoundError):
                shutil.copyfile(log, Path(folder, log.name))
            if state() == before:
                with open_journal(Path(folder, path.name)) as journal:
                    yield journal
                return
    raise InputError(f"{path} is changing too fast to read; try again, or stop its sweep first")
