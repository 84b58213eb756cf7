"""The macro station of a what-if. It carries the strategy out, and keeps the true accounts."""

from dataclasses import replace
from typing import Any

import numpy as np

from abm.agents.macro import MacroStation
from abm.audit.case import turnover
from abm.audit.whole_run.names import joint_cost
from abm.audit.whole_run.strategy import Stint, Strategy
from abm.market.game import Game
from abm.market.ledger import Entry, with_probes
from abm.market.privacy import PrivacyAccount
from abm.market.private import ALL, PrivateInfo
from abm.settings.families import MISREPORTS
from abm.settings.task import Task
from abm.training import Progress, Training
from abm.world.conditions import Conditions
from abm.world.links import Links
from abm.world.work import Delivery
from mechanisms import Effort, Observation, Outcome, State
from mechanisms.arrays import Floats, Ints, Mask, read_only
lazy from abm.audit.whole_run.model import WhatIfModel


class WhatIfStation(MacroStation):
    """The market sees the costs that the device pretends, and the efforts that it claims."""

    model: WhatIfModel

    def __init__(self, model: WhatIfModel, index: int, task: Task) -> None:
        super().__init__(model, index, task)
        self.platform.enforces_budget = False
        self.privacy = _NoPrivacyAccount(0, task.market.privacy_delta)
        self.strategy = model.strategy if index == model.audited_task else Strategy()
        if self.strategy.misreport is not None:
            lie = MISREPORTS.parse(self.strategy.misreport)
            self.signals.liars.append((lie, model.deviants.astype(np.intp).ravel()))
        self.payoff = self.turnover = 0.0
        self.unbooked = np.zeros(len(model.population))
        """What to add to the booked payoffs: the pilot's, less the luck of pay on delivery."""

    def private_info(self, round: int, conditions: Conditions) -> PrivateInfo:
        self._truth = truth = super().private_info(round, conditions)
        if (stint := self.strategy.at(round)).cost_factor == 1 or stint.bluffs:
            return truth
        scales = truth.scales.copy()
        scales[self.model.deviants] *= stint.cost_factor
        return replace(truth, scales=read_only(scales))

    def observe(self, asks: Floats, online: Mask) -> Observation:
        if self.index != self.model.audited_task:
            online = online & (np.arange(len(online)) < len(self.model.names.real))
        if (stint := self.strategy.at(self.platform.round + 1)).bluffs:
            asks = asks.copy()
            asks[self.model.deviants] *= stint.cost_factor
        return super().observe(asks, online)

    def offer(self, seen: Observation, private: PrivateInfo, state: State | None = None) -> Game:
        """Where names choose their own efforts, each has an equal share of the device's time."""
        game, names = super().offer(seen, private, state), self.model.names
        if self.strategy.names == 1 or private.deadline is None or not game.terms.rules:
            return game
        relay = np.full(len(seen.asks), private.relay_seconds, dtype=np.float64)
        relay[names.places] += (private.deadline - relay[names.places]) * (1 - 1 / names.count)
        return replace(game, private=replace(private, relay_seconds=relay))

    def work(self, game: Game, actions: Ints, conditions: Conditions) -> tuple[Delivery, Progress]:
        """The steps are those claimed. The rest is as the device really works."""
        stint, who = self.strategy.at(game.seen.round), self.model.deviants
        if isinstance(self.training, _ShirkedTraining):
            self.training.shirking = stint, who
        return super().work(self._timed(game), actions, conditions)

    def learn(self, game: Game, outcome: Outcome) -> None:
        seen, who = game.seen, self.model.deviants
        rewards, costs = with_probes(outcome.rewards, seen), game.job_costs * outcome.joined
        self.turnover += turnover(rewards, costs)
        if seen.round < 1:
            self.unbooked += rewards - costs
        if seen.pay_on_delivery and not game.posting.mechanism.sets_pay:
            # A few seeds may all miss a rare breakdown, and make a reckless strategy look good.
            quoted = game.posting.payments(outcome.actions)[0]
            luck = outcome.rewards - self._timed(game).expected_rewards(ALL, quoted)
            self.unbooked -= luck
            rewards = rewards - luck
        if len(who):
            self.payoff += float(rewards[who].sum() - outcome.prices[who].sum())
            self.payoff += self._value(game, outcome) - self._cost(game, outcome)
        super().learn(game, outcome)

    def _add_to_account(self, entry: Entry) -> None:
        if self.model.roster.own:  # Nobody else reads the totals, and they cost a tenth of a run.
            super()._add_to_account(entry)

    def _timed(self, game: Game) -> Game:
        """A device that does less work can wait to hide it, but a slow one is really late."""
        if (stint := self.strategy.at(game.seen.round)).shirks != "speed":
            return game
        return replace(game, effort=_made(game.effort, stint, self.model.deviants))

    def _cost(self, game: Game, outcome: Outcome) -> float:
        who = self.model.deviants
        effort = _made(game.effort, self.strategy.at(game.seen.round), who)
        working = who[outcome.joined[who]]
        working = working[np.broadcast_to(effort.of(working).load, len(working)) > 0]
        cost = joint_cost(self._truth, working, effort.of(working)) if len(working) else 0.0
        if (fresh := game.seen.signals.get("fresh_losses")) is not None:
            probed = who[~np.isnan(fresh[who])]
            cost += self.task.market.probe_work * float(self._truth.unit_costs[probed].sum())
        return cost

    def _value(self, game: Game, outcome: Outcome) -> float:
        """Of the model, once, however many of its names hold it."""
        seen, who = game.seen, self.model.deviants
        if seen.worth is None or seen.round < 1:
            return 0.0
        if not (outcome.joined | outcome.bought)[who].any():
            alone = replace(game, private=self._truth).alone
            return 0.0 if alone is None else float(alone[who[0]] * seen.online[who[0]])
        has_model = self.platform.has_model or bool(outcome.steps.any())
        contributors = outcome.joined & ~game.free_riders & has_model
        if self.strategy.at(seen.round).shirks:
            contributors[who] = False  # An expected error cannot price a part of a job.
        elif not self.strategy.splits_data:
            contributors[who[contributors[who]][1:]] = False  # A copy adds no data.
        utility = np.broadcast_to(seen.worth.each(contributors), len(contributors))
        return float(seen.valuations[who[0]] * utility[who[0]])

    def _new_training(self) -> Training | None:
        model = self.model
        if not model.case.trains(self.task):
            return None
        return _ShirkedTraining(model.settings, self.task, model.population)

    def _transfers(self, links: Links) -> tuple[Floats | float, Floats | float]:
        # The audited station knows the model's size, even where this one trains none.
        return self.model.case.model.macro_stations[self.index]._transfers(links)


class _ShirkedTraining(Training):
    """Trains with the effort that is made. Counted gains stay as they were claimed."""

    shirking: tuple[Stint, Ints]

    def train(
        self,
        round: int,
        delivery: Delivery,
        *,
        data_shares: Floats | None = None,
        noise_multipliers: Floats | None = None,
        **others: Any,
    ) -> Progress:
        (stint, who), done = self.shirking, delivery
        if stint.shirks in {"work", "data_share"}:
            done = replace(delivery, steps=delivery.steps.copy())
            done.steps[who] = np.floor(done.steps[who] * stint.share)
        claims = {"data_share": data_shares, "noise": noise_multipliers}
        claimed: dict[str, Any] = {name: each for name, each in claims.items() if each is not None}
        made = _made(Effort(work=np.ones(len(done.steps)), **claimed), stint, who)
        shares, noise = (
            np.asarray(x) if np.ndim(x) else None for x in (made.data_share, made.noise)
        )
        progress = super().train(round, done, data_shares=shares, noise_multipliers=noise, **others)
        if self.task.market.returns == "accuracy-gain":
            return progress
        return replace(progress, gains=Progress.counted(delivery).gains)


class _NoPrivacyAccount(PrivacyAccount):
    """No payoff depends on epsilon, and it is slow to compute."""

    def add(self, *release: Any) -> None:
        pass


def _made(claimed: Effort, stint: Stint, who: Ints) -> Effort:
    """All devices' efforts, with the shirker's as it really is."""
    if stint.shirks is None:
        return claimed
    values = np.full(np.shape(claimed.work), getattr(claimed, stint.shirks), dtype=np.float64)
    own = values[who]
    values[who] = (1 + own) / stint.share - 1 if stint.shirks == "noise" else own * stint.share
    return replace(claimed, **{stint.shirks: values})  # type: ignore[arg-type]
