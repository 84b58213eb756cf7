"""Our reconstruction of Hu et al.'s network-effects game (2023), from SEMTS's account of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from abm.behaviours.protocol import Behaviour, Settlement
from abm.market.actions import best_actions, by_task, deciders, quoting_batches
from abm.market.game import Game, Payoffs
from mechanisms import Action, State
from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.welfare.device_types import places_within
from mechanisms.welfare.worth import Worth


class Expectations(Behaviour):
    """Devices cannot see the coalition. All expect the last turnout, and that more always helps.

    They decide at once, each round. They picture a coalition as a cross-section of the invited,
    and value it at the best U of any cross-section up to its size.
    """

    kind: Literal["expectations"] = "expectations"
    responds = False

    def settle(
        self, games: Sequence[Game], actions: Ints, state: State, rng: np.random.Generator
    ) -> Settlement:
        pictures = [PerceivedGame.of(game) for game in games]
        tastes = rng.random(actions.shape)

        def respond(joined: Mask) -> Ints:
            chosen = np.zeros_like(actions)
            views = [
                (p, row, p.near(int(row.sum()))) for p, row in zip(pictures, joined, strict=True)
            ]
            for who in quoting_batches(games, deciders(games)):
                payoffs = by_task([p.payoffs(who, row[who], *near) for p, row, near in views])
                chosen[:, who] = best_actions(payoffs, tastes[:, who])
            return chosen

        decided = respond(state.get("last_joiners", actions == Action.JOIN))
        return Settlement(decided, settled=np.array_equal(respond(decided == Action.JOIN), decided))

    def learn(
        self,
        games: Sequence[Game],
        actions: Ints,
        payoffs: Floats,
        state: State,
        rng: np.random.Generator,
    ) -> State:
        learnt = super().learn(games, actions, payoffs, state, rng)
        return learnt | {"last_joiners": actions == Action.JOIN}


@dataclass(frozen=True, eq=False)
class BelievedUtility(Worth):
    """U as devices believe it to be: a matter of size alone."""

    by_size: Floats

    def __call__(self, totals: Floats) -> Floats:
        return self.by_size[totals[..., 0].astype(np.int64)]


@dataclass(frozen=True)
class PerceivedGame:
    """A game as devices picture it. The first n in `places` are the cross-section of size n."""

    game: Game
    places: Ints
    """Each invited device's; the others come after them all."""

    @classmethod
    def of(cls, game: Game) -> PerceivedGame:
        worth, invited = game.seen.worth, np.flatnonzero(game.invited)
        if worth is not None and len(invited):
            invited = invited[_cross_sections(worth.curve.classes[invited])]
            utilities = worth(worth.curve.tallies[invited].cumsum(axis=0))
            hope = BelievedUtility(
                worth.curve, worth.utility, np.maximum.accumulate(np.append(0, utilities))
            )
            game = replace(game, posting=replace(game.posting, seen=replace(game.seen, worth=hope)))
        places = np.full(len(game.costs), len(game.costs) + 1)
        places[invited] = np.arange(len(invited))
        return cls(game, places)

    def near(self, turnout: int) -> tuple[int, Floats]:
        """The size to expect, and the totals of the cross-sections from one below to one above."""
        size = min(turnout, int(self.game.invited.sum()))
        return size, np.array([self.game.totals(self.places < size + by) for by in (-1, 0, 1)])

    def payoffs(self, who: Ints, was_in: Mask, size: int, totals: Floats) -> Payoffs:
        """A device that was among the last joiners expects one fewer beside itself."""
        beside = np.maximum(size - was_in, 0)
        pictured = self.places[who] <= beside
        return self.game.payoffs_among(who, pictured, totals, beside + pictured - size + 1)


def _cross_sections(classes: Ints) -> Ints:
    """An order in which every prefix holds the classes in about their true shares."""
    shares = (places_within(classes) + 0.5) / np.bincount(classes)[classes]
    # Classes with equal shares, such as single devices, are spread by the golden ratio.
    return np.lexsort(((0.5 + classes * 0.6180339887) % 1, shares))
