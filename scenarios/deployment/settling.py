"""The simulator's sequential best response, among devices that are an exchange away.

Asking them in turn would take an exchange for every move. So the server plays the whole sequence
with its guesses of their costs, sends each device all the offers that it would meet on the way,
and plays again with the answers. Once a play rests on answers alone, it is the true sequence.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from abm.behaviours.protocol import Settlement
from abm.market.game import Game, Payoffs
from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.records.terms import Fixed
from scenarios.deployment.messages import Preference, QuotedOffer
from scenarios.deployment.participant import payoffs_of, preferences_of

Questions = Mapping[int, Sequence[QuotedOffer]]
Answers = Mapping[int, Sequence[Preference]]

MAX_EXCHANGES = 20
"""In which devices settle, by default."""
_REFUSAL = Preference(-1, -1)


def settle_remotely(
    online: Mask,
    post: Callable[[Mask], Game],
    settle: Callable[[Game, Game], Settlement],
    exchange: Callable[[Questions], Answers],
    max_exchanges: int,
) -> tuple[Game, Settlement]:
    """The last terms that were posted, and what `settle` would make of the devices' true costs.

    `post` gives the game among those online, with their asks for costs. `settle` gets that game,
    and the one to play. A device that does not answer is offline, and the terms are posted anew.
    Past `max_exchanges`, any offer that was not answered counts as refused, so that nobody is held
    to terms that it never saw.
    """
    known = _Knowledge(post(online))
    while True:
        if known.silent and known.exchanges < max_exchanges:
            online = online & ~np.isin(np.arange(len(online)), list(known.silent))
            known.game, known.silent = post(online), set()
        game = known.game
        guessed = replace(game.private, scales=known.costs())
        remote = _RemoteGame(game.posting, guessed, game.effort, known=known)
        settlement = settle(game, remote)
        if not known.open:
            return game, Settlement(settlement.actions, settlement.settled and known.guessing)
        if known.exchanges >= max_exchanges:
            known.guessing, known.open = False, {}
            continue
        if game.seen.worth is None and isinstance(game.terms.quote, Fixed):
            # A plain offer has two forms, as there may be no model to buy. Ask about both at once.
            who = np.flatnonzero(game.has_choice)
            for joined in (game.invited, game.invited & False):
                remote.payoffs_given(who, joined, game.totals(joined))
        questions = {device: list(offers) for device, offers in known.open.items()}
        known.learn(questions, exchange(questions))


@dataclass
class _Knowledge:
    """The answers so far in this round, and the questions that wait for one."""

    game: Game
    answers: dict[int, dict[QuotedOffer, Preference]] = field(default_factory=dict)
    open: dict[int, dict[QuotedOffer, None]] = field(default_factory=dict)
    silent: set[int] = field(default_factory=set)
    exchanges: int = 0
    guessing: bool = True

    def preference(self, device: int, offer: QuotedOffer, guess: Preference) -> Preference:
        if device in self.silent or (not offer.work and offer.price is None):
            return _REFUSAL
        if answer := self.answers.get(device, {}).get(offer):
            return answer
        if not self.guessing:
            return _REFUSAL
        self.open.setdefault(device, {})[offer] = None
        return guess

    def learn(self, questions: Questions, answers: Answers) -> None:
        for device, offers in questions.items():
            if len(said := answers.get(device, ())) == len(offers):
                self.answers.setdefault(device, {}).update(zip(offers, said, strict=True))
            else:
                self.silent.add(device)
        self.open, self.exchanges = {}, self.exchanges + 1

    def costs(self) -> Floats:
        """Each device's ask or, where its answers rule that out, the middle of what they allow."""
        costs = self.game.private.scales.copy()
        for device, answers in self.answers.items():
            least, most, valuation = 0.0, np.inf, self.game.seen.valuations[device]
            for offer, answer in answers.items():
                if offer.work:
                    price = np.inf if offer.price is None else offer.price
                    outside = max(valuation * offer.utility_if_bought - price, 0)
                    gain = valuation * offer.utility_if_joined + offer.reward - outside
                    if answer.join >= 0:
                        most = min(most, gain / offer.work)
                    if answer.join <= 0:
                        least = max(least, gain / offer.work)
            if not (least < costs[device] < most or np.allclose([least, most], costs[device])):
                costs[device] = max((least + min(most, 2 * least or most)) / 2, 0)
        return np.nan_to_num(costs, posinf=0)


@dataclass(frozen=True, kw_only=True)
class _RemoteGame(Game):
    """Its payoffs only rank the actions, as the devices have or are expected to."""

    known: _Knowledge

    def payoffs_among(self, who: Ints, members: Mask, totals: Floats, faced: Ints) -> Payoffs:
        posting, others = self.posting, self._others(who, members, totals, faced)
        expected, (rewards, prices) = self._prospects(who, others, quoting=True)
        joins, buys = np.isfinite(rewards), np.isfinite(prices)
        joined, bought = np.zeros((2, len(who)))
        with_own = (others + posting.tallies(who))[joins]
        joined[joins] = posting.coalitions(with_own, who[joins], members=len(with_own)).utility
        bought[buys] = posting.coalitions(others[buys], who[buys], members=0).utility
        columns: tuple[Any, ...] = (
            self.terms.work[who] * joins,
            np.where(joins, rewards, 0),
            joined,
            np.where(buys, prices, np.array(None)),
            bought,
        )
        offers = map(QuotedOffer, *(column.tolist() for column in columns), strict=True)
        said = map(
            self.known.preference, who.tolist(), offers, preferences_of(expected), strict=True
        )
        join, buy, tolerance = payoffs_of(list(said))
        # A device may claim to want what is not on offer.
        return Payoffs(np.where(joins, join, -np.inf), np.where(buys, buy, -np.inf), tolerance)
