"""Deciding under pay rules: first how hard to work, and then whether to join at all."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from abm.behaviours.protocol import Settlement
from abm.market.efforts.choice import Chooser
from abm.market.efforts.equilibrium import equilibrium, with_returners
from abm.market.game import Game
from mechanisms.arrays import Mask
from mechanisms.records.outcome import JOIN

_MOST_TURNS = 60
_MOST_FAILURES = 3
"""Turns that find no equilibrium. Each is slow, and one leaves the round unsettled anyway."""


def settle_efforts(
    games: Sequence[Game], settle: Callable[[Sequence[Game]], Settlement]
) -> tuple[list[Game], Settlement]:
    """The games with the chosen efforts as their jobs, and what `settle` makes of those.

    A device may turn its job down, by its behaviour or for another task. The rest then choose again
    without it, and it is offered its best response to them, in case it would come back.
    """
    if not any(game.terms.rules for game in games):
        return list(games), settle(games)
    ruled = np.array([[bool(game.terms.rules)] for game in games])
    out = np.zeros((len(games), len(games[0].costs)), dtype=bool)
    movers, last_count, failures = out.shape[1], np.inf, 0
    for turn in count():
        # If devices are still coming and going, those that are out stay out, which must end.
        final = turn >= _MOST_TURNS or failures >= _MOST_FAILURES
        chosen = [answered(g, row, may_return=not final) for g, row in zip(games, out, strict=True)]
        played = [game for game, _ in chosen]
        decided = settle(played)
        jobs = np.array([game.terms.work > 0 for game in played]) & ruled
        miscounted = jobs & ((decided.actions == JOIN) == out)
        failures += not all(found for _, found in chosen)
        if not len(who := np.flatnonzero(miscounted.any(axis=0))):
            break
        if len(who) >= last_count:
            movers = max(min(movers, len(who)) // 2, 1)
        last_count, moving = len(who), who if final else who[:movers]
        out[:, moving] ^= miscounted[:, moving]
    return played, Settlement(decided.actions, decided.settled and not (final or failures))


def answered(game: Game, out: Mask, *, may_return: bool) -> tuple[Game, bool]:
    """The game with each device's chosen effort as its job, and whether those choices settled."""
    if not (rules := game.terms.rules):
        return game, True
    size, worth = len(out), game.seen.worth
    totals = np.zeros((len(rules), 0 if worth is None else worth.curve.tallies.shape[1]))
    # Under different rules, devices meet only through the model that they train together.
    for _ in range(_MOST_TURNS):
        before, found = totals.copy(), []
        for place, posted in enumerate(rules):
            totals[place] = 0
            found.append(equilibrium(Chooser(game, posted), out, totals.sum(axis=0)))
            totals[place] = found[-1].profile.tallies.sum(axis=0)
        if steady := len(rules) == 1 or np.allclose(totals, before, rtol=1e-6, atol=0):
            break

    if may_return and out.any():
        found = [with_returners(each, out) for each in found]
    active = np.logical_or.reduce([each.profile.active for each in found])
    efforts = {"work": active * 1.0}
    for each in found:
        profile = each.profile
        for name, values in zip(profile.chooser.names, profile.efforts, strict=True):
            usual = efforts.get(name, np.full(size, getattr(game.private.unit, name)))
            efforts[name] = np.where(profile.active, values, usual)
    effort = replace(game.private.unit, **efforts)
    posting = game.posting.answered(effort, np.sum([each.rewards for each in found], axis=0))
    return Game(posting, game.private, effort), steady and all(each.settled for each in found)
