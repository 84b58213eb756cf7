"""Worker processes on this machine. Each has a pipe of its own, so one's death harms no other."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from operator import not_
from pathlib import Path
from queue import SimpleQueue

from loky import cpu_count

from scenarios.sweeps.dispatch import Job, WorkerDiedError
from scenarios.sweeps.journal import Run
from scenarios.sweeps.worker import CANNOT_START

# Ctrl-C reaches the whole process group, and is for the parent to act on.
_PROGRAM = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN);"
    "from scenarios.sweeps.worker import serve; serve()"
)


class LocalWorkers:
    """A thread talks to each process. One that has died is replaced when it is needed."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._threads = ThreadPoolExecutor(count, "sweep")
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        self._living: set[subprocess.Popen[bytes]] = set()

    def slots(self) -> int:
        return self._count

    def hire(self) -> None:
        for _ in range(self._count):
            self._idle.put(self._start())

    def submit(self, batch: Sequence[Job]) -> Future[list[Run]]:
        process = self._start() if self._idle.empty() else self._idle.get()
        return self._threads.submit(self._ask, process, batch)

    def close(self) -> None:
        for process in list(self._living):
            process.kill()
        self._threads.shutdown()
        for process in list(self._living):
            self._bury(process)

    def _start(self) -> subprocess.Popen[bytes]:
        share = str(max(cpu_count() // self._count, 1))
        environment = {"OMP_NUM_THREADS": share, **os.environ}
        # Training gives the same bits on any number of threads, but NumPy's long sums do not.
        environment["OPENBLAS_NUM_THREADS"] = "1"
        # The working folder comes last if at all (-P), lest a user's mechanisms.py hide ours.
        folders = [folder or str(Path.cwd()) for folder in sorted(sys.path, key=not_)]
        environment["PYTHONPATH"] = os.pathsep.join(folders)
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        )
        self._living.add(process)
        return process

    def _ask(self, process: subprocess.Popen[bytes], batch: Sequence[Job]) -> list[Run]:
        assert process.stdin
        assert process.stdout
        try:
            process.stdin.write(json.dumps(batch).encode() + b"\n")
            process.stdin.flush()
            runs = [Run.from_json(run) for run in json.loads(process.stdout.readline())]
        except (OSError, json.JSONDecodeError):
            if (status := self._bury(process)) == CANNOT_START:
                raise ChildProcessError("a worker cannot start, for the reason above") from None
            raise WorkerDiedError(_obituary(status)) from None
        self._idle.put(process)
        return runs

    def _bury(self, process: subprocess.Popen[bytes]) -> int:
        with suppress(OSError), process:  # Closes the pipes, and waits.
            pass
        self._living.discard(process)
        return process.wait()


@contextmanager
def local_workers(count: int | None, jobs: int) -> Iterator[LocalWorkers]:
    """Workers that are gone when the block ends; by default, one for each core."""
    workers = LocalWorkers(min(count or cpu_count(), jobs))
    try:
        workers.hire()
        yield workers
    finally:
        workers.close()


def _obituary(status: int) -> str:
    if status == -9:
        return "its worker was killed, perhaps for lack of memory"
    return f"its worker died of signal {-status}" if status < 0 else f"its worker exited ({status})"
