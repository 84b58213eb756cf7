"""A start for best response, found by solving for the total that ties the devices together.

Where costs are close, best response needs thousands of passes. But given the total, a device's
first-order condition fixes its effort without regard to the others (the share function of Cornes
and Hartley, Economic Theory 26, 2005). So one equation remains: the efforts must sum to the total.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
lazy from scipy.optimize import brentq

from abm.market.efforts.choice import Benefit, Chooser
from mechanisms import Effort
from mechanisms.arrays import Floats, Ints, Mask

_SAMPLE = 512
_STEP = 1e-5
_CLOSE, _NEAR = 1e-8, 1e-3
"""The excess at a solution, and at an expected total that is worth starting from."""
_NARROW, _STRIDE = 1e-7, 0.02
"""In the total's logarithm: a bracket to interpolate in, and the least step after a first miss."""


@dataclass(frozen=True)
class _Answer:
    """What devices would do if the total were a given one."""

    efforts: Floats
    active: Mask
    excess: float
    """Their sum less that total, over both together."""


def solve_total(chooser: Chooser, who: Ints, limit: float) -> tuple[Floats, Mask]:
    """These devices' efforts, and which of them make any, at the total that they bear out."""
    by_pay = chooser.posted.rule.uses_total

    def own(effort: Effort) -> Any:
        return chooser.contributions(effort) if by_pay else effort.data

    def benefit_at(total: float) -> Benefit:
        return (_in_contest if by_pay else _in_public_good)(chooser, who, total)

    def answers_of(devices: Ints) -> Callable[[float], _Answer]:
        hopeful, weight = np.arange(len(devices)), len(who) / len(devices)
        shape = (len(chooser.names), len(devices))

        @lru_cache(1)
        def answer(log_total: float) -> _Answer:
            nonlocal hopeful
            total = math.exp(log_total)
            efforts = np.broadcast_to(
                np.reshape([low for low, _ in chooser.bounds], (-1, 1)), shape
            ).copy()
            active, some = np.zeros(len(devices), dtype=bool), devices[hopeful]
            choice = chooser.best(some, benefit_at(total), limit, thorough=False)
            efforts[:, hopeful], active[hopeful] = choice.efforts, choice.active
            given = weight * float(
                (own(chooser.effort(some, choice.efforts)) * choice.active).sum()
            )
            # Where capped shares sum to 1 over a range of totals, the slack picks the most work.
            excess = (given - total) / (given + total) + 2 * _CLOSE
            if excess > 0:  # Later totals are higher, and draw in nobody new.
                hopeful = hopeful[choice.active]
            return _Answer(efforts, active, excess)

        return answer

    # A platform knows no cost curves, so under any its guess would waste a pass over all devices.
    expected = chooser.posted.expected_total or 0
    if 0 < expected < math.inf and chooser.game.private.curves.plain:
        answer, at = answers_of(who), math.log(expected)
        if abs(answer(at).excess) < _NEAR:
            return _root(answer, at, _NARROW / 2)[1:]
    at, step = math.log(len(who)), 1.0
    if len(who) > 4 * _SAMPLE:
        at, step = _root(answers_of(who[:: len(who) // _SAMPLE]), at, step)[0], _STRIDE
    return _root(answers_of(who), at, step)[1:]


def _in_contest(chooser: Chooser, who: Ints, total: float) -> Benefit:
    """Pay at a fixed total, less the harm that a device does itself by raising that total."""
    typical = chooser.effort(who[:1], [np.clip(1.0, *bounds) for bounds in chooser.bounds])
    rise = chooser.pay(typical, total * (1 + _STEP)) - chooser.pay(typical, total * (1 - _STEP))
    own = float(np.sum(chooser.contributions(typical)))
    slope = float(np.sum(rise)) / (2 * _STEP * total * own) if own else 0.0

    def benefit(who: Ints, effort: Effort, limit: Any) -> Any:
        pay = chooser.pay(effort, total, limit) + slope / 2 * chooser.contributions(effort) ** 2
        return chooser.expected(who, effort, pay)

    return benefit


def _in_public_good(chooser: Chooser, who: Ints, total: float) -> Benefit:
    """Pay, and the worth of one more sample when `total` of them are spread evenly."""
    seen = chooser.game.seen
    assert seen.worth is not None
    spread = seen.worth.curve.tallies_of(total / len(who) * np.array([1 + _STEP, 1 - _STEP]))
    # A worth that is cut off at 0 is flat there, although more data would soon lift it.
    more, less = seen.worth.given(len(who) * spread, spread)
    slope = (more - less) / (2 * _STEP * total) if more else 1e100

    def benefit(who: Ints, effort: Effort, limit: Any) -> Any:
        pay = chooser.expected(who, effort, chooser.pay(effort, np.nan, limit))
        return pay + slope * seen.valuations[who] * effort.data

    return benefit


def _root(answer: Callable[[float], _Answer], at: float, step: float) -> tuple[float, Floats, Mask]:
    """The log total at which the excess falls through 0, with the efforts and who makes them."""
    nearest: dict[bool, tuple[float, _Answer]] = {}

    def excess(log_total: float) -> float:
        known = dict(nearest.values())
        found = known.get(log_total) or answer(log_total)
        nearest[found.excess > 0] = log_total, found
        return 0.0 if abs(found.excess) < _CLOSE else found.excess

    while (gap := excess(at)) and len(nearest) < 2 and abs(at) < 100:
        at, step = at + math.copysign(step, gap), max(3 * step, _STRIDE)
    if gap and len(nearest) == 2 and abs(nearest[True][0] - nearest[False][0]) > _NARROW:
        brentq(excess, nearest[True][0], nearest[False][0], xtol=1e-10, disp=False)
    at, closest = min(nearest.values(), key=lambda pair: abs(pair[1].excess))
    if len(nearest) < 2 or abs(closest.excess) < _CLOSE:
        return at, closest.efforts, closest.active

    # With linear costs a device jumps from all to nothing, and in between it is indifferent.
    (_, above), (at, below) = nearest[True], nearest[False]
    over, under = ((1 + each.excess) / max(1 - each.excess, 1e-300) - 1 for each in (above, below))
    weight = -under / (over - under)
    least = np.where(below.active, below.efforts, np.minimum(below.efforts, above.efforts))
    return at, least + weight * (above.efforts - least), above.active | below.active
