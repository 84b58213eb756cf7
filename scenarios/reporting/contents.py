"""What a report is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

CURVES = {"test_accuracy": "accuracy-curves", "test_loss": "loss-curves"}
"""The columns that are always drawn round by round, with the names of their files."""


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
