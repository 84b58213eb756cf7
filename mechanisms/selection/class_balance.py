"""Choosing a cohort whose updates, on average, undo the model's bias towards some classes."""

import numpy as np

from mechanisms.arrays import Floats, Mask

OVERSHOOT = 3.5
"""A short job moves the class bias only a little of the way to its own, so aim well beyond."""
NEGLIGIBLE = 0.012
"""A squared pull on the classes that is no more than the noise of a few batches."""
BATCHES = 16
"""A cohort is chosen in at most this many passes over the candidates."""


def balanced_cohort(merits: Floats, pulls: Floats, bias: Floats, count: int, weight: float) -> Mask:
    """Greedily, the candidates with most merit, less `weight` times the bias that they would leave.

    `pulls` is (candidates, classes). A row of zeros is unknown, and taken to be as skewed as usual.
    """
    squares = (pulls**2).sum(axis=1)
    known = squares > 0
    squares[~known] = usual = squares.sum() / max(known.sum(), 1)
    chosen, taken = np.zeros(len(merits), dtype=bool), 0
    for total in sorted({count * (batch + 1) // BATCHES for batch in range(BATCHES)} - {0}):
        excess = (chosen @ pulls + total * OVERSHOOT * bias) / (total - taken)
        scores = merits - weight * (squares + 2 * pulls @ excess) / (usual + NEGLIGIBLE)
        chosen[np.argsort(np.where(chosen, np.inf, -scores), kind="stable")[: total - taken]] = True
        taken = total
    return chosen
