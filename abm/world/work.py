"""How much of the work that was paid for arrives, and when."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from abm.faults import RunError
from abm.world.conditions import Conditions
from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.records.timing import punctual

MAX_STEPS = 10**12


class Loss(IntEnum):
    """Why a joiner's update did not arrive."""

    NONE = 0
    BREAKDOWN = 1
    OUTAGE = 2
    DEADLINE = 3


# NumPy takes these several times as fast as the members of an enum.
_NONE, _BREAKDOWN, _OUTAGE, _DEADLINE = (np.int8(loss) for loss in Loss)


@dataclass(frozen=True)
class Delivery:
    """Every array has one entry per device."""

    arrived: Mask
    steps: Ints
    """The SGD steps that the update which arrived claims. A plain free rider claims none."""
    lost: Ints
    due: Floats
    """The seconds after which each joiner's update reaches the macro station, if nothing breaks."""
    seconds: float
    """The round lasts until the slowest joiner is due, or until the deadline."""


def rounded_steps(
    steps: Floats, who: Ints | slice, devices: int, rng: np.random.Generator
) -> Floats:
    """These devices' steps, rounded without bias. Flooring would lose much of a spread-out budget.

    Every device draws, so that its luck does not depend on who else works.
    """
    return np.floor(steps + rng.random(devices)[who])


def deliver(
    who: Ints | slice,
    steps: Floats,
    due: Floats,
    conditions: Conditions,
    idle: Mask,
    deadline: float | None,
    rng: np.random.Generator,
) -> Delivery:
    """The fate of the joiners' work. `steps` and `due` are theirs; `idle` ones send no steps."""
    size = len(idle)
    done = rounded_steps(steps, who, size, rng)
    if done.sum() > MAX_STEPS:
        raise RunError(f"a round buys {done.sum():.3g} SGD steps, over the limit of {MAX_STEPS:,}")

    fates = ~punctual(due, deadline) * _DEADLINE
    fates[conditions.cut_off[who]] = _OUTAGE
    fates[conditions.breaks_down[who]] = _BREAKDOWN
    lost, sent, seconds = np.zeros(size, np.int8), np.zeros(size, np.int64), np.zeros(size)
    lost[who], sent[who], seconds[who] = fates, done * (fates == _NONE), due
    waits = np.minimum(due, deadline or np.inf)
    return Delivery(sent > 0, sent * ~idle, lost, seconds, waits[np.isfinite(waits)].max(initial=0))
