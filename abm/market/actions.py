"""Which actions are open to devices, and what they would gain by others.

Actions are (tasks, devices) arrays. A device joins at most one task, and may buy other models.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from abm.market.game import Game, Payoffs
from mechanisms import Action
from mechanisms.arrays import Floats, Ints, Mask, any_of, within
from mechanisms.platform.validation import ContractError
from mechanisms.records.outcome import BUY, JOIN


def deciders(games: Sequence[Game]) -> Mask:
    """The devices with a choice to make."""
    return reduce(np.logical_or, [game.has_choice for game in games])


def open_actions(games: Sequence[Game], actions: Ints) -> Ints:
    """A copy in which every device abstains from what is closed to it."""
    kept = np.zeros(actions.shape, dtype=np.int8)
    for task, game in enumerate(games):
        wanted, row = actions[task], kept[task]
        joined = (wanted == JOIN) & game.invited
        row[joined] = JOIN
        if game.posting.for_sale and joined.any():
            row[(wanted == BUY) & game.seen.online] = BUY
    return kept


def checked_actions(
    games: Sequence[Game], decided: Ints, members: Mask, others: Ints | None
) -> Ints:
    """A behaviour's answer for its members, beside the others' actions. No model, no purchase."""
    actions, shape = np.asarray(decided), (len(games), len(members))
    if actions.shape != shape or actions.dtype.kind not in "iu":
        raise ContractError(f"actions must be whole numbers, of shape {shape}")
    if others is not None:
        actions = np.where(members, actions, others)
    if not within(actions, Action.ABSTAIN, Action.BUY):
        raise ContractError("an action must be Action.ABSTAIN, Action.JOIN or Action.BUY")
    kept, joined = open_actions(games, actions), actions == JOIN
    if any_of(joined != (kept == JOIN)):
        raise ContractError("a device joined although it was not invited")
    if len(games) > 1 and (joined.sum(axis=0) > 1).any():
        raise ContractError("a device joined more than one task")
    return kept


def best_actions(payoffs: Payoffs, tastes: Floats | None = None) -> Ints:
    """Join the task that adds most, and buy the other models that are worth their price."""
    gains = payoffs.join - np.maximum(payoffs.buy, 0)
    joins = gains >= gains.max(axis=0, initial=0) - payoffs.tolerance
    if len(gains) > 1:
        favourite = np.where(joins, 0 if tastes is None else tastes, -1).argmax(axis=0)
        joins &= np.arange(len(gains))[:, None] == favourite
    buys = payoffs.buy >= -payoffs.tolerance
    return np.where(joins, JOIN, buys * BUY)


def by_task(payoffs: Sequence[Payoffs]) -> Payoffs:
    """One task's payoffs to a row."""
    return Payoffs(*map(np.array, zip(*payoffs, strict=True)))


def regrets(present: Ints, payoffs: Payoffs) -> Floats:
    """What each device would gain from its best actions; 0 where that is within a tie."""
    outside = np.maximum(payoffs.buy, 0)
    best = outside.sum(axis=0) + np.maximum((payoffs.join - outside).max(axis=0), 0)
    now = np.select([present == JOIN, present == BUY], [payoffs.join, payoffs.buy])
    gains: Floats = best - now.sum(axis=0)
    return np.where(gains > payoffs.tolerance.sum(axis=0), gains, 0)


def regrets_at(games: Sequence[Game], actions: Ints) -> Floats:
    """What each device would gain by moving alone. In an equilibrium, all are 0."""
    joined = actions == JOIN
    tasks = [(game, row, game.totals(row)) for game, row in zip(games, joined, strict=True)]
    gains = np.zeros(actions.shape[1])
    for who in quoting_batches(games, deciders(games)):
        payoffs = by_task([game.payoffs_given(who, row, totals) for game, row, totals in tasks])
        gains[who] = regrets(actions[:, who], payoffs)
    return gains


def quoting_batches(games: Sequence[Game], devices: Mask) -> list[Ints]:
    """These devices, in batches that every task can quote at once."""
    return min((game.posting for game in games), key=lambda each: each.batch_size).batches(devices)
