"""Removing the trend that all devices' accuracy gains share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mechanisms.history import Deliveries

_ROUNDING = 1e-12


def without_trend(rounds: Sequence[Deliveries], devices: int) -> list[Deliveries]:
    """The yields as they would have been in the average one of these rounds.

    Gains fall and draw together as training goes on, so each round is shifted and stretched to a
    common scale. Those who work in a round are no fair sample, so the round is given the mean and
    the spread that the same devices had before, and not the population's.
    """
    evidence, sums, squares = np.zeros((3, devices))
    scored, levels, units, sizes = [], [], [], []
    for round in rounds:
        who, weights = round.devices, round.weights
        total = weights.sum()
        if not total:
            continue
        known = evidence[who] > 0
        past = np.where(known, evidence[who], 1)
        usual = weights @ (sums[who] / past) / total
        usual_variance = weights @ np.where(known, squares[who] / past, 1) / total - usual**2
        mean = weights @ round.yields / total
        spread = np.sqrt(weights @ (round.yields - mean) ** 2 / total)
        if spread <= _ROUNDING * abs(mean):
            unit, scores = 0.0, sums[who] / past
        else:
            unit = spread / np.sqrt(usual_variance if usual_variance > _ROUNDING else 1)
            scores = usual + (round.yields - mean) / unit
        evidence[who] += weights
        sums[who] += weights * scores
        squares[who] += weights * scores**2
        scored.append(replace(round, yields=scores))
        levels.append(mean - usual * unit)
        units.append(unit)
        sizes.append(total)
    if not scored:
        return []
    level, unit = np.average([levels, units], weights=sizes, axis=1)
    return [replace(round, yields=level + unit * round.yields) for round in scored]
