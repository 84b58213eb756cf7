"""Devices revising their actions one at a time, computed a batch at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from abm.market.actions import by_task
from abm.market.game import Game, Payoffs
from mechanisms.arrays import Floats, Ints, Mask, any_of, count_of
from mechanisms.records.outcome import JOIN

# (the devices, their present actions, their payoffs by task) -> their new actions
Choice = Callable[[Ints, Ints, Payoffs], Ints]

_SMALLEST_BATCH = 256
_MOST_PATIENCE = 16
_TREND = 8
"""So many moves guessed right in one batch show that devices move as a crowd."""


def revise(games: Sequence[Game], actions: Ints, order: Ints, choose: Choice) -> bool:
    """Let each device in `order` choose, in place, knowing earlier choices. True if any moved.

    A device's payoffs depend on the others only through who joins. So guess who in a batch will
    join, work out every choice from the running totals, and accept the choices up to and including
    the first wrong guess. The result is exactly the sequential one, whatever the guesses.
    """
    totals = [game.totals(row == JOIN) for game, row in zip(games, actions, strict=True)]
    before = actions.take(order, axis=1)
    after, guesses = before.copy(), _Guesses(before == JOIN)
    largest = min(game.posting.batch_size for game in games)
    start, size = 0, largest
    while start < len(order):
        batch = slice(start, start + size)
        who, (was, guess) = order[batch], guesses.of(batch)
        stages = [_stages(game, totals[t], who, was[t], guess[t]) for t, game in enumerate(games)]
        payoffs = by_task([g.payoffs_among(who, was[t], *stages[t]) for t, g in enumerate(games)])
        after[:, batch] = choose(who, before[:, batch], payoffs)
        if agents := games[0].agents:
            agents.decide(games, who, was, stages, payoffs, after[:, batch], guess)

        joins = after[:, batch] == JOIN
        last = guesses.check(batch, guess, joins)
        moves = joins[:, last].astype(np.int8) - was[:, last]
        totals = [
            rows[faced[last]] + move * game.posting.tallies(who[last : last + 1])[0]
            for game, (rows, faced), move in zip(games, stages, moves, strict=True)
        ]
        start += last + 1
        size = min(largest, max(_SMALLEST_BATCH, 2 * (last + 1), size * 4 // 5))
    actions[:, order] = after
    return any_of(after != before)


class _Guesses:
    """A device is expected to move once it has chosen to do so several times running.

    Once is enough while devices move as a crowd. Near indifference, thousands want to move until
    the first one has, so each move that fails to come makes the guesses more patient.
    """

    def __init__(self, joined: Mask) -> None:
        self._joined, self._patience = joined, 1
        self._streaks = np.zeros(joined.shape, dtype=np.int32)

    def of(self, batch: slice) -> tuple[Mask, Mask]:
        """Who has joined, and who is expected to have after their turn."""
        was = self._joined[:, batch]
        return was, was ^ (self._streaks[:, batch] >= self._patience)

    def check(self, batch: slice, guess: Mask, joins: Mask) -> int:
        """Learn from the choices. Return the place of the first wrong guess, or the last place."""
        was, streaks = self._joined[:, batch], self._streaks[:, batch]
        streaks += 1
        streaks *= joins != was
        wrong, expected = (joins != guess).any(axis=0), (guess != was).any(axis=0)
        last = int(wrong.argmax()) if any_of(wrong) else len(wrong) - 1
        if wrong[last] and expected[last]:
            self._patience = min(2 * self._patience, _MOST_PATIENCE)
        elif count_of(expected[:last]) > _TREND:
            self._patience = 1
        return last


def _stages(game: Game, totals: Floats, who: Ints, was: Mask, guess: Mask) -> tuple[Floats, Ints]:
    """The totals after each move that is guessed, and the row that each device faces in turn."""
    moves = guess != was
    if not any_of(moves):
        return totals[None], np.zeros(len(who), dtype=np.int64)
    changes = np.where(guess[moves, None], 1.0, -1.0) * game.posting.tallies(who[moves])
    stages = totals + np.vstack([np.zeros_like(totals), changes]).cumsum(axis=0)
    return stages, moves.cumsum() - moves
