"""What goes into training and what comes out, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]


class LearningError(ValueError):
    """Bad input. `key` is the dotted setting at fault, inside `learning`."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(key, message)
        self.key = key
        self.message = message

    def __str__(self) -> str:
        return f"{self.key}: {self.message}"


def suggestion(name: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or the first few."""
    folded = {other.casefold(): other for other in known}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"; did you mean {folded[close[0]]!r}?"
    return f"; found {', '.join(map(repr, known[:8]))}{', ...' if len(known) > 8 else ''}"


class DivergedError(ArithmeticError):
    """The weights or the loss are no longer finite."""


@dataclass(frozen=True)
class Clients:
    """The whole roster, one entry for each client."""

    samples: Integers
    group: Integers
    """An index into `group_names`."""
    group_names: tuple[str, ...]
    edge: Integers
    """The station that averages the client's updates."""
    ids: NDArray[Any] | None = None
    """A real fleet's ids, as text, to match the data's client column."""
    label_noise: Floats | None = None
    """The chance that each of the client's labels is replaced by a wrong one."""


@dataclass(frozen=True)
class Jobs:
    """The updates that arrive in one round."""

    clients: Integers
    """Sorted places in the roster."""
    steps: Integers
    """SGD steps. With 0, a free rider sends the model back unchanged, at its usual weight."""


@dataclass(frozen=True)
class Score:
    """A model's mean loss and its accuracy, which is None for regression."""

    loss: float
    accuracy: float | None
