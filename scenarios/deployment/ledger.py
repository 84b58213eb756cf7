"""Who is owed what, in one SQLite file. It moves no money.

A round's entries and the state that follows them are written in one transaction. What devices
promise and deliver within a round is journalled as it comes, so a killed server loses none of it.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

from mechanisms import Observation, Outcome, State
from mechanisms.records.outcome import Action
from scenarios.files.document import InputError

LEDGER = "ledger.sqlite"

_SCHEMA = """
CREATE TABLE IF NOT EXISTS owner (fingerprint TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS entries (
    round INTEGER, device TEXT, ask REAL, action TEXT, work REAL, steps INTEGER,
    reward REAL, price REAL, PRIMARY KEY (round, device)
);
CREATE VIEW IF NOT EXISTS balances AS
    SELECT device, sum(reward - price) AS owed FROM entries GROUP BY device;
CREATE TABLE IF NOT EXISTS checkpoint (name TEXT PRIMARY KEY, content BLOB);
CREATE TABLE IF NOT EXISTS journal (name TEXT PRIMARY KEY, content BLOB);
"""


class Ledger:
    """It belongs to the run with this fingerprint, and refuses any other."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self.path = folder / LEDGER
        with _opened(self.path) as db:
            db.executescript(_SCHEMA)
            if (owner := db.execute("SELECT fingerprint FROM owner").fetchone()) is None:
                db.execute("INSERT INTO owner VALUES (?)", [fingerprint])
            elif owner[0] != fingerprint:
                raise InputError(f"{self.path} is the ledger of another run; choose another folder")

    def note(self, name: str, arrays: State) -> None:
        """Keep these until the round is closed."""
        with _opened(self.path) as db:
            db.execute("INSERT INTO journal VALUES (?, ?)", [name, packed(arrays)])

    def notes(self) -> dict[str, State]:
        """What was noted in a round that was not closed."""
        with _opened(self.path) as db:
            return {name: unpacked(blob) for name, blob in db.execute("SELECT * FROM journal")}

    def close_round(
        self, ids: Sequence[str], seen: Observation, outcome: Outcome, files: Mapping[str, bytes]
    ) -> None:
        """Enter the round for every device that was online, and replace the checkpoint."""
        letters = np.array([action.name[0] for action in Action])[outcome.actions]
        amounts = outcome.work, outcome.steps, outcome.rewards, outcome.prices
        columns = (
            each[seen.online].tolist() for each in (np.array(ids), seen.asks, letters, *amounts)
        )
        rows = [(seen.round, *row) for row in zip(*columns, strict=True)]
        with _opened(self.path) as db:
            db.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
            db.execute("DELETE FROM journal")
            db.executemany("REPLACE INTO checkpoint VALUES (?, ?)", files.items())

    def amend(self, name: str, content: bytes) -> None:
        """Replace one file of the checkpoint."""
        with _opened(self.path) as db:
            db.execute("REPLACE INTO checkpoint VALUES (?, ?)", [name, content])

    def checkpoint(self) -> dict[str, bytes]:
        """The files that were stored with the last closed round."""
        with _opened(self.path) as db:
            return dict(db.execute("SELECT * FROM checkpoint"))


def read_ledger(folder: str | Path) -> pd.DataFrame:
    """A row for each round and online device. It is owed its `reward`, and owes its `price`."""
    import pandas as pd

    if not (path := Path(folder, LEDGER)).is_file():
        raise InputError(f"{folder} holds no {LEDGER}")
    with _opened(path) as db:
        return pd.read_sql("SELECT * FROM entries ORDER BY rowid", db)


def packed(arrays: Mapping[str, Any]) -> bytes:
    np.savez(buffer := BytesIO(), **arrays)
    return buffer.getvalue()


def unpacked(content: bytes) -> State:
    with np.load(BytesIO(content), allow_pickle=False) as file:
        return dict(file)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction, which is on the disk when the block ends."""
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db, db:
            yield db
    except sqlite3.IntegrityError:
        raise
    except sqlite3.DatabaseError as error:
        raise OSError(f"cannot use the ledger {path}: {error}") from error
