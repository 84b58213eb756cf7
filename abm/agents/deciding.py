"""Devices with a `decide` of their own, in their turns among those on the array path."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from abm.agents.offer import Offer
from abm.faults import blame
from abm.market.game import Game, Payoffs
from mechanisms import Action
from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.platform.validation import ContractError

if TYPE_CHECKING:
    from abm.agents.device import Device

_ACTIONS = {action.name[0]: action for action in Action}


@dataclass(frozen=True)
class DecidingAgents:
    mask: Mask
    devices: Mapping[int, Device]
    tasks: Sequence[str]

    def decide(
        self,
        games: Sequence[Game],
        who: Ints,
        was: Mask,
        stages: Sequence[tuple[Floats, Ints]],
        payoffs: Payoffs,
        chosen: Ints,
        guess: Mask,
    ) -> None:
        """Put the agents' own choices into a batch of `revise`, in place.

        The batch's payoffs rest on guesses of who joins. Agents are asked only up to the first
        wrong guess, so none ever sees an offer that was not made.
        """
        own = self.mask[who]
        wrong = ((chosen == Action.JOIN) != guess).any(axis=0) & ~own
        places = np.flatnonzero(own[: wrong.argmax() if wrong.any() else len(who)])
        quotes = [
            game.quotes_among(who[places], was[task, places], totals, faced[places]).T.tolist()
            for task, (game, (totals, faced)) in enumerate(zip(games, stages, strict=True))
        ]
        expected = np.array(payoffs)[..., places].T.tolist()
        favourites = (chosen[:, places] == Action.JOIN).argmax(axis=0).tolist()
        for at, (place, guessed) in enumerate(
            zip(places, guess[:, places].T.tolist(), strict=True)
        ):
            index = int(who[place])
            offers = [
                _offer(name, game, index, *quotes[task][at], *expected[at][task])
                for task, (name, game) in enumerate(zip(self.tasks, games, strict=True))
            ]
            with blame("agent", self.devices[index], games[0].seen.round):
                chosen[:, place] = actions = _actions(self.devices[index], offers, favourites[at])
            if [action == Action.JOIN for action in actions] != guessed:
                return


def _offer(
    task: str,
    game: Game,
    device: int,
    reward: float,
    price: float,
    join: float,
    buy: float,
    tie: float,
) -> Offer:
    # Payoffs that differ by rounding alone are made equal, so that a plain `max` breaks ties.
    buy = 0.0 if abs(buy) <= tie else buy
    join = max(buy, 0.0) if abs(join - max(buy, 0.0)) <= tie else join
    joins, buys = join > -np.inf, buy > -np.inf
    return Offer(
        task,
        float(game.terms.work[device]) if joins else 0.0,
        reward if joins else None,
        price if buys else None,
        float(game.job_costs[device]) if joins else 0.0,
        float(game.chances[device]) if joins else 0.0,
        {"J": join, "B": buy, "A": 0.0},
    )


def _actions(device: Device, offers: list[Offer], favourite: int) -> list[Action]:
    """One that would join several tasks joins the best, and is asked the rest without the job."""
    actions = [_answer(device, offer) for offer in offers]
    joins = [task for task, action in enumerate(actions) if action == Action.JOIN]
    if len(joins) > 1:
        gains = [offer.payoffs["J"] - max(offer.payoffs["B"], 0) for offer in offers]
        joins.remove(favourite if favourite in joins else max(joins, key=gains.__getitem__))
        for task in joins:
            payoffs = offers[task].payoffs | {"J": -np.inf}
            jobless = replace(offers[task], work=0, reward=None, cost=0, chance=0, payoffs=payoffs)
            actions[task] = _answer(device, jobless)
    return actions


def _answer(device: Device, offer: Offer) -> Action:
    if offer.reward is None and offer.price is None:
        return Action.ABSTAIN
    letter = device.decide(offer)
    if not isinstance(letter, str) or letter not in _ACTIONS:
        raise ContractError(f'decide() must return "A", "J" or "B", not {letter!r:.60}')
    return _ACTIONS[letter] if offer.payoffs[letter] > -np.inf else Action.ABSTAIN
