"""Parallel work whose result does not depend on the number of threads.

Each piece of work runs on one thread from start to end, and results are used in a fixed order.
This is also faster than torch's own threads, which split every small product.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache, partial

import torch


@cache
def _executor(threads: int, _process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "training", torch.set_num_threads, (1,))


class ThreadPool:
    """The threads that torch was allowed to use."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Results in order. Only a few wait at any time, so memory stays bounded."""
        items = list(items)
        if self.threads == 1 or len(items) == 1:
            yield from map(work, items)
            return
        executor = _executor(self.threads - 1, os.getpid())
        waiting: deque[_Task[Result]] = deque()
        try:
            for item in items:
                waiting.append(_Task(partial(work, item), executor))
                if len(waiting) > 3 * self.threads:
                    yield _first_result(waiting)
            while waiting:
                yield _first_result(waiting)
        finally:
            wait([task.future for task in waiting if not task.future.cancel()])


class _Task[Result]:
    """Work for the first thread that is free, under the caller's `numpy.errstate`."""

    def __init__(self, work: Callable[[], Result], executor: ThreadPoolExecutor) -> None:
        self._work, self.future = work, executor.submit(copy_context().run, work)

    def take_over(self) -> None:
        """Do it on this thread, unless it was begun. An error waits its turn, like a result."""
        if self.future.cancel():
            self.future = Future()
            try:
                self.future.set_result(self._work())
            except Exception as error:
                self.future.set_exception(error)


def _first_result[Result](waiting: deque[_Task[Result]]) -> Result:
    """The caller works while it waits: it is awake, and its cache is warm."""
    for task in waiting:
        if waiting[0].future.done():
            break
        task.take_over()
    result = waiting[0].future.result()
    waiting.popleft()
    return result
