"""What a report is made of."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from scenarios import plots
from scenarios.formatting.numbers import typeset
from scenarios.formatting.words import title_of

CURVES = {"test_accuracy": "accuracy-curves", "test_loss": "loss-curves"}
"""The columns that are always drawn round by round, with the names of their files."""

AGAINST = {"round": "round", "money": "total_paid", "time": "clock_seconds"}
"""What curves can be drawn against, with its column."""

_SPENT = {
    "total_paid": ("money-curves", "money", "All that was paid so far, with the pilot."),
    "clock_seconds": ("time-curves", "simulated time", "From the start of round 1."),
}


class Curve(NamedTuple):
    name: str
    x: str
    y: str
    title: str
    caption: str


def curves_of(rounds: pd.DataFrame, columns: Iterable[str], against: str) -> Iterator[Curve]:
    """These columns against the chosen axis, and then progress against money and time."""
    chosen, columns = AGAINST[against], list(columns)
    for y in columns:
        yield _curve(CURVES.get(y, "curves"), chosen, y)
    y = next((column for column in CURVES if rounds[column].notna().any()), "steps_delivered")
    for x, (name, *_) in _SPENT.items():
        repeated = y in columns if x == chosen else x == "clock_seconds" and _last_alike(rounds)
        if rounds[x].fillna(0).any() and rounds["round"].max() > 1 and not repeated:
            yield _curve(name, x, y)


def _last_alike(rounds: pd.DataFrame) -> bool:
    """If so, time only renames the rounds."""
    pace = rounds["clock_seconds"] / rounds["round"]
    return bool(np.allclose(pace, pace.mean()))


def _curve(name: str, x: str, y: str) -> Curve:
    if x == "round":
        return Curve(name, x, y, f"{title_of(y)}, round by round", "")
    _, noun, caption = _SPENT[x]
    return Curve(name, x, y, f"{title_of(y)} against {noun}", f"{caption} Each point is a round.")


def drawn_alone(plot: Callable[..., None], *data: Any, **options: Any) -> Figure:
    whole, ax = plots.figure()
    plot(ax, *data, **options)
    plots.shared_legend(whole)
    return whole


@dataclass(frozen=True)
class Illustration:
    """A figure that is yet to be drawn."""

    name: str
    """Of its files."""
    title: str
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    data: pd.DataFrame
    """In full precision, for the CSV file."""
    shown: pd.DataFrame
    """As text, for the page and for LaTeX."""
    words: int
    """How many of the shown columns, from the left, hold names."""
    verdict: bool = False
    """Whether it answers the sweep's question, and so stands above the figures."""

    def __post_init__(self) -> None:
        self.shown.iloc[:, self.words :] = self.shown.iloc[:, self.words :].map(typeset)


@dataclass(frozen=True)
class Section:
    """One task's findings."""

    task: str
    tables: list[Table]
    figures: list[Illustration]


@dataclass(frozen=True)
class Contents:
    summary: str
    sections: list[Section]
    record: dict[str, Any]
    """The result's `run.json` or `sweep.json`."""
    facts: dict[str, str] = field(default_factory=dict)
    warning: str = ""
