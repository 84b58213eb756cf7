"""One round played again, with other asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from abm.audit.expected_pay import ExpectedPay
from abm.audit.findings import ROUNDING
from abm.audit.workload import market_cost, training_cost
from abm.behaviours.best_response import BestResponse
from abm.market.actions import open_actions
from abm.market.efforts.stages import settle_efforts
from abm.market.game import TIE, Game
from abm.market.private import PrivateInfo
from abm.market.round import PHASES
from abm.streams import stream
from mechanisms import Action, Observation
from mechanisms.arrays import Floats, Ints, read_only
lazy from abm.model import FederatedModel

_PASSES = 20
_SOLVED = 1e-6


@dataclass(frozen=True)
class Replayed:
    """Where a replay ended."""

    games: Sequence[Game]
    actions: Ints
    settled: bool


class RoundReplay:
    """What-ifs about the round that a model has just observed. The model is left as it is.

    The mechanisms keep their memory and meet the same random draws. Devices respond at best.
    """

    def __init__(
        self, model: FederatedModel, seen: Sequence[Observation], *, honest: bool = True
    ) -> None:
        """The others ask their true costs if `honest`, and otherwise what they asked in `seen`."""
        assert model.conditions is not None
        self.model, self.seen, behaviour = model, seen, model.settings.behaviour
        stations = model.macro_stations
        # Any other behaviour's mistakes would pass for gains from lying.
        ties = behaviour.ties if isinstance(behaviour, BestResponse) else "join"
        self._behaviour = BestResponse(ties=ties, max_passes=_PASSES)
        self._private = [each.private_info(model.round, model.conditions) for each in stations]
        self._pay = [ExpectedPay(each, model.conditions) for each in stations]
        self.costs = [private.honest_asks for private in self._private]
        self._asks = self.costs if honest else [each.asks for each in seen]
        self._games = [self._offer(task, {}, acting=False) for task in range(len(stations))]
        first = model.round == 1
        self._start = model.behaviours.first_actions(self._games) if first else model.actions
        self.baseline = self._settle(self._games)

    @property
    def cost(self) -> float:
        """Of one replay, in the unit of `workload`."""
        cost = 0.0
        for station, game in zip(self.model.macro_stations, self.baseline.games, strict=True):
            cost += market_cost(game) * len(self._games) * (1 if self.baseline.settled else 4)
            if station.task.mechanism.sets_pay:
                cost += 0.5 + training_cost(station, float(game.invited.sum()))
        return cost

    def play(self, task: int, asks: Mapping[int, float], *, acting: bool = False) -> Replayed:
        """The round with these devices' asks changed.

        If `acting`, they also choose their actions and efforts as if those were their costs.
        """
        games = list(self._games)
        games[task] = self._offer(task, asks, acting=acting)
        if not acting and _same_rules(games[task], self._games[task]):
            return self.baseline
        return self._settle(games)

    def payoffs(self, replayed: Replayed, who: Ints) -> tuple[Floats, Floats]:
        """What devices expect from all tasks at their true costs, and the rounding in that."""
        payoffs, rounding = np.zeros((2, len(who)))
        for task, (game, actions) in enumerate(zip(replayed.games, replayed.actions, strict=True)):
            joined, truth = actions == Action.JOIN, self._private[task]
            acting, totals = np.flatnonzero(actions[who] != Action.ABSTAIN), game.totals(joined)
            for start in range(0, len(acting), game.posting.batch_size):
                some = who[rows := acting[start : start + game.posting.batch_size]]
                join, buy, tolerance = game.payoffs_given(some, joined, totals)
                payoffs[rows] += np.where(joined[some], join, buy)
                rounding[rows] += tolerance / TIE * ROUNDING
            if game.private is not truth:
                real = replace(game, private=truth)
                payoffs += joined[who] * (game.job_costs[who] - real.job_costs[who])
                if game.alone is not None and real.alone is not None:
                    payoffs[acting] += (game.alone - real.alone)[who[acting]]
            if game.terms.rules:  # Efforts are found numerically.
                rounding += _SOLVED * game.job_costs[who] * joined[who]
            if game.posting.mechanism.sets_pay:
                payoffs += self._pay[task].beyond_quotes(game, actions)[who]
            if (fees := game.seen.probe_fees) is not None:
                probed = ~np.isnan(game.seen.signals["fresh_losses"][who])
                work = self.model.macro_stations[task].task.market.probe_work
                payoffs += fees[who] - probed * work * truth.unit_costs[who]
        return payoffs, rounding + ROUNDING * np.abs(payoffs)

    def _offer(self, task: int, changed: Mapping[int, float], *, acting: bool) -> Game:
        station, private = self.model.macro_stations[task], self._private[task]
        asks, who = self._asks[task].copy(), list(changed)
        asks[who] = list(changed.values())
        if station.task.mechanism.probes:  # Whom it probes, and for what fee, follows the asks.
            seen = station.observe(asks, self.seen[task].online)
        else:
            seen = replace(self.seen[task], asks=read_only(asks))
        return station.offer(seen, _pretending(private, who, asks) if acting else private)

    def _settle(self, games: Sequence[Game]) -> Replayed:
        model = self.model
        rng = stream(model.settings.seed, model.behaviours.decision_stream, model.round)
        games, decided = settle_efforts(
            games,
            lambda jobs: self._behaviour.settle(jobs, open_actions(jobs, self._start), {}, rng),
        )
        return Replayed(games, open_actions(games, decided.actions), decided.settled)


def _same_rules(one: Game, other: Game) -> bool:
    """Whether devices face the same pay rules, whose equilibrium is slow to find again."""
    mechanism = one.posting.mechanism
    if not one.terms.rules or mechanism.sets_pay or mechanism.probes or one.posting.for_sale:
        return False
    rules, others = (
        [(each.rule, each.devices.tobytes(), each.purse, each.cap) for each in game.terms.rules]
        for game in (one, other)
    )
    return rules == others and not other.posting.for_sale


def _pretending(private: PrivateInfo, who: list[int], asks: Floats) -> PrivateInfo:
    """With the costs at which these devices' asks would be honest."""
    per_scale = replace(private, scales=np.ones(len(asks))).honest_asks[who]
    scales = private.scales.copy()
    scales[who] = np.divide(asks[who], per_scale, out=scales[who], where=per_scale > 0)
    return replace(private, scales=read_only(scales))


def finish_round(model: FederatedModel) -> None:
    """Play the phases that follow `observe`."""
    for phase in PHASES[1:]:
        getattr(model, phase)()
