"""How a run's money and its model's benefit have been shared among the devices."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mechanisms import State
from mechanisms.arrays import Floats, Mask


@dataclass(frozen=True)
class Fairness:
    """Columns of the table of rounds. Each covers the run so far, with the pilot's pay."""

    jain_index: float | None
    attackers_share: float | None
    pay_contribution_correlation: float | None
    worst_tenth_accuracy: float | None


class Earnings:
    """Each device's pay and contribution so far."""

    def __init__(self, cheats: Mask) -> None:
        self.cheats = np.flatnonzero(cheats)
        self.state: State = {"pay": np.zeros(len(cheats)), "contribution": np.zeros(len(cheats))}

    def add(self, rewards: Floats, contributions: Floats | None) -> None:
        self.state["pay"] += np.maximum(rewards, 0)
        if contributions is not None:
            self.state["contribution"] += np.nan_to_num(contributions)

    def fairness(self, accuracies: NDArray[Any] | None, *, contributions: bool) -> Fairness:
        pay, total = self.state["pay"], float(self.state["pay"].sum())
        cheated = float(pay[self.cheats].sum()) if len(self.cheats) else 0.0
        # A dot product would wake BLAS's threads, and its last digits depend on their number.
        squares = float(np.square(pay).sum())
        return Fairness(
            # Jain, Chiu and Hawe (1984): 1 if all are paid alike, and 1/n if one takes all.
            jain_index=min(total**2 / (len(pay) * squares), 1.0) if total else None,
            attackers_share=min(cheated / total, 1.0) if total else None,
            pay_contribution_correlation=(
                _correlation(pay, self.state["contribution"]) if contributions else None
            ),
            worst_tenth_accuracy=None if accuracies is None else _worst_tenth(accuracies),
        )


def _correlation(first: Floats, second: Floats) -> float | None:
    """Pearson's. There is none if either is the same for all, rounding apart."""
    if any(np.ptp(each) <= 1e-12 * np.abs(each).max() for each in (first, second)):
        return None
    return float(np.corrcoef(first, second)[0, 1])


def _worst_tenth(accuracies: NDArray[Any]) -> float | None:
    known = np.sort(accuracies[~np.isnan(accuracies)])
    return float(known[: math.ceil(len(known) / 10)].mean()) if len(known) else None
