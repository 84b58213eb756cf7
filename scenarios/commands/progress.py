"""A progress bar on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column

from abm.faults import RunError
from mechanisms.settings import SettingError
from scenarios.terminal import show


@contextmanager
def progress_bar(noun: str, total: int | None) -> Iterator[Callable[[int, str], None]]:
    """A function that shows how many are done, and a short note."""
    bar = Progress(
        TextColumn(noun, markup=False),
        BarColumn(20),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold")),
        console=Console(stderr=True),
        refresh_per_second=4,
    )
    task = bar.add_task("", total=total)
    with bar, _trainings_told(lambda note: bar.update(task, description=note)):
        yield lambda done, note: bar.update(task, completed=done, description=note)


@contextmanager
def trainings_shown() -> Iterator[None]:
    """A passing line that says which coalition is being trained, if any is."""
    line = Live(console=Console(stderr=True, highlight=False), transient=True)
    with line, _trainings_told(line.update):
        yield


@contextmanager
def _trainings_told(tell: Callable[[str], None]) -> Iterator[None]:
    class Teller(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            tell(record.getMessage())

    log, teller = logging.getLogger("abm.errors.trials"), Teller()
    log.setLevel(logging.INFO)
    log.addHandler(teller)
    try:
        yield
    finally:
        log.removeHandler(teller)


@contextmanager
def if_stopped(advice: Callable[[], str]) -> Iterator[None]:
    """Say what is kept after Ctrl-C, a full disk or a failed round, and how to go on."""
    try:
        yield
    except KeyboardInterrupt, OSError, MemoryError, RunError, SettingError:
        if text := advice():
            show(text, sys.stderr)
        raise
