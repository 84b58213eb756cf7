"""What a search asks for, and what it is told."""

from collections.abc import Generator
from typing import NamedTuple

from scenarios.pricing.space import Choice

MOST_HALVINGS = 20
"""Budgets lie between the ceiling and a millionth of it."""


class Trial(NamedTuple):
    """One run."""

    choice: Choice
    halvings: float
    """Its total budget is the ceiling, halved this often."""
    seed: int


class TrialResult(NamedTuple):
    paid: float
    score: float
    """Higher is better. NaN if the run failed."""


type Experiment[T] = Generator[list[Trial], list[TrialResult], T]
"""It yields runs and is sent their results, so that many experiments can share the workers."""
