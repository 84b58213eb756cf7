"""The protocol that every behaviour follows."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from abm.behaviours.markups import learnt_markups, markups_after
from abm.market.game import Game
from abm.settings.spread import Spread
from mechanisms import Action, State
from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.settings import Part


@dataclass(frozen=True)
class Settlement:
    """What the devices have decided."""

    actions: Ints
    """An `Action` for each task and device. A device joins at most one task."""
    settled: bool
    """Whether no device wants to move."""


class Behaviour(Part):
    """Frozen settings and pure methods. Only `settle` is required."""

    start: Literal["nobody", "everybody", "optimum"] = "nobody"
    """Who has joined when round 1 begins. Later rounds begin from the last."""
    markup: Spread[Annotated[float, Field(gt=-1, le=1e6)]] = 0
    """A device asks its cost x (1 + markup)."""
    markup_step: Annotated[float, Field(ge=0, le=1)] = 0
    """If positive, devices try markups this much higher or lower, and keep those that earn more."""
    responds: ClassVar[bool] = True
    """In a mixed population, whether its devices decide again whenever the others move."""

    @property
    def learns(self) -> bool:
        """Whether a round can change its state."""
        return bool(self.markup_step) or type(self).learn is not Behaviour.learn

    def asks(self, costs: Floats, markups: Floats, state: State) -> Floats:
        """The ask for each task and device, given their costs and each device's first markup."""
        return costs * (1 + learnt_markups(markups, self.markup_step, state))

    @abstractmethod
    def settle(
        self, games: Sequence[Game], actions: Ints, state: State, rng: np.random.Generator
    ) -> Settlement:
        """The devices' decisions. `actions` is where they begin, and may be changed in place."""

    def learn(
        self,
        games: Sequence[Game],
        actions: Ints,
        payoffs: Floats,
        state: State,
        rng: np.random.Generator,
    ) -> State:
        """The state after a round in which each device earned `payoffs` from all tasks together."""
        if not self.markup_step:
            return state
        online = np.logical_or.reduce([game.seen.online for game in games])
        return state | markups_after(payoffs, online, state, rng)

    def quits(self, state: State) -> Mask | None:
        """The devices that leave for good, given the state after a round."""
        return None

    def first_actions(self, games: Sequence[Game]) -> Ints:
        """Where round 1 begins. A device that several tasks would start with goes to the first."""
        actions = np.full((len(games), len(games[0].costs)), Action.ABSTAIN, dtype=np.int8)
        if self.start == "nobody":
            return actions
        for game, row in zip(games, actions, strict=True):
            wanted = game.invited
            if self.start == "optimum":
                assert game.optimum is not None
                wanted = wanted & game.optimum.joined
                row[:] = Action.BUY  # Lemma 1: at the optimum, everybody holds the model.
            row[wanted & ~(actions == Action.JOIN).any(axis=0)] = Action.JOIN
        return actions
