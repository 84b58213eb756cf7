"""A population in which each group may have a behaviour of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from abm.behaviours.best_response import BestResponse
from abm.behaviours.protocol import Behaviour, Settlement
from abm.faults import blame
from abm.market.actions import checked_actions, open_actions, regrets_at
from abm.market.game import Game
from abm.streams import stream
from mechanisms import State
from mechanisms.arrays import Floats, Ints, Mask, within
from mechanisms.platform.validation import ContractError, checked_state
from mechanisms.state import copied, nested, under
lazy from abm.agents.deciding import DecidingAgents

_MOST_TURNS = 100


@dataclass
class Subpopulation:
    """The devices that share a behaviour. It sees all devices, and only their columns count."""

    behaviour: Behaviour
    members: Mask
    stream_name: str
    state: State = field(default_factory=dict)


class Mixture:
    """Asks, decisions and learning for all devices, each by its own behaviour."""

    def __init__(self, behaviours: Sequence[tuple[Behaviour, Mask]], seed: int) -> None:
        self.seed = seed
        self.parts = [
            Subpopulation(behaviour, members, str(place or ""))
            for place, (behaviour, members) in enumerate(behaviours)
        ]
        self.decision_stream = "decisions"
        """An audit renames it, to have the same devices decide in another order."""

    def asks(self, costs: Floats, markups: Floats, round: int) -> Floats:
        """The ask for each task and device, from those at which they would break even."""
        asks = costs
        for part in self.parts:
            with blame("behaviour", part.behaviour, round):
                asked = part.behaviour.asks(costs, markups, dict(part.state))
                own = np.asarray(asked, dtype=np.float64)
                if own.shape != costs.shape or not within(own, 0):
                    shape = costs.shape
                    raise ContractError(f"asks must be finite, not negative, and of shape {shape}")
            asks = own if len(self.parts) == 1 else np.where(part.members, own, asks)
        return asks

    def first_actions(self, games: Sequence[Game]) -> Ints:
        starts = [part.behaviour.first_actions(games) * part.members for part in self.parts]
        return np.asarray(np.sum(starts, axis=0), dtype=np.int8)

    def settle(
        self, games: Sequence[Game], start: Ints, agents: DecidingAgents | None = None
    ) -> Settlement:
        """What devices decide under these terms. The subpopulations take turns until none moves."""
        turns = self.parts if agents is None else self._turns(agents)
        if len(turns) == 1:
            own = [replace(games[0], agents=agents), *games[1:]] if agents else games
            return self._settle(turns[0], own, open_actions(games, start))

        views = [[replace(g, movers=part.members, agents=agents) for g in games] for part in turns]
        actions, settled = open_actions(games, start), False
        for turn in range(_MOST_TURNS):
            before, settled = actions, True
            for part, view in zip(turns, views, strict=True):
                if part.behaviour.responds or not turn:
                    decided = self._settle(part, view, actions.copy(), others=actions)
                    actions = decided.actions
                    settled &= decided.settled or not part.behaviour.responds
            if np.array_equal(before, actions):
                break
            settled = False
        once = [
            view for part, view in zip(turns, views, strict=True) if not part.behaviour.responds
        ]
        restless = any(regrets_at(view, actions).any() for view in once)
        return Settlement(actions, settled and not restless)

    def learn(self, games: Sequence[Game], actions: Ints, payoffs: Floats) -> Ints:
        """Let each behaviour learn from the round. Returns the devices that quit."""
        round, quitters = games[0].seen.round, [np.empty(0, dtype=np.int64)]
        for part in self.parts:
            with blame("behaviour", part.behaviour, round):
                if part.behaviour.learns:
                    rng = stream(self.seed, "device learning", round, part.stream_name)
                    learnt = part.behaviour.learn(games, actions.copy(), payoffs, part.state, rng)
                    part.state = checked_state(learnt)
                if (quits := part.behaviour.quits(copied(part.state))) is not None:
                    quitters.append(np.flatnonzero(quits & part.members))
        return np.concatenate(quitters)

    def state_dict(self) -> State:
        states = (nested(str(place), part.state) for place, part in enumerate(self.parts))
        return {name: array for state in states for name, array in state.items()}

    def load_state_dict(self, arrays: State) -> None:
        for place, part in enumerate(self.parts):
            part.state = under(str(place), arrays)

    def _turns(self, agents: DecidingAgents) -> list[Subpopulation]:
        """Agents with a `decide` of their own take their turns among best-responding devices."""
        turns, apart = [], np.zeros_like(self.parts[0].members)
        for part in self.parts:
            if type(part.behaviour).settle is BestResponse.settle:
                turns.append(part)
            else:
                apart |= part.members & agents.mask
                turns.append(replace(part, members=part.members & ~agents.mask))
        return [*turns, Subpopulation(BestResponse(), apart, "agents")] if apart.any() else turns

    def _settle(
        self, part: Subpopulation, games: Sequence[Game], start: Ints, others: Ints | None = None
    ) -> Settlement:
        round = games[0].seen.round
        rng = stream(self.seed, self.decision_stream, round, part.stream_name)
        if (agents := games[0].agents) and not (agents.mask & part.members).any():
            games = [replace(games[0], agents=None), *games[1:]]
        with blame("behaviour", part.behaviour, round):
            decided = part.behaviour.settle(games, start, dict(part.state), rng)
            actions = checked_actions(games, decided.actions, part.members, others)
        return Settlement(actions, bool(decided.settled))
