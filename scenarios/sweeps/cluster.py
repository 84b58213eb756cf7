"""Workers on a Dask cluster. They need fl-abm, and are sent the user's files."""

import hashlib
import socket
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from time import monotonic
from typing import Any
from uuid import uuid4

from scenarios.files.document import InputError
from scenarios.sweeps.dispatch import Early, Job, Reply
from scenarios.sweeps.journal import Run

try:
    import distributed
except ImportError:
    raise InputError("a scheduler needs Dask: pip install 'fl-abm[cluster]'") from None

from scenarios.sweeps.remote import Batch, Parcel, ParcelKeeper, capacity, play

PATIENCE_SECONDS = 600
"""How long a cluster may have no worker that can work."""


class ClusterWorkers:
    """A slot for each thread of the workers that are running at the moment."""

    def __init__(self, client: Any, parcel: str, time_limit: float | None) -> None:
        self._client, self._parcel, self._limit = client, parcel, time_limit
        self._tasks: dict[str, tuple[Any, Early]] = {}
        self._stuck: set[str] = set()
        self._withdrawn: set[str] = set()
        self._threads, self._asked, self._staffed = 0, -1e9, monotonic()
        client.subscribe_topic(parcel, self._hear)

    def slots(self) -> int:
        if self._client.status != "running":
            raise ConnectionError("the connection to the scheduler was lost")
        if monotonic() > self._asked + 1:
            self._ask()
        if monotonic() > self._staffed + PATIENCE_SECONDS:
            raise ConnectionError(
                f"the cluster has had no worker, or only paused ones, for {PATIENCE_SECONDS} s"
            )
        return self._threads or 1

    def submit(self, batch: Sequence[Job], early: Early) -> Future[Reply]:
        future: Future[Reply] = Future()
        key = f"flabm-{uuid4().hex}"

        def settle(task: Any) -> None:
            try:
                future.set_result(task.result())
            except distributed.KilledWorker:
                # Dask has tried it on several workers already, so there is no further try.
                death = "it took its Dask workers down, perhaps for lack of memory"
                future.set_result(Reply([*finished, Run(*batch[len(finished)][:2], death)]))
            except CancelledError, distributed.comm.core.CommClosedError:
                if key in self._withdrawn:
                    future.set_result(Reply([]))
                else:
                    future.set_exception(ConnectionError("the scheduler was lost, or restarted"))
            except Exception as error:
                future.set_exception(OSError(f"a worker cannot run fl-abm: {error!r}"))
            self._tasks.pop(key, None)

        def hear(runs: list[Run]) -> None:
            finished[:] = runs[: len(batch) - 1]
            early(runs)

        finished: list[Run] = []
        task = self._client.submit(play, Batch(key, batch, self._parcel, self._limit), key=key)
        self._tasks[key] = task, hear
        # Dask has one thread for all callbacks of the process, and a fetch may never return: if
        # the result is lost with its worker, or the client closes meanwhile.
        task.add_done_callback(lambda done: Thread(target=settle, args=[done], daemon=True).start())
        return future

    def _ask(self) -> None:
        self._threads, busy, stuck = self._client.run_on_scheduler(capacity)
        self._asked = monotonic()
        if self._threads or self._tasks.keys() & set(busy):
            self._staffed = monotonic()
        # A paused worker keeps what it was dealt (dask/distributed 5999), so take that back.
        # The scheduler hears late of a task that has begun, so it is asked twice.
        for key in self._stuck.intersection(stuck):
            if held := self._tasks.get(key):
                self._withdrawn.add(key)
                held[0].cancel()
        self._stuck = set(stuck)

    def _hear(self, event: Any) -> None:
        if held := self._tasks.get(event[1]["key"]):
            held[1]([Run.from_json(run) for run in event[1]["runs"]])


@contextmanager
def cluster_workers(
    address: str,
    files: Sequence[Path],
    downloads: Sequence[Path],
    out: Path,
    time_limit: float | None,
) -> Iterator[ClusterWorkers]:
    """The cluster at an address, rid of the sweep's work and files when the block ends."""
    # Named by the folder: a resumed sweep replaces the parcel that a killed one left.
    folder = f"{socket.gethostname()}:{out.resolve()}".encode(errors="replace")
    name = f"flabm-{hashlib.sha256(folder).hexdigest()[:16]}"
    parcel = Parcel(files, downloads)
    try:
        client: Any = distributed.Client(address, set_as_default=False, timeout=10)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            try:
                client.register_plugin(ParcelKeeper(name, client.id), name=name)
                client.register_plugin(parcel, name=name)
            except Exception as error:  # Dask hands on a worker's ImportError as a bare Exception.
                raise InputError(
                    f"the cluster at {address} cannot take this sweep: {error}\n"
                    "Install this version of fl-abm on its scheduler and on every worker."
                ) from None
            yield ClusterWorkers(client, name, time_limit)
        finally:
            # A parcel that stayed on the scheduler would kill later workers that lack fl-abm.
            for remove in (client.unregister_worker_plugin, client.unregister_scheduler_plugin):
                with suppress(Exception):  # The scheduler may be what has failed.
                    remove(name)
