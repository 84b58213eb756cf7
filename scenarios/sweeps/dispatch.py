"""Dealing runs to workers in small batches, and surviving the workers' deaths."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from time import perf_counter
from typing import NamedTuple, Protocol

from scenarios.sweeps.journal import Run

SECONDS_PER_BATCH = 0.2
"""A worker reports at least this often, unless it is in the middle of a run."""
_LARGEST_BATCH = 500


class Job(NamedTuple):
    """A run to be played."""

    key: str
    seed: int
    settings: str


class WorkerDiedError(Exception):
    """A process ended while it held a batch."""


class Workers(Protocol):
    """Local processes, or a cluster."""

    def slots(self) -> int:
        """How many batches can be under way now."""

    def submit(self, batch: Sequence[Job]) -> Future[list[Run]]:
        """The runs of the batch's first jobs, or `WorkerDiedError`."""


def dispatch(jobs: Iterator[Job], count: int, workers: Workers) -> Iterator[list[Run]]:
    """The jobs' runs as they finish; an empty list each second that none does.

    Nobody knows which run of a batch killed its worker, if any did, so each goes again on its
    own. One that is then lost again gets a last try with nothing beside it, and so all the memory.
    """
    returned: deque[Job] = deque()
    singles: deque[Job] = deque()
    suspects: deque[Job] = deque()
    flying: dict[Future[list[Run]], tuple[list[Job], float]] = {}
    size, last_try, runs = 1, False, list[Run]()

    def next_batch(slots: int) -> list[Job]:
        if singles:
            return [singles.popleft()]
        wanted = min(size, count // (2 * slots)) or 1
        batch = [returned.popleft() for _ in range(min(wanted, len(returned)))]
        return batch + list(islice(jobs, wanted - len(batch)))

    while True:
        slots = workers.slots()
        while len(flying) < slots and (batch := next_batch(slots)):
            flying[workers.submit(batch)] = batch, perf_counter()
        if not flying and suspects:
            batch, last_try = [suspects.popleft()], True
            flying[workers.submit(batch)] = batch, perf_counter()
        yield runs  # Only now, so that the workers are busy while these are stored.
        if not flying:
            return
        runs = []
        for future in wait(flying, timeout=1, return_when=FIRST_COMPLETED).done:
            batch, began = flying.pop(future)
            try:
                played = future.result()
            except WorkerDiedError as death:
                if last_try:
                    runs.append(Run(batch[0].key, batch[0].seed, str(death)))
                else:
                    (singles if len(batch) > 1 else suspects).extend(batch)
                continue
            runs += played
            returned += batch[len(played) :]
            count -= len(played)
            pace = len(played) / (perf_counter() - began)
            size = min(int(pace * SECONDS_PER_BATCH), _LARGEST_BATCH)
