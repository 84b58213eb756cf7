"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn


@contextmanager
def progress_bar(noun: str, total: int) -> Iterator[Callable[[int, str], None]]:
    """A function that shows how many are done, and a short note."""
    bar = Progress(
        TextColumn(noun, markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        refresh_per_second=4,
    )
    with bar:
        task = bar.add_task("", total=total)
        yield lambda done, note: bar.update(task, completed=done, description=note)


@contextmanager
def if_stopped(advice: str | None) -> Iterator[None]:
    """Say how to go on after Ctrl-C or a full disk."""
    try:
        yield
    except (KeyboardInterrupt, OSError):
        if advice:
            print(advice, file=sys.stderr)
        raise
