"""Sequential best response."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from abm.behaviours.protocol import Behaviour, Settlement
from abm.market.actions import best_actions, by_task, deciders, regrets
from abm.market.game import Game, Payoffs
from abm.market.revision import revise
from mechanisms import State
from mechanisms.arrays import Ints, indices_of


class BestResponse(Behaviour):
    """Devices take their best action one at a time, in random order, until nobody moves."""

    kind: Literal["best-response"] = "best-response"
    ties: Literal["join", "stay"] = "join"
    """Among equal payoffs, prefer J, then B, then A; or keep the present action."""
    max_passes: Annotated[int, Field(ge=1, le=100_000)] = 100
    """Passes over all devices, after which the round is marked unsettled."""

    def settle(
        self, games: Sequence[Game], actions: Ints, state: State, rng: np.random.Generator
    ) -> Settlement:
        # Each device has its own taste among tasks that pay it the same.
        tastes = rng.random(actions.shape) if len(games) > 1 else None

        def choose(who: Ints, present: Ints, payoffs: Payoffs) -> Ints:
            best = best_actions(payoffs, None if tastes is None else tastes[:, who])
            if self.ties == "stay":
                return np.where(regrets(present, payoffs) > 0, best, present)
            return best

        who = indices_of(deciders(games))
        if all(game.independent and not game.agents for game in games):
            # The order makes no difference, and nobody has a reason to choose twice.
            nobody = np.zeros(actions.shape[1], dtype=bool)
            payoffs = by_task([g.payoffs_given(who, nobody, g.totals(nobody)) for g in games])
            actions[:, who] = choose(who, actions[:, who], payoffs)
            return Settlement(actions, settled=True)
        for _ in range(self.max_passes):
            if not revise(games, actions, rng.permutation(who), choose):
                return Settlement(actions, settled=True)
        return Settlement(actions, settled=False)
