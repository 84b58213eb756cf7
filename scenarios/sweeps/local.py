"""Workers on this machine."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from loky import cpu_count

from abm.settings.scenario import Scenario
from abm.world.population import Population
from scenarios.sweeps.dispatch import Early, Job, Reply
from scenarios.sweeps.processes import Pool
lazy from learning.hardware import trains_on_gpu


class LocalWorkers:
    """A thread talks to each process."""

    def __init__(self, count: int, time_limit: float | None) -> None:
        self._count, self._limit = count, time_limit
        self._threads = ThreadPoolExecutor(count, "sweep")
        self.pool = Pool({"OMP_NUM_THREADS": str(max(cpu_count() // count, 1)), **os.environ})

    def slots(self) -> int:
        return self._count

    def submit(self, batch: Sequence[Job], early: Early) -> Future[Reply]:
        return self._threads.submit(self.pool.play, batch, {}, self._limit, early)

    def close(self) -> None:
        self.pool.close()
        self._threads.shutdown()


@contextmanager
def local_workers(count: int, time_limit: float | None) -> Iterator[LocalWorkers]:
    """Workers that are gone when the block ends."""
    workers = LocalWorkers(count, time_limit)
    try:
        workers.pool.warm(count)
        yield workers
    finally:
        workers.close()


def default_count(scenarios: Iterable[str]) -> int:
    """One worker for each core, for these scenarios as JSON; but one in all if any needs the GPU.

    There they would only take turns, each with its own copy of CUDA and of the data.
    """
    training = (settings for settings in scenarios if '"learning": {' in settings)
    return 1 if any(map(_needs_gpu, training)) else cpu_count()


def _needs_gpu(settings: str) -> bool:
    try:
        scenario = Scenario.model_validate_json(settings)
        trainings = [each for task in scenario.all_tasks for each in task.trainings]
        return any(trains_on_gpu(each, len(Population.largest(scenario))) for each in trainings)
    except Exception:  # A user's model that cannot be built fails in its own runs, with the reason.
        return False
